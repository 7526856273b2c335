use std::io::{IsTerminal, stdin};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use clap::ArgAction;
use herder_model::Duration;
use herder_sdk::Client;
use herder_wire::{Variable, VariableLock};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::context::{Context, variable};
use crate::error::{Attempt, Error, Outcome, Result, fail, usage};
use crate::frame::Command;
use crate::output::{Page, Style, Ui};
use crate::signals::Interrupts;
use crate::{input, specfile, variables};

const RETRY_PAUSE: std::time::Duration = std::time::Duration::from_millis(500);
/// The most that a command gets between SIGTERM and SIGKILL.
const STOP_LIMIT: Duration = Duration::from_secs(10);

/// Run a command while holding the lock of a variable
///
/// Give a PATH, a file that describes the variable (@FILE), or both, and then the command. herder
/// waits for the lock, renews it, and releases it when the command has ended. If the lock is lost,
/// the command is stopped. The exit code is the command's. Flags for herder go before PATH.
#[derive(clap::Args)]
pub struct Lock {
    /// How long the lock lasts unless it is renewed; from 10s to 24h
    #[arg(long, value_name = "DURATION", default_value = "15s")]
    ttl: Duration,
    /// How much longer a lock that was not renewed is kept from others
    #[arg(long, value_name = "DURATION", default_value = "15s")]
    delay: Duration,
    /// The pause between attempts to get the lock
    #[arg(long, value_name = "DURATION", default_value = "1s")]
    backoff: Duration,
    /// How many failed attempts in a row to ride out, as during an election
    #[arg(long, value_name = "NUMBER", default_value_t = 5)]
    max_retry: u32,
    /// If another holds the lock, run nothing and exit with 0
    #[arg(long)]
    early_return: bool,
    /// Join the command's words and give them to $SHELL. On by default; turn it off with -shell=false
    #[arg(long, action = ArgAction::Set, default_value_t = true)]
    shell: bool,
    /// Say what is done, on standard error
    #[arg(long)]
    verbose: bool,
    #[arg(value_name = "PATH|@FILE|COMMAND", required = true, trailing_var_arg = true)]
    words: Vec<String>,
}

/// A lock, and until when it is certainly ours.
struct Lease {
    lock: VariableLock,
    until: Instant,
}

impl Command for Lock {
    async fn run(self, context: &Context) -> Outcome {
        let (ui, mut client) = (context.ui, context.client()?);
        let (wanted, command) = self.read_words()?;
        if client.namespace().is_none() && !wanted.namespace.is_empty() {
            client = client.in_namespace(&wanted.namespace);
        }
        let path = &wanted.path;
        let Some(mut lease) = self.acquire(ui, &client, &wanted).await? else { return Ok(0) };
        if self.verbose {
            ui.note(Page::default().line(format!("Holding the lock of {path:?}")));
        }
        let outcome = self.hold(&client, path, &mut lease, command).await;
        match timeout_at(lease.until, client.release_lock(path, &lease.lock)).await {
            Ok(Err(error)) if outcome.is_ok() => {
                ui.warn(format!("the lock is held until it lapses: {error}"));
            }
            _ => {}
        }
        outcome
    }
}

impl Lock {
    fn read_words(&self) -> Result<(Variable, Vec<&str>)> {
        let mut words = self.words.iter().map(String::as_str).peekable();
        let path = words.next_if(|word| !word.starts_with('@'));
        let mut wanted = match words.next_if(|word| word.starts_with('@')) {
            Some(file) => specfile::variable(&input::source(&file[1..])?, false)?,
            None => Variable::default(),
        };
        let path = variables::path(path.unwrap_or(&wanted.path));
        wanted.path = path.map_err(|why| Error::Usage(why.to_owned()))?;
        let (ttl, lock_delay) = (self.ttl.into(), self.delay.into());
        wanted.lock = Some(VariableLock { id: String::new(), ttl, lock_delay });
        words.next_if_eq(&"--");
        match words.peek() {
            Some(_) => Ok((wanted, words.collect())),
            None => usage("give the command to run"),
        }
    }

    /// `None` if another holds it, and that is the end of it.
    async fn acquire(&self, ui: Ui, client: &Client, wanted: &Variable) -> Result<Option<Lease>> {
        let (mut failures, mut has_told) = (0, false);
        loop {
            let until = Instant::now() + self.ttl.to_std();
            match client.acquire_lock(wanted).await {
                Ok(Some(lock)) => return Ok(Some(Lease { lock, until })),
                Ok(None) if has_told => failures = 0,
                Ok(None) => {
                    let next = if self.early_return { "nothing is run" } else { "waiting" };
                    let text = format!("Another holds the lock of {:?}; {next}", wanted.path);
                    ui.note(Page::default().styled(Style::Dim, text));
                    if self.early_return {
                        return Ok(None);
                    }
                    has_told = true;
                }
                Err(error) if error.is_transient() && failures < self.max_retry => failures += 1,
                Err(error) => return Err(error.into()),
            }
            sleep(self.backoff.to_std()).await;
        }
    }

    /// Runs the command, which has ended when this returns.
    async fn hold(
        &self,
        client: &Client,
        path: &str,
        lease: &mut Lease,
        words: Vec<&str>,
    ) -> Outcome {
        if lease.until <= Instant::now() {
            return fail("the lock took longer than its -ttl to arrive, so nothing was run");
        }
        let mut interrupts = Interrupts::catch()?;
        let mut child = Child::spawn(&words, self.shell)?;
        let outcome = tokio::select! {
            status = child.process.wait() => return status.to("wait for the command").map(exit_code),
            code = interrupts.next() => Ok(code),
            why = self.renew(client, path, lease) => {
                fail(format!("the lock of {path:?} was lost, and the command stopped: {why}"))
            }
        };
        // Half of the delay, so that it is gone before another can begin.
        child.stop(STOP_LIMIT.to_std().min(self.delay.to_std() / 2)).await;
        outcome
    }

    /// Returns only when the lock is lost, with the cause.
    async fn renew(&self, client: &Client, path: &str, lease: &mut Lease) -> String {
        let ttl = self.ttl.to_std();
        let (mut pause, mut cause) = (ttl / 3, "the agent did not answer".to_owned());
        loop {
            let attempt = async {
                sleep(pause).await;
                (Instant::now(), client.renew_lock(path, &lease.lock).await)
            };
            match timeout_at(lease.until, attempt).await {
                Ok((asked, Ok(true))) => (lease.until, pause) = (asked + ttl, ttl / 3),
                Ok((_, Ok(false))) => return "it was released, or has lapsed".to_owned(),
                Ok((_, Err(error))) if error.is_transient() => {
                    (pause, cause) = (RETRY_PAUSE, error.to_string());
                }
                Ok((_, Err(error))) => return error.to_string(),
                Err(_) => return format!("it could not be renewed in time: {cause}"),
            }
        }
    }
}

struct Child {
    process: tokio::process::Child,
    pid: Option<Pid>,
    /// Whether all that it starts can be signalled with it. Then it cannot read a terminal.
    has_group: bool,
}

impl Child {
    fn spawn(words: &[&str], in_shell: bool) -> Result<Self> {
        let (shell, line) = (variable("SHELL").unwrap_or("/bin/sh".to_owned()), words.join(" "));
        let through_shell = [shell.as_str(), "-c", &line];
        let words = if in_shell { &through_shell } else { words };
        let Some((program, args)) = words.split_first() else { return usage("give a command") };
        let (mut command, has_group) =
            (tokio::process::Command::new(program), !stdin().is_terminal());
        if has_group {
            command.process_group(0);
        }
        let process = command.args(args).spawn().to(format_args!("run {program}"))?;
        let pid = process.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        Ok(Self { process, pid, has_group })
    }

    async fn stop(&mut self, patience: std::time::Duration) {
        self.signal(Signal::TERM);
        let has_ended = timeout(patience, self.process.wait()).await.is_ok();
        if self.has_group || !has_ended {
            self.signal(Signal::KILL);
        }
        self.process.wait().await.ok();
    }

    fn signal(&self, signal: Signal) {
        let send = if self.has_group { kill_process_group } else { kill_process };
        // It may have ended already.
        let _ = self.pid.map(|pid| send(pid, signal));
    }
}

fn exit_code(status: ExitStatus) -> u8 {
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    code.and_then(|code| code.try_into().ok()).unwrap_or(1)
}

//! An agent as a process: it runs until a signal tells it otherwise.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use herder_config::{Config, Flags};
use herder_hcl::Diagnostics;
use herder_linux::OpenFiles;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::systemd::{Notice, notify};
use crate::{Agent, Loaded, load};

/// Returns whether it ended well. Whatever went wrong has been printed or logged.
///
/// SIGHUP reads the files again. SIGINT and SIGTERM shut down, and a second one does so at once.
pub fn run(paths: &[PathBuf], flags: &Flags) -> bool {
    let mut found = Diagnostics::new();
    let loaded = load(paths, flags, &mut found);
    if !found.is_empty() {
        eprintln!("{}", found.render(io::stderr().is_terminal()));
    }
    let Some(loaded) = loaded else { return false };
    if let Err(error) = herder_log::start(&loaded.config.log) {
        eprintln!("error: {error}");
        return false;
    }
    allow_many_files();
    if loaded.config.client.is_some()
        && let Err(error) = herder_linux::rank::step_ahead()
    {
        tracing::debug!("{error}; tasks are ranked below the agent instead");
    }
    let result = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let result = runtime.block_on(serve(loaded, paths, flags));
        // A call that hangs in a blocking thread must not hold up the exit.
        runtime.shutdown_background();
        result
    });
    result.inspect_err(|error| eprintln!("error: {error}")).is_ok()
}

async fn serve(
    loaded: Loaded,
    paths: &[PathBuf],
    flags: &Flags,
) -> Result<(), Box<dyn std::error::Error>> {
    let mut hangup = signal(SignalKind::hangup())?;
    let mut stop = Stop {
        interrupt: signal(SignalKind::interrupt())?,
        terminate: signal(SignalKind::terminate())?,
        leave_on_interrupt: loaded.config.leave_on_interrupt,
        leave_on_terminate: loaded.config.leave_on_terminate,
    };
    let mut agent = Agent::start(loaded).await?;
    announce(agent.config());
    notify(Notice::Ready);
    let ending = loop {
        tokio::select! {
            _ = hangup.recv() => {
                notify(Notice::Reloading);
                reload(&agent, paths, flags);
                notify(Notice::Ready);
            }
            is_leaving = stop.asked() => break Ok(is_leaving),
            error = agent.failure() => break Err(error),
        }
    };
    tracing::info!("shutting down");
    notify(Notice::Stopping);
    let shut_down = async {
        if let Ok(is_leaving) = ending {
            agent.retire(is_leaving).await;
        }
        agent.shutdown().await;
    };
    tokio::select! {
        () = shut_down => ending.map(drop).map_err(Into::into),
        _ = stop.asked() => Err("told a second time to stop, and did so without cleaning up".into()),
    }
}

struct Stop {
    interrupt: Signal,
    terminate: Signal,
    leave_on_interrupt: bool,
    leave_on_terminate: bool,
}

impl Stop {
    /// Returns whether this signal asks the agent to leave its cluster.
    async fn asked(&mut self) -> bool {
        tokio::select! {
            _ = self.interrupt.recv() => self.leave_on_interrupt,
            _ = self.terminate.recv() => self.leave_on_terminate,
        }
    }
}

fn announce(config: &Config) {
    tracing::info!(
        version = env!("CARGO_PKG_VERSION"),
        name = config.name,
        server = config.server.is_some(),
        client = config.client.is_some(),
        data_dir = %config.data_dir.display(),
        "the agent has started, and serves {}://{}",
        if config.tls.http { "https" } else { "http" },
        config.http.advertise,
    );
}

fn reload(agent: &Agent, paths: &[PathBuf], flags: &Flags) {
    let mut found = Diagnostics::new();
    match load(paths, flags, &mut found) {
        Some(Loaded { config, .. }) => {
            found.warnings().for_each(|warning| tracing::warn!("{}", warning.summary()));
            herder_log::reload(config.log.level);
            agent.reload(&config);
            tracing::info!(
                "reloaded log_level and client.servers; any other setting but tls, and a server's vault, needs a restart"
            );
        }
        None => {
            found.errors().for_each(|error| tracing::error!("{}", error.summary()));
            tracing::error!("the configuration was not reloaded; the agent goes on as it was");
        }
    }
}

/// Each node that connects takes a descriptor, and the usual soft limit is about a thousand.
fn allow_many_files() {
    if let Err(error) = OpenFiles::raise() {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
}

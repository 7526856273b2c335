//! Starts a task's first process.

use std::convert::Infallible;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use nix::sched::{CloneFlags, setns, unshare};
use rustix::fs::OFlags;
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{self, DumpableBehavior, Pid};
use rustix::stdio;

use super::program::become_program;
use super::{Failure, RunFolder, Spec, chroot};
use crate::cgroup::Cgroup;
use crate::context::name_lack_of_pids;
use crate::sys::SingleThread;
use crate::{Context, Stream, capability, netns, rank, record};

pub struct Spawned {
    pub leader: Pid,
    /// Does not block. It ends once the program runs, and gives a [`Failure`] first if it cannot.
    pub report: File,
}

pub fn spawn(alone: &SingleThread, spec: &Spec, folder: &RunFolder) -> io::Result<Spawned> {
    if let Some(cgroup) = spec.tree.cgroup() {
        cgroup.create()?;
        cgroup.limit_processes()?;
        if let Some(isolation) = &spec.isolation {
            cgroup.limit(&isolation.limits)?;
        }
    }
    let cgroup = spec.tree.cgroup().map_or(Ok(None), Cgroup::open_unified)?;
    let cgroup = cgroup.as_ref().map(File::as_fd);
    let null = File::options().read(true).write(true).open("/dev/null")?;
    let output = |stream| match spec.logs {
        Some(_) => folder.open_fifo(stream, OFlags::empty()),
        None => null.try_clone().map(OwnedFd::from),
    };
    let (stdout, stderr) = (output(Stream::Stdout)?, output(Stream::Stderr)?);
    let (report, reporter) = pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK)?;
    let reporter = File::from(reporter);

    let streams = [null.as_fd(), stdout.as_fd(), stderr.as_fd()];
    let fork_leader = || {
        let keep = [streams[0], streams[1], streams[2], reporter.as_fd()];
        alone.fork(cgroup, &keep, |born| {
            let Err(failure) = lead(spec, streams, born);
            // Nobody is left to tell if this fails.
            let _ = record::encode(&failure).and_then(|bytes| (&reporter).write_all(&bytes));
        })
    };
    let leader = if spec.isolation.as_ref().is_some_and(|isolation| isolation.private_pids) {
        in_new_pid_namespace(|| {
            alone.fork(cgroup, &[null.as_fd()], |born| {
                let Err(_) = be_init(alone, spec, null.as_fd(), born);
            })?;
            fork_leader()
        })
    } else {
        fork_leader()
    };
    Ok(Spawned {
        leader: leader.map_err(name_lack_of_pids).context("cannot start a process")?,
        report: report.into(),
    })
}

/// The first process that `fork` makes is the namespace's process 1.
fn in_new_pid_namespace(fork: impl FnOnce() -> io::Result<Pid>) -> io::Result<Pid> {
    let own = File::open("/proc/self/ns/pid")?;
    unshare(CloneFlags::CLONE_NEWPID)?;
    let forked = fork();
    setns(own, CloneFlags::CLONE_NEWPID)?;
    forked
}

fn redirect([stdin, stdout, stderr]: [BorrowedFd<'_>; 3]) -> io::Result<()> {
    stdio::dup2_stdin(stdin)?;
    stdio::dup2_stdout(stdout)?;
    Ok(stdio::dup2_stderr(stderr)?)
}

/// What every process that is put into a run does first.
pub fn join(spec: &Spec, born_in_cgroup: bool) -> io::Result<()> {
    spec.tree.join(born_in_cgroup)?;
    process::setsid()?;
    spec.network.as_deref().map_or(Ok(()), netns::enter)?;
    rank::step_back(spec.least_oom_score);
    Ok(())
}

fn lead(
    spec: &Spec,
    streams: [BorrowedFd<'_>; 3],
    born_in_cgroup: bool,
) -> Result<Infallible, Failure> {
    redirect(streams)?;
    join(spec, born_in_cgroup)?;
    if let Some(isolation) = &spec.isolation {
        chroot::build(&spec.folder, isolation)?;
    }
    become_program(spec, &spec.command, &spec.args)
}

/// The kernel shields a namespace's process 1 from signals and gives it the orphans, and few
/// programs expect either. So this idle process takes the place, beside the task.
fn be_init(
    alone: &SingleThread,
    spec: &Spec,
    null: BorrowedFd<'_>,
    born_in_cgroup: bool,
) -> io::Result<Infallible> {
    redirect([null; 3])?;
    spec.tree.join(born_in_cgroup)?;
    // Its entry in /proc would show the host's connections. The leader reports a failure.
    let _ = spec.network.as_deref().map(netns::enter);
    alone.ignore_children();
    rustix::thread::set_name(c"herder-init")?;
    // The task can see this process, so it must lead nowhere and be able to do nothing.
    process::chroot(&spec.folder)?;
    process::chdir("/")?;
    process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    capability::give_up_all()?;
    loop {
        rustix::event::pause();
    }
}

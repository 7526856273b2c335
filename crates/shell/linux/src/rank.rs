//! The agent comes before its tasks when memory or processors run short.
//!
//! An agent that may, steps ahead, and its keeper inherits that. Either way each task then steps
//! back from where they are, which needs no privilege.

use std::{fs, io};

// Not rustix's `getsid`, which panics on the 0 of a session that began outside this pid namespace.
use nix::unistd::{getpid, getsid};
use rustix::process::{getpriority_process, setpriority_process};

use crate::Context;

const OOM_SCORE: &str = "/proc/self/oom_score_adj";
/// Not -1000: an agent that has itself eaten the memory should still be killed.
const AGENT_OOM_SCORE: i32 = -900;
/// As if a task used half of the machine's memory more than it does.
const OOM_LEAD: i32 = 500;
/// About nine times the weight.
const NICE_LEAD: i32 = 10;

/// Call it before any thread is started, since each has its own nice value. A value that the
/// operator has set stays.
pub fn step_ahead() -> io::Result<()> {
    let memory = match own_oom_score() {
        0 => {
            fs::write(OOM_SCORE, AGENT_OOM_SCORE.to_string()).context("cannot lower the OOM score")
        }
        _ => Ok(()),
    };
    if getpriority_process(None)? == 0 {
        setpriority_process(None, -NICE_LEAD).context("cannot lower the nice value")?;
        // Outside any CPU cgroup the kernel may weigh whole sessions. Another's is not touched.
        if getsid(None)? == getpid() {
            let _ = fs::write("/proc/self/autogroup", (-NICE_LEAD).to_string());
        }
    }
    memory
}

/// For the tasks of the calling agent or keeper.
pub fn task_oom_score() -> i32 {
    match own_oom_score() {
        ..0 => 0,
        own => (own + OOM_LEAD).min(1000),
    }
}

/// For a process that is about to become a task's. Where it cannot, the task runs all the same.
pub(crate) fn step_back(least_oom_score: Option<i32>) {
    let _ = fs::write(OOM_SCORE, task_oom_score().max(least_oom_score.unwrap_or(0)).to_string());
    let _ = getpriority_process(None)
        .and_then(|own| setpriority_process(None, (own + NICE_LEAD).max(0)));
}

fn own_oom_score() -> i32 {
    fs::read_to_string(OOM_SCORE).ok().and_then(|text| text.trim().parse().ok()).unwrap_or(0)
}

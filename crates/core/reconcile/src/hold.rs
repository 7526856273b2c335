//! What keeps a whole job from placing anything. What it has placed is left alone.

use herder_model::job::Job;
use herder_model::{Reason, Time, Wait};
use herder_state::{JobEntry, State};

use crate::dependencies;
use crate::waits::shell_word;

pub(crate) fn of(state: &State, entry: &JobEntry, job: &Job, now: Time) -> Option<Wait> {
    if job.takes_turns() && !entry.journal().has_turn {
        let parent = &job.parent_id;
        let message =
            format!("it is queued, since other dispatches of {parent:?} fill its max_concurrent");
        let word = shell_word(parent);
        let remedy = format!(
            "`herder why {word}` shows whether those are stuck; stop one, or raise max_concurrent"
        );
        return Some(Wait::open(Reason::DispatchQueue, message, now, remedy));
    }
    job.dependencies().find_map(|key| dependencies::wait(state, key, now))
}

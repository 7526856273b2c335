//! `depends_on`: whether a job is there for others to build on.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};

use herder_model::job::{Job, JobKind};
use herder_model::{Blocker, Desired, JobId, JobKey, JobVersion, Phase, Reason, Time, Wait};
use herder_state::{AllocEntry, Ending, JobEntry, State};

use crate::waits::shell_word;

/// What a job waits for that depends on `key`, if anything.
pub(crate) fn wait(state: &State, key: JobKey, now: Time) -> Option<Wait> {
    let found = state.job(&key).and_then(|entry| Some((entry, &*entry.current()?.version)));
    let word = shell_word(&key.id);
    let (lack, remedy) = match found {
        None => ("does not exist".to_owned(), "run that job".to_owned()),
        Some((_, current)) if current.stopped => {
            ("is stopped".to_owned(), "run that job".to_owned())
        }
        Some((_, current)) if current.job.is_launcher() => (
            "only launches other jobs, and so never completes".to_owned(),
            "name a job that runs by itself".to_owned(),
        ),
        Some((_, current)) if current.job.groups.iter().all(|group| group.count == 0) => {
            ("has a count of 0".to_owned(), format!("scale it up with `herder job scale {word}`"))
        }
        Some((entry, current)) if current.job.kind.runs_to_completion() => {
            match failure(entry, current) {
                Some(cause) => (
                    format!("has failed: {cause}"),
                    format!("mend the cause, then `herder job retry {word}`"),
                ),
                None if is_complete(entry, current) => return None,
                None => ("has not completed".to_owned(), format!("see `herder why {word}`")),
            }
        }
        Some((entry, current)) => {
            (ill_health(state, entry, &current.job)?, format!("see `herder why {word}`"))
        }
    };
    let message = format!("it depends on job {:?}, which {lack}", key.id);
    let remedy = format!("{remedy}; or take it out of depends_on");
    Some(Wait::open(Reason::Dependency, message, now, remedy).blocked_on(Blocker::Job(key)))
}

fn failure<'a>(entry: &'a JobEntry, current: &JobVersion) -> Option<&'a str> {
    let mut own = entry.vacancies().filter(|(_, _, vacancy)| vacancy.version == current.id);
    own.find_map(|(_, _, vacancy)| vacancy.ending.failure())
}

fn is_complete(entry: &JobEntry, current: &JobVersion) -> bool {
    let everywhere = current.job.kind.runs_on_every_node();
    current.job.groups.iter().all(|group| {
        let done = entry.vacancies().filter(|(name, _, vacancy)| {
            (*name, vacancy.version, &vacancy.ending)
                == (&group.name, current.id, &Ending::Completed)
        });
        let wanted = if everywhere { group.count.min(1) } else { group.count };
        let is_owed = entry.outlook().groups.get(&group.name).is_some_and(|it| it.queued > 0);
        done.count() >= wanted as usize && entry.counts(&group.name).active == 0 && !is_owed
    })
}

/// Says which group has fewer healthy allocations than its count.
fn ill_health(state: &State, entry: &JobEntry, job: &Job) -> Option<String> {
    let serves = |alloc: &&AllocEntry| {
        // Outside a deployment, nobody judges a system job's allocations.
        let is_judged = job.kind == JobKind::Service || alloc.deployment.is_some();
        alloc.desired == Desired::Run
            && alloc.phase() == Phase::Running
            && !(alloc.is_follower() || alloc.is_absent())
            && alloc.healthy().unwrap_or(!is_judged)
            && alloc.status.as_ref().is_some_and(|status| status.ailment.is_none())
    };
    job.groups.iter().find_map(|group| {
        let own = || state.live_allocs(entry).filter(|alloc| alloc.group == group.name);
        let (healthy, count, name) = (own().filter(serves).count(), group.count, &group.name);
        (healthy < count as usize).then(|| {
            let ailment = own().find_map(|alloc| {
                let ailment = alloc.status.as_ref()?.ailment.as_ref()?;
                Some(format!("; in allocation {}, {ailment}", alloc.id.short()))
            });
            let ailment = ailment.unwrap_or_default();
            format!("has {healthy} of {count} healthy in its group {name:?}{ailment}")
        })
    })
}

/// The shortest way from `job` back to itself, if it were to be submitted. It is at both ends.
pub fn cycle(state: &State, job: &Job) -> Option<Vec<JobId>> {
    let start = job.key();
    let mut reached_from = BTreeMap::new();
    let mut due: VecDeque<_> = job.dependencies().map(|next| (start.clone(), next)).collect();
    while let Some((from, key)) = due.pop_front() {
        if key == start {
            let back = std::iter::successors(Some(&from), |key| reached_from.get(*key));
            let mut ids: Vec<_> =
                [&start].into_iter().chain(back).map(|it| it.id.clone()).collect();
            ids.reverse();
            return Some(ids);
        }
        if let Entry::Vacant(unseen) = reached_from.entry(key.clone()) {
            due.extend(state.dependencies(&key).into_iter().map(|next| (key.clone(), next)));
            unseen.insert(from);
        }
    }
    None
}

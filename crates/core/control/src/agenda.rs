//! Which jobs to look at, and when. A job is on it at most once, however much happens to it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use herder_model::{JobKey, Time, Timers};

/// Highest priority first, then a job that is being resumed, and then in order of arrival.
type Turn = (Reverse<u32>, Arrival);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Arrival {
    Resumed(u64),
    New(u64),
}

/// A look at a large job takes about as long as this many at small ones.
const MOST_OVERTAKES: u32 = 64;

/// What decides a job's turn.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Standing {
    pub priority: u32,
    pub is_large: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Agenda {
    small: BTreeMap<Turn, JobKey>,
    large: BTreeMap<Turn, JobKey>,
    /// How many small jobs have gone ahead of the first large one.
    overtakes: u32,
    turns: BTreeMap<JobKey, Turn>,
    arrivals: u64,
    timers: Timers<JobKey>,
    /// Large jobs, with the time before which reports do not earn them another look.
    rest_until: BTreeMap<JobKey, Time>,
    /// Those that have had a report during their rest.
    resting: BTreeSet<JobKey>,
}

impl Agenda {
    pub(crate) fn mark(&mut self, key: &JobKey, standing: Standing) {
        self.enter(key, standing, Arrival::New);
    }

    /// For a job whose look was cut short, and that only small jobs may overtake.
    pub(crate) fn resume(&mut self, key: &JobKey, standing: Standing) {
        self.enter(key, standing, Arrival::Resumed);
    }

    fn enter(&mut self, key: &JobKey, standing: Standing, arrival: fn(u64) -> Arrival) {
        if !self.turns.contains_key(key) {
            self.arrivals += 1;
            let turn = (Reverse(standing.priority), arrival(self.arrivals));
            self.turns.insert(key.clone(), turn);
            let queue = if standing.is_large { &mut self.large } else { &mut self.small };
            queue.insert(turn, key.clone());
        }
    }

    /// For reports, which come in floods: the look may be put off until the job has rested.
    pub(crate) fn mark_soon(&mut self, key: &JobKey, standing: Standing, now: Time) {
        match self.rest_until.get(key) {
            Some(&until) if until > now => {
                let due = self.timers.get(key).map_or(until, |timer| timer.min(until));
                self.timers.set(key, Some(due));
                self.resting.insert(key.clone());
            }
            _ => self.mark(key, standing),
        }
    }

    pub(crate) fn is_resting(&self, key: &JobKey) -> bool {
        self.resting.contains(key)
    }

    pub(crate) fn top_priority(&self) -> u32 {
        let firsts = [&self.small, &self.large].map(|queue| queue.keys().next());
        firsts.into_iter().flatten().map(|(Reverse(priority), _)| *priority).max().unwrap_or(0)
    }

    /// Among equals in priority, small jobs go ahead of large ones, but not for ever.
    pub(crate) fn pop(&mut self) -> Option<JobKey> {
        let is_smalls_turn = match (self.small.keys().next(), self.large.keys().next()) {
            (Some(small), Some(large)) if small.0 == large.0 && small > large => {
                self.overtakes += 1;
                self.overtakes <= MOST_OVERTAKES
            }
            (Some(small), Some(large)) => small < large,
            (small, _) => small.is_some(),
        };
        if !is_smalls_turn {
            self.overtakes = 0;
        }
        let (_, key) =
            if is_smalls_turn { &mut self.small } else { &mut self.large }.pop_first()?;
        self.turns.remove(&key);
        Some(key)
    }

    /// After a look at the job: whatever had been asked of it has been seen to.
    pub(crate) fn looked_at(&mut self, key: &JobKey, wake: Option<Time>, rest_until: Option<Time>) {
        if let Some(turn) = self.turns.remove(key) {
            self.small.remove(&turn);
            self.large.remove(&turn);
        }
        self.resting.remove(key);
        self.timers.set(key, wake);
        match rest_until {
            Some(until) => self.rest_until.insert(key.clone(), until),
            None => self.rest_until.remove(key),
        };
    }

    pub(crate) fn next_due(&self) -> Option<Time> {
        self.timers.earliest()
    }

    pub(crate) fn take_due(&mut self, now: Time) -> Vec<JobKey> {
        std::iter::from_fn(|| self.timers.pop_due(now)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order(jobs: impl IntoIterator<Item = (&'static str, u32, bool)>) -> Vec<String> {
        let mut agenda = Agenda::default();
        for (number, (name, priority, is_large)) in jobs.into_iter().enumerate() {
            agenda.mark(&JobKey::new(name, number.to_string()), Standing { priority, is_large });
        }
        std::iter::from_fn(|| agenda.pop()).map(|key| key.namespace.to_string()).collect()
    }

    #[test]
    fn a_small_job_overtakes_only_large_ones_of_its_priority() {
        let jobs = [("a", 50, true), ("b", 60, true), ("c", 40, false), ("d", 50, false)];
        assert_eq!(order(jobs), ["b", "d", "a", "c"]);
    }

    #[test]
    fn a_large_job_gets_its_turn_in_a_flood_of_small_ones() {
        let flood = std::iter::repeat_n(("small", 50, false), 200);
        let order = order([("large", 50, true)].into_iter().chain(flood));
        assert_eq!(order.iter().position(|name| name == "large"), Some(MOST_OVERTAKES as usize));
    }
}

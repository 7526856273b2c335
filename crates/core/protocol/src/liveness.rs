//! Which nodes the leader has not heard for too long. None of this is written to the log.
//!
//! Times are from a clock that never jumps, so setting the wall clock marks no node down.

use herder_model::{Duration, NodeId, Time, Timers};

/// A look that comes this much later than planned means that the leader itself was stalled.
const STALL: Duration = Duration::from_secs(1);

/// With fewer nodes than this, most of them failing at once is nothing unlikely.
const CROWD: usize = 10;
/// How long a mass silence is put down to the leader's own network before it is believed.
const DOUBT: Duration = Duration::from_secs(30);
const LOOK_WHILE_IN_DOUBT: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub struct Liveness {
    grace: Duration,
    /// A heartbeat interval and its grace.
    patience: Duration,
    deadlines: Timers<NodeId>,
    doubt: Option<Doubt>,
}

/// More than half of the nodes have gone silent together, and none is marked down for now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Doubt {
    pub since: Time,
    pub until: Time,
    pub silent: usize,
    pub total: usize,
    /// The one that has been silent longest.
    pub first: NodeId,
}

impl Liveness {
    /// A new leader has heard nobody yet, and gives the nodes that were up `until` then.
    pub fn new(
        interval: Duration,
        grace: Duration,
        up: impl Iterator<Item = NodeId>,
        until: Time,
    ) -> Self {
        let mut deadlines = Timers::default();
        up.for_each(|node| deadlines.set(&node, Some(until)));
        Self { grace, patience: interval + grace, deadlines, doubt: None }
    }

    pub const fn doubt(&self) -> Option<Doubt> {
        self.doubt
    }

    pub fn heard(&mut self, node: NodeId, now: Time) {
        self.deadlines.set(&node, Some(now + self.patience));
    }

    /// When to call [`Self::expire`]. No heartbeat after `now` can make that sooner.
    pub fn next_look(&self, now: Time) -> Time {
        if let Some(doubt) = self.doubt {
            return doubt.until.min(now + LOOK_WHILE_IN_DOUBT);
        }
        let latest = now + self.patience;
        self.deadlines.earliest().map_or(latest, |deadline| latest.min(deadline))
    }

    /// The nodes that are down, each once. `planned` is when this look was meant to happen.
    pub fn expire(&mut self, planned: Time, now: Time) -> Vec<NodeId> {
        let was_stalled = now - planned > STALL;
        let horizon = if was_stalled { now + self.patience } else { now };
        let due: Vec<_> = self.deadlines.due(horizon).copied().collect();
        if was_stalled {
            // Their heartbeats may be waiting to be read.
            due.iter().for_each(|node| self.heard(*node, now));
            return Vec::new();
        }
        if self.is_in_doubt(due.first().copied(), now) {
            return Vec::new();
        }
        due.iter().for_each(|node| self.deadlines.set(node, None));
        due
    }

    fn is_in_doubt(&mut self, overdue: Option<NodeId>, now: Time) -> bool {
        let since = self.doubt.take().map_or(now, |doubt| doubt.since);
        let Some(first) = overdue else { return false };
        // Silent for a whole interval, in which a node speaks twice.
        let silent = self.deadlines.due(now + self.grace).count();
        let (total, until) = (self.deadlines.count(), since + DOUBT);
        if total >= CROWD && silent * 2 > total && now < until {
            self.doubt = Some(Doubt { since, until, silent, total, first });
        }
        self.doubt.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEN: Duration = Duration::from_secs(10);
    const A: NodeId = NodeId::from_bits(1);
    const B: NodeId = NodeId::from_bits(2);

    fn at(seconds: i64) -> Time {
        Time::default() + Duration::from_secs(seconds)
    }

    #[test]
    fn silence_marks_a_node_down_once() {
        let mut liveness = Liveness::new(TEN, TEN, [A, B].into_iter(), at(300));
        liveness.heard(A, at(5));
        assert_eq!(liveness.next_look(at(10)), at(25));
        assert_eq!(liveness.expire(at(24), at(24)), []);
        assert_eq!(liveness.expire(at(25), at(25)), [A]);
        assert_eq!(liveness.expire(at(299), at(299)), []);
        assert_eq!(liveness.expire(at(300), at(300)), [B]);
    }

    #[test]
    fn a_mass_silence_is_believed_only_if_it_lasts() {
        for (returning, down) in [(0, 10), (6, 4), (10, 0)] {
            let nodes = || (0..10).map(NodeId::from_bits);
            let mut liveness = Liveness::new(TEN, TEN, nodes(), at(20));
            assert_eq!(liveness.expire(at(20), at(20)), []);
            assert_eq!(
                liveness.doubt().map(|doubt| (doubt.silent, doubt.until)),
                Some((10, at(50)))
            );
            assert_eq!(liveness.expire(at(48), at(48)), []);
            nodes().take(returning).for_each(|node| liveness.heard(node, at(49)));
            assert_eq!((liveness.expire(at(50), at(50)).len(), liveness.doubt()), (down, None));
        }
    }

    #[test]
    fn a_leader_that_was_stalled_blames_nobody() {
        let mut liveness = Liveness::new(TEN, TEN, [A, B].into_iter(), at(20));
        assert_eq!(liveness.expire(at(20), at(60)), []);
        liveness.heard(B, at(61));
        assert_eq!(liveness.expire(at(80), at(80)), [A]);
    }
}

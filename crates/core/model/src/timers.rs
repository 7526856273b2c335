//! When each of many things is due.

use std::collections::{BTreeMap, BTreeSet};

use crate::Time;

/// A key has at most one timer.
#[derive(Clone, Debug)]
pub struct Timers<K> {
    in_order: BTreeSet<(Time, K)>,
    by_key: BTreeMap<K, Time>,
}

impl<K> Default for Timers<K> {
    fn default() -> Self {
        Self { in_order: BTreeSet::new(), by_key: BTreeMap::new() }
    }
}

impl<K: Clone + Ord> Timers<K> {
    /// Takes the place of the key's earlier timer. `None` only cancels that.
    pub fn set(&mut self, key: &K, due: Option<Time>) {
        let old = match due {
            Some(due) => self.by_key.insert(key.clone(), due),
            None => self.by_key.remove(key),
        };
        if let Some(old) = old {
            self.in_order.remove(&(old, key.clone()));
        }
        self.in_order.extend(due.map(|due| (due, key.clone())));
    }

    pub fn get(&self, key: &K) -> Option<Time> {
        self.by_key.get(key).copied()
    }

    pub fn count(&self) -> usize {
        self.by_key.len()
    }

    pub fn earliest(&self) -> Option<Time> {
        self.in_order.first().map(|(due, _)| *due)
    }

    /// The earliest first. They stay set.
    pub fn due(&self, now: Time) -> impl Iterator<Item = &K> {
        self.in_order.iter().take_while(move |(due, _)| *due <= now).map(|(_, key)| key)
    }

    /// Takes the earliest, if it is due.
    pub fn pop_due(&mut self, now: Time) -> Option<K> {
        let key = self.due(now).next()?.clone();
        self.set(&key, None);
        Some(key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Duration;

    #[test]
    fn only_the_last_timer_of_a_key_counts() {
        let at = |seconds| Time::default() + Duration::from_secs(seconds);
        let mut timers = Timers::default();
        let settings = [('a', Some(1)), ('b', Some(3)), ('c', Some(2)), ('a', Some(4))];
        for (key, due) in settings.into_iter().chain([('c', None), ('b', Some(3))]) {
            timers.set(&key, due.map(at));
        }
        assert_eq!((timers.count(), timers.earliest()), (2, Some(at(3))));
        assert_eq!(String::from_iter(timers.due(at(4))), "ba");
        assert_eq!([2, 3, 3].map(|now| timers.pop_due(at(now))), [None, Some('b'), None]);
        assert_eq!([timers.get(&'a'), timers.get(&'b')], [Some(at(4)), None]);
    }
}

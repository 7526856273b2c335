//! A lock for each key, which is kept only while somebody has it or waits for it.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

pub struct Gates<K, G>(BTreeMap<K, Weak<G>>);

impl<K, G> Default for Gates<K, G> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Ord, G: Default> Gates<K, G> {
    pub fn of(&mut self, key: K) -> Arc<G> {
        self.0.retain(|_, gate| gate.strong_count() > 0);
        let gate = self.0.get(&key).and_then(Weak::upgrade).unwrap_or_default();
        self.0.insert(key, Arc::downgrade(&gate));
        gate
    }

    pub fn is_in_use(&self, key: &K) -> bool {
        self.0.get(key).is_some_and(|gate| gate.strong_count() > 0)
    }
}

//! Going back in time: a snapshot is restored, or a recovery has lost the end of the log.
//!
//! Nodes act on nothing older than what they have seen, so either begins a new epoch.

use std::collections::BTreeSet;
use std::sync::Arc;

use herder_membership::Lineage;
use herder_model::{Revision, Time};
use herder_state::{Change, Cluster, KeyId, Record, State};

use crate::Control;

/// By the clock, so that it also passes the epochs of clusters that have been lost since.
fn epoch_after(epoch: u64, now: Time) -> u64 {
    epoch.saturating_add(1).max(u64::try_from(now.unix_nanos() / 1_000_000).unwrap_or(0))
}

impl Control {
    /// A leader's first act. The log gets another lineage when it is recovered without its quorum.
    pub fn note_lineage(&mut self, lineage: Lineage, now: Time) {
        let Some(before) = self.state().cluster().filter(|it| it.lineage != Some(lineage)) else {
            return;
        };
        let epoch = before.lineage.map_or(before.epoch, |_| epoch_after(before.epoch, now));
        let cluster = Cluster { epoch, lineage: Some(lineage), ..before };
        self.transact(now, |control| control.head.put(Change::Cluster(cluster)));
    }
}

/// The state that takes the place of `current` when `saved` is restored, without the `lost` keys
/// and the variables and stderr that they sealed. A variable's lock goes with it.
pub fn restored<'a>(
    current: &State,
    saved: &'a State,
    lost: &'a BTreeSet<KeyId>,
    now: Time,
) -> (Revision, impl Iterator<Item = Record> + use<'a>) {
    let here = current.cluster();
    let rows = saved.records().filter_map(move |mut record| {
        match (&mut record.change, here) {
            (Change::RootKey(key), _) if lost.contains(&key.id) => return None,
            (Change::Variable(variable), _) if lost.contains(&variable.key) => return None,
            (Change::Lock(lock), _)
                if saved.variable(&lock.variable).is_some_and(|it| lost.contains(&it.key)) =>
            {
                return None;
            }
            (Change::Failure(failure), _) => {
                Arc::make_mut(failure).stderr.take_if(|stderr| lost.contains(&stderr.key));
            }
            (Change::Cluster(cluster), Some(here)) => {
                cluster.epoch = epoch_after(cluster.epoch.max(here.epoch), now);
                cluster.formerly =
                    if here.id == cluster.id { here.formerly } else { Some(here.id) };
                cluster.lineage = here.lineage;
            }
            _ => {}
        }
        Some(record)
    });
    (current.revision().max(saved.revision()).next(), rows)
}

//! The writer's copy of the state, and the transactions that led to it.

use std::collections::BTreeSet;

use herder_model::{NodeId, Revision, Time};
use herder_placement::Placer;
use herder_state::{AllocEntry, Change, Stamps, State, Transaction};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub(crate) struct Head {
    state: State,
    placer: Placer,
    rng: ChaCha8Rng,
    pub now: Time,
    pub faults: Vec<String>,
    open: Option<Transaction>,
    finished: Vec<Transaction>,
    /// Nodes that have changed or gained room, and may now take blocked work.
    openings: BTreeSet<NodeId>,
}

impl Head {
    pub(crate) fn new(state: State, seed: [u8; 32], now: Time) -> Self {
        Self {
            placer: Placer::new(&state),
            rng: ChaCha8Rng::from_seed(seed),
            faults: Vec::new(),
            open: None,
            finished: Vec::new(),
            openings: BTreeSet::new(),
            state,
            now,
        }
    }

    pub(crate) fn state(&self) -> &State {
        &self.state
    }

    pub(crate) fn placing(&mut self) -> (&State, &mut Placer, &mut ChaCha8Rng) {
        (&self.state, &mut self.placer, &mut self.rng)
    }

    pub(crate) fn random_bits(&mut self) -> u128 {
        random_bits(&mut self.rng)
    }

    /// The revision of the transaction that the next change belongs to.
    pub(crate) fn revision(&self) -> Revision {
        self.open.as_ref().map_or(self.state.revision().next(), |open| open.revision)
    }

    /// Every write comes through here.
    pub(crate) fn put(&mut self, change: Change) {
        if let Change::Alloc(alloc) = &change
            && let Err(violation) = self.state.admits(alloc)
        {
            return self.faults.push(format!("a change was refused: {violation}"));
        }
        match &change {
            Change::Node(node) => {
                self.placer.touch(node.info.id);
                self.openings.insert(node.info.id);
            }
            Change::RemoveNode(id) => self.placer.touch(*id),
            Change::Volume(volume) => drop(self.openings.insert(volume.node)),
            Change::RemoveVolumeClaim(id) => {
                let freed = self.state.claim(*id).and_then(|it| self.state.volume(it.volume));
                self.openings.extend(freed.map(|volume| volume.node));
            }
            _ => {}
        }
        let (revision, at) = (self.revision(), self.now);
        let alloc = change.alloc();
        let took_room =
            alloc.and_then(|id| self.state.alloc(id)).is_some_and(AllocEntry::takes_room);
        self.state.put(change.clone(), Stamps::new(revision, at));
        if let Some(entry) = alloc.and_then(|id| self.state.alloc(id))
            && entry.takes_room() != took_room
        {
            self.placer.touch(entry.node);
            if took_room {
                self.openings.insert(entry.node);
            }
        }
        // A volume's one writer gives it up only when it has ended.
        if let Some(entry) = alloc.and_then(|id| self.state.alloc(id)).filter(|it| it.has_ended())
            && self.state.node_volumes(entry.node).next().is_some()
        {
            self.openings.insert(entry.node);
        }
        let open =
            self.open.get_or_insert_with(|| Transaction { revision, at, changes: Vec::new() });
        open.changes.push(change);
    }

    pub(crate) fn finish(&mut self) {
        self.finished.extend(self.open.take());
    }

    pub(crate) fn take_transactions(&mut self) -> Vec<Transaction> {
        std::mem::take(&mut self.finished)
    }

    pub(crate) fn take_openings(&mut self) -> BTreeSet<NodeId> {
        std::mem::take(&mut self.openings)
    }
}

pub(crate) fn random_bits(rng: &mut impl Rng) -> u128 {
    u128::from(rng.next_u64()) << 64 | u128::from(rng.next_u64())
}

//! Affinities and spreads: where a group would rather be.

use std::collections::{BTreeMap, BTreeSet};

use herder_model::job::{Affinity, Group, Job, Spread};
use herder_model::{Allocation, NodeInfo};
use herder_state::State;

use crate::compare::{Comparison, Operand};
use crate::neighbours::placed;

pub(crate) struct Preferences<'a> {
    job: &'a Job,
    group: &'a Group,
    affinities: Vec<(Comparison, i32)>,
    spreads: Vec<Tally<'a>>,
}

/// All that the preferences care about in a node.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Liking {
    /// The sum of the weights of the affinities that it meets.
    affinity: i32,
    /// For each spread, the share that the node counts towards; `None` if it lacks the attribute.
    shares: Vec<Option<usize>>,
}

/// The allocations so far for each value of one spread's attribute.
struct Tally<'a> {
    spread: &'a Spread,
    attribute: Operand,
    /// This spread's part of the weight of all.
    weight: f32,
    share_of: BTreeMap<String, usize>,
    shares: Vec<Share>,
    /// The lowest count of any share.
    least: u32,
}

#[derive(Clone, Copy)]
struct Share {
    count: u32,
    /// How many it should have; `None` if all should have the same.
    target: Option<f32>,
}

fn affinities<'a>(job: &'a Job, group: &'a Group) -> impl Iterator<Item = &'a Affinity> {
    job.affinities
        .iter()
        .chain(&group.affinities)
        .chain(group.tasks.iter().flat_map(|task| &task.affinities))
}

fn spreads<'a>(job: &'a Job, group: &'a Group) -> impl Iterator<Item = &'a Spread> {
    job.spreads.iter().chain(&group.spreads)
}

/// Whether any group has an affinity or a spread.
pub fn has_preferences(job: &Job) -> bool {
    let has_any = |group| affinities(job, group).count() + spreads(job, group).count() > 0;
    job.groups.iter().any(has_any)
}

impl<'a> Preferences<'a> {
    pub(crate) fn new(state: &State, job: &'a Job, group: &'a Group) -> Self {
        let all_weights: u32 = spreads(job, group).map(|spread| spread.weight).sum();
        let tally = |spread: &'a Spread| Tally {
            spread,
            attribute: Operand::new(&spread.attribute),
            weight: spread.weight as f32 / all_weights.max(1) as f32,
            share_of: BTreeMap::new(),
            shares: Vec::new(),
            least: 0,
        };
        let compile =
            |a: &Affinity| (Comparison::new(&a.attribute, a.operator, &a.value), a.weight);
        let mut preferences = Self {
            job,
            group,
            affinities: affinities(job, group).map(compile).collect(),
            spreads: spreads(job, group).map(tally).collect(),
        };
        if !preferences.spreads.is_empty() {
            let mut agrees = BTreeMap::new();
            let own = || placed(state, job).filter(|alloc| alloc.group == group.name);
            let relieved: BTreeSet<_> = match group.update_surge() + group.migrate_surge() {
                0 => BTreeSet::new(),
                _ => own().filter(|it| it.extras.surge).filter_map(|it| it.previous).collect(),
            };
            for alloc in own().filter(|alloc| !relieved.contains(&alloc.id)) {
                // Those placed by other preferences are on their way out.
                let counts = *agrees
                    .entry(alloc.version)
                    .or_insert_with(|| preferences.agree_with(state, alloc));
                if let Some(node) = state.node(alloc.node).filter(|_| counts) {
                    preferences.add(&node.info);
                }
            }
        }
        preferences
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.affinities.is_empty() && self.spreads.is_empty()
    }

    /// Whether `alloc` was placed by the same preferences, and so is where they want it.
    pub(crate) fn agree_with(&self, state: &State, alloc: &Allocation) -> bool {
        let old =
            state.version_of(alloc).and_then(|old| Some((&*old.job, old.job.group(&alloc.group)?)));
        old.is_some_and(|(job, group)| {
            affinities(job, group).eq(affinities(self.job, self.group))
                && spreads(job, group).eq(spreads(self.job, self.group))
        })
    }

    pub(crate) fn liking(&mut self, node: &NodeInfo) -> Liking {
        let met = self.affinities.iter().filter(|(comparison, _)| comparison.holds(node));
        let count = self.group.count;
        Liking {
            affinity: met.map(|(_, weight)| weight).sum(),
            shares: self.spreads.iter_mut().map(|tally| tally.share(node, count)).collect(),
        }
    }

    pub(crate) fn add(&mut self, node: &NodeInfo) {
        self.count(node, 1);
    }

    pub(crate) fn remove(&mut self, node: &NodeInfo) {
        self.count(node, -1);
    }

    fn count(&mut self, node: &NodeInfo, step: i32) {
        for tally in &mut self.spreads {
            if let Some(share) = tally.share(node, self.group.count) {
                let count = &mut tally.shares[share].count;
                *count = count.saturating_add_signed(step);
                tally.least = tally.shares.iter().map(|share| share.count).min().unwrap_or(0);
            }
        }
    }

    pub(crate) fn affinity(&self, liking: &Liking) -> Option<f32> {
        let all_weights: i32 = self.affinities.iter().map(|(_, weight)| weight.abs()).sum();
        (all_weights > 0).then(|| liking.affinity as f32 / all_weights as f32)
    }

    /// At most 1. It has no floor, so that a share that is further ahead always ranks lower.
    pub(crate) fn spread(&self, liking: &Liking) -> Option<f32> {
        let boosts = self
            .spreads
            .iter()
            .zip(&liking.shares)
            .map(|(tally, share)| tally.weight * tally.boost(*share));
        (!self.spreads.is_empty()).then(|| boosts.sum())
    }
}

impl Tally<'_> {
    fn share(&mut self, node: &NodeInfo, count: u32) -> Option<usize> {
        let value = self.attribute.on(node)?;
        let targets = &self.spread.targets;
        let named = targets.iter().find(|target| target.value == value && value != "*");
        // Values that no target names have one share between them, of whatever is left over.
        let key = if targets.is_empty() || named.is_some() { &*value } else { "*" };
        if let Some(share) = self.share_of.get(key) {
            return Some(*share);
        }
        let spoken_for: u32 =
            targets.iter().filter(|target| target.value != "*").map(|target| target.percent).sum();
        let percent = named.map_or(100u32.saturating_sub(spoken_for), |target| target.percent);
        let target = (!targets.is_empty()).then(|| percent as f32 * count as f32 / 100.0);
        self.share_of.insert(key.to_owned(), self.shares.len());
        self.shares.push(Share { count: 0, target });
        self.least = 0;
        Some(self.shares.len() - 1)
    }

    fn boost(&self, share: Option<usize>) -> f32 {
        const LAST_RESORT: f32 = -1e6;
        match share.map(|share| self.shares[share]) {
            None | Some(Share { target: Some(0.0), .. }) => LAST_RESORT,
            Some(Share { count, target: None }) => 1.0 - (count - self.least) as f32,
            // A step at the target, so that no difference in fit can carry a share past it.
            Some(Share { count, target: Some(target) }) if count as f32 + 0.5 > target => {
                -(count as f32) / target
            }
            Some(Share { count, target: Some(target) }) => 1.0 - count as f32 / target,
        }
    }
}

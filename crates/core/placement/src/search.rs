//! Finding nodes for allocations of one group, one after another.

use std::collections::{BTreeMap, BTreeSet};

use herder_model::job::{Group, Job};
use herder_model::{
    AllocId, Allocation, AssignedPort, Capacity, ClaimId, Dimension, NodeId, NodeInfo, Score,
    TaskName,
};
use herder_state::{Claim, Load, State};
use rand::Rng;

use crate::neighbours::Neighbours;
use crate::placer::{Passing, Seat};
use crate::ports::{self, PortTrouble};
use crate::preferences::{Liking, Preferences};
use crate::tier::Tier;
use crate::volumes::{Applicant, Lack};
use crate::{Demand, Placer, score};

/// What is particular to one allocation.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wish<'a> {
    /// It takes over from this one, and may share its reservation.
    pub holder: Option<&'a Allocation>,
    /// It runs beside this one, which then leaves and so has no part in a spread.
    pub relieves: Option<&'a Allocation>,
    /// It has failed on these, which are used only if no other will do.
    pub failed_on: &'a [NodeId],
    /// Its predecessor cannot be killed there.
    pub barred: Option<NodeId>,
    /// Its slot belongs to this node.
    pub only: Option<NodeId>,
    /// The claim on a sticky volume that is the cause of `only`.
    pub claim: Option<ClaimId>,
    /// Its predecessor's files are there, or a rebalancing chose it, which outweighs every preference.
    pub sticks_to: Option<NodeId>,
    /// Its slot's.
    pub index: u32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Grant {
    pub size: Capacity,
    pub ports: Vec<AssignedPort>,
    pub cores: Vec<(TaskName, u16)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    pub node: NodeId,
    pub grant: Grant,
    pub score: Score,
    /// These have to be evicted for it.
    pub preempted: Vec<AllocId>,
}

/// Why a node that passes the filter cannot take the allocation.
pub(crate) enum Misfit {
    Rule(String),
    Volume(Lack),
    Short(Dimension),
    Cores { free: usize },
    Ports(PortTrouble),
}

/// Remembers what it has placed, so the state need not change until it is over.
pub struct Search<'a> {
    pub(crate) placer: &'a Placer,
    pub(crate) passing: &'a Passing,
    pub(crate) state: &'a State,
    pub(crate) job: &'a Job,
    pub(crate) group: &'a Group,
    pub(crate) demand: Demand,
    pub(crate) neighbours: Neighbours<'a>,
    pub(crate) preferences: Preferences<'a>,
    /// The loads of nodes that have changed in this search.
    pub(crate) loads: BTreeMap<Seat, Load>,
    /// Made when first needed.
    tiers: Option<Vec<Tier<'a>>>,
    pub(crate) evictable: Option<Vec<Seat>>,
    pub(crate) evicted: BTreeSet<AllocId>,
}

impl<'a> Search<'a> {
    pub(crate) fn new(
        placer: &'a Placer,
        passing: &'a Passing,
        state: &'a State,
        job: &'a Job,
        group: &'a Group,
        demand: Demand,
    ) -> Self {
        Self {
            neighbours: Neighbours::new(state, job, group),
            preferences: Preferences::new(state, job, group),
            loads: BTreeMap::new(),
            tiers: None,
            evictable: None,
            evicted: BTreeSet::new(),
            placer,
            passing,
            state,
            job,
            group,
            demand,
        }
    }

    pub fn demand(&self) -> &Demand {
        &self.demand
    }

    pub fn may_preempt(&self) -> bool {
        self.state.scheduler().preemption.allows(self.job.kind)
    }

    pub fn place(&mut self, wish: Wish<'_>, rng: &mut dyn Rng) -> Option<Placement> {
        let leaving = wish.relieves.filter(|old| self.preferences.agree_with(self.state, old));
        if let Some(node) = leaving.and_then(|old| self.state.node(old.node)) {
            self.preferences.remove(&node.info);
        }
        let found = match wish.only {
            Some(node) => self.take_node(node, wish, rng),
            None => self.place_anywhere(wish, rng),
        };
        found.or_else(|| self.may_preempt().then(|| self.place_by_evicting(wish, rng))?)
    }

    fn place_anywhere(&mut self, wish: Wish<'_>, rng: &mut dyn Rng) -> Option<Placement> {
        // Its holder's node needs no second reservation, and has most of what it will download.
        // A surge that stays keeps the group's copies as far apart as they were.
        let unmoved = wish.relieves.filter(|old| old.extras.bound_for.is_none());
        let stays = wish.holder.or(unmoved).filter(|holder| {
            !wish.failed_on.contains(&holder.node)
                && self.preferences.agree_with(self.state, holder)
        });
        let mut last_resorts =
            wish.holder.map(|holder| holder.node).into_iter().chain(wish.failed_on.iter().copied());
        (wish.sticks_to.or(stays.map(|holder| holder.node)))
            .and_then(|node| self.take_node(node, wish, rng))
            .or_else(|| self.take_best(wish, rng))
            .or_else(|| last_resorts.find_map(|node| self.take_node(node, wish, rng)))
    }

    fn take_best(&mut self, wish: Wish<'_>, rng: &mut dyn Rng) -> Option<Placement> {
        let mut tiers = self.tiers.take().unwrap_or_else(|| self.sort_into_tiers());
        let (mut set_aside, mut placement) = (Vec::new(), None);
        while placement.is_none() {
            let ranks =
                tiers.iter().enumerate().filter_map(|(at, tier)| Some((self.rank(tier)?, at)));
            let Some((_, at)) =
                ranks.reduce(|best, next| if next.0 > best.0 { next } else { best })
            else {
                break;
            };
            let compared =
                tiers.iter().map(Tier::len).sum::<usize>().try_into().unwrap_or(u32::MAX);
            let Some(seat) = tiers[at].take_best() else { break };
            let id = self.info(seat).id;
            let is_avoided = wish.barred == Some(id) || wish.failed_on.contains(&id);
            let may_suit_another = is_avoided
                || match self.take(seat, wish, rng) {
                    Ok(found) => {
                        placement =
                            Some(Placement { score: Score { compared, ..found.score }, ..found });
                        true
                    }
                    Err(Misfit::Volume(_)) => true,
                    // Another allocation's holder may make way where this one's does not. Beyond
                    // that, room only shrinks during a search.
                    Err(misfit) => wish.holder.is_some() && matches!(misfit, Misfit::Rule(_)),
                };
            set_aside.extend(may_suit_another.then_some((at, seat)));
            tiers[at].top_up(|seat| self.local_score(seat, None));
        }
        for (at, seat) in set_aside {
            tiers[at].offer(seat, self.local_score(seat, None));
        }
        self.tiers = Some(tiers);
        placement
    }

    /// Without preferences there is one tier, and only as many nodes are looked at as are needed.
    fn sort_into_tiers(&mut self) -> Vec<Tier<'a>> {
        let roomy =
            self.placer.roomy(self.passing, self.demand.size, self.state.scheduler().algorithm);
        let mut tiers = if self.preferences.is_empty() {
            vec![Tier::new(Liking::default(), roomy)]
        } else {
            let mut alike = BTreeMap::<Liking, Vec<Seat>>::new();
            roomy.for_each(|seat| {
                alike.entry(self.preferences.liking(self.info(seat))).or_default().push(seat)
            });
            alike
                .into_iter()
                .map(|(liking, seats)| Tier::new(liking, Box::new(seats.into_iter())))
                .collect()
        };
        tiers.iter_mut().for_each(|tier| tier.top_up(|seat| self.local_score(seat, None)));
        tiers
    }

    /// The fit counts half, so that it cannot outweigh a preference.
    fn rank(&self, tier: &Tier<'_>) -> Option<f32> {
        let (affinity, spread) =
            (self.preferences.affinity(&tier.liking), self.preferences.spread(&tier.liking));
        Some(tier.best_score()? / 2.0 + affinity.unwrap_or(0.0) + spread.unwrap_or(0.0))
    }

    /// The parts of the score that differ within a tier; `None` if the node has no room.
    pub(crate) fn local_score(&self, seat: Seat, holder: Option<&Allocation>) -> Option<Score> {
        let (info, size) = (self.info(seat), self.demand.size_on(self.info(seat)));
        let room = self.free(seat) + shared(holder, size);
        let copies = self.neighbours.copies(info.id).saturating_sub(holder.is_some().into());
        room.short_of(size).is_none().then(|| Score {
            compared: 1,
            fit: score::fit(info.usable(), room - size, self.state.scheduler().algorithm),
            crowding: score::crowding(copies, self.group.count),
            ..Score::default()
        })
    }

    /// What the allocation would get on this node, if that had `load`.
    pub(crate) fn try_on(
        &self,
        seat: Seat,
        load: &Load,
        wish: Wish<'_>,
        rng: &mut dyn Rng,
    ) -> Result<Grant, Misfit> {
        let (info, size) = (self.info(seat), self.demand.size_on(self.info(seat)));
        if wish.barred == Some(info.id) {
            return Err(Misfit::Rule("its predecessor cannot be killed there".to_owned()));
        }
        if let Some(volume) = self.demand.filter.slot_volumes().find(|v| !v.is_on(info, wish.index))
        {
            return Err(Misfit::Volume(volume.lack(wish.index)));
        }
        if let Some(lack) = self.applicant(info, wish).objection(self.state, info) {
            return Err(Misfit::Volume(lack));
        }
        let leaving = wish.holder.and_then(|holder| self.state.node(holder.node));
        if let Some(rule) = self.neighbours.objection(info, leaving.map(|node| &*node.info)) {
            return Err(Misfit::Rule(rule));
        }
        let holder = wish.holder.filter(|holder| holder.node == info.id);
        let cores = self.assign_cores(info, load, holder)?;
        if let Some(dimension) = (info.usable() + shared(holder, size) - load.used).short_of(size) {
            return Err(Misfit::Short(dimension));
        }
        let inherited = holder.map_or(&[][..], |holder| &holder.ports);
        let ports =
            ports::assign(&self.demand.ports, info, load, inherited, rng).map_err(Misfit::Ports)?;
        Ok(Grant { size, ports, cores })
    }

    fn applicant(&self, node: &NodeInfo, wish: Wish<'_>) -> Applicant<'a> {
        let follows = wish.holder.filter(|holder| holder.node == node.id).map(|holder| holder.id);
        let has_sibling = self.neighbours.copies(node.id) > u32::from(follows.is_some());
        Applicant { job: self.job, group: self.group, index: wish.index, follows, has_sibling }
    }

    fn assign_cores(
        &self,
        node: &NodeInfo,
        load: &Load,
        holder: Option<&Allocation>,
    ) -> Result<Vec<(TaskName, u16)>, Misfit> {
        if self.demand.cores.is_empty() {
            return Ok(Vec::new());
        }
        let inherited =
            holder.iter().flat_map(|holder| &holder.extras.cores).map(|(_, core)| *core);
        let is_free = |core: &u16| {
            load.holders(Claim::Core(*core)) == 0 && !node.reserved_cores.contains(core)
        };
        let free: Vec<_> = inherited.chain(node.cores.iter().copied().filter(is_free)).collect();
        if (free.len() as u64) < self.demand.core_count() {
            return Err(Misfit::Cores { free: free.len() });
        }
        let owners =
            self.demand.cores.iter().flat_map(|(task, count)| (0..*count).map(|_| task.clone()));
        Ok(owners.zip(free).collect())
    }

    pub(crate) fn passing_seat(&self, node: NodeId) -> Option<Seat> {
        self.placer.seat(node).filter(|&seat| self.passing.seats[seat])
    }

    fn take_node(&mut self, node: NodeId, wish: Wish<'_>, rng: &mut dyn Rng) -> Option<Placement> {
        self.take(self.passing_seat(node)?, wish, rng).ok()
    }

    pub(crate) fn take(
        &mut self,
        seat: Seat,
        wish: Wish<'_>,
        rng: &mut dyn Rng,
    ) -> Result<Placement, Misfit> {
        let (info, mut load) = (self.info(seat), self.load(seat));
        let grant = self.try_on(seat, &load, wish, rng)?;
        let holder = wish.holder.filter(|holder| holder.node == info.id);
        let liking = self.preferences.liking(info);
        let score = Score {
            failed_here: wish.failed_on.contains(&info.id).then_some(-1.0),
            affinity: self.preferences.affinity(&liking),
            spread: self.preferences.spread(&liking).map(|boost| boost.max(-1.0)),
            ..self.local_score(seat, holder).unwrap_or_default()
        };

        load.take(
            grant.size - shared(holder, grant.size),
            Claim::among(&grant.ports, &grant.cores),
        );
        self.loads.insert(seat, load);
        if holder.is_none() {
            self.neighbours.add(info, true);
        }
        if holder.is_none_or(|holder| !self.preferences.agree_with(self.state, holder)) {
            self.preferences.add(info);
        }
        Ok(Placement { node: info.id, grant, score, preempted: Vec::new() })
    }

    pub(crate) fn info(&self, seat: Seat) -> &'a NodeInfo {
        &self.placer.seats[seat].node.info
    }

    pub(crate) fn free(&self, seat: Seat) -> Capacity {
        match self.loads.get(&seat) {
            Some(load) => self.info(seat).usable() - load.used,
            None => self.placer.seats[seat].free,
        }
    }

    pub(crate) fn load(&self, seat: Seat) -> Load {
        let before = || self.state.node(self.info(seat).id).map(|node| &node.load);
        self.loads.get(&seat).or_else(before).cloned().unwrap_or_default()
    }
}

/// The part of `size` that the holder has reserved already.
fn shared(holder: Option<&Allocation>, size: Capacity) -> Capacity {
    holder.map(|holder| holder.size.overlap(size)).unwrap_or_default()
}

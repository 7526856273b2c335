//! Sticky volumes: a slot claims the dynamic volume that it first gets, and stays with it.

use std::collections::BTreeSet;
use std::sync::Arc;

use herder_model::job::{Group, Job};
use herder_model::{Allocation, ClaimId, JobKey, NodeId, Slot, Time, VolumeClaim, VolumeId};
use herder_state::{Change, Row, State};

use crate::{Control, Refusal};

/// A claim that ties the slot to a node. One of a volume that the group no longer asks for does not.
pub(crate) fn of_slot<'a>(
    state: &'a State,
    job: &Job,
    group: &Group,
    slot: Slot,
) -> Option<(NodeId, &'a Row<VolumeClaim>)> {
    group.sticky_volumes().find_map(|asked| {
        state.slot_claims(&job.key(), &group.name, slot).find_map(|claim| {
            let volume = state.volume(claim.volume).filter(|it| it.name == asked.source)?;
            Some((volume.node, claim))
        })
    })
}

impl Control {
    /// The slot's next allocation may take any volume of the name.
    pub fn delete_claim(&mut self, namespace: &str, id: ClaimId, now: Time) -> Result<(), Refusal> {
        let found = self.state().claim(id).filter(|it| it.job.namespace.as_str() == namespace);
        let job = found.ok_or(Refusal::NotFound("volume claim"))?.job.clone();
        self.transact(now, |control| control.drop_claims([id]));
        self.mark(&job);
        Ok(())
    }

    pub(crate) fn drop_job_claims(&mut self, job: &JobKey) {
        self.drop_claims(Vec::from_iter(self.state().job_claims(job).map(|claim| claim.id)));
    }

    pub(crate) fn drop_volume_claims(&mut self, volume: VolumeId) {
        let claims = self.state().volume_claims(volume).map(|claim| (claim.id, claim.job.clone()));
        let (ids, jobs): (Vec<_>, Vec<_>) = claims.unzip();
        self.drop_claims(ids);
        jobs.iter().for_each(|job| self.mark(job));
    }

    fn drop_claims(&mut self, ids: impl IntoIterator<Item = ClaimId>) {
        ids.into_iter().for_each(|id| self.head.put(Change::RemoveVolumeClaim(id)));
    }

    /// The slot's data is on this node from here on, also if its volume is not sticky for now.
    pub(crate) fn drop_claims_elsewhere(&mut self, holder: &Allocation) {
        let state = self.state();
        let is_elsewhere = |id| state.volume(id).is_none_or(|it| it.node != holder.node);
        let claims = state.slot_claims(&holder.job, &holder.group, holder.slot);
        let old = claims.filter(|claim| is_elsewhere(claim.volume)).map(|claim| claim.id);
        self.drop_claims(Vec::from_iter(old));
    }

    /// For a new allocation. A slot that belongs to a node needs no claim to stay there.
    pub(crate) fn claim_volumes(&mut self, group: &Group, alloc: &Allocation) {
        let (Slot::Index(_), state) = (alloc.slot, self.state()) else { return };
        let claims = || state.slot_claims(&alloc.job, &group.name, alloc.slot);
        let wanted = group.sticky_volumes().filter_map(|asked| {
            state.node_volumes(alloc.node).find(|it| it.name == asked.source).map(|it| it.id)
        });
        let new = BTreeSet::from_iter(wanted.filter(|id| claims().all(|it| it.volume != *id)));
        for volume in new {
            let id = ClaimId::from_bits(self.head.random_bits());
            let (job, group, slot) = (alloc.job.clone(), group.name.clone(), alloc.slot);
            let claim = VolumeClaim { id, volume, job, group, slot, alloc: alloc.id };
            self.head.put(Change::VolumeClaim(Arc::new(claim)));
        }
    }
}

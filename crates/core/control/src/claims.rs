//! Sticky volumes: a slot claims the dynamic volume that it first gets, and stays with it.

use std::sync::Arc;

use herder_model::job::{Group, Job};
use herder_model::{AllocId, ClaimId, DynamicVolume, JobKey, NodeId, Slot, Time, VolumeClaim};
use herder_state::{Change, State};

use crate::{Control, Refusal};

/// A claim that ties the slot to a node. One of a volume that the group no longer asks for does not.
pub(crate) fn of_slot<'a>(
    state: &'a State,
    job: &Job,
    group: &Group,
    slot: Slot,
) -> Option<(&'a DynamicVolume, &'a VolumeClaim)> {
    group.sticky_volumes().find_map(|asked| {
        let mut claims = state.job_claims(job.key());
        claims.find(|(volume, claim)| {
            (&volume.name, &claim.group, claim.slot) == (&asked.source, &group.name, slot)
        })
    })
}

impl Control {
    /// The slot's next allocation may take any volume of the name.
    pub fn delete_claim(&mut self, namespace: &str, id: ClaimId, now: Time) -> Result<(), Refusal> {
        let is_meant = |it: &&VolumeClaim| it.id == id && it.job.namespace.as_str() == namespace;
        let found = self.state().volumes(..).flat_map(|volume| &volume.claims).find(is_meant);
        let job = found.ok_or(Refusal::NotFound("volume claim"))?.job.clone();
        self.transact(now, |control| control.drop_claims(&job, |_, claim| claim.id == id));
        self.mark(&job);
        Ok(())
    }

    pub(crate) fn drop_claims(
        &mut self,
        job: &JobKey,
        goes: impl Fn(&DynamicVolume, &VolumeClaim) -> bool,
    ) {
        let doomed =
            self.state().job_claims(job.clone()).filter(|(volume, claim)| goes(volume, claim));
        for (volume, id) in Vec::from_iter(doomed.map(|(volume, claim)| (volume.id, claim.id))) {
            let Some(row) = self.state().volume(volume) else { continue };
            let mut volume = DynamicVolume::clone(row);
            volume.claims.retain(|claim| claim.id != id);
            self.head.put(Change::Volume(Arc::new(volume)));
        }
    }

    /// For a new allocation on `node`. A slot that belongs to a node needs no claim to stay there.
    pub(crate) fn claim_volumes(
        &mut self,
        job: &JobKey,
        group: &Group,
        slot: Slot,
        (alloc, node): (AllocId, NodeId),
    ) {
        let is_own = |it: &VolumeClaim| (&it.job, &it.group, it.slot) == (job, &group.name, slot);
        for asked in group.sticky_volumes().filter(|_| matches!(slot, Slot::Index(_))) {
            let found = self.state().node_volumes(node).find(|it| it.name == asked.source);
            let Some(row) = found.filter(|it| !it.claims.iter().any(is_own)) else { continue };
            let mut volume = DynamicVolume::clone(row);
            self.drop_claims(job, |other, claim| is_own(claim) && other.node != node);
            volume.claims.push(VolumeClaim {
                id: ClaimId::from_bits(self.head.random_bits()),
                job: job.clone(),
                group: group.name.clone(),
                slot,
                alloc,
                made: self.head.revision(),
            });
            self.head.put(Change::Volume(Arc::new(volume)));
        }
    }
}

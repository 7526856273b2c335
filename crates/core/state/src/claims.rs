//! The claims that keep slots with their sticky volumes.

use std::sync::Arc;

use herder_model::{ClaimId, GroupName, JobKey, Revision, Slot, VolumeClaim, VolumeId};
use imbl::{OrdMap, OrdSet};

use crate::apply::{put_row, raise};
use crate::{Row, Stamps, State};

/// A claim is never changed, only removed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Claims {
    rows: OrdMap<ClaimId, Row<VolumeClaim>>,
    by_job: OrdMap<JobKey, OrdSet<(GroupName, Slot, ClaimId)>>,
    by_volume: OrdSet<(VolumeId, ClaimId)>,
}

impl State {
    pub fn claim(&self, id: ClaimId) -> Option<&Row<VolumeClaim>> {
        self.claims.rows.get(&id)
    }

    pub fn claims(&self) -> impl Iterator<Item = &Row<VolumeClaim>> {
        self.claims.rows.values()
    }

    pub fn volume_claims(&self, volume: VolumeId) -> impl Iterator<Item = &Row<VolumeClaim>> {
        let filed = self.claims.by_volume.range((volume, ClaimId::MIN)..=(volume, ClaimId::MAX));
        filed.filter_map(|(_, id)| self.claim(*id))
    }

    pub fn job_claims(&self, job: &JobKey) -> impl Iterator<Item = &Row<VolumeClaim>> {
        self.claims.by_job.get(job).into_iter().flatten().filter_map(|(_, _, id)| self.claim(*id))
    }

    pub fn slot_claims<'a>(
        &'a self,
        job: &JobKey,
        group: &GroupName,
        slot: Slot,
    ) -> impl Iterator<Item = &'a Row<VolumeClaim>> + use<'a> {
        let place = |id| (group.clone(), slot, id);
        let of_job = self.claims.by_job.get(job);
        let filed = of_job.map(|all| all.range(place(ClaimId::MIN)..=place(ClaimId::MAX)));
        filed.into_iter().flatten().filter_map(|(_, _, id)| self.claim(*id))
    }

    pub(crate) fn put_claim(&mut self, claim: Arc<VolumeClaim>, stamps: Stamps) {
        let of_job = self.claims.by_job.entry(claim.job.clone()).or_default();
        of_job.insert((claim.group.clone(), claim.slot, claim.id));
        self.claims.by_volume.insert((claim.volume, claim.id));
        put_row(&mut self.claims.rows, claim.id, claim, stamps);
        raise(&mut self.touched.volumes, stamps.modified);
    }

    pub(crate) fn remove_claim(&mut self, id: ClaimId, revision: Revision) {
        let Some(claim) = self.claims.rows.remove(&id) else { return };
        self.claims.by_volume.remove(&(claim.volume, id));
        if let Some(of_job) = self.claims.by_job.get_mut(&claim.job) {
            of_job.remove(&(claim.group.clone(), claim.slot, id));
            if of_job.is_empty() {
                self.claims.by_job.remove(&claim.job);
            }
        }
        raise(&mut self.touched.volumes, revision);
    }
}

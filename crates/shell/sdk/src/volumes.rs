//! The endpoints for dynamic host volumes.

use std::time::Duration;

use herder_wire::{Volume, VolumeClaim, VolumeEnvelope};

use crate::{Client, Request, Result};

/// A node's plugin may be slow.
const PLUGIN_LIMIT: Duration = Duration::from_secs(120);

impl Client {
    pub fn volumes(&self) -> Request<Vec<Volume>> {
        self.get(&["volumes"]).param("type", "host")
    }

    pub fn volume(&self, id: &str) -> Request<Volume> {
        self.get(&["volume", "host", id])
    }

    /// Has a plugin make it, or change it if it has an id.
    pub async fn create_volume(&self, volume: Volume) -> Result<VolumeEnvelope> {
        self.put_volume("create", volume).await
    }

    /// Offers a path that its node has already.
    pub async fn register_volume(&self, volume: Volume) -> Result<VolumeEnvelope> {
        self.put_volume("register", volume).await
    }

    pub async fn delete_volume(&self, id: &str, force: bool) -> Result<()> {
        let request = self.delete::<serde_json::Value>(&["volume", "host", id]);
        request.param_if("force", force.then_some(true)).slow(PLUGIN_LIMIT).await.map(drop)
    }

    pub fn volume_claims(&self) -> Request<Vec<VolumeClaim>> {
        self.get(&["volumes", "claims"])
    }

    pub async fn delete_volume_claim(&self, id: &str) -> Result<()> {
        self.delete::<serde_json::Value>(&["volumes", "claim", id]).await.map(drop)
    }

    async fn put_volume(&self, verb: &str, volume: Volume) -> Result<VolumeEnvelope> {
        let body = VolumeEnvelope { volume, ..VolumeEnvelope::default() };
        self.put(&["volume", "host", verb], &body)?.slow(PLUGIN_LIMIT).await
    }
}

//! Host volumes that are made while a node runs.

use serde::{Deserialize, Serialize};

use crate::job::{AccessMode, AttachmentMode, Constraint, Pairs, Volume};
use crate::{AllocId, ClaimId, GroupName, JobKey, Namespace, NodeId, Slot, VolumeId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DynamicVolume {
    pub id: VolumeId,
    pub namespace: Namespace,
    /// What jobs give as `source`. No other volume of its node has it.
    pub name: String,
    pub node: NodeId,
    pub pool: String,
    /// `None` for a path that was there before, and whose data is never deleted.
    pub plugin: Option<String>,
    pub parameters: Pairs,
    /// Those by which its node was chosen.
    pub constraints: Vec<Constraint>,
    pub modes: Vec<VolumeMode>,
    /// The size that is asked of the plugin. 0 is no bound.
    pub least_bytes: u64,
    pub most_bytes: u64,
    pub provisioned: Provisioned,
    pub status: VolumeStatus,
}

/// Keeps the allocations of a slot with a volume that their group asks for as `sticky`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct VolumeClaim {
    pub id: ClaimId,
    pub volume: VolumeId,
    pub job: JobKey,
    pub group: GroupName,
    pub slot: Slot,
    /// The first that had the volume.
    pub alloc: AllocId,
}

/// Where a volume is on its node. It has the shape in which a plugin prints it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Provisioned {
    pub path: String,
    #[serde(default)]
    pub bytes: u64,
}

/// One way in which a volume may be used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct VolumeMode {
    pub access: AccessMode,
    pub attachment: AttachmentMode,
}

named_states! {
    pub enum VolumeStatus {
        /// Its node has not said that it is there.
        Pending = "pending",
        Ready = "ready",
        /// Its node has not said that it is gone.
        Deleting = "deleting",
    }
}

impl DynamicVolume {
    /// The plugin that every node has.
    pub const MKDIR: &str = "mkdir";

    /// The attribute of the nodes whose volumes are forgotten with them.
    pub const GC_ATTRIBUTE: &str = "nomad.gc_volumes_on_node_gc";

    /// The attribute of the nodes that have a plugin.
    pub fn plugin_attribute(plugin: &str) -> String {
        format!("plugins.host_volume.{plugin}.version")
    }

    /// The first of its modes that serves a group's `volume` block.
    pub fn access_for(&self, asked: &Volume) -> Option<AccessMode> {
        let agrees = |asked: &str, offered: &str| asked.is_empty() || asked == offered;
        let serves = |mode: &&VolumeMode| {
            agrees(&asked.access_mode, mode.access.as_str())
                && agrees(&asked.attachment_mode, mode.attachment.as_str())
                && (asked.read_only || mode.access != AccessMode::ReaderOnly)
        };
        self.modes.iter().find(serves).map(|mode| mode.access)
    }
}

//! Dynamic host volumes. Their data is on a node, so they are named and not copied.

use serde::Serialize;

/// By what stays the same when its node moves, which ids do not.
#[derive(PartialEq, Eq, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct HostVolume {
    /// As `namespace/name`.
    pub name: String,
    /// The node's name, or its id if that cannot be read.
    pub node: String,
    pub host_path: String,
}

impl HostVolume {
    pub fn next_step(&self) -> String {
        format!(
            "once the node {:?} has moved, run `herder volume register` with host_path = {:?}",
            self.node, self.host_path
        )
    }
}

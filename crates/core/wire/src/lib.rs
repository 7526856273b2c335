//! The JSON shapes of the HTTP API, which are Nomad's. The server fills them in and clients read
//! them.
//!
//! They are read as Go reads JSON: a key may be in any case, an unknown one is skipped, and one
//! that is absent or `null` has its default. Ids and statuses are plain text, empty for "none".

#[macro_use]
mod shape;

mod acl;
mod agent;
mod allocation;
mod cluster;
mod deployment;
mod evaluation;
mod job;
mod job_status;
mod login;
mod metrics;
mod node;
mod operator;
mod outline;
mod resources;
mod scalar;
mod scaling;
mod service;
mod stats;
mod stream;
mod summary;
mod variable;
mod volume;
mod why;

pub use acl::*;
pub use agent::*;
pub use allocation::*;
pub use cluster::*;
pub use deployment::*;
pub use evaluation::*;
pub use job::*;
pub use job_status::*;
pub use login::*;
pub use metrics::*;
pub use node::*;
pub use operator::*;
pub use outline::*;
pub use resources::*;
pub use scalar::{Base64, DurationText, Timestamp};
pub use scaling::*;
pub use service::*;
pub use stats::*;
pub use stream::*;
pub use summary::*;
pub use variable::*;
pub use volume::*;
pub use why::*;

/// A JSON object whose keys are names or ids.
pub type Map<V> = std::collections::BTreeMap<String, V>;

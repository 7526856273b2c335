//! Moving from Nomad: what would run here, and bringing a cluster's objects over.

pub mod check;
pub mod copy;
mod json;
mod obstacles;
pub mod source;
mod stored_job;
mod volume;

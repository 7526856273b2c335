//! A job in its two forms.
//!
//! *As written* ([`JobSpec`], [`GroupSpec`], …) is what a job file or an API request says: anything
//! may be missing or wrong. *Resolved* ([`Job`], [`Group`], …) has defaults and inheritance applied
//! and is valid. Both carry the field names of Nomad's API, and both come from one declaration in
//! `blocks/`, which also gives the [`schema`] that job files are read by.

#[macro_use]
mod declare;

mod blocks;
mod canonical;
mod diff;
mod field;
mod memory_max;
mod problem;
mod replace;
mod resolve;
mod schedule;
pub mod schema;
mod size;
mod unsupported;
mod validate;
mod version_range;

pub use blocks::*;
pub use diff::{Change, FieldDiff, GroupDiff, JobDiff, ObjectDiff, TaskDiff, diff};
pub use field::{Config, Field, Written};
pub use memory_max::MemoryMax;
pub use problem::{At, Path, Problem, Problems, Step};
pub use replace::needs_replacement;
pub use resolve::{Defaults, Resolved};
pub use schedule::{InvalidSchedule, Schedule};
pub use version_range::{InvalidRange, VersionRange};

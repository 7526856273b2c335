//! Runs a node. Its decisions are `herder-lifecycle`'s; this crate carries them out, keeps the
//! session with a server, and reads the allocations' files and statistics for the API.

mod calls;
mod census;
mod checks;
mod consul;
mod departure;
mod dial;
mod engine;
mod error;
mod files;
mod fingerprint;
mod folders;
mod meta;
mod network;
mod node;
mod outside;
mod plugins;
mod provision;
mod secrets;
mod session;
mod state_file;
mod stats;
mod store;
mod task_api;
mod tokens;
mod upkeep;
mod vault;
mod volumes;

pub use census::{Resident, ResidentTask};
pub use error::Error;
pub use files::{Chunk, Chunks, FileEvent, Origin, Span};
pub use fingerprint::interfaces;
pub use herder_drivers::{Exec, ExecInput, ExecOutput};
pub use herder_lifecycle::Refusal;
pub use herder_linux::Stream as LogStream;
pub use node::{Node, Tunnels};
pub use stats::TaskUsage;
pub use task_api::{TaskConnection, TaskSeat};

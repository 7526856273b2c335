//! What herder needs from Linux. Nothing here is async, so that the keeper stays small.

pub mod capability;
pub mod cgroup;
mod clock;
mod context;
mod gates;
pub mod keeper;
mod logs;
pub mod mount;
pub mod netns;
mod open_files;
mod process;
pub mod rank;
pub mod record;
mod resolve;
mod roles;
mod rotating;
mod signal;
#[expect(unsafe_code, reason = "the one home of unsafe code")]
mod sys;
pub mod task;
mod user;

pub use clock::{next_round, now};
pub use context::Context;
pub use gates::Gates;
pub use logs::{LogPosition, LogSettings, RotatingLog, Stream};
pub use open_files::OpenFiles;
pub use process::{Process, ProcessId, Usage, boot_id};
pub use resolve::open_within;
pub use roles::{Role, play_hidden_role};
pub use rotating::{RotatingFile, Rotation};
pub use signal::{Signal, UnknownSignal};
pub use user::{User, is_root};

//! Every decision of a node. It reads no clock and touches nothing: a shell, or a simulator, feeds
//! [`Machine::step`] with [`Event`]s, carries out the [`Effect`]s, and sends [`Event::Timer`] at
//! [`Machine::next_wake`].
//!
//! The node's machine holds one for each allocation, which holds one for each task. After any
//! event each looks at where it is and moves on as far as it can, so an event that comes late or
//! twice changes nothing. The machines keep the deadlines of their own calls: one that is never
//! answered is cancelled and counts as failed.

mod alloc;
mod context;
mod effect;
mod errand;
mod journal;
mod launch;
mod machine;
mod record;
mod restart;
mod services;
mod task;

pub use alloc::Inheritance;
pub use context::Settings;
pub use effect::{
    Action, CallId, DiskUsage, Effect, Event, Failure, Outcome, Refusal, Reply, Request, RequestId,
};
pub use launch::{
    Digest, Download, Mount, Network, Page, Payload, Place, Plan, Render, Rendered, SecretItems,
    SecretRequest, TokenFile, Tried,
};
pub use machine::{Machine, Run, View};
pub use record::{AllocRecord, Batch, NodeRecord, Stored, Tombstone};
pub use services::{CheckView, HttpProbe, Probe, Probed, Target, Tls};
pub use task::{VaultCall, VaultLogin, VaultWay};

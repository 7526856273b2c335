//! A typed client of the HTTP API, for herder and Nomad agents alike.
//!
//! Each method of [`Client`] returns a [`Request`]. Await it for the value, refine it first, or
//! turn it into a stream of changes with [`Request::watch`].

mod acl;
mod agent;
mod changes;
mod client;
mod cluster;
mod endpoints;
mod error;
mod exec;
mod login;
mod operator;
mod request;
mod services;
mod streams;
mod variables;
mod volumes;
mod watch;
mod whole_log;

pub use agent::{Agent, RawReply, RawRequest};
pub use client::{Client, Config, DEFAULT_ADDRESS};
pub use endpoints::Allocation;
pub use error::{Error, Result};
pub use exec::{ExecReceiver, ExecSender};
pub use operator::Peer;
pub use request::{Reply, Request};
pub use streams::{Chunks, LogKind, Origin};

//! Who may do what.
//!
//! A policy's text becomes [`Rules`]. The rules of all that a caller holds are merged into an
//! [`Access`], which answers every question, and a [`Grant`] says whose it is.

mod access;
mod capability;
mod glob;
mod grant;
mod methods;
mod parse;
mod rows;
mod rules;
mod secret;

pub use access::{Access, Workload};
pub use capability::{Capability, Level, OperatorCapability, PoolCapability, VariableCapability};
pub use grant::{Grant, Rejected, Who};
pub use methods::{AuthConfig, AuthMethod, BindKind, BindingRule, MethodKind};
pub use rows::{AccessorId, Attachment, BindingRuleId, OneTimeToken, Policy, Role, RoleId, Token};
pub use rules::Rules;
pub use secret::{Fingerprint, Secret};

//! HCL2, HCL1 and JSON, from text to one evaluated tree, and from that tree to Rust types.
//!
//! This crate knows nothing of jobs or agents. A [`Source`] becomes a [`Body`], which a caller
//! walks by hand or gives to [`decode`]. Every step reports all that it finds as [`Diagnostics`].

mod budget;
mod census;
mod decode;
mod diagnostic;
mod eval;
mod excerpt;
mod functions;
pub mod go_regex;
mod hcl1;
mod host;
mod json;
mod number;
mod source;
mod tree;
mod value;
pub mod yaml_text;

pub use budget::Exceeded;
pub use census::JsonCensus;
pub use decode::{decode, decode_blocks, decode_value};
pub use diagnostic::{Diagnostic, Diagnostics, Severity, nearest};
pub use eval::{Inputs, evaluate, set_by_environment};
pub use excerpt::shorten;
pub use hcl1::{parse_hcl1, parse_json};
pub use host::{Entry, Host};
pub use json::read_json;
pub use number::Number;
pub use source::{Source, Span};
pub use tree::{Attribute, Block, Body, Item, Label};
pub use value::{Mismatch, Value};

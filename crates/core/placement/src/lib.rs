//! Which node an allocation goes to.
//!
//! A [`Placer`] keeps the nodes in order of free room, and for each set of filters in recent use
//! which nodes pass it. A [`Search`] draws a few candidates from those and scores them, so placing
//! costs about the same in a cluster of any size. Only explaining a failure looks at every node.

mod compare;
mod demand;
mod explain;
mod filter;
mod neighbours;
mod placer;
mod ports;
mod preempt;
mod preferences;
mod rebalance;
mod score;
mod search;
mod tier;
mod volumes;

pub use compare::meets;
pub use demand::Demand;
pub use explain::Unplaced;
pub use filter::Filter;
pub use placer::Placer;
pub use preferences::has_preferences;
pub use rebalance::Move;
pub use search::{Grant, Placement, Search, Wish};

//! Ids and names, one type for each kind of thing.

use std::borrow::Borrow;
use std::fmt;
use std::ops::{Deref, RangeInclusive};
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not an id; an id looks like 0f3c9a1e-5b7d-4c2a-9e60-81d2b4a7c3f5")]
pub struct InvalidId(String);

macro_rules! random_ids {
    ($($(#[$doc:meta])* $name:ident),* $(,)?) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(Uuid);

        impl $name {
            pub const MIN: Self = Self(Uuid::nil());
            pub const MAX: Self = Self(Uuid::max());

            /// The caller supplies the randomness, so that a seed replays the same ids.
            pub const fn from_bits(bits: u128) -> Self {
                Self(Uuid::from_u128(bits))
            }

            /// The first eight digits, as people see and type them.
            pub fn short(self) -> String {
                format!("{:08x}", self.0.as_fields().0)
            }

            /// Every id that starts with `prefix`, or `None` if no id can.
            pub fn starting_with(prefix: &str) -> Option<RangeInclusive<Self>> {
                let (low, high) = prefix_bounds(prefix)?;
                Some(Self::from_bits(low)..=Self::from_bits(high))
            }
        }

        impl FromStr for $name {
            type Err = InvalidId;

            fn from_str(text: &str) -> Result<Self, InvalidId> {
                Uuid::try_parse(text).map(Self).map_err(|_| InvalidId(text.to_owned()))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}({})", stringify!($name), self.short())
            }
        }
    )*};
}

random_ids! {
    AllocId,
    ClaimId,
    /// Minted by a cluster's first leader; keeps a node from obeying another cluster.
    ClusterId,
    DeploymentId,
    EvalId,
    /// A secret: whoever has it holds a variable's lock.
    LockId,
    NodeId,
    /// Of a session in the built-in catalog, which holds locks.
    SessionId,
    VolumeId,
}

impl AllocId {
    /// The last eight digits say when it was made, and the rest are random.
    pub const fn made_at(revision: Revision, random: u128) -> Self {
        Self::from_bits(random << u32::BITS | revision.0 as u32 as u128)
    }

    pub const fn shelved(self) -> ShelvedAlloc {
        ShelvedAlloc(self.0.as_u128().rotate_right(u32::BITS))
    }
}

/// An allocation's id, ordered so that those that were made together lie together. They mostly
/// change together too, which then copies few parts of a persistent table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ShelvedAlloc(u128);

impl ShelvedAlloc {
    pub const fn id(self) -> AllocId {
        AllocId::from_bits(self.0.rotate_left(u32::BITS))
    }
}

fn prefix_bounds(prefix: &str) -> Option<(u128, u128)> {
    let (mut low, mut free_bits) = (0u128, u128::BITS);
    for digit in prefix.chars().filter(|&c| c != '-') {
        free_bits = free_bits.checked_sub(4)?;
        low |= u128::from(digit.to_digit(16)?) << free_bits;
    }
    Some((low, low | u128::MAX.checked_shr(u128::BITS - free_bits).unwrap_or(0)))
}

macro_rules! names {
    ($($name:ident),* $(,)?) => {$(
        /// A name chosen by a user: any text, and cheap to clone.
        #[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(text.into())
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.0, f)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.0, f)
            }
        }
    )*};
}

names!(GroupName, JobId, Namespace, TaskName);

impl Namespace {
    /// Where a job lives when it names no namespace.
    pub const DEFAULT: &str = "default";
}

/// A job's id is unique only within its namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct JobKey {
    pub namespace: Namespace,
    pub id: JobId,
}

impl JobKey {
    pub fn new(namespace: impl Into<Namespace>, id: impl Into<JobId>) -> Self {
        Self { namespace: namespace.into(), id: id.into() }
    }
}

/// The number of a transaction. The API calls it an index.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct Revision(pub u64);

impl Revision {
    pub const fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: &str = "0f3c9a1e-5b7d-4c2a-9e60-81d2b4a7c3f5";

    #[test]
    fn ids_print_as_they_parse() {
        let id: AllocId = ID.parse().unwrap();
        assert_eq!((id.to_string().as_str(), id.short().as_str()), (ID, "0f3c9a1e"));
        assert_eq!(serde_json::to_value(id).unwrap(), ID);
        assert!("0f3c".parse::<AllocId>().is_err());
    }

    #[test]
    fn allocations_are_shelved_by_age_and_still_differ_in_their_first_digits() {
        let [old, twin, new] = [(7, u128::MAX), (7, 1 << 90), (8, 0)]
            .map(|(revision, random)| AllocId::made_at(Revision(revision), random));
        assert_eq!(old.to_string(), "ffffffff-ffff-ffff-ffff-ffff00000007");
        assert!(old.shelved() < new.shelved() && twin.shelved() < new.shelved());
        assert_ne!(old.short(), twin.short());
        assert_eq!(old.shelved().id(), old);
    }

    #[test]
    fn a_prefix_covers_the_ids_that_start_with_it() {
        let id: NodeId = ID.parse().unwrap();
        let too_long = format!("{ID}0");
        let cases = [
            ("", Some(true)),
            ("0f3", Some(true)),
            ("0f3c9a1e-5B", Some(true)),
            (ID, Some(true)),
            ("0f4", Some(false)),
            ("web", None),
            (&too_long, None),
        ];
        for (prefix, want) in cases {
            assert_eq!(
                NodeId::starting_with(prefix).map(|ids| ids.contains(&id)),
                want,
                "{prefix}"
            );
        }
    }
}

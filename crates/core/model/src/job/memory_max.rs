//! How far a task may go beyond the memory that it has reserved.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::schema::Shape;
use super::{At, Field};

/// A size in MB, 0 if it is not set, or -1 for no limit. It is stored and sent as that number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct MemoryMax(i64);

impl MemoryMax {
    pub const UNLIMITED: Self = Self(-1);

    /// In MB, unless it is not set or unlimited.
    pub fn size(self) -> Option<u32> {
        u32::try_from(self.0).ok().filter(|&mb| mb > 0)
    }
}

impl From<u32> for MemoryMax {
    fn from(mb: u32) -> Self {
        Self(mb.into())
    }
}

impl From<MemoryMax> for i64 {
    fn from(max: MemoryMax) -> Self {
        max.0
    }
}

impl PartialEq<u32> for MemoryMax {
    fn eq(&self, mb: &u32) -> bool {
        self.0 == i64::from(*mb)
    }
}

/// No limit is more than any size.
impl PartialOrd<u32> for MemoryMax {
    fn partial_cmp(&self, mb: &u32) -> Option<Ordering> {
        Some(if *self == Self::UNLIMITED { Ordering::Greater } else { self.0.cmp(&i64::from(*mb)) })
    }
}

impl Field for MemoryMax {
    type Written = i64;
    const SHAPE: Shape = Shape::Integer;

    fn resolve(written: &i64, at: At<'_>) -> Self {
        match *written {
            -1 => Self::UNLIMITED,
            ..-1 => {
                at.report(format_args!("must be a size in MB, or -1 for no limit, not {written}"));
                Self::default()
            }
            0.. => u32::resolve(written, at).into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_sent_as_a_number_and_no_limit_is_above_every_size() {
        for (text, size, is_set) in [("0", None, false), ("9", Some(9), true), ("-1", None, true)] {
            let max: MemoryMax = serde_json::from_str(text).unwrap();
            assert_eq!((max.size(), max > 0), (size, is_set), "{text}");
            assert_eq!(serde_json::to_string(&max).unwrap(), text);
        }
    }
}

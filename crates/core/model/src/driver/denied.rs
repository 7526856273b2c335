//! The users and groups of the host that a driver's tasks may not run as.

use std::ops::RangeInclusive;

use serde::Deserialize;

/// Ids of users or groups, written like `0,10-15,22`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct IdRanges(Vec<RangeInclusive<u32>>);

impl TryFrom<String> for IdRanges {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let range = |part: &str| {
            let (low, high) = part.split_once('-').unwrap_or((part, part));
            match (low.trim().parse::<u32>(), high.trim().parse::<u32>()) {
                (Ok(low), Ok(high)) if low <= high => Ok(low..=high),
                _ => Err(format!(
                    "{part:?} is neither an id nor a rising range; write a list like \"0,10-15,22\""
                )),
            }
        };
        text.split(',').map(range).collect::<Result<_, _>>().map(Self)
    }
}

impl IdRanges {
    fn contains(&self, id: u32) -> bool {
        self.0.iter().any(|range| range.contains(&id))
    }
}

/// A plugin's `denied_host_uids` and `denied_host_gids`.
#[derive(Clone, Copy, Debug)]
pub struct DeniedIds<'a> {
    pub uids: &'a IdRanges,
    pub gids: &'a IdRanges,
}

impl DeniedIds<'_> {
    pub fn is_empty(self) -> bool {
        self.uids.0.is_empty() && self.gids.0.is_empty()
    }

    /// Why a task may not run as this user, who is in these groups.
    pub fn objection(self, uid: u32, gids: impl IntoIterator<Item = u32>) -> Option<String> {
        let (who, key) = if self.uids.contains(uid) {
            (format!("uid {uid}"), "denied_host_uids")
        } else {
            let gid = gids.into_iter().find(|&gid| self.gids.contains(gid))?;
            (format!("uid {uid} with gid {gid}"), "denied_host_gids")
        };
        Some(format!(
            "may not run a task as {who}, which this node's {key} forbids; give the task another \
             `user`"
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_user_is_denied_by_its_id_or_by_any_of_its_groups() {
        let [uids, gids] =
            ["0, 10-15,22", "4-4"].map(|text| IdRanges::try_from(text.to_owned()).unwrap());
        let cases = [
            (0, [1, 2], Some("uid 0, which this node's denied_host_uids")),
            (10, [1, 2], Some("denied_host_uids")),
            (15, [1, 2], Some("denied_host_uids")),
            (16, [0, 10], None),
            (4, [1, 2], None),
            (9, [1, 4], Some("gid 4, which this node's denied_host_gids")),
        ];
        for (uid, groups, want) in cases {
            let got = DeniedIds { uids: &uids, gids: &gids }.objection(uid, groups);
            assert_eq!(got.is_some(), want.is_some(), "{uid}");
            assert!(got.unwrap_or_default().contains(want.unwrap_or_default()), "{uid}");
        }
    }

    #[test]
    fn only_ids_and_rising_ranges_are_read() {
        assert_eq!(IdRanges::try_from(String::new()), Ok(IdRanges::default()));
        for text in ["root", "5-1", "1-", "-1", "1,,2", "1-2-3", "4294967296"] {
            assert!(IdRanges::try_from(text.to_owned()).is_err(), "{text}");
        }
    }
}

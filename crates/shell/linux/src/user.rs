//! The users that tasks run as.

use std::ffi::CString;
use std::io;

use nix::unistd::{self, Gid, Group, Uid};
use serde::{Deserialize, Serialize};

use crate::Context;

/// The kernel's id for a user that it cannot name.
const NOBODY: u32 = 65534;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct User {
    pub uid: u32,
    pub gid: u32,
    pub groups: Vec<u32>,
}

pub fn is_root() -> bool {
    Uid::effective().is_root()
}

impl User {
    /// Looks up `user` or `user:group` on the host, each a name or a number. This may block on a
    /// directory service. Numbers and `nobody` need no entry.
    pub fn look_up(text: &str) -> io::Result<Self> {
        let unknown = |kind, name| {
            io::Error::new(io::ErrorKind::NotFound, format!("this node has no {kind} {name:?}"))
        };
        let (name, group) = text.split_once(':').map_or((text, None), |(u, g)| (u, Some(g)));
        // The largest id means "leave as is" to the kernel.
        let number = |text: &str| text.parse().ok().filter(|&id| id != u32::MAX);
        let entry = match number(name) {
            Some(uid) => unistd::User::from_uid(Uid::from_raw(uid)),
            None => unistd::User::from_name(name),
        };
        let mut user = match entry.context(format_args!("cannot look up user {name:?}"))? {
            Some(entry) => {
                let groups = unistd::getgrouplist(&CString::new(entry.name)?, entry.gid)?;
                let groups = groups.into_iter().map(Gid::as_raw).collect();
                Self { uid: entry.uid.as_raw(), gid: entry.gid.as_raw(), groups }
            }
            None => {
                let uid = number(name).or((name == "nobody").then_some(NOBODY));
                let uid = uid.ok_or_else(|| unknown("user", name))?;
                Self { uid, gid: uid, groups: Vec::new() }
            }
        };
        if let Some(group) = group {
            user.gid = match number(group) {
                Some(gid) => gid,
                None => Group::from_name(group)?.ok_or_else(|| unknown("group", group))?.gid.into(),
            };
        }
        Ok(user)
    }

    /// The user and the groups of this process.
    pub fn current() -> io::Result<Self> {
        let groups = unistd::getgroups()?.into_iter().map(Gid::as_raw).collect();
        Ok(Self { uid: Uid::effective().as_raw(), gid: Gid::effective().as_raw(), groups })
    }

    pub fn is_current(&self) -> bool {
        self.uid == Uid::effective().as_raw()
    }

    pub(crate) fn assume(&self) -> io::Result<()> {
        let groups: Vec<_> = self.groups.iter().copied().map(Gid::from_raw).collect();
        unistd::setgroups(&groups)
            .and_then(|()| unistd::setgid(Gid::from_raw(self.gid)))
            .and_then(|()| unistd::setuid(Uid::from_raw(self.uid)))
            .context(format_args!("cannot become user {}", self.uid))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn users_go_by_name_or_number() {
        let cases = [
            ("root", Some((0, 0))),
            ("0:4242", Some((0, 4242))),
            ("424242:root", Some((424242, 0))),
            ("4294967295", None),
            ("no such user", None),
            ("root:no such group", None),
        ];
        for (text, want) in cases {
            assert_eq!(User::look_up(text).ok().map(|user| (user.uid, user.gid)), want, "{text}");
        }
    }
}

//! Reading and writing in folders that a task can change at any moment.
//!
//! The kernel resolves each path below the task's folder, or the shared one, so no link leads out.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use herder_lifecycle::Place;
use rustix::fs::{AtFlags, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use crate::folders::{DIRECTORY, OPEN};

const LARGEST_READ: u64 = 64 << 20;

/// An allocation's.
#[derive(Clone)]
pub struct Folder(pub PathBuf);

/// `None` leaves it the agent's.
#[derive(Clone, Copy, Default)]
pub struct Owner {
    pub user: Option<u32>,
    pub group: Option<u32>,
}

impl Owner {
    /// Who gets what is for a task's `user` alone. `None` if it has none, if only its image knows
    /// that user, or if the agent may not give files away. Blocks.
    pub fn of_task(user: &str) -> Option<Self> {
        let can_own = !user.is_empty() && herder_linux::is_root();
        let found = can_own.then(|| herder_linux::User::look_up(user))?.ok()?;
        Some(Self { user: Some(found.uid), group: Some(found.gid) })
    }
}

impl Folder {
    fn open(&self, folder: &str, names: &[String], flags: OFlags) -> io::Result<OwnedFd> {
        let top = rustix::fs::open(self.0.join(folder), DIRECTORY, Mode::empty())?;
        let (path, inside) =
            (format!("./{}", names.join("/")), ResolveFlags::BENEATH | ResolveFlags::NO_MAGICLINKS);
        match herder_linux::open_within(top, path, flags, inside) {
            Err(Errno::XDEV) => Err(io::Error::other("a link in it escapes the task's directory")),
            tried => Ok(tried?),
        }
    }

    pub fn has(&self, place: &Place) -> bool {
        self.open(&place.folder, &place.names, OFlags::PATH).is_ok()
    }

    pub fn read(&self, place: &Place) -> io::Result<Vec<u8>> {
        // Only named at first, since opening a FIFO or a device could block or have effects.
        let named = File::from(self.open(&place.folder, &place.names, OFlags::PATH)?);
        if !named.metadata()?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        read_bounded(File::open(herder_linux::mount::path_of(&named))?)
    }

    pub fn remove(&self, place: &Place) -> io::Result<()> {
        let (name, parents) = place.names.split_last().ok_or(ErrorKind::IsADirectory)?;
        let folder = self.open(&place.folder, parents, OFlags::DIRECTORY)?;
        Ok(rustix::fs::unlinkat(&folder, name, AtFlags::empty())?)
    }

    /// A reader sees the old file or the new one, never a part. Folders are made as needed.
    pub fn write(&self, place: &Place, bytes: &[u8], mode: u32, owner: Owner) -> io::Result<()> {
        let (name, parents) = place.names.split_last().ok_or(ErrorKind::IsADirectory)?;
        let mut folder = self.open(&place.folder, &[], OFlags::DIRECTORY)?;
        for (depth, parent) in parents.iter().enumerate() {
            let is_new = rustix::fs::mkdirat(&folder, parent, Mode::from(OPEN)).is_ok();
            folder = self.open(&place.folder, &parents[..=depth], OFlags::DIRECTORY)?;
            if is_new {
                // The umask has taken some of it.
                rustix::fs::fchmod(&folder, Mode::from(OPEN))?;
            }
        }
        let draft = format!(".{:016x}.tmp", getrandom::u64()?);
        let fresh = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mut file = File::from(rustix::fs::openat(&folder, &draft, fresh, Mode::from(0o600))?);
        let mut finish = || -> io::Result<()> {
            file.write_all(bytes)?;
            std::os::unix::fs::fchown(&file, owner.user, owner.group)?;
            rustix::fs::fchmod(&file, Mode::from(mode))?;
            Ok(rustix::fs::renameat(&folder, &draft, &folder, name)?)
        };
        finish().inspect_err(|_| {
            // The error that matters is the first.
            let _ = rustix::fs::unlinkat(&folder, &draft, AtFlags::empty());
        })
    }
}

pub fn read_bounded(file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match file.take(LARGEST_READ + 1).read_to_end(&mut bytes)? as u64 {
        ..=LARGEST_READ => Ok(bytes),
        _ => Err(io::Error::other(format!("it is over the limit of {} MB", LARGEST_READ >> 20))),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::{PermissionsExt, symlink};

    use herder_model::AllocId;

    use super::*;
    use crate::folders;

    #[test]
    fn no_link_leads_a_read_or_a_write_out_of_the_tasks_folder() {
        let top = tempfile::tempdir().unwrap();
        for task in ["web", "other"] {
            folders::make(top.path(), AllocId::MIN, task).unwrap();
        }
        let folder = Folder(folders::of(top.path(), AllocId::MIN));
        let (local, outside) = (folder.0.join("web/local"), top.path().join("outside"));
        fs::create_dir(&outside).unwrap();
        fs::write(outside.join("key"), "private").unwrap();
        fs::write(folder.0.join("other/local/key"), "private").unwrap();
        symlink(&outside, local.join("out")).unwrap();
        symlink("../../other/local", local.join("sibling")).unwrap();
        symlink(outside.join("key"), local.join("file")).unwrap();
        symlink("../tmp", local.join("near")).unwrap();
        rustix::fs::mkfifoat(rustix::fs::CWD, local.join("pipe"), Mode::RWXU).unwrap();
        let place = |path| Place::new("web", "raw_exec", path).unwrap();
        let write = |path| folder.write(&place(path), b"new", 0o640, Owner::default());

        for path in ["local/out/key", "local/sibling/key", "local/file", "local/pipe", "local"] {
            assert!(folder.read(&place(path)).is_err(), "{path}");
        }
        for path in ["local/out/key", "local/out/deep/key", "local/sibling/key", "local", "."] {
            assert!(write(path).is_err(), "{path}");
        }
        for path in ["local/file", "local/a/b/c", "local/near/d", "../alloc/data/e"] {
            write(path).unwrap();
            assert_eq!(folder.read(&place(path)).unwrap(), b"new");
        }
        assert_eq!(fs::read_to_string(outside.join("key")).unwrap(), "private");
        assert_eq!(fs::read_dir(&outside).unwrap().count(), 1);
        assert_eq!(fs::metadata(local.join("a/b/c")).unwrap().permissions().mode() & 0o777, 0o640);
    }
}

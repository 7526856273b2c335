//! Allocations' folders, laid out as Nomad does:
//!
//! ```text
//! <alloc_dir>/<allocation>/alloc/{data,logs,tmp}
//! <alloc_dir>/<allocation>/<task>/{local,secrets,tmp}
//! ```

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Once;

use herder_model::AllocId;
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use tempfile::TempDir;

use crate::Error;
use crate::error::Doing;

pub const SHARED: &str = "alloc";
pub const LOGS: &str = "alloc/logs";
pub const SECRETS: &str = "secrets";
const SCRATCH: &str = ".herder-";
/// Without `resources.secrets`. Only what is used takes memory.
const SECRETS_MB: u32 = 16;

/// Tasks run as any user. What keeps others out is that `alloc_dir` cannot be listed.
pub const OPEN: u32 = 0o777;
const STICKY: u32 = 0o1777;
pub const DIRECTORY: OFlags = OFlags::DIRECTORY.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

pub fn of(alloc_dir: &Path, alloc: AllocId) -> PathBuf {
    alloc_dir.join(alloc.to_string())
}

/// Returns the folder's real path.
pub fn make_alloc_dir(path: &Path) -> Result<PathBuf, Error> {
    let make = || {
        if !path.exists() {
            fs::create_dir_all(path)?;
            fs::set_permissions(path, fs::Permissions::from_mode(0o711))?;
        }
        path.canonicalize()
    };
    make().doing(format_args!("cannot make the allocations' folder {}", path.display()))
}

/// An earlier run may have put links in place of folders, so none is followed.
pub fn make(alloc_dir: &Path, alloc: AllocId, task: &str) -> Result<(), Error> {
    let make = || -> io::Result<()> {
        if task.contains('/')
            || task.starts_with(SCRATCH)
            || matches!(task, "" | "." | ".." | SHARED)
        {
            return Err(io::Error::other("the task's name cannot be a folder's"));
        }
        let top = rustix::fs::open(alloc_dir, DIRECTORY, Mode::empty())?;
        let root = ensure(&top, &alloc.to_string(), 0o755)?;
        for (name, inside) in [(SHARED, ["data", "logs"]), (task, ["local", SECRETS])] {
            let folder = ensure(&root, name, OPEN)?;
            for (name, mode) in inside.map(|name| (name, OPEN)).into_iter().chain([("tmp", STICKY)])
            {
                ensure(&folder, name, mode)?;
            }
        }
        Ok(())
    };
    make().doing(format_args!("cannot make {}", of(alloc_dir, alloc).join(task).display()))
}

/// Keeps a task's secrets in memory, where the agent may mount.
pub fn shield_secrets(
    alloc_dir: &Path,
    alloc: AllocId,
    task: &str,
    size_mb: u32,
) -> Result<(), Error> {
    static WARNED: Once = Once::new();
    let bytes = u64::from(if size_mb == 0 { SECRETS_MB } else { size_mb }) << 20;
    match herder_linux::mount::tmpfs(&of(alloc_dir, alloc).join(task).join(SECRETS), bytes) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            WARNED.call_once(|| {
                tracing::warn!(
                    "this agent may not mount, so tasks' secrets are on disk while they run"
                )
            });
            Ok(())
        }
        mounted => mounted.doing("cannot keep the task's secrets in memory"),
    }
}

/// A folder that only the agent can enter, on the allocation's file system.
pub fn scratch(alloc_dir: &Path, alloc: AllocId) -> Result<TempDir, Error> {
    let mut builder = tempfile::Builder::new();
    let builder = builder.prefix(SCRATCH).permissions(fs::Permissions::from_mode(0o700));
    builder.tempdir_in(of(alloc_dir, alloc)).doing("cannot make a folder to work in")
}

/// Takes away what an allocation needs only while it runs: secrets, and what a crash left aside.
pub fn release(alloc_dir: &Path, alloc: AllocId) -> Result<(), Error> {
    let root = of(alloc_dir, alloc);
    let release = || -> io::Result<()> {
        herder_linux::mount::unmount_below(&root)?;
        for folder in subfolders(&root).unwrap_or_default() {
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            match &*name {
                SHARED => {}
                name if name.starts_with(SCRATCH) => remove_tree(&folder)?,
                _ => remove_tree(&folder.join(SECRETS))?,
            }
        }
        Ok(())
    };
    release().doing(format_args!("cannot clear the secrets in {}", root.display()))
}

/// Unmounts what is below the folder of an allocation that `keep` disowns.
pub fn unmount_strays(alloc_dir: &Path, keep: impl Fn(AllocId) -> bool) -> io::Result<()> {
    let owner =
        |point: &Path| point.strip_prefix(alloc_dir).ok()?.iter().next()?.to_str()?.parse().ok();
    let owners: BTreeSet<_> =
        herder_linux::mount::mounts()?.iter().filter_map(|it| owner(&it.point)).collect();
    let mut strays = owners.into_iter().filter(|&alloc| !keep(alloc));
    strays.try_for_each(|alloc| herder_linux::mount::unmount_below(&of(alloc_dir, alloc)))
}

fn ensure(parent: &OwnedFd, name: &str, mode: u32) -> io::Result<OwnedFd> {
    let made = rustix::fs::mkdirat(parent, name, Mode::from(mode));
    made.or_else(|error| if error == Errno::EXIST { Ok(()) } else { Err(error) })?;
    let folder = rustix::fs::openat(parent, name, DIRECTORY, Mode::empty())
        .map_err(|error| io::Error::other(format!("{name}: {}", io::Error::from(error))))?;
    if made.is_ok() {
        // The umask has taken some of it.
        rustix::fs::fchmod(&folder, Mode::from(mode))?;
    }
    Ok(folder)
}

pub fn remove(alloc_dir: &Path, alloc: AllocId) -> Result<(), Error> {
    let root = of(alloc_dir, alloc);
    let remove = || {
        // Nothing is ever deleted through a mount.
        herder_linux::mount::unmount_below(&root)?;
        remove_tree(&root)
    };
    remove().doing(format_args!("cannot remove {}", root.display()))
}

pub fn remove_tree(top: &Path) -> io::Result<()> {
    match fs::remove_dir_all(top) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == ErrorKind::NotADirectory => fs::remove_file(top),
        Err(error) if error.kind() == ErrorKind::PermissionDenied && !herder_linux::is_root() => {
            unlock(top)?;
            fs::remove_dir_all(top)
        }
        result => result,
    }
}

/// Tasks leave read-only folders behind, which only root can empty as they are.
fn unlock(folder: &Path) -> io::Result<()> {
    fs::set_permissions(folder, fs::Permissions::from_mode(0o700))?;
    subfolders(folder)?.iter().try_for_each(|inner| unlock(inner))
}

/// Removes what a crash left between making an allocation's folders and recording it. A folder
/// with a file in it is not that, and may be another program's.
pub fn remove_strays(alloc_dir: &Path, is_known: impl Fn(AllocId) -> bool) -> io::Result<()> {
    for folder in subfolders(alloc_dir)? {
        let id = folder.file_name().and_then(|name| name.to_str()?.parse().ok());
        if id.is_some_and(|id| !is_known(id)) && has_no_files(&folder, 3) {
            herder_linux::mount::unmount_below(&folder)?;
            fs::remove_dir_all(folder)?;
        }
    }
    Ok(())
}

fn has_no_files(folder: &Path, depth: u32) -> bool {
    let is_bare = |entry: io::Result<fs::DirEntry>| {
        entry.is_ok_and(|entry| {
            entry.file_type().is_ok_and(|kind| {
                // A task's API socket comes with its folders.
                kind.is_socket() || kind.is_dir() && has_no_files(&entry.path(), depth - 1)
            })
        })
    };
    depth > 0 && fs::read_dir(folder).is_ok_and(|mut entries| entries.all(is_bare))
}

fn subfolders(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder)?.flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    Ok(folders.map(|entry| entry.path()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: AllocId = AllocId::from_bits(1);

    #[test]
    fn any_user_can_write_and_a_link_is_not_followed() {
        let top = tempfile::tempdir().unwrap();
        make(top.path(), ID, "web").unwrap();
        make(top.path(), ID, "web").unwrap();
        let root = of(top.path(), ID);
        let mode = |path| fs::metadata(root.join(path)).unwrap().permissions().mode() & 0o7777;
        assert_eq!([LOGS, "web/local", "web/tmp"].map(mode), [OPEN, OPEN, STICKY]);

        fs::remove_dir(root.join("web/local")).unwrap();
        std::os::unix::fs::symlink(top.path(), root.join("web/local")).unwrap();
        assert!(make(top.path(), ID, "web").unwrap_err().to_string().contains("local"));
        assert!(make(top.path(), ID, "..").is_err());
        remove(top.path(), ID).unwrap();
        remove(top.path(), ID).unwrap();
        assert!(top.path().exists() && !root.exists());
    }

    #[test]
    fn only_unknown_folders_without_files_are_strays() {
        let top = tempfile::tempdir().unwrap();
        let ids = [1, 2, 3].map(AllocId::from_bits);
        ids.iter().for_each(|&id| make(top.path(), id, "web").unwrap());
        fs::write(of(top.path(), ids[1]).join("alloc/data/kept"), "").unwrap();
        remove_strays(top.path(), |id| id == ids[0]).unwrap();
        assert_eq!(ids.map(|id| of(top.path(), id).exists()), [true, true, false]);
    }
}

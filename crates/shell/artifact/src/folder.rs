//! An open folder. Every step below it takes one name and follows no link, so none leads out.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path};

use rustix::fs::{self, AtFlags, Dir, FileType, Mode, OFlags};
use rustix::io::Errno;

use crate::{Error, Result};

pub const MAX_DEPTH: usize = 100;

/// As the task's own folders are: it may run as any user.
pub const OPEN: Mode = Mode::from_raw_mode(0o777);
const DIRECTORY: OFlags = OFlags::DIRECTORY.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

#[derive(Clone, Copy, Debug)]
pub struct Owner {
    pub user: u32,
    pub group: u32,
}

impl Owner {
    pub(crate) fn take(self, file: impl AsFd) -> io::Result<()> {
        std::os::unix::fs::fchown(file, Some(self.user), Some(self.group))
    }
}

pub struct Folder(OwnedFd);

impl AsFd for Folder {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Folder {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(fs::open(path, DIRECTORY, Mode::empty())?))
    }

    pub fn enter(&self, name: &OsStr) -> io::Result<Self> {
        match fs::openat(self, name, DIRECTORY, Mode::empty()) {
            Err(Errno::NOTDIR | Errno::LOOP) => {
                let message = format!("{name:?} is a link or a file, where a folder must be");
                Err(io::Error::new(io::ErrorKind::NotADirectory, message))
            }
            opened => Ok(Self(opened?)),
        }
    }

    /// Enters each of `names` in turn, and makes those that are not there.
    pub fn ensure(&self, names: &[&OsStr]) -> io::Result<Self> {
        self.ensure_for(None, names)
    }

    /// `owner` gets only those that it makes.
    pub fn ensure_for(&self, owner: Option<Owner>, names: &[&OsStr]) -> io::Result<Self> {
        names.iter().try_fold(Self(self.0.try_clone()?), |parent, name| {
            match fs::mkdirat(&parent, *name, OPEN) {
                Err(Errno::EXIST) => parent.enter(name),
                Err(error) => Err(error.into()),
                Ok(()) => {
                    let made = parent.enter(name)?;
                    // The umask has taken some of the mode.
                    fs::fchmod(&made, OPEN)?;
                    owner.map_or(Ok(()), |owner| owner.take(&made)).map(|()| made)
                }
            }
        })
    }

    /// The folder of the last of `names`, and that name, from which any file has been removed.
    pub fn vacate<'a>(&self, names: &[&'a OsStr]) -> io::Result<(Self, &'a OsStr)> {
        let (name, above) = names.split_last().ok_or(Errno::ISDIR)?;
        let parent = self.ensure(above)?;
        match fs::unlinkat(&parent, *name, AtFlags::empty()) {
            Ok(()) | Err(Errno::NOENT) => Ok((parent, name)),
            Err(error) => Err(error.into()),
        }
    }

    pub fn create_file(&self, names: &[&OsStr], executable: bool) -> io::Result<File> {
        let (parent, name) = self.vacate(names)?;
        let fresh = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let file = fs::openat(parent, name, fresh, file_mode(executable))?;
        fs::fchmod(&file, file_mode(executable))?;
        Ok(file.into())
    }

    pub fn list(&self) -> io::Result<Vec<OsString>> {
        let name = |entry: fs::DirEntry| OsStr::from_bytes(entry.file_name().to_bytes()).to_owned();
        let mut names =
            Dir::read_from(self)?.map(|entry| entry.map(name)).collect::<Result<Vec<_>, _>>()?;
        names.retain(|name| name != "." && name != "..");
        Ok(names)
    }

    /// What the name is, and whether it may be run.
    pub fn kind(&self, name: &OsStr) -> io::Result<(FileType, bool)> {
        let mode = fs::statat(self, name, AtFlags::SYMLINK_NOFOLLOW)?.st_mode;
        Ok((FileType::from_raw_mode(mode), mode & 0o111 != 0))
    }
}

/// Any user can read it, and it has no special bits.
pub fn file_mode(executable: bool) -> Mode {
    Mode::from_raw_mode(if executable { 0o755 } else { 0o644 })
}

/// The names on a path that came from outside. A leading `/` means nothing, as it does to `tar`.
pub fn names(path: &Path) -> Result<Vec<&OsStr>> {
    let mut names = Vec::new();
    for part in path.components() {
        match part {
            Component::Normal(name) => names.push(name),
            Component::ParentDir => {
                return Err(Error::Invalid(format!(
                    "{path:?} has a `..`, and could escape its folder"
                )));
            }
            Component::RootDir | Component::CurDir | Component::Prefix(_) => {}
        }
    }
    if names.len() > MAX_DEPTH {
        return Err(Error::Invalid(format!(
            "a path is over the limit of {MAX_DEPTH} folders deep"
        )));
    }
    Ok(names)
}

//! The agent's own folder for one artifact. It is removed when it is dropped.

use std::fs::{File, Permissions};
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::Result;
use crate::error::Doing;
use crate::folder::{Folder, Owner};

pub const DOWNLOAD: &str = "download";
pub const TREE: &str = "tree";

/// Whether the artifact is now the file [`DOWNLOAD`] or the folder [`TREE`].
#[derive(Clone, Copy, PartialEq)]
pub enum Fetched {
    File,
    Tree,
}

pub struct Stage {
    pub top: Folder,
    /// Who gets what leaves it.
    pub owner: Option<Owner>,
    dir: TempDir,
    stop: CancellationToken,
}

impl Stage {
    pub fn new(scratch: &Path, owner: Option<Owner>) -> Result<Self> {
        let make = || -> io::Result<_> {
            std::fs::create_dir_all(scratch)?;
            let private = Permissions::from_mode(0o700);
            let dir = tempfile::Builder::new().permissions(private).tempdir_in(scratch)?;
            Ok(Self { top: Folder::open(dir.path())?, owner, dir, stop: CancellationToken::new() })
        };
        make().doing(format_args!("cannot make a folder in {}", scratch.display()))
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }

    pub fn tree_path(&self) -> PathBuf {
        self.path().join(TREE)
    }

    pub fn create_tree(&self) -> Result<Folder> {
        self.top.ensure(&[TREE.as_ref()]).doing("cannot make a folder for the artifact")
    }

    /// It takes the place of an earlier one, which whoever has it open can go on reading.
    pub fn create_download(&self) -> Result<File> {
        self.top.create_file(&[DOWNLOAD.as_ref()], false).doing("cannot save the download")
    }

    pub fn read_download(&self) -> Result<BufReader<Stoppable<File>>> {
        let file = File::open(self.path().join(DOWNLOAD)).doing("cannot read the download")?;
        Ok(BufReader::with_capacity(64 << 10, self.stoppable(file)))
    }

    pub fn stop_on_drop(&self) -> DropGuard {
        self.stop.clone().drop_guard()
    }

    /// Blocking work calls this often, since nothing else can end it.
    pub fn go_on(&self) -> io::Result<()> {
        go_on(&self.stop)
    }

    pub fn stoppable<R>(&self, inner: R) -> Stoppable<R> {
        Stoppable { inner, stop: self.stop.clone() }
    }
}

fn go_on(stop: &CancellationToken) -> io::Result<()> {
    if stop.is_cancelled() {
        Err(io::Error::other("the artifact is no longer wanted"))
    } else {
        Ok(())
    }
}

pub struct Stoppable<R> {
    inner: R,
    stop: CancellationToken,
}

impl<R: Read> Read for Stoppable<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        go_on(&self.stop).and_then(|()| self.inner.read(buffer))
    }
}

impl<R: Seek> Seek for Stoppable<R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.inner.seek(to)
    }
}

//! Moves what was fetched from the stage into the task's folder, which the task may be changing.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::path::{Component, Path, PathBuf};

use globset::Glob;
use herder_model::job::ArtifactMode;
use rustix::fs::{self, AtFlags, FileType, Gid, Mode, OFlags, Uid};
use rustix::io::Errno;

use crate::error::Doing;
use crate::folder::{self, Folder, MAX_DEPTH, OPEN, Owner, file_mode};
use crate::source::Source;
use crate::stage::{DOWNLOAD, Fetched, Stage, TREE};
use crate::{Error, Request, Result};

const SHARED: &str = "alloc";
const READING: &str = "cannot read the artifact";

pub struct Destination {
    root: PathBuf,
    /// From `root`, starting with the task's folder or the shared one.
    path: PathBuf,
}

impl Destination {
    pub fn new(request: &Request) -> Result<Self> {
        let given = Path::new(&request.destination);
        let (mut path, rest) = match given.strip_prefix(&request.root) {
            Ok(below) => (PathBuf::new(), below),
            Err(_) => (PathBuf::from(&request.task), given),
        };
        let stays_inside = rest.components().all(|part| match part {
            Component::ParentDir => path.pop(),
            Component::Normal(name) => {
                path.push(name);
                true
            }
            _ => true,
        });
        if stays_inside
            && path.iter().next().is_some_and(|top| top == SHARED || *top == *request.task)
        {
            return Ok(Self { root: request.root.clone(), path });
        }
        Err(Error::Invalid(format!(
            "the destination {given:?} escapes the task's folder; use one in there or in ../{SHARED}"
        )))
    }

    pub fn install(
        &self,
        stage: &Stage,
        fetched: Fetched,
        source: &Source,
        mode: ArtifactMode,
    ) -> Result<()> {
        let top = stage.top.ensure(&[]).doing(READING)?;
        let (from, name) = match fetched {
            Fetched::File if source.subdir.is_empty() => (top, DOWNLOAD.into()),
            Fetched::File => return Err(Error::invalid("a single file has no `//subdir`")),
            Fetched::Tree => pick(top, &source.subdir)?,
        };
        let is_folder = from.kind(&name).doing(READING)?.0 == FileType::Directory;
        let ((from, name), path) = match (mode, is_folder) {
            (ArtifactMode::File, true) => (only_file(from, name)?, self.path.clone()),
            (ArtifactMode::File, false) | (_, true) => ((from, name), self.path.clone()),
            (ArtifactMode::Dir, false) => {
                return Err(Error::invalid("the source is one file; remove mode = \"dir\""));
            }
            (ArtifactMode::Any, false) => {
                let own = if fetched == Fetched::File { source.filename.as_ref() } else { &*name };
                let below: PathBuf = folder::names(own.as_ref())?.into_iter().collect();
                if below.as_os_str().is_empty() {
                    return Err(Error::invalid(
                        "the source names no file; set the option filename",
                    ));
                }
                ((from, name), self.path.join(below))
            }
        };
        let names = folder::names(&path)?;
        let place = || -> io::Result<()> {
            let (last, above) = names.split_last().ok_or(Errno::ISDIR)?;
            open_up(stage, &from, &name, 0)?;
            let root = Folder::open(&self.root)?;
            if from.kind(&name)?.0 == FileType::Directory {
                return merge(stage, &from.enter(&name)?, &root.ensure_for(stage.owner, &names)?);
            }
            replace(stage, (&from, &name), (&root.ensure_for(stage.owner, above)?, last))
        };
        place().doing(format_args!("cannot write to {path:?}"))
    }
}

/// The part of the tree that `subdir` names, as its folder and its name.
fn pick(top: Folder, subdir: &str) -> Result<(Folder, OsString)> {
    let mut picked = (top, OsString::from(TREE));
    for wanted in folder::names(subdir.as_ref())? {
        let inner = picked.0.enter(&picked.1).doing(format_args!("cannot find {subdir:?}"))?;
        let pattern = Glob::new(&wanted.to_string_lossy()).ok().map(|glob| glob.compile_matcher());
        let mut names = inner.list().doing(READING)?;
        names.retain(|name| name == wanted || pattern.as_ref().is_some_and(|p| p.is_match(name)));
        let [name] = names.try_into().map_err(|all: Vec<_>| {
            Error::Invalid(format!(
                "the artifact has {} entries like {wanted:?}, not one",
                all.len()
            ))
        })?;
        picked = (inner, name);
    }
    Ok(picked)
}

fn only_file(mut folder: Folder, mut name: OsString) -> Result<(Folder, OsString)> {
    while folder.kind(&name).doing(READING)?.0 == FileType::Directory {
        folder = folder.enter(&name).doing(READING)?;
        [name] = folder.list().doing(READING)?.try_into().map_err(|_| {
            Error::invalid("with mode = \"file\", the artifact must hold exactly one file")
        })?;
    }
    Ok((folder, name))
}

/// git leaves modes to the agent's umask. Owners are set here too, where no task can swap a file.
fn open_up(stage: &Stage, parent: &Folder, name: &OsStr, depth: usize) -> io::Result<()> {
    stage.go_on()?;
    if let Some(Owner { user, group }) = stage.owner {
        let (user, group) = (Some(Uid::from_raw(user)), Some(Gid::from_raw(group)));
        fs::chownat(parent, name, user, group, AtFlags::SYMLINK_NOFOLLOW)?;
    }
    match parent.kind(name)? {
        (FileType::Directory, _) if depth > MAX_DEPTH => {
            Err(io::Error::other(format!("a path is over the limit of {MAX_DEPTH} folders deep")))
        }
        (FileType::Directory, _) => {
            let folder = parent.enter(name)?;
            fs::fchmod(&folder, OPEN)?;
            folder.list()?.iter().try_for_each(|inner| open_up(stage, &folder, inner, depth + 1))
        }
        (FileType::RegularFile, executable) => {
            Ok(fs::chmodat(parent, name, file_mode(executable), AtFlags::empty())?)
        }
        _ => Ok(()),
    }
}

/// Files that are already there stay, unless the artifact has one of the same name.
fn merge(stage: &Stage, from: &Folder, to: &Folder) -> io::Result<()> {
    for name in from.list()? {
        stage.go_on()?;
        if from.kind(&name)?.0 != FileType::Directory {
            replace(stage, (from, &name), (to, &name))?;
            continue;
        }
        if to.kind(&name).is_ok_and(|(kind, _)| kind != FileType::Directory) {
            fs::unlinkat(to, &name, AtFlags::empty())?;
        }
        merge(stage, &from.enter(&name)?, &to.ensure_for(stage.owner, &[&name])?)?;
    }
    Ok(())
}

/// Puts a file or a link in place in one step. A link that is there is replaced, not followed.
fn replace(
    stage: &Stage,
    (from, old): (&Folder, &OsStr),
    (to, new): (&Folder, &OsStr),
) -> io::Result<()> {
    match fs::renameat(from, old, to, new) {
        // `secrets` is a file system of its own.
        Err(Errno::XDEV) => {}
        moved => return Ok(moved?),
    }
    let temporary = stage.path().file_name().unwrap_or_default();
    let copy = || -> io::Result<()> {
        match from.kind(old)? {
            (FileType::Symlink, _) => fs::symlinkat(fs::readlinkat(from, old, [])?, to, temporary)?,
            (_, executable) => {
                let file =
                    fs::openat(from, old, OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?;
                let mut copy = to.create_file(&[temporary], executable)?;
                io::copy(&mut stage.stoppable(File::from(file)), &mut copy)?;
                stage.owner.map_or(Ok(()), |owner| owner.take(&copy))?;
            }
        }
        Ok(fs::renameat(to, temporary, to, new)?)
    };
    copy().inspect_err(|_| {
        let _ = fs::unlinkat(to, temporary, AtFlags::empty());
    })
}

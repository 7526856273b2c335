//! Paths that users give, kept inside an allocation's folder.
//!
//! Tasks can change that folder at any moment. So the kernel resolves the path, once, and every
//! later step goes through the descriptor and not the name.

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use herder_model::Time;
use herder_wire::FileInfo;
use rustix::fs::{Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use crate::error::Doing;
use crate::{Error, folders};

pub struct Confined {
    root: Arc<Path>,
    /// As it was asked for.
    pub path: String,
    /// Only names the file: opening a FIFO or a device could block or have effects.
    place: File,
}

impl Confined {
    pub fn open(root: Arc<Path>, asked: &str) -> Result<Self, Error> {
        let path = asked.to_owned();
        let resolve = || {
            let flags = OFlags::PATH | OFlags::CLOEXEC;
            let top = rustix::fs::open(&*root, flags | OFlags::NOFOLLOW, Mode::empty())?;
            let inside = ResolveFlags::BENEATH | ResolveFlags::NO_MAGICLINKS;
            herder_linux::open_within(top, format!("./{asked}"), flags, inside)
        };
        let place = match resolve() {
            Err(Errno::NOENT | Errno::NOTDIR | Errno::INVAL | Errno::NAMETOOLONG) => {
                return Err(Error::NoSuchFile(path));
            }
            Err(Errno::XDEV) => return Err(Error::Outside(path)),
            tried => tried.doing(format_args!("cannot open {asked:?}"))?,
        };
        let found = Self { root, path, place: place.into() };
        let real = found.checked(fs::read_link(found.handle()))?;
        let Ok(mut parts) = real.strip_prefix(&found.root).map(Path::iter) else {
            return Err(Error::Outside(found.path));
        };
        match (parts.next(), parts.next()) {
            (Some(task), Some(folder)) if task != folders::SHARED && folder == folders::SECRETS => {
                Err(Error::Secret(found.path))
            }
            _ => Ok(found),
        }
    }

    pub fn join(&self, name: &str) -> Result<Self, Error> {
        Self::open(self.root.clone(), &format!("{}/{name}", self.path))
    }

    /// A path that leads to this very file for as long as `self` lives.
    pub fn handle(&self) -> PathBuf {
        herder_linux::mount::path_of(&self.place)
    }

    fn checked<T>(&self, result: io::Result<T>) -> Result<T, Error> {
        result.doing(format_args!("cannot read {:?}", self.path))
    }

    fn require(&self, wanted: &'static str, is: fn(&Metadata) -> bool) -> Result<(), Error> {
        let fits = is(&self.checked(self.place.metadata())?);
        if fits { Ok(()) } else { Err(Error::WrongKind { path: self.path.clone(), wanted }) }
    }

    pub fn for_reading(&self) -> Result<File, Error> {
        self.require("regular file", Metadata::is_file)?;
        self.checked(File::open(self.handle()))
    }

    pub fn list(&self) -> Result<Vec<FileInfo>, Error> {
        self.require("directory", Metadata::is_dir)?;
        let entries = self.checked(fs::read_dir(self.handle()))?.flatten();
        // One that has gone since is left out.
        let described = entries.filter_map(|entry| {
            Some(info(&entry.file_name().to_string_lossy(), &entry.metadata().ok()?))
        });
        let mut listed: Vec<_> = described.collect();
        listed.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(listed)
    }

    pub fn describe(&self) -> Result<FileInfo, Error> {
        let asked = self.root.join(self.path.trim_start_matches('/'));
        let name = asked.file_name().unwrap_or("..".as_ref()).to_string_lossy();
        let mut info = info(&name, &self.checked(self.place.metadata())?);
        if let Ok(file) = self.for_reading() {
            let mut start = Vec::new();
            self.checked(file.take(512).read_to_end(&mut start))?;
            let kind = match start.contains(&0) {
                true => "application/octet-stream",
                false if name.ends_with(".json") => "application/json",
                false => "text/plain; charset=utf-8",
            };
            info.content_type = kind.to_owned();
        }
        Ok(info)
    }
}

fn info(name: &str, found: &Metadata) -> FileInfo {
    let modified = found.mtime().saturating_mul(1_000_000_000).saturating_add(found.mtime_nsec());
    FileInfo {
        name: name.to_owned(),
        is_dir: found.is_dir(),
        size: found.len(),
        file_mode: mode(found),
        mod_time: Time::from_unix_nanos(modified).into(),
        content_type: String::new(),
    }
}

/// As Go prints it: `drwxr-xr-x`, `dtrwxrwxrwx`, `Lrwxrwxrwx`.
fn mode(found: &Metadata) -> String {
    let (kind, has) = (found.file_type(), |bit: u32| found.mode() & bit != 0);
    let marks = [
        (kind.is_dir(), 'd'),
        (kind.is_symlink(), 'L'),
        (kind.is_block_device() || kind.is_char_device(), 'D'),
        (kind.is_fifo(), 'p'),
        (kind.is_socket(), 'S'),
        (has(0o4000), 'u'),
        (has(0o2000), 'g'),
        (kind.is_char_device(), 'c'),
        (has(0o1000), 't'),
    ];
    let marks: String = marks.iter().filter_map(|&(set, mark)| set.then_some(mark)).collect();
    let rights = "rwxrwxrwx".char_indices().map(|(n, c)| if has(0o400 >> n) { c } else { '-' });
    format!("{marks:-<1}{}", rights.collect::<String>())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use herder_model::AllocId;

    use super::*;

    #[test]
    fn only_regular_files_inside_and_outside_secrets_are_read() {
        let top = tempfile::tempdir().unwrap();
        let top = top.path().canonicalize().unwrap();
        folders::make(&top, AllocId::MIN, "web").unwrap();
        let root: Arc<Path> = folders::of(&top, AllocId::MIN).into();
        for file in ["web/local/a", "web/secrets/key", "alloc/secrets", "../outside"] {
            fs::write(root.join(file), "text").unwrap();
        }
        let links = [("near", "a"), ("up", "../../../outside"), ("key", "../secrets/key")];
        for (name, target) in links {
            symlink(target, root.join("web/local").join(name)).unwrap();
        }
        symlink(top.join("outside"), root.join("web/local/absolute")).unwrap();
        rustix::fs::mkfifoat(rustix::fs::CWD, root.join("web/local/pipe"), Mode::RWXU).unwrap();
        let cases = [
            ("web/local/a", "text"),
            ("/web/local/a", "text"),
            ("web/local/near", "text"),
            ("alloc/../web/local/a", "text"),
            ("alloc/secrets", "text"),
            ("web/local/absent", "no such file"),
            ("web/local/a\0", "no such file"),
            ("../outside", "escapes"),
            ("web/local/up", "escapes"),
            ("web/local/absolute", "escapes"),
            ("web/secrets/key", "prohibited"),
            ("web/local/../secrets/key", "prohibited"),
            ("web/local/key", "prohibited"),
            ("web/local/pipe", "not a regular file"),
            ("", "not a regular file"),
        ];
        for (path, want) in cases {
            let file = Confined::open(root.clone(), path).and_then(|found| found.for_reading());
            let got = file.map_or_else(|e| e.to_string(), |file| io::read_to_string(file).unwrap());
            assert!(got.contains(want), "{path}: {got}");
        }
        let listed = Confined::open(root.clone(), "web").unwrap().list().unwrap();
        let listed: Vec<_> = listed.iter().map(|file| (&*file.name, &*file.file_mode)).collect();
        let open = "drwxrwxrwx";
        assert_eq!(listed, [("local", open), ("secrets", open), ("tmp", "dtrwxrwxrwx")]);
        let pipe = Confined::open(root, "web/local/pipe").unwrap().describe().unwrap();
        assert_eq!((&*pipe.name, &*pipe.file_mode), ("pipe", "prwx------"));
    }
}

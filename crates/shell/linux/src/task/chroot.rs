//! An isolated task's view of the file system. Every mount is made in the task's own namespace,
//! and so ends with it.

use std::ffi::{CStr, CString};
use std::fs::{self, Permissions};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path};

use herder_model::job::Propagation;
use nix::sched::{CloneFlags, unshare};
use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use rustix::mount::{
    MountAttrFlags, MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, UnmountFlags,
    mount, mount_bind_recursive, mount_change, mount_move, mount_remount, move_mount, open_tree,
    unmount,
};
use rustix::process::{chdir, chroot, pivot_root};

use super::{Bind, Isolation};
use crate::context::if_present;
use crate::mount::{INERT, path_of};
use crate::{Context, sys};

const DEVICES: [(&str, u32, u32); 6] = [
    ("/dev/null", 1, 3),
    ("/dev/zero", 1, 5),
    ("/dev/full", 1, 7),
    ("/dev/random", 1, 8),
    ("/dev/urandom", 1, 9),
    ("/dev/tty", 5, 0),
];
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
];
/// Through these, root could change the host without any capability.
const READ_ONLY: [&str; 5] =
    ["/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"];
const HIDDEN: [&str; 3] = ["/proc/kcore", "/proc/keys", "/proc/timer_list"];

/// Makes `folder` the calling process's root.
pub fn build(folder: &Path, isolation: &Isolation) -> io::Result<()> {
    let (shared, binds): (Vec<_>, Vec<_>) =
        isolation.binds.iter().partition(|bind| bind.propagation == Propagation::Bidirectional);
    // Only a copy that is made before the host's mounts are cut off stays their peer.
    let peers = shared.iter().map(|bind| copy_of(&bind.source).context(failed(bind)));
    let peers = peers.collect::<io::Result<Vec<_>>>()?;

    let mut namespaces = CloneFlags::CLONE_NEWNS;
    namespaces.set(CloneFlags::CLONE_NEWIPC, isolation.private_ipc);
    namespaces.set(CloneFlags::CLONE_NEWUTS, isolation.hostname.is_some());
    unshare(namespaces).context("cannot make the task's namespaces")?;
    mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)
        .context("cannot make the task's mounts private")?;
    if let Some(name) = &isolation.hostname {
        rustix::system::sethostname(name.as_bytes()).context("cannot set the hostname")?;
    }

    let mask = rustix::process::umask(Mode::from(0o022));
    let root = Root::mount(folder).context("cannot mount the task's folder")?;
    root.fill(binds, &shared)?;
    root.enter(isolation.pivot_root)?;
    mount_kernel_views()?;
    mount_devices().context("cannot set up /dev")?;
    // These come last, since whatever is mounted on them appears on the host.
    for (bind, peer) in shared.into_iter().zip(peers) {
        root.attach(bind, &peer).context(failed(bind))?;
    }
    rustix::process::umask(mask);
    Ok(())
}

fn failed(bind: &Bind) -> String {
    format!("cannot mount {} at {}", bind.source.display(), bind.target.display())
}

fn copy_of(source: &Path) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
    Ok(open_tree(CWD, source, flags | OpenTreeFlags::AT_RECURSIVE)?)
}

/// An earlier run of the task could write here, so no path is allowed to lead outside.
struct Root(OwnedFd);

impl Root {
    fn mount(folder: &Path) -> io::Result<Self> {
        mount_bind_recursive(folder, folder)?;
        let root = rustix::fs::open(folder, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        restrict(&root, false)?;
        Ok(Self(root))
    }

    fn open(&self, path: &Path) -> io::Result<OwnedFd> {
        Ok(crate::open_within(&self.0, path, OFlags::PATH, ResolveFlags::IN_ROOT)?)
    }

    /// Makes what is missing of `path`.
    fn mount_point(&self, path: &Path, is_folder: bool) -> io::Result<OwnedFd> {
        if let Some(found) = if_present(self.open(path))? {
            return Ok(found);
        }
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Err(Errno::INVAL.into());
        };
        let parent = self.mount_point(&Path::new("/").join(parent), true)?;
        if is_folder {
            rustix::fs::mkdirat(parent, name, Mode::from(0o755))?;
        } else {
            rustix::fs::mknodat(parent, name, FileType::RegularFile, Mode::from(0o644), 0)?;
        }
        self.open(path)
    }

    /// For those that come `later`, it only makes the points.
    fn fill(&self, mut binds: Vec<&Bind>, later: &[&Bind]) -> io::Result<()> {
        binds.sort_by_key(|bind| {
            bind.target.components().filter(|part| matches!(part, Component::Normal(_))).count()
        });
        // All the points are made first, since some will lie under read-only mounts.
        let points = binds.iter().chain(later).map(|bind| {
            let is_folder = fs::metadata(&bind.source).context(failed(bind))?.is_dir();
            self.mount_point(&bind.target, is_folder).context(failed(bind))
        });
        let points = points.collect::<io::Result<Vec<_>>>()?;
        let occupied = |point| fs::read_dir(path_of(point)).is_ok_and(|mut e| e.next().is_some());
        let occupied: Vec<_> = points.iter().map(occupied).collect();
        for (bind, occupied) in binds.into_iter().zip(occupied) {
            self.bind(bind, bind.system && occupied).context(failed(bind))?;
        }
        for point in ["/proc", "/sys", "/dev"] {
            self.mount_point(point.as_ref(), true).context(format_args!("cannot make {point}"))?;
        }
        Ok(())
    }

    fn bind(&self, bind: &Bind, merge: bool) -> io::Result<()> {
        let point = self.mount_point(&bind.target, bind.source.is_dir())?;
        if merge {
            let source = fs::File::open(&bind.source)?;
            let (own, system) = (path_of(&point), path_of(&source));
            let layers = CString::new(format!("lowerdir={}:{}", own.display(), system.display()))?;
            mount("overlay", own, "overlay", MountFlags::RDONLY, layers.as_c_str())?;
        } else {
            mount_bind_recursive(&bind.source, path_of(&point))?;
        }
        // Opened anew, since `point` is what the mount covers.
        let mounted = self.open(&bind.target)?;
        if bind.propagation == Propagation::Private {
            let private = MountPropagationFlags::PRIVATE | MountPropagationFlags::REC;
            mount_change(path_of(&mounted), private)?;
        }
        restrict(&mounted, bind.read_only)
    }

    fn attach(&self, bind: &Bind, copy: &OwnedFd) -> io::Result<()> {
        let flags =
            MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
        move_mount(copy, "", self.open(&bind.target)?, "", flags)?;
        restrict(copy, bind.read_only)
    }

    fn enter(&self, pivot: bool) -> io::Result<()> {
        rustix::process::fchdir(&self.0)?;
        if pivot {
            pivot_root(".", ".").and_then(|()| unmount(".", UnmountFlags::DETACH)).context(
                "cannot pivot into the task's root; on a ramdisk, set the plugin's no_pivot_root",
            )?;
        } else {
            mount_move(".", "/").and_then(|()| chroot(".")).context("cannot chroot")?;
        }
        Ok(chdir("/")?)
    }
}

/// No device that the task makes or finds on this mount will open.
fn restrict(mount: &OwnedFd, read_only: bool) -> io::Result<()> {
    let mut attributes = MountAttrFlags::MOUNT_ATTR_NODEV;
    attributes.set(MountAttrFlags::MOUNT_ATTR_RDONLY, read_only);
    match sys::restrict_mounts(mount.as_fd(), attributes.bits().into()) {
        // Before Linux 5.12, mounts further down keep their own settings.
        Err(error) if error.kind() == io::ErrorKind::Unsupported => {
            let mut flags = MountFlags::BIND | MountFlags::NODEV;
            flags.set(MountFlags::RDONLY, read_only);
            Ok(mount_remount(path_of(mount), flags, "")?)
        }
        other => other,
    }
}

fn mount_new(kind: &str, point: &str, flags: MountFlags, options: &CStr) -> io::Result<()> {
    fs::create_dir_all(point)
        .and_then(|()| Ok(mount(kind, point, kind, flags, options)?))
        .context(format_args!("cannot mount {point}"))
}

fn mount_kernel_views() -> io::Result<()> {
    mount_new("proc", "/proc", INERT, c"")?;
    mount_new("sysfs", "/sys", INERT | MountFlags::RDONLY, c"")?;
    for path in READ_ONLY.into_iter().filter(|path| Path::new(path).exists()) {
        mount_bind_recursive(path, path)
            .and_then(|()| mount_remount(path, INERT | MountFlags::BIND | MountFlags::RDONLY, ""))
            .context(format_args!("cannot protect {path}"))?;
    }
    Ok(())
}

fn mount_devices() -> io::Result<()> {
    let with_devices = INERT.difference(MountFlags::NODEV);
    mount_new("tmpfs", "/dev", with_devices, c"mode=755,size=64k")?;
    for (path, major, minor) in DEVICES {
        let device = rustix::fs::makedev(major, minor);
        rustix::fs::mknodat(CWD, path, FileType::CharacterDevice, Mode::empty(), device)?;
        fs::set_permissions(path, Permissions::from_mode(0o666))?;
    }
    for (link, target) in DEVICE_LINKS {
        symlink(target, link)?;
    }
    mount_new("devpts", "/dev/pts", with_devices, c"newinstance,ptmxmode=0666,mode=0620")?;
    mount_new("tmpfs", "/dev/shm", INERT, c"mode=1777,size=64m")?;
    if Path::new("/proc/sys/fs/mqueue").exists() {
        mount_new("mqueue", "/dev/mqueue", INERT, c"")?;
    }
    for path in HIDDEN.into_iter().filter(|path| Path::new(path).exists()) {
        mount_bind_recursive("/dev/null", path)?;
    }
    // This is the only mount on which devices open, so the task must not add to it.
    Ok(mount_remount("/dev", with_devices | MountFlags::BIND | MountFlags::RDONLY, "")?)
}

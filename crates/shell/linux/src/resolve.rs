//! Opening a path within limits that the kernel enforces.

use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use rustix::fs::{Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

/// The kernel gives up on a path with `..` if anything is renamed or mounted meanwhile.
const TRIES: usize = 32;

pub fn open_within(
    top: impl AsFd,
    path: impl AsRef<Path>,
    flags: OFlags,
    limits: ResolveFlags,
) -> Result<OwnedFd, Errno> {
    let flags = flags | OFlags::CLOEXEC;
    let open = || rustix::fs::openat2(&top, path.as_ref(), flags, Mode::empty(), limits);
    let mut tries = std::iter::repeat_with(open).take(TRIES);
    tries.find(|tried| !matches!(tried, Err(Errno::AGAIN))).unwrap_or(Err(Errno::AGAIN))
}

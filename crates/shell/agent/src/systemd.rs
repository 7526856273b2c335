//! Telling systemd how the agent stands, for a unit with `Type=notify`.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Notice {
    /// The API answers. There may be no leader yet, since that can take other machines.
    Ready,
    Reloading,
    Stopping,
    /// This much more time, whatever the unit's timeout.
    Needs(Duration),
}

/// Does nothing unless systemd listens.
pub(crate) fn notify(notice: Notice) {
    let Some(path) = std::env::var_os("NOTIFY_SOCKET").filter(|path| !path.is_empty()) else {
        return;
    };
    let message = match notice {
        Notice::Ready => "READY=1".to_owned(),
        // With `Type=notify-reload`, systemd tells by the time which reload is meant.
        Notice::Reloading => {
            let now = clock_gettime(ClockId::Monotonic);
            format!("RELOADING=1\nMONOTONIC_USEC={}", now.tv_sec * 1_000_000 + now.tv_nsec / 1000)
        }
        Notice::Stopping => "STOPPING=1".to_owned(),
        Notice::Needs(time) => format!("EXTEND_TIMEOUT_USEC={}", time.as_micros()),
    };
    let send = || {
        let address = match path.as_bytes().strip_prefix(b"@") {
            Some(name) => SocketAddr::from_abstract_name(name)?,
            None => SocketAddr::from_pathname(&path)?,
        };
        let socket = UnixDatagram::unbound()?;
        socket.set_write_timeout(Some(Duration::from_secs(1)))?;
        socket.send_to_addr(message.as_bytes(), &address)
    };
    if let Err(error) = send() {
        tracing::warn!(%error, "cannot send {message:?} to NOTIFY_SOCKET");
    }
}

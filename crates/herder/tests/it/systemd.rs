//! What an agent tells the systemd that started it.

use std::os::unix::net::UnixDatagram;
use std::time::Duration;

use rustix::process::Signal;

use crate::harness::{Agent, CLIENT, Job, SERVER, Sandbox};

#[test]
fn systemd_hears_of_readiness_reloads_and_the_end_and_not_from_tasks() {
    let mut agent = Agent::configured(&[SERVER, CLIENT]);
    let path = agent.sandbox.path("notify");
    let socket = UnixDatagram::bind(&path).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(90))).unwrap();
    let hear = || {
        let mut message = [0; 64];
        let length = socket.recv(&mut message).unwrap();
        String::from_utf8_lossy(&message[..length]).into_owned()
    };
    let mut herder = agent.sandbox.command(Sandbox::HERDER);
    agent.launch_with(herder.env("NOTIFY_SOCKET", &path));
    assert_eq!(hear(), "READY=1");
    assert_eq!(agent.request("GET", "agent/self", "").status, 200);

    agent.await_ready();
    let job = Job::batch("env", "echo socket=$NOTIFY_SOCKET");
    assert_eq!(agent.with_file("job run -wait", &job).ok(), "socket=\n");
    agent.process().signal(Signal::HUP);
    assert!(hear().starts_with("RELOADING=1\nMONOTONIC_USEC="));
    assert_eq!(hear(), "READY=1");
    agent.process().signal(Signal::TERM);
    assert_eq!(hear(), "STOPPING=1");
}

//! A network, a `/run` and a `/var/lib` for the test's thread, and for all that it starts.

use std::fs::{self, File};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use herder_config::Networks as Settings;
use herder_model::job::NetworkMode;
use herder_model::{AllocId, AssignedPort};
use herder_network::{Networks, Request};
use nix::sched::{CloneFlags, setns, unshare};
use serde_json::{Value, json};

/// Everything that belongs to one allocation.
const TRACES: &str = r#"
ip -o link show type veth | grep -v outside || true
iptables-save | grep -E -e 'CNI-(DN-)?[0-9a-f]{20}' -e '(172\.26|10\.6)\.[0-9.]*/32' || true
find /var/lib/cni /run/state -name '[0-9]*' 2>/dev/null || true
grep /run/state /proc/self/mounts || true
"#;

pub fn request(number: u16, mode: NetworkMode) -> Request {
    let port = AssignedPort {
        label: "http".into(),
        address: [10, 5, 0, 1].into(),
        number: 20_000 + number,
        to: None,
        task: None,
        is_shared: false,
    };
    let alloc = AllocId::from_bits(number.into());
    Request {
        alloc,
        mode,
        ports: vec![port],
        hostname: None,
        dns: None,
        cni_args: Default::default(),
    }
}

pub struct Machine {
    pub settings: Settings,
}

impl Machine {
    /// Call it before the runtime has started any thread.
    pub fn new() -> Self {
        unshare(CloneFlags::CLONE_NEWNET | CloneFlags::CLONE_NEWNS).unwrap();
        let mut settings = Settings { cni_config_dir: "/run/config".into(), ..Settings::default() };
        settings.cni_path.insert(0, "/run/plugins".into());
        let machine = Self { settings };
        machine
            .sh("mount --make-rprivate /; mount -t tmpfs tmpfs /run; mount -t tmpfs tmpfs /var/lib
                    mkdir /run/config /run/plugins; ip link set lo up");
        machine
    }

    /// As after a start, it remembers nothing.
    pub fn agent(&self, name: &str) -> Networks {
        Networks::new(&Path::new("/run/state").join(name), &self.settings)
    }

    pub fn sh(&self, script: &str) -> String {
        let output = Command::new("sh").args(["-ec", script]).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    pub fn traces(&self) -> String {
        self.sh(TRACES)
    }

    pub fn define<const N: usize>(&self, name: &str, plugins: [Value; N]) {
        let list = json!({"cniVersion": "0.4.0", "name": name, "plugins": plugins.as_slice()});
        fs::write(format!("/run/config/{name}.conflist"), list.to_string()).unwrap();
    }

    /// Another machine, at 10.5.0.2, that knows no route but to this one at 10.5.0.1.
    pub fn connect_outside(&self) -> PathBuf {
        self.sh("ip netns add outside; ip link add outside type veth peer name eth0 netns outside
                 ip address add 10.5.0.1/24 dev outside; ip link set outside up
                 ip -n outside address add 10.5.0.2/24 dev eth0; ip -n outside link set eth0 up");
        "/run/netns/outside".into()
    }

    /// Sends to `address` over TCP and UDP, and returns whom a server at `port` hears it from.
    pub fn call(&self, client: &Path, address: &str, server: &Path, port: u16) -> String {
        let any = |port| ("0.0.0.0", port);
        let (listener, receiver) = within(server, || {
            (TcpListener::bind(any(port)).unwrap(), UdpSocket::bind(any(port)).unwrap())
        });
        let _stream = within(client, || {
            let stream = TcpStream::connect(address).unwrap();
            UdpSocket::bind(any(0)).unwrap().send_to(b"hello", address).unwrap();
            stream
        });
        receiver.set_read_timeout(Some(Duration::from_mins(1))).unwrap();
        let caller = listener.accept().unwrap().1.ip();
        assert_eq!(receiver.recv_from(&mut [0; 8]).unwrap().1.ip(), caller);
        caller.to_string()
    }
}

fn within<T: Send>(namespace: &Path, work: impl FnOnce() -> T + Send) -> T {
    let enter_and_work = || {
        setns(File::open(namespace).unwrap(), CloneFlags::CLONE_NEWNET).unwrap();
        work()
    };
    std::thread::scope(|scope| scope.spawn(enter_and_work).join().unwrap())
}

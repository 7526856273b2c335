//! What a node asks for, and what it gets.

use std::net::IpAddr;
use std::path::PathBuf;

use herder_model::job::{Cni, Dns, NetworkMode, Pairs};
use herder_model::{AllocId, AssignedPort, NetworkStatus};
use serde::{Deserialize, Serialize};

use crate::Error;

/// The kernel's limit.
const LONGEST_HOSTNAME: usize = 64;

/// A group's `network` block, after interpolation.
#[derive(Clone, Debug)]
pub struct Request {
    pub alloc: AllocId,
    /// In the host's network, only a `resolv.conf` is made.
    pub mode: NetworkMode,
    pub ports: Vec<AssignedPort>,
    pub hostname: Option<String>,
    pub dns: Option<Dns>,
    pub cni_args: Pairs,
}

impl Request {
    /// These words go into files whose lines they must not break.
    pub(crate) fn check(&self) -> Result<(), Error> {
        let all = |field, wanted, values: &[String], fits: fn(&str) -> bool| {
            let misfit = values.iter().find(|value| !fits(value));
            misfit
                .map_or(Ok(()), |value| Err(Error::Invalid { field, value: value.clone(), wanted }))
        };
        let wanted = "a name of up to 64 letters, digits, `-`, `_` and `.`";
        all("hostname", wanted, self.hostname.as_slice(), is_hostname)?;
        let (keys, values): (Vec<_>, Vec<_>) =
            self.cni_args.iter().map(|(key, value)| (key.clone(), value.clone())).unzip();
        all("cni.args", "a key without `;` or `=`", &keys, Cni::can_carry)?;
        all("cni.args", "a value without `;`", &values, Cni::can_be_value)?;
        let Some(dns) = &self.dns else { return Ok(()) };
        all("dns.servers", "an IP address", &dns.servers, is_address)?;
        let is_text = |text: &str| !text.contains(char::is_control);
        all("dns.searches", "one line of text", &dns.searches, is_text)?;
        all("dns.options", "one line of text", &dns.options, is_text)
    }
}

fn is_hostname(name: &str) -> bool {
    let fits = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    (1..=LONGEST_HOSTNAME).contains(&name.len()) && name.chars().all(fits)
}

fn is_address(text: &str) -> bool {
    text.parse::<IpAddr>().is_ok()
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attached {
    /// `None` in the host's network.
    pub status: Option<NetworkStatus>,
    pub has_resolv_conf: bool,
}

/// What drivers need to put a task into a network.
#[derive(Clone, Debug)]
pub struct Files {
    pub namespace: PathBuf,
    pub hosts_file: PathBuf,
    pub resolv_conf: PathBuf,
}

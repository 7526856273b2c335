use std::fmt;

use serde::{Deserialize, Serialize};

use super::Pairs;
use crate::job::schema::Shape;
use crate::job::{At, Field, field};

blocks! {
    /// A group's `network`, or the older one in a task's `resources`.
    Network, NetworkSpec {
        "Mode" plain mode: NetworkMode,
        "Device" plain device: String,
        "CIDR" plain cidr: String,
        "IP" plain ip: String,
        "DNS" plain dns: Option<Dns>,
        /// The ports that have a `static` number.
        "ReservedPorts" plain reserved_ports: Vec<Port> as "port",
        "DynamicPorts" plain dynamic_ports: Vec<Port> as "port",
        "Hostname" plain hostname: String,
        "MBits" opt mbits: u32,
        "CNI" plain cni: Option<Cni>,
    }

    Cni, CniSpec {
        /// For the network's plugins, in `CNI_ARGS`.
        "Args" plain args: Pairs,
    }

    Port, PortSpec {
        "Label" plain label: String as label,
        /// The number on the host; 0 in a dynamic port.
        "Value" plain value: u16 as "static",
        /// The number inside the task's network: 0 if not given, -1 for the same as on the host.
        "To" plain to: i32,
        /// `default` if not given.
        "HostNetwork" plain host_network: String,
        "IgnoreCollision" plain ignore_collision: bool,
    }

    Dns, DnsSpec {
        "Servers" plain servers: Vec<String>,
        "Searches" plain searches: Vec<String>,
        "Options" plain options: Vec<String>,
    }
}

impl Cni {
    /// Whether this can be a value in `CNI_ARGS`, for a plugin that splits at the first `=`.
    pub fn can_be_value(text: &str) -> bool {
        !text.contains([';', '\0'])
    }

    /// Whether every plugin can read this as a key or a value in `CNI_ARGS`, which has no escapes.
    pub fn can_carry(text: &str) -> bool {
        !text.contains([';', '=', '\0'])
    }
}

impl Port {
    /// Whether other allocations may have the same number.
    pub const fn is_shared(&self) -> bool {
        self.ignore_collision && self.value != 0
    }
}

impl Network {
    /// The static ports, then the dynamic ones.
    pub fn ports(&self) -> impl Iterator<Item = &Port> {
        self.reserved_ports.iter().chain(&self.dynamic_ports)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum NetworkMode {
    /// Behaves as `Host`; the API tells them apart.
    #[default]
    Unset,
    Host,
    Bridge,
    None,
    Cni(String),
}

impl NetworkMode {
    pub const fn is_host(&self) -> bool {
        matches!(self, Self::Unset | Self::Host)
    }
}

impl fmt::Display for NetworkMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unset => Ok(()),
            Self::Host => f.write_str("host"),
            Self::Bridge => f.write_str("bridge"),
            Self::None => f.write_str("none"),
            Self::Cni(name) => write!(f, "cni/{name}"),
        }
    }
}

impl From<NetworkMode> for String {
    fn from(mode: NetworkMode) -> Self {
        mode.to_string()
    }
}

impl TryFrom<String> for NetworkMode {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match (text.as_str(), text.strip_prefix("cni/")) {
            ("", _) => Ok(Self::Unset),
            ("host", _) => Ok(Self::Host),
            ("bridge", _) => Ok(Self::Bridge),
            ("none", _) => Ok(Self::None),
            (_, Some(name)) => Ok(Self::Cni(name.to_owned())),
            _ => Err(field::not_one_of(&text, &["host", "bridge", "none", "cni/NAME"])),
        }
    }
}

impl Field for NetworkMode {
    type Written = String;
    const SHAPE: Shape = Shape::Text;

    fn resolve(written: &String, at: At<'_>) -> Self {
        Self::try_from(written.clone()).inspect_err(|why| at.report(why)).unwrap_or_default()
    }
}

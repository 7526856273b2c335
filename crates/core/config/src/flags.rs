//! The options of `herder agent`, as one more layer over the files.

use std::collections::BTreeMap;

use herder_hcl::{Attribute, Block, Body, Diagnostic, Diagnostics, Item, Span, Value};

/// Each field is the flag of that name. `None`, `false` and empty mean "not given".
#[derive(Clone, Default)]
pub struct Flags {
    pub dev: bool,
    /// Dev mode on all addresses, not only loopback.
    pub dev_connect: bool,
    pub bind: Option<String>,
    pub data_dir: Option<String>,
    pub plugin_dir: Option<String>,
    pub dc: Option<String>,
    pub region: Option<String>,
    pub node: Option<String>,
    pub log_level: Option<String>,
    pub log_json: bool,
    pub log_include_location: bool,

    pub server: bool,
    pub bootstrap_expect: Option<u32>,
    pub encrypt: Option<String>,
    pub raft_protocol: Option<u32>,
    pub rejoin: bool,
    pub join: Vec<String>,
    pub retry_join: Vec<String>,
    pub retry_max: Option<u32>,
    pub retry_interval: Option<String>,

    pub client: bool,
    pub state_dir: Option<String>,
    pub alloc_dir: Option<String>,
    pub host_volumes_dir: Option<String>,
    pub host_volume_plugin_dir: Option<String>,
    /// Addresses, separated by commas.
    pub servers: Option<String>,
    pub node_class: Option<String>,
    pub node_pool: Option<String>,
    /// Each is `key=value`.
    pub meta: Vec<String>,
    pub network_interface: Option<String>,
    pub network_speed: Option<u32>,

    pub acl_enabled: bool,
    pub acl_replication_token: Option<String>,
    /// `-consul-ca-file=x` is the entry `ca-file` to `x`.
    pub consul: BTreeMap<String, String>,
    /// Like `consul`.
    pub vault: BTreeMap<String, String>,
}

impl Flags {
    pub(crate) fn is_dev(&self) -> bool {
        self.dev || self.dev_connect
    }

    /// The layer that goes under the files.
    pub(crate) fn defaults(&self) -> Body {
        let mut body = Body::default();
        if self.is_dev() {
            set(&mut body, &["server", "enabled"], true.into());
            set(&mut body, &["server", "bootstrap_expect"], 1.into());
            set(&mut body, &["client", "enabled"], true.into());
            // A developer's disk is often nearly full, and their logs should stay all the same.
            set(&mut body, &["client", "gc_disk_usage_threshold"], 99.into());
            set(&mut body, &["client", "gc_inode_usage_threshold"], 99.into());
            for key in ["prometheus_metrics", "publish_allocation_metrics", "publish_node_metrics"]
            {
                set(&mut body, &["telemetry", key], true.into());
            }
        }
        if self.dev && !self.dev_connect {
            set(&mut body, &["bind_addr"], "127.0.0.1".into());
            set(&mut body, &["client", "network_interface"], "lo".into());
        }
        body
    }

    /// The layer that goes over the files.
    pub(crate) fn overrides(&self, diagnostics: &mut Diagnostics) -> Body {
        let text = |flag: &Option<String>| flag.clone().map_or(Value::Null, Value::from);
        let number =
            |flag: Option<u32>| flag.map_or(Value::Null, |number| i128::from(number).into());
        let list = |flags: &[String]| flags.iter().cloned().map(Value::from).collect();
        let servers = self.servers.iter().flat_map(|all| crate::read::items(all)).map(Value::from);
        let settings = [
            ("bind_addr", text(&self.bind)),
            ("data_dir", text(&self.data_dir)),
            ("plugin_dir", text(&self.plugin_dir)),
            ("datacenter", text(&self.dc)),
            ("region", text(&self.region)),
            ("name", text(&self.node)),
            ("log_level", text(&self.log_level)),
            ("log_json", self.log_json.into()),
            ("log_include_location", self.log_include_location.into()),
            ("server.enabled", self.server.into()),
            ("server.bootstrap_expect", number(self.bootstrap_expect)),
            ("server.encrypt", text(&self.encrypt)),
            ("server.raft_protocol", number(self.raft_protocol)),
            ("server.rejoin_after_leave", self.rejoin.into()),
            ("server.server_join.start_join", list(&self.join)),
            ("server.server_join.retry_join", list(&self.retry_join)),
            ("server.server_join.retry_max", number(self.retry_max)),
            ("server.server_join.retry_interval", text(&self.retry_interval)),
            ("client.enabled", self.client.into()),
            ("client.state_dir", text(&self.state_dir)),
            ("client.alloc_dir", text(&self.alloc_dir)),
            ("client.servers", servers.collect()),
            ("client.host_volumes_dir", text(&self.host_volumes_dir)),
            ("client.host_volume_plugin_dir", text(&self.host_volume_plugin_dir)),
            ("client.node_class", text(&self.node_class)),
            ("client.node_pool", text(&self.node_pool)),
            ("client.network_interface", text(&self.network_interface)),
            ("client.network_speed", number(self.network_speed)),
            ("acl.enabled", self.acl_enabled.into()),
            ("acl.replication_token", text(&self.acl_replication_token)),
        ];
        let mut body = Body::default();
        for (path, value) in settings {
            set(&mut body, &path.split('.').collect::<Vec<_>>(), value);
        }
        for pair in &self.meta {
            match pair.split_once('=') {
                Some((key, value)) => set(&mut body, &["client", "meta", key], value.into()),
                None => {
                    diagnostics.push(Diagnostic::error(format!("-meta {pair:?} is not KEY=VALUE")))
                }
            }
        }
        for (block, flags) in [("consul", &self.consul), ("vault", &self.vault)] {
            for (flag, value) in flags {
                set(&mut body, &[block, &flag.replace('-', "_")], value.as_str().into());
            }
        }
        body
    }
}

fn set(body: &mut Body, path: &[&str], value: Value) {
    let (Some((name, rest)), false) =
        (path.split_first(), value.is_null() || value == Value::List(Vec::new()))
    else {
        return;
    };
    let (name, name_span) = ((*name).to_owned(), Span::default());
    body.items.push(if rest.is_empty() {
        Item::Attribute(Attribute { name, value, name_span, value_span: Span::default() })
    } else {
        let mut body = Body::default();
        set(&mut body, rest, value);
        Item::Block(Block { name, labels: Vec::new(), body, name_span })
    });
}

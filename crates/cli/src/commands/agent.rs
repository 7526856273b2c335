use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::{Arg, ArgMatches};
use herder_config::Flags;

use crate::error::Outcome;
use crate::frame::Local;
use crate::output::Ui;

const SERVER: &str = "Server options";
const CLIENT: &str = "Client options";
const ACL: &str = "ACL options";

/// Run a server, a client, or both
///
/// Flags win over configuration files. SIGHUP reloads the files; SIGINT and SIGTERM end the agent
/// and, except with -dev, leave its tasks running.
#[derive(clap::Args)]
pub struct Agent {
    /// A configuration file, or a directory of them; may be repeated, and later ones win
    #[arg(long, value_name = "CONFIG")]
    config: Vec<PathBuf>,
    /// Be server and client at once, on loopback, and keep nothing at the end
    #[arg(long)]
    dev: bool,
    /// Like -dev, but on every address
    #[arg(long)]
    dev_connect: bool,
    /// The address to listen on
    #[arg(long, value_name = "ADDRESS")]
    bind: Option<String>,
    /// Where the agent keeps its state
    #[arg(long, value_name = "DIR")]
    data_dir: Option<String>,
    /// Accepted with a warning, since herder's drivers are built in
    #[arg(long, value_name = "DIR")]
    plugin_dir: Option<String>,
    /// The agent's datacenter; the default is dc1
    #[arg(long, value_name = "NAME")]
    dc: Option<String>,
    /// The agent's region; the default is global
    #[arg(long, value_name = "NAME")]
    region: Option<String>,
    /// The agent's name; the default is the host's
    #[arg(long, value_name = "NAME")]
    node: Option<String>,
    /// trace, debug, info, warn, error or off; the default is info
    #[arg(long, value_name = "LEVEL")]
    log_level: Option<String>,
    /// Log in JSON
    #[arg(long)]
    log_json: bool,
    /// Give each log line's place in the source
    #[arg(long)]
    log_include_location: bool,

    /// Be a server
    #[arg(long, help_heading = SERVER)]
    server: bool,
    /// How many servers form the cluster
    #[arg(long, value_name = "COUNT", help_heading = SERVER)]
    bootstrap_expect: Option<u32>,
    /// Sets server.encrypt
    #[arg(long, value_name = "KEY", help_heading = SERVER)]
    encrypt: Option<String>,
    /// Sets server.raft_protocol
    #[arg(long, value_name = "VERSION", help_heading = SERVER)]
    raft_protocol: Option<u32>,
    /// Sets server.rejoin_after_leave
    #[arg(long, help_heading = SERVER)]
    rejoin: bool,
    /// A server to join at the start; may be repeated
    #[arg(long, value_name = "ADDRESS", help_heading = SERVER)]
    join: Vec<String>,
    /// A server to keep trying to join; may be repeated
    #[arg(long, value_name = "ADDRESS", help_heading = SERVER)]
    retry_join: Vec<String>,
    /// How often to try; 0 is for ever
    #[arg(long, value_name = "COUNT", help_heading = SERVER)]
    retry_max: Option<u32>,
    /// The time between tries
    #[arg(long, value_name = "DURATION", help_heading = SERVER)]
    retry_interval: Option<String>,

    /// Be a client, which runs tasks
    #[arg(long, help_heading = CLIENT)]
    client: bool,
    /// The servers to dial, as host:port, separated by commas
    #[arg(long, value_name = "ADDRESSES", help_heading = CLIENT)]
    servers: Option<String>,
    /// Where the client keeps its state; the default is under -data-dir
    #[arg(long, value_name = "DIR", help_heading = CLIENT)]
    state_dir: Option<String>,
    /// Where allocations keep their files; the default is under -data-dir
    #[arg(long, value_name = "DIR", help_heading = CLIENT)]
    alloc_dir: Option<String>,
    /// Where the client makes dynamic host volumes
    #[arg(long, value_name = "DIR", help_heading = CLIENT)]
    host_volumes_dir: Option<String>,
    /// Where the programs are that make dynamic host volumes
    #[arg(long, value_name = "DIR", help_heading = CLIENT)]
    host_volume_plugin_dir: Option<String>,
    /// The node's class
    #[arg(long, value_name = "NAME", help_heading = CLIENT)]
    node_class: Option<String>,
    /// The node's pool
    #[arg(long, value_name = "NAME", help_heading = CLIENT)]
    node_pool: Option<String>,
    /// A fact about the node, for constraints; may be repeated
    #[arg(long, value_name = "KEY=VALUE", help_heading = CLIENT)]
    meta: Vec<String>,
    /// The interface whose address the tasks' ports get
    #[arg(long, value_name = "NAME", help_heading = CLIENT)]
    network_interface: Option<String>,
    /// The interface's speed, if it cannot be found out
    #[arg(long, value_name = "MBITS", help_heading = CLIENT)]
    network_speed: Option<u32>,

    /// Sets acl.enabled
    #[arg(long, help_heading = ACL)]
    acl_enabled: bool,
    /// Sets acl.replication_token
    #[arg(long, value_name = "SECRET", help_heading = ACL)]
    acl_replication_token: Option<String>,

    #[command(flatten)]
    integrations: Integrations,
}

impl Local for Agent {
    fn run(self, _: Ui) -> Outcome {
        let flags = Flags {
            dev: self.dev,
            dev_connect: self.dev_connect,
            bind: self.bind,
            data_dir: self.data_dir,
            plugin_dir: self.plugin_dir,
            dc: self.dc,
            region: self.region,
            node: self.node,
            log_level: self.log_level,
            log_json: self.log_json,
            log_include_location: self.log_include_location,
            server: self.server,
            bootstrap_expect: self.bootstrap_expect,
            encrypt: self.encrypt,
            raft_protocol: self.raft_protocol,
            rejoin: self.rejoin,
            join: self.join,
            retry_join: self.retry_join,
            retry_max: self.retry_max,
            retry_interval: self.retry_interval,
            client: self.client,
            servers: self.servers,
            state_dir: self.state_dir,
            alloc_dir: self.alloc_dir,
            host_volumes_dir: self.host_volumes_dir,
            host_volume_plugin_dir: self.host_volume_plugin_dir,
            node_class: self.node_class,
            node_pool: self.node_pool,
            meta: self.meta,
            network_interface: self.network_interface,
            network_speed: self.network_speed,
            acl_enabled: self.acl_enabled,
            acl_replication_token: self.acl_replication_token,
            consul: self.integrations.of("consul-"),
            vault: self.integrations.of("vault-"),
        };
        Ok(if herder_agent::run(&self.config, &flags) { 0 } else { 1 })
    }
}

/// `-consul-ca-file` and its kin, each of which sets the key of its name in that block.
struct Integrations(ArgMatches);

impl Integrations {
    const VALUES: &str = "consul-address consul-auth consul-ca-file consul-cert-file \
        consul-client-http-check-name consul-client-service-name consul-key-file \
        consul-server-http-check-name consul-server-rpc-check-name consul-server-serf-check-name \
        consul-server-service-name consul-token vault-address vault-ca-file vault-ca-path \
        vault-cert-file vault-create-from-role vault-key-file vault-namespace \
        vault-tls-server-name vault-token";
    const SWITCHES: &str = "consul-allow-unauthenticated consul-auto-advertise \
        consul-checks-use-advertise consul-client-auto-join consul-server-auto-join consul-ssl \
        consul-verify-ssl vault-allow-unauthenticated vault-enabled vault-tls-skip-verify";

    fn of(&self, block: &str) -> BTreeMap<String, String> {
        let given = |name: &str| {
            let key = name.strip_prefix(block)?;
            let value = self.0.get_raw(name)?.next_back()?;
            Some((key.to_owned(), value.to_string_lossy().into_owned()))
        };
        Self::VALUES.split(' ').chain(Self::SWITCHES.split(' ')).filter_map(given).collect()
    }
}

impl clap::Args for Integrations {
    fn augment_args(command: clap::Command) -> clap::Command {
        let flag = |name: &'static str| {
            let key = name.replacen('-', ".", 1).replace('-', "_");
            Arg::new(name)
                .long(name)
                .help(format!("Sets {key}"))
                .help_heading("Consul and Vault options")
        };
        let switch = |name| flag(name).value_parser(clap::value_parser!(bool));
        command.args(Self::VALUES.split(' ').map(flag)).args(Self::SWITCHES.split(' ').map(switch))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Integrations {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.clone()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0.clone_from(matches);
        Ok(())
    }
}

//! From files and flags to a valid configuration, and from that to one that can start here.

use std::path::{Path, PathBuf};

use herder_hcl::{Diagnostic, Diagnostics, Source, parse_hcl1, parse_json};

use crate::address::{self, Machine, Ports};
use crate::layer::Setting;
use crate::read::{self, Reader};
use crate::{Client, Config, Consul, Flags, Limits, Log, Server, Tls, discretion, unsupported};

/// Of the names of the files in a `-config` folder, those that count, in the order of merging.
pub fn files_to_load(names: impl IntoIterator<Item = String>) -> Vec<String> {
    // Editors leave locks and backups such as `.#a.hcl` behind.
    let counts = |name: &String| {
        (name.ends_with(".hcl") || name.ends_with(".json")) && !name.starts_with(".#")
    };
    let mut names: Vec<_> = names.into_iter().filter(counts).collect();
    names.sort();
    names
}

/// A valid configuration, not yet fitted to a machine.
#[derive(Clone)]
pub struct Draft {
    root: Setting,
    dev: bool,
    data_dir: Option<PathBuf>,
    acl: crate::Acl,
    audit: Option<crate::Audit>,
    origins: Vec<String>,
    ui: crate::Ui,
    ports: Ports,
    limits: Limits,
    tls: Tls,
    log: Log,
    consul: Consul,
    vault: Option<crate::Vault>,
    server: Option<Server>,
    client: Option<Client>,
}

impl Draft {
    /// Merges the files in their order, and then the flags. Gives `None` if there is any error.
    pub fn new(files: &[Source], flags: &Flags, diagnostics: &mut Diagnostics) -> Option<Self> {
        let draft = Self::read(files, flags, diagnostics);
        discretion::withhold(diagnostics);
        draft
    }

    fn read(files: &[Source], flags: &Flags, diagnostics: &mut Diagnostics) -> Option<Self> {
        let mut root = Setting::default();
        root.merge(Setting::from_body(&flags.defaults(), diagnostics));
        let mut all_parsed = true;
        for file in files {
            let is_json = file.text().trim_start().starts_with('{');
            match if is_json { parse_json(file) } else { parse_hcl1(file) } {
                Ok(body) => root.merge(Setting::from_body(&body, diagnostics)),
                Err(errors) => {
                    diagnostics.extend(errors);
                    all_parsed = false;
                }
            }
        }
        if !all_parsed {
            return None;
        }
        root.merge(Setting::from_body(&flags.overrides(diagnostics), diagnostics));

        let dev = flags.is_dev();
        let reader = Reader::new(&root);
        read::check_names(&reader);
        // Only for its mistakes, since it needs the name of the machine.
        read::telemetry(&reader, "");
        let draft = Self {
            dev,
            data_dir: reader.directory("data_dir"),
            acl: read::acl(&reader),
            audit: read::audit(&reader),
            origins: read::allowed_origins(&reader),
            ui: read::ui(&reader),
            ports: read::ports(&reader),
            limits: read::limits(&reader),
            tls: read::tls(&reader),
            log: read::log(&reader),
            consul: read::consul(&reader),
            vault: read::vault(&reader),
            server: root.is_true("server.enabled").then(|| read::server(&reader)),
            client: root.is_true("client.enabled").then(|| read::client(&reader, dev)),
            root: root.clone(),
        };
        diagnostics.extend(reader.finish());
        // After a mistake, what seems to be missing may well have been meant.
        if !diagnostics.has_errors() {
            diagnostics.extend(draft.lack());
        }
        unsupported::warn(&root, diagnostics);
        (!diagnostics.has_errors()).then_some(draft)
    }

    /// What must be set and is not.
    fn lack(&self) -> Option<Diagnostic> {
        let has_own_dirs = self.server.is_none()
            && ["client.state_dir", "client.alloc_dir"]
                .iter()
                .all(|path| self.root.at(path).is_some_and(|dir| !dir.is_empty()));
        if self.server.is_none() && self.client.is_none() {
            let help = "set `enabled = true` in a `server` or `client` block, or pass -server, -client or -dev";
            Some(Diagnostic::error("the agent is neither a server nor a client").help(help))
        } else if self.data_dir.is_none() && !self.dev && !has_own_dirs {
            let help = "add `data_dir = \"/var/lib/herder\"`, or pass -data-dir";
            Some(
                Diagnostic::error(
                    "data_dir is not set, so the agent has nowhere to keep its state",
                )
                .help(help),
            )
        } else {
            None
        }
    }

    /// The log settings, which are needed before anything else, and again on a reload.
    pub fn log(&self) -> &Log {
        &self.log
    }

    /// Works out names, addresses and directories. Gives `None` if the agent cannot start.
    pub fn resolve(self, machine: &Machine, diagnostics: &mut Diagnostics) -> Option<Config> {
        let Self { root, dev, data_dir, ports, limits, tls, log, mut server, mut client, .. } =
            self;
        let reader = Reader::new(&root);
        let data_dir = match (data_dir, &client) {
            (Some(configured), _) => configured,
            (None, Some(client)) if !dev => client.state_dir.clone(),
            (None, _) => machine.scratch_dir.to_owned(),
        };
        if let Some(server) = &mut server {
            default_dir(&mut server.data_dir, &data_dir, "server");
        }
        if let Some(client) = &mut client {
            default_dir(&mut client.state_dir, &data_dir, "client");
            default_dir(&mut client.alloc_dir, &data_dir, "alloc");
            default_dir(&mut client.host_volumes_dir, &data_dir, "host_volumes");
            default_dir(&mut client.host_volume_plugin_dir, &data_dir, "host_volume_plugins");
            default_dir(&mut client.common_plugin_dir, &data_dir, "common_plugins");
            address::name_interfaces(&reader.within("client"), client, machine);
        }
        let config = address::endpoints(&reader, ports, machine).map(|(http, rpc, serf)| Config {
            name: reader.get("name").unwrap_or_else(|| machine.hostname.to_owned()),
            region: reader.get("region").unwrap_or_else(|| "global".to_owned()),
            datacenter: reader.get("datacenter").unwrap_or_else(|| "dc1".to_owned()),
            data_dir,
            dev,
            http,
            rpc,
            serf,
            limits,
            tls,
            log,
            leave_on_interrupt: root.is_true("leave_on_interrupt"),
            leave_on_terminate: root.is_true("leave_on_terminate"),
            telemetry: read::telemetry(&reader, machine.hostname),
            http_api_response_headers: reader.map("http_api_response_headers"),
            http_allowed_origins: self.origins,
            acl: self.acl,
            audit: self.audit,
            ui: self.ui,
            consul: read::consul_on(machine, &reader, self.consul),
            vault: self.vault.map(|vault| read::vault_on(machine, vault)),
            server,
            client,
        });
        diagnostics.extend(reader.finish());
        discretion::withhold(diagnostics);
        config.filter(|_| !diagnostics.has_errors())
    }
}

fn default_dir(dir: &mut PathBuf, data_dir: &Path, name: &str) {
    if dir.as_os_str().is_empty() {
        *dir = data_dir.join(name);
    }
}

//! `plugin` blocks.

use herder_hcl::{Diagnostic, Item, decode_blocks};
use herder_model::driver::DriverKind;
use serde::de::DeserializeOwned;

use super::Reader;
use crate::Client;

const NO_INFRA_IMAGE: &str = "this has no effect: herder needs no image to share a network";

const DOCKER: &[&str] = &["docker"];
/// Nomad names a plugin after its file, and people rename that.
const PODMAN: &[&str] = &["podman", "nomad-driver-podman"];

/// The keys of plugins that herder does not act on, and why.
const IDLE_KEYS: [(&[&str], &str, &str); 7] = [
    (DOCKER, "infra_image", NO_INFRA_IMAGE),
    (DOCKER, "infra_image_pull_timeout", NO_INFRA_IMAGE),
    (DOCKER, "nvidia_runtime", "this is ignored: herder does not implement devices yet"),
    (DOCKER, "container_exists_attempts", "this has no effect: a name that is taken gets a number"),
    (DOCKER, "windows_allow_insecure_container_admin", "this has no effect: herder runs on Linux"),
    (PODMAN, "recover_stopped", "this has no effect: each run of a task gets a new container"),
    (PODMAN, "client_http_timeout", "this has no effect: each call has a deadline of its own"),
];

/// As in Nomad, a plugin's `config` replaces all that `client.options` says of that driver.
pub(super) fn apply_blocks(root: &Reader, client: &mut Client) {
    let (blocks, plugins) = (root.within("plugin"), &mut client.plugins);
    for name in blocks.names() {
        let block = blocks.within(name);
        match name {
            "docker" => {
                replace(&block, &mut plugins.docker);
                for problem in plugins.docker.problems() {
                    block.report(Diagnostic::error(format!("plugin {name:?}: {problem}")));
                }
            }
            "exec" => replace(&block, &mut plugins.exec),
            "raw_exec" => replace(&block, &mut plugins.raw_exec),
            "java" => replace(&block, &mut plugins.java),
            _ if PODMAN.contains(&name) => {
                replace(&block, &mut plugins.podman);
                if let Err(problem) = plugins.podman.sockets() {
                    block.report(Diagnostic::error(format!("plugin {name:?}: {problem}")));
                }
            }
            _ => {
                let (known, all) = (DriverKind::ALL.map(DriverKind::name), DriverKind::NAMES);
                let warning = format!("plugin {name:?} is ignored: herder has only {all}");
                block.report(Diagnostic::warning(warning).suggest(name, known));
                continue;
            }
        }
        if block.get::<Vec<String>>("args").is_some() {
            blocks.warn(name, "`args` has no effect, since the driver is built in");
        }
    }
    warn_of_idle_keys(root);
    for (key, value) in &client.options {
        let mut with_option = plugins.clone();
        if with_option.apply_option(key, value).is_ok() && with_option != *plugins {
            let options = root.within("client").within("options");
            options
                .warn(key, "this has no effect beside the driver's `plugin` block; move it there");
        }
    }
}

fn warn_of_idle_keys(root: &Reader) {
    let options = root.within("client").within("options");
    let rows = IDLE_KEYS.map(|(names, key, why)| names.iter().map(move |name| (name, key, why)));
    for (plugin, key, why) in rows.into_iter().flatten() {
        let config = root.within("plugin").within(plugin).within("config");
        let bodies = config.setting.iter().flat_map(|setting| &setting.blocks);
        for item in bodies.flat_map(|block| &block.body.items) {
            if let Item::Attribute(attribute) = item
                && attribute.name == key
            {
                let warning = Diagnostic::warning(format!("{}.{key}: {why}", config.path));
                config.diagnostics.borrow_mut().push(warning.near(&attribute.name_span));
            }
        }
        let option = format!("docker.{key}");
        if key == "nvidia_runtime" && options.names().any(|name| name == option) {
            options.warn(&option, why);
        }
    }
}

fn replace<T: DeserializeOwned>(plugin: &Reader, settings: &mut T) {
    if let Some(config) = plugin.within("config").setting
        && let Some(decoded) = decode_blocks(&config.blocks, &mut plugin.diagnostics.borrow_mut())
    {
        *settings = decoded;
    }
}

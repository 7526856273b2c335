//! The `config` of an agent's `plugin` blocks. Empty text means "not set".

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{IdRanges, NamespaceMode, PodmanPlugin, RawExecConfig};
use crate::Duration;
use crate::pattern::glob;

/// Docker's default set without `net_raw`, with which a task could forge packets.
pub const DEFAULT_CAPABILITIES: [&str; 13] = [
    "audit_write",
    "chown",
    "dac_override",
    "fowner",
    "fsetid",
    "kill",
    "mknod",
    "net_bind_service",
    "setfcap",
    "setgid",
    "setpcap",
    "setuid",
    "sys_chroot",
];

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Plugins {
    pub docker: DockerPlugin,
    pub exec: ExecPlugin,
    pub raw_exec: RawExecPlugin,
    pub java: ExecPlugin,
    pub podman: PodmanPlugin,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RawExecPlugin {
    pub enabled: bool,
    pub no_cgroups: bool,
    pub denied_host_uids: IdRanges,
    pub denied_host_gids: IdRanges,
    pub denied_envvars: Vec<String>,
}

impl RawExecPlugin {
    /// Whether a variable is kept from a task. A task can add to the node's list, but not shorten it.
    pub fn withholds(&self, task: &RawExecConfig, name: &str) -> bool {
        self.denied_envvars.iter().chain(&task.denied_envvars).any(|pattern| glob(pattern, name))
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ExecPlugin {
    pub default_pid_mode: NamespaceMode,
    pub default_ipc_mode: NamespaceMode,
    pub no_pivot_root: bool,
    pub allow_caps: Vec<String>,
    pub denied_host_uids: IdRanges,
    pub denied_host_gids: IdRanges,
}

impl Default for ExecPlugin {
    fn default() -> Self {
        Self {
            default_pid_mode: NamespaceMode::Private,
            default_ipc_mode: NamespaceMode::Private,
            no_pivot_root: false,
            allow_caps: DEFAULT_CAPABILITIES.map(String::from).into(),
            denied_host_uids: IdRanges::default(),
            denied_host_gids: IdRanges::default(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DockerPlugin {
    pub endpoint: String,
    pub tls: DockerTls,
    pub auth: DockerAuth,
    pub gc: DockerGc,
    pub volumes: DockerVolumes,
    pub logging: DockerLogging,
    pub disable_log_collection: bool,
    pub extra_labels: Vec<String>,
    pub allow_privileged: bool,
    pub allow_caps: Vec<String>,
    pub allow_runtimes: Vec<String>,
    pub nvidia_runtime: String,
    pub pids_limit: i64,
    pub pull_activity_timeout: Duration,
    pub infra_image: String,
    pub infra_image_pull_timeout: Duration,
    /// For tasks that set none.
    pub image_pull_timeout: Option<Duration>,
    /// With 0, containers rank like other tasks.
    pub oom_score_adj: i32,
    pub container_exists_attempts: u64,
    pub windows_allow_insecure_container_admin: bool,
}

impl Default for DockerPlugin {
    fn default() -> Self {
        Self {
            endpoint: String::new(),
            tls: DockerTls::default(),
            auth: DockerAuth::default(),
            gc: DockerGc::default(),
            volumes: DockerVolumes::default(),
            logging: DockerLogging::default(),
            disable_log_collection: false,
            extra_labels: Vec::new(),
            allow_privileged: false,
            allow_caps: DEFAULT_CAPABILITIES.map(String::from).into(),
            allow_runtimes: vec!["runc".into(), "nvidia".into()],
            nvidia_runtime: "nvidia".into(),
            pids_limit: 0,
            pull_activity_timeout: Duration::from_mins(2),
            infra_image: String::new(),
            infra_image_pull_timeout: Duration::from_mins(5),
            image_pull_timeout: None,
            oom_score_adj: 0,
            container_exists_attempts: 0,
            windows_allow_insecure_container_admin: false,
        }
    }
}

impl DockerPlugin {
    pub fn problems(&self) -> impl Iterator<Item = &'static str> {
        let rules = [
            (
                self.image_pull_timeout.is_some_and(|limit| limit <= Duration::ZERO),
                "image_pull_timeout: must be longer than 0s",
            ),
            (
                !(-1000..=1000).contains(&self.oom_score_adj),
                "oom_score_adj: must be from -1000 to 1000",
            ),
        ];
        rules.into_iter().filter_map(|(is_broken, problem)| is_broken.then_some(problem))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DockerTls {
    pub cert: String,
    pub key: String,
    pub ca: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DockerAuth {
    /// The path of a file such as `~/.docker/config.json`.
    pub config: String,
    /// What follows `docker-credential-` in the name of a program.
    pub helper: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DockerGc {
    pub image: bool,
    pub image_delay: Duration,
    pub container: bool,
    pub dangling_containers: DanglingContainers,
}

impl Default for DockerGc {
    fn default() -> Self {
        Self {
            image: true,
            image_delay: Duration::from_mins(3),
            container: true,
            dangling_containers: DanglingContainers::default(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DanglingContainers {
    pub enabled: bool,
    pub dry_run: bool,
    pub period: Duration,
    pub creation_grace: Duration,
}

impl Default for DanglingContainers {
    fn default() -> Self {
        let five_minutes = Duration::from_mins(5);
        Self { enabled: true, dry_run: false, period: five_minutes, creation_grace: five_minutes }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DockerVolumes {
    pub enabled: bool,
    pub selinuxlabel: String,
}

/// For tasks without a `logging` block. When empty: `json-file`, with five files of 20 MB.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DockerLogging {
    #[serde(rename = "type")]
    pub kind: String,
    pub config: BTreeMap<String, String>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("option {key:?} is {value:?}, but must be {expected}")]
pub struct InvalidOption {
    key: String,
    value: String,
    expected: &'static str,
}

impl Plugins {
    /// Applies one entry of `client.options`, where drivers were set up before `plugin` blocks.
    /// Returns whether the key is a driver's.
    pub fn apply_option(&mut self, key: &str, value: &str) -> Result<bool, InvalidOption> {
        let invalid = |expected| InvalidOption { key: key.into(), value: value.into(), expected };
        let flag = || match value.trim().to_ascii_lowercase().as_str() {
            "1" | "t" | "true" => Ok(true),
            "0" | "f" | "false" => Ok(false),
            _ => Err(invalid("true or false")),
        };
        let docker = &mut self.docker;
        match key {
            "driver.raw_exec.enable" => self.raw_exec.enabled = flag()?,
            "driver.raw_exec.no_cgroups" => self.raw_exec.no_cgroups = flag()?,
            "docker.endpoint" => docker.endpoint = value.into(),
            "docker.auth.config" => docker.auth.config = value.into(),
            "docker.auth.helper" => docker.auth.helper = value.into(),
            "docker.tls.cert" => docker.tls.cert = value.into(),
            "docker.tls.key" => docker.tls.key = value.into(),
            "docker.tls.ca" => docker.tls.ca = value.into(),
            "docker.cleanup.container" => docker.gc.container = flag()?,
            "docker.cleanup.image" => docker.gc.image = flag()?,
            "docker.cleanup.image.delay" => {
                docker.gc.image_delay =
                    value.trim().parse().map_err(|_| invalid("a duration such as \"3m\""))?;
            }
            "docker.volumes.enabled" => docker.volumes.enabled = flag()?,
            "docker.volumes.selinuxlabel" => docker.volumes.selinuxlabel = value.into(),
            "docker.privileged.enabled" => docker.allow_privileged = flag()?,
            "docker.caps.allowlist" | "docker.caps.whitelist" => {
                let names = value.split(',').map(str::trim).filter(|name| !name.is_empty());
                docker.allow_caps = names.map(String::from).collect();
            }
            "docker.nvidia_runtime" => docker.nvidia_runtime = value.into(),
            _ => return Ok(false),
        }
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_options_set_the_same_fields_as_plugin_blocks() {
        let mut plugins = Plugins::default();
        let options = [
            ("driver.raw_exec.enable", "1"),
            ("docker.cleanup.image", "False"),
            ("docker.cleanup.image.delay", "1h"),
            ("docker.caps.whitelist", "CHOWN, NET_RAW,"),
        ];
        for (key, value) in options {
            assert_eq!(plugins.apply_option(key, value), Ok(true), "{key}");
        }
        let blocks = serde_json::json!({
            "raw_exec": {"enabled": true},
            "docker": {
                "gc": {"image": false, "image_delay": "1h"},
                "allow_caps": ["CHOWN", "NET_RAW"],
            },
        });
        assert_eq!(plugins, serde_json::from_value(blocks).unwrap());
        assert_eq!(plugins.apply_option("user.denylist", "root"), Ok(false));
        assert_eq!(
            plugins.apply_option("docker.volumes.enabled", "yes").unwrap_err().to_string(),
            r#"option "docker.volumes.enabled" is "yes", but must be true or false"#
        );
    }
}

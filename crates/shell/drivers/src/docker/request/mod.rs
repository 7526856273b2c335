//! From a launch to the engine's request for a container, within what the plugin allows. The engine
//! takes empty text and zero as "not set".

mod mounts;
mod network;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fs;

use herder_linux::capability::Capabilities;
use herder_model::NodeId;
use herder_model::driver::{DockerConfig, DockerPlugin};
use serde_json::{Value, json};

pub use self::mounts::is_within;
use super::labels;
use crate::launch::MB;
use crate::{Error, Launch, Result, Settings};

/// In microseconds, as the kernel has them.
const USUAL_CPU_PERIOD: u64 = 100_000;
const LEAST_CPU_QUOTA: u64 = 1_000;

/// What a node allows, and adds to every container.
pub struct Policy {
    pub plugin: DockerPlugin,
    pub node: NodeId,
    allowed_capabilities: Capabilities,
    mhz_per_core: u64,
}

fn refuse<T>(message: impl Into<String>) -> Result<T> {
    Err(Error::Permanent(message.into()))
}

impl Policy {
    pub fn new(plugin: &DockerPlugin, settings: &Settings) -> Result<Self> {
        let allowed_capabilities = Capabilities::parse(&plugin.allow_caps)
            .or_else(|error| refuse(format!("plugin \"docker\": allow_caps: {error}")))?;
        Ok(Self {
            plugin: plugin.clone(),
            node: settings.node_id,
            allowed_capabilities,
            mhz_per_core: settings.mhz_per_core.max(1),
        })
    }

    pub fn request(
        &self,
        launch: &Launch,
        config: &DockerConfig,
        image: &str,
        mac_per_network: bool,
    ) -> Result<Value> {
        let network = network::Network::new(launch, config, mac_per_network)?;
        let mut env = launch.env.clone();
        env.extend(network.env);
        let mut labels = config.labels.clone();
        labels.extend(labels::of(launch, self.node, &self.plugin.extra_labels));
        let command = Some(&config.command).filter(|command| !command.is_empty());
        let command: Vec<_> = command.into_iter().chain(&config.args).collect();

        let parts = [
            network.host_config,
            self.resources(launch, config)?,
            self.privileges(config)?,
            mounts::host_config(launch, config, &self.plugin.volumes)?,
            json!({"Init": config.init.then_some(true), "LogConfig": self.logging(config)}),
        ];
        let container = json!({
            "Image": image,
            "Entrypoint": config.entrypoint.as_ref().filter(|words| !words.is_empty()),
            "Cmd": (!command.is_empty()).then_some(command),
            "Env": env.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>(),
            "User": launch.user(),
            "WorkingDir": config.work_dir,
            "Tty": config.tty,
            "OpenStdin": config.interactive,
            "Labels": labels,
            "Healthcheck": config.healthchecks.disable.then(|| json!({"Test": ["NONE"]})),
            "HostConfig": merge(parts),
        });
        Ok(merge([container, network.container]))
    }

    fn resources(&self, launch: &Launch, config: &DockerConfig) -> Result<Value> {
        let limits = launch.resources.limits();
        let reserved = launch.resources.memory_mb.saturating_mul(MB);
        // To the engine, 0 is no limit.
        let most = if limits.memory == crate::Resources::UNLIMITED { 0 } else { limits.memory };
        let memory = match u64::from(config.memory_hard_limit) * MB {
            0 => most,
            hard if hard < reserved => {
                return refuse("memory_hard_limit is below resources.memory");
            }
            hard => hard.max(most),
        };
        let (mut period, mut quota) = (0, 0);
        if config.cpu_hard_limit {
            let asked = Some(config.cpu_cfs_period.into()).filter(|&period| period > 0);
            period = asked.unwrap_or(USUAL_CPU_PERIOD);
            quota =
                (limits.cpu_shares.saturating_mul(period) / self.mhz_per_core).max(LEAST_CPU_QUOTA);
        }
        let pids = match (config.pids_limit.max(0), self.plugin.pids_limit.max(0)) {
            (0, most) => most,
            (asked, most) if most == 0 || asked <= most => asked,
            (asked, most) => {
                return refuse(format!(
                    "pids_limit is {asked}, but this node allows at most {most}"
                ));
            }
        };
        let cores = match config.cpuset_cpus.as_str() {
            "" => limits.core_list(),
            asked => asked.to_owned(),
        };
        let usual_score = match self.plugin.oom_score_adj {
            0 => herder_linux::rank::task_oom_score(),
            score => score,
        };
        Ok(json!({
            "Memory": memory,
            // Memory and swap together, so no swap.
            "MemorySwap": memory,
            "MemoryReservation": if memory == 0 || memory > reserved { reserved } else { 0 },
            "CpuShares": limits.shares(),
            "OomScoreAdj": match config.oom_score_adj {
                0 => usual_score,
                least => usual_score.max(least),
            },
            "CpuPeriod": period,
            "CpuQuota": quota,
            "CpusetCpus": cores,
            "PidsLimit": (pids > 0).then_some(pids),
            "ShmSize": config.shm_size,
            "Ulimits": config.ulimit.iter().map(ulimit).collect::<Result<Vec<_>>>()?,
            "Sysctls": config.sysctl,
            "StorageOpt": config.storage_opt,
        }))
    }

    fn privileges(&self, config: &DockerConfig) -> Result<Value> {
        // Nomad's manual says that sharing a namespace needs this too, but Nomad does not ask for
        // it, and jobs rely on that.
        if config.privileged && !self.plugin.allow_privileged {
            return refuse("privileged needs allow_privileged in this node's docker plugin");
        }
        if !config.runtime.is_empty() && !self.plugin.allow_runtimes.contains(&config.runtime) {
            let runtime = &config.runtime;
            return refuse(format!("runtime {runtime:?} is not in this node's allow_runtimes"));
        }
        if !["", "default"].contains(&config.isolation.as_str()) {
            return refuse("isolation applies only to Windows; leave it out");
        }
        let (add, drop) =
            (Capabilities::parse(&config.cap_add)?, Capabilities::parse(&config.cap_drop)?);
        let granted = Capabilities::grant(self.allowed_capabilities, add, drop)?;
        // An engine refuses the names of capabilities that are newer than itself.
        let (add, drop) = if granted.is_all() {
            (vec!["ALL".into()], None)
        } else {
            (granted.names(), Some(["ALL"]))
        };
        Ok(json!({
            "Privileged": config.privileged,
            "CapAdd": add,
            "CapDrop": drop,
            "GroupAdd": config.group_add,
            "SecurityOpt": config.security_opt.iter().map(|o| security_opt(o)).collect::<Result<Vec<_>>>()?,
            "Runtime": config.runtime,
            "PidMode": config.pid_mode,
            "IpcMode": config.ipc_mode,
            "UTSMode": config.uts_mode,
            "UsernsMode": config.userns_mode,
            "CgroupnsMode": config.cgroupns,
        }))
    }

    fn logging(&self, config: &DockerConfig) -> Value {
        let (task, node) = (&config.logging, &self.plugin.logging);
        let (kind, options) = match (task.kind.as_str(), task.driver.as_str()) {
            ("", "") if task.config.is_empty() => (node.kind.as_str(), &node.config),
            ("", kind) | (kind, _) => (kind, &task.config),
        };
        let kind = if kind.is_empty() { "json-file" } else { kind };
        // The engine never makes a container wait for a reader, so a burst has to fit.
        let roomy = BTreeMap::from([("max-file", "5"), ("max-size", "20m")]);
        if kind == "json-file" && options.is_empty() {
            json!({"Type": kind, "Config": roomy})
        } else {
            json!({"Type": kind, "Config": options})
        }
    }
}

fn merge(objects: impl IntoIterator<Item = Value>) -> Value {
    let fields = |value| if let Value::Object(fields) = value { Some(fields) } else { None };
    Value::Object(objects.into_iter().filter_map(fields).flatten().collect())
}

fn ulimit((name, value): (&String, &String)) -> Result<Value> {
    let (soft, hard) = value.split_once(':').unwrap_or((value, value));
    match (soft.trim().parse::<i64>(), hard.trim().parse::<i64>()) {
        (Ok(soft), Ok(hard)) => Ok(json!({"Name": name, "Soft": soft, "Hard": hard})),
        _ => refuse(format!("ulimit.{name} is {value:?}, but must be a number or \"soft:hard\"")),
    }
}

/// A seccomp profile is named by its file, but the engine wants its text.
fn security_opt(option: &str) -> Result<String> {
    let file = option.strip_prefix("seccomp").and_then(|rest| rest.strip_prefix(['=', ':']));
    let Some(file) = file.filter(|file| !["unconfined", "builtin"].contains(file)) else {
        return Ok(option.to_owned());
    };
    let problem = |why: &dyn std::fmt::Display| format!("seccomp profile {file}: {why}");
    if !fs::metadata(file).or_else(|error| refuse(problem(&error)))?.is_file() {
        return refuse(problem(&"not a regular file"));
    }
    let text = fs::read_to_string(file).or_else(|error| refuse(problem(&error)))?;
    let profile: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .or_else(|error| refuse(problem(&error)))?;
    Ok(format!("seccomp={profile}"))
}

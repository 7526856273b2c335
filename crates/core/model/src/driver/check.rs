//! From a task's `config`, as the job has it, to a driver's types.

use herder_hcl::{Diagnostic, Diagnostics, Span};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{DockerConfig, DriverKind, MountKind, TaskConfig};

const OWN_CGROUP: &str =
    "remove it, and choose where tasks' cgroups go with `client.cgroup_parent`";

/// Keys of Nomad's that would otherwise be reported as if they were misspelt, and what to do.
const REFUSED: [(DriverKind, &str, &str); 3] = [
    (DriverKind::RawExec, "cgroup_v1_override", OWN_CGROUP),
    (DriverKind::RawExec, "cgroup_v2_override", OWN_CGROUP),
    (
        DriverKind::Docker,
        "container_exists_attempts",
        "remove it, since a name that is taken gets a number",
    ),
];

/// Every problem, each with the path of its key inside `config`.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the task's config is invalid: {}", .0.join("; "))]
pub struct InvalidConfig(pub Vec<String>);

/// The problems that can be seen at submission, when values may still hold run-time references.
pub fn check<'a>(
    driver: DriverKind,
    config: impl IntoIterator<Item = (&'a String, &'a Value)>,
) -> Vec<String> {
    let mut config = object(config);
    let (_, mut problems) = read(driver, &config);
    if !problems.is_empty() {
        // A problem that depends on what a reference stands for is for the node to find.
        fill_references(&mut config);
        let (_, filled) = read(driver, &config);
        problems.retain(|problem| filled.contains(problem));
    }
    problems
}

/// Decodes a config whose references the node has filled in.
pub fn decode<'a>(
    driver: DriverKind,
    config: impl IntoIterator<Item = (&'a String, &'a Value)>,
) -> Result<TaskConfig, InvalidConfig> {
    match read(driver, &object(config)) {
        (Some(config), problems) if problems.is_empty() => Ok(config),
        (_, problems) => Err(InvalidConfig(problems)),
    }
}

fn object<'a>(entries: impl IntoIterator<Item = (&'a String, &'a Value)>) -> Value {
    Value::Object(entries.into_iter().map(|(key, value)| (key.clone(), value.clone())).collect())
}

/// "1" serves as text, as a number and as a bool.
fn fill_references(value: &mut Value) {
    match value {
        Value::String(text) if text.contains("${") => *text = "1".into(),
        Value::Array(items) => items.iter_mut().for_each(fill_references),
        Value::Object(entries) => entries.values_mut().for_each(fill_references),
        Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => {}
    }
}

fn read(driver: DriverKind, config: &Value) -> (Option<TaskConfig>, Vec<String>) {
    fn typed<T: DeserializeOwned>(config: &Value, diagnostics: &mut Diagnostics) -> Option<T> {
        herder_hcl::decode_value(&config.into(), "", &Span::default(), diagnostics)
    }

    let (mut config, mut problems) = (config.clone(), Vec::new());
    for (_, key, remedy) in REFUSED.iter().filter(|(of, ..)| *of == driver) {
        if config.as_object_mut().and_then(|entries| entries.remove(*key)).is_some() {
            problems.push(format!("{key}: herder does not implement this; {remedy}"));
        }
    }
    let (config, mut diagnostics) = (&config, Diagnostics::new());
    let decoded = match driver {
        DriverKind::Docker => typed(config, &mut diagnostics).map(TaskConfig::Docker),
        DriverKind::Exec => typed(config, &mut diagnostics).map(TaskConfig::Exec),
        DriverKind::RawExec => typed(config, &mut diagnostics).map(TaskConfig::RawExec),
        DriverKind::Java => typed(config, &mut diagnostics).map(TaskConfig::Java),
        DriverKind::Podman => typed(config, &mut diagnostics).map(TaskConfig::Podman),
    };
    problems.extend(diagnostics.errors().map(Diagnostic::summary));
    match &decoded {
        Some(TaskConfig::Docker(docker)) => check_docker(docker, &mut problems),
        Some(TaskConfig::Exec(exec)) => require("command", &exec.command, &mut problems),
        Some(TaskConfig::RawExec(raw)) => require("command", &raw.command, &mut problems),
        Some(TaskConfig::Java(java)) if java.class.is_empty() && java.jar_path.is_empty() => {
            problems.push("jar_path: a value is required, unless `class` has one".into());
        }
        Some(TaskConfig::Podman(podman)) => {
            check_docker(&podman.as_docker(), &mut problems);
            problems.extend(podman.problems());
        }
        Some(TaskConfig::Java(_)) | None => {}
    }
    if let Some(folder) = decoded.as_ref().and_then(TaskConfig::work_dir)
        && !folder.starts_with('/')
    {
        problems.push(format!("work_dir: must be an absolute path, not {folder:?}"));
    }
    let score = decoded.as_ref().and_then(TaskConfig::least_oom_score);
    if score.is_some_and(|score| !(0..=1000).contains(&score)) {
        problems.push("oom_score_adj: must be from 0 to 1000".into());
    }
    (decoded, problems)
}

fn require(path: &str, value: &str, problems: &mut Vec<String>) {
    let reported = problems.iter().any(|problem| problem.starts_with(&format!("{path}:")));
    if value.is_empty() && !reported {
        problems.push(format!("{path}: a value is required"));
    }
}

fn check_docker(config: &DockerConfig, problems: &mut Vec<String>) {
    require("image", &config.image, problems);
    if config.cpu_cfs_period > 1_000_000 {
        problems.push("cpu_cfs_period: must be at most 1000000 microseconds".into());
    }
    if !matches!(config.cgroupns.as_str(), "" | "host" | "private") {
        problems
            .push(format!("cgroupns: must be \"host\" or \"private\", not {:?}", config.cgroupns));
    }
    for (index, device) in config.devices.iter().enumerate() {
        require(&format!("devices[{index}].host_path"), &device.host_path, problems);
        let permissions = &device.cgroup_permissions;
        if !permissions.chars().all(|letter| "rwm".contains(letter)) {
            problems.push(format!(
                "devices[{index}].cgroup_permissions: {permissions:?} must be made of r, w and m"
            ));
        }
    }
    for (key, mounts) in [("mount", &config.mount), ("mounts", &config.mounts)] {
        for (index, mount) in mounts.iter().enumerate() {
            require(&format!("{key}[{index}].target"), &mount.target, problems);
            if mount.kind == MountKind::Tmpfs && !mount.source.is_empty() {
                problems.push(format!("{key}[{index}].source: a tmpfs mount has no source"));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::DriverKind::{Docker, Exec, Java, Podman, RawExec};
    use super::*;

    #[test]
    fn submission_finds_what_no_reference_can_mend() {
        let cases: &[(DriverKind, Value, &[&str])] = &[
            (RawExec, json!({"command": "sleep", "args": [1, "${meta.x}"]}), &[]),
            (RawExec, json!({"comand": "${x}"}), &["did you mean \"command\"", "command: a value"]),
            (RawExec, json!({"command": ["a"]}), &["command:"]),
            (RawExec, json!({"command": "a", "work_dir": "${NOMAD_TASK_DIR}"}), &[]),
            (RawExec, json!({"command": "a", "oom_score_adj": -1}), &["oom_score_adj: must be"]),
            (Docker, json!({"image": "a", "oom_score_adj": 1001}), &["oom_score_adj: must be"]),
            (Docker, json!({"image": "a", "cgroupns": "private"}), &[]),
            (Docker, json!({"image": "a", "cgroupns": "${meta.mode}"}), &[]),
            (Docker, json!({"image": "a", "cgroupns": "shared"}), &["cgroupns: must be"]),
            (
                RawExec,
                json!({"command": "a", "cgroup_v1_override": {"pids": "/a"}, "cgroup_v2_override": "${x}"}),
                &["v1_override: herder does not implement", "v2_override: herder does not"],
            ),
            (
                Docker,
                json!({"image": "a", "container_exists_attempts": 5}),
                &["does not implement"],
            ),
            (Exec, json!({"command": "a", "work_dir": "local"}), &["work_dir: must be"]),
            (Exec, json!({"command": "a", "pid_mode": "${meta.mode}"}), &[]),
            (Exec, json!({"command": "a", "pid_mode": "shared"}), &["pid_mode:"]),
            (Java, json!({"class": "A", "class_path": "${NOMAD_TASK_DIR}"}), &[]),
            (Java, json!({"args": ["a"]}), &["jar_path: a value"]),
            (Podman, json!({"image": "a", "entrypoint": "b", "shm_size": "${meta.shm}"}), &[]),
            (Podman, json!({"image": "a", "entrypoint": ["b"], "oom_score_adj": "-5"}), &[]),
            (Podman, json!({"image": "a", "logging": {"driver": "journald"}}), &[]),
            (Podman, json!({"image": "a", "memory_swap": "lots"}), &["memory_swap:"]),
            (Podman, json!({"image": "a", "work_dir": "/"}), &["work_dir"]),
            (
                Podman,
                json!({"image": "oci-archive:http://a/b", "auth": [{"tls_verify": false}], "init_path": "/i"}),
                &["`artifact`", "registries.conf", "containers.conf"],
            ),
            (Docker, json!({"image": "a", "tty": "${x}", "port_map": [{"db": "${y}"}]}), &[]),
            (Docker, json!({"image": "a", "image_pull_timeout": "${meta.patience}"}), &[]),
            (Docker, json!({"image": "a", "port_map": [{"db": 70000}]}), &["port_map.db:"]),
            (
                Docker,
                json!({"image": "a", "mount": [{"type": "tmpfs", "source": "x", "read_only": true}]}),
                &["did you mean \"readonly\"", "mount[0].target:", "mount[0].source:"],
            ),
        ];
        for (driver, config, want) in cases {
            let problems = check(*driver, config.as_object().unwrap());
            assert_eq!(problems.len(), want.len(), "{config}: {problems:?}");
            for (problem, want) in problems.iter().zip(*want) {
                assert!(problem.contains(want), "{config}: {problem}");
            }
        }
    }

    #[test]
    fn the_node_decodes_blocks_and_quoted_numbers() {
        let config = json!({
            "image": "redis:7",
            "port_map": [{"db": "6379"}],
            "auth": [{"username": "me", "password": "hunter2"}],
        });
        let decoded = decode(Docker, config.as_object().unwrap()).unwrap();
        assert!(!format!("{decoded:?}").contains("hunter2"));
        let TaskConfig::Docker(docker) = decoded else { panic!("not a docker config") };
        assert_eq!(docker.port_map["db"], 6379);
        assert_eq!(docker.auth.unwrap().password.0, "hunter2");

        let unfilled = json!({"image": "redis:7", "tty": "${x}"});
        assert!(decode(Docker, unfilled.as_object().unwrap()).is_err());
    }
}

use std::collections::BTreeSet;

use super::{action, identity, placement, policy, secret, service};
use crate::job::*;
use crate::{Duration, driver};

pub(super) fn task(task: &Task, group: &Group, kind: JobKind, at: At<'_>) {
    // The name becomes a folder beside the allocation's shared one.
    if task.name.contains(['/', '\\']) || matches!(task.name.as_str(), "." | ".." | "alloc") {
        at.report("cannot be the name of a task's folder: it has a slash, or is \".\", \"..\" or \"alloc\"");
    }
    at.flag(
        task.driver.is_empty(),
        "driver",
        format_args!("is missing; choose among {}", driver::DriverKind::NAMES),
    );
    signal("kill_signal", &task.kill_signal, at);
    at.at_least("kill_timeout", task.kill_timeout, Duration::ZERO);
    at.at_least("shutdown_delay", task.shutdown_delay, Duration::ZERO);
    if let Some(Update { progress_deadline, .. }) = group.update {
        at.flag(
            progress_deadline > Duration::ZERO && task.kill_timeout > progress_deadline,
            "kill_timeout",
            format_args!("is longer than the update's progress_deadline of {progress_deadline}"),
        );
    }
    if task.restart != group.restart {
        policy::restart(&task.restart, at.field("restart"));
    }

    config(task, at.field("config"));
    placement::constraints(&task.constraints, at);
    placement::affinities(&task.affinities, kind, at);
    only_of_nodes(&task.constraints, at);
    resources(&task.resources, at.field("resources"));
    logs(&task.logs, group.ephemeral_disk.size_mb, at.field("logs"));
    service::of_task(task, group, at);
    files(task, group, at);
    action::actions(&task.actions, at);
    identity::of_task(task, at);
    secret::of_task(task, at);

    if let Some(vault) = &task.vault {
        let at = at.field("vault");
        // Vault reads a policy's name without regard to case and spaces.
        let has_root = vault.policies.iter().any(|name| name.trim().eq_ignore_ascii_case("root"));
        at.flag(has_root, "policies", "may not include \"root\"");
        // A token for which none is named would get all that its role, or the servers' token, has.
        let has_blank = vault.policies.iter().any(|name| name.trim().is_empty());
        at.flag(has_blank, "policies", "has an empty name");
        at.flag(
            vault.change_mode == ChangeMode::Script,
            "change_mode",
            "may be \"script\" only in a template",
        );
        if vault.change_mode == ChangeMode::Signal {
            at.require("change_signal", &vault.change_signal);
            signal("change_signal", &vault.change_signal, at);
        }
    }
    if let Some(plugin) = &task.csi_plugin {
        at.field("csi_plugin").require("id", &plugin.id);
    }
    at.each("scaling", &task.scaling, |scaling, at| {
        at.flag(
            scaling.kind == ScalingKind::Horizontal,
            "type",
            "must be vertical_cpu or vertical_mem in a task",
        );
        // Without a maximum there is no bound.
        if scaling.max > 0 {
            at.at_least("max", scaling.max, scaling.min);
        }
    });
}

/// Checked now, since a wrong name would otherwise show only when the signal has to be sent.
pub(super) fn signal(field: &str, text: &str, at: At<'_>) {
    at.flag(
        !text.is_empty() && !is_signal(text),
        field,
        format_args!("{text:?} is not a signal; write a name such as \"SIGTERM\""),
    );
}

fn is_signal(text: &str) -> bool {
    const NAMES: &str = "ABRT ALRM BUS CHLD CONT FPE HUP ILL INT IO IOT KILL PIPE PROF PWR QUIT \
        SEGV STKFLT STOP SYS TERM TRAP TSTP TTIN TTOU URG USR1 USR2 VTALRM WINCH XCPU XFSZ";

    let upper = text.trim().to_ascii_uppercase();
    let name = upper.strip_prefix("SIG").unwrap_or(&upper);
    NAMES.split(' ').any(|known| known == name) || matches!(upper.parse(), Ok(1..=31))
}

/// A driver that herder does not have is no mistake in the job: `Job::unsupported` names it.
fn config(task: &Task, at: At<'_>) {
    let Ok(kind) = task.driver.parse() else { return };
    for problem in driver::check(kind, &task.config) {
        match problem.split_once(": ").filter(|(key, _)| !key.contains(' ')) {
            Some((key, message)) => at.field(key).report(message),
            None => at.report(problem),
        }
    }
}

fn only_of_nodes(constraints: &[Constraint], at: At<'_>) {
    at.each("constraint", constraints, |Constraint { operator, .. }, at| {
        if matches!(operator, Operator::DistinctHosts | Operator::DistinctProperty) {
            at.report(format_args!("{operator} belongs in the group or the job; move it there"));
        }
    });
}

fn resources(resources: &Resources, at: At<'_>) {
    let Resources { cpu, cores, memory_mb, memory_max_mb, secrets_mb, .. } = *resources;
    at.flag(cpu > 0 && cores > 0, "cores", "cannot be combined with cpu; keep one");
    if cores == 0 {
        at.at_least("cpu", cpu, 1);
    }
    at.at_least("memory", memory_mb, 10);
    if let Some(most) = memory_max_mb.size() {
        at.at_least("memory_max", most, memory_mb);
    }
    at.flag(
        secrets_mb > memory_mb,
        "secrets",
        format_args!("may not be over the task's memory of {memory_mb} MB"),
    );
    at.each("device", &resources.devices, |device, at| {
        at.require("name", &device.name);
        placement::constraints(&device.constraints, at);
        placement::affinities(&device.affinities, JobKind::Service, at);
        only_of_nodes(&device.constraints, at);
    });
}

fn logs(logs: &Logs, disk_mb: u32, at: At<'_>) {
    at.at_least("max_files", logs.max_files, 1);
    at.at_least("max_file_size", logs.max_file_size_mb, 1);
    let needed_mb = u64::from(logs.max_files) * u64::from(logs.max_file_size_mb);
    if !logs.disabled && needed_mb >= disk_mb.into() {
        at.report(format_args!(
            "can grow to {needed_mb} MB, which must be less than the group's disk of {disk_mb} MB; \
             raise ephemeral_disk's size, or lower max_files or max_file_size"
        ));
    }
}

/// Everything that puts files into the task's folder.
fn files(task: &Task, group: &Group, at: At<'_>) {
    at.each("artifact", &task.artifacts, |artifact, at| {
        at.require("source", &artifact.source);
        stays_inside("destination", &artifact.destination, at);
        if let Some(text) = artifact.options.get("checksum") {
            at.flag(
                !is_checksum(text.trim()),
                "options",
                "has a checksum that is not md5, sha1, sha256 or sha512, a colon and the hex digits",
            );
        }
    });
    let mut destinations = BTreeSet::new();
    at.each("template", &task.templates, |each, at| {
        template(each, at);
        at.flag(
            !each.destination.is_empty() && !destinations.insert(each.destination.clone()),
            "destination",
            "is also that of another template",
        );
    });
    at.each("volume_mount", &task.volume_mounts, |VolumeMount { volume, destination, .. }, at| {
        at.require("destination", destination);
        at.flag(
            !group.volumes.contains_key(volume),
            "volume",
            format_args!("the group has no volume {volume:?}"),
        );
    });
    if let Some(payload) = &task.dispatch_payload {
        stays_inside("file", &format!("local/{}", payload.file), at.field("dispatch_payload"));
    }
}

fn is_checksum(text: &str) -> bool {
    let digits = match text.split_once(':') {
        _ if text.contains("${") => return true,
        Some(("file", url)) => return !url.is_empty(),
        Some(("md5", hex)) => (hex, 32),
        Some(("sha1", hex)) => (hex, 40),
        Some(("sha256", hex)) => (hex, 64),
        Some(("sha512", hex)) => (hex, 128),
        _ => return false,
    };
    digits.0.len() == digits.1 && digits.0.bytes().all(|digit| digit.is_ascii_hexdigit())
}

fn template(template: &Template, at: At<'_>) {
    if template.source.is_empty() && template.data.is_empty() {
        at.report("has no text; set data or source");
    }
    at.require("destination", &template.destination);
    stays_inside("destination", &template.destination, at);
    match template.change_mode {
        ChangeMode::Signal => {
            at.require("change_signal", &template.change_signal);
            signal("change_signal", &template.change_signal, at);
            at.flag(
                template.env,
                "change_mode",
                "cannot be \"signal\" with env: a process keeps its environment",
            );
        }
        ChangeMode::Script => match &template.change_script {
            Some(script) => at.field("change_script").require("command", &script.command),
            None => at.field("change_script").report("is missing; change_mode \"script\" needs it"),
        },
        ChangeMode::Restart | ChangeMode::Noop => {}
    }
    at.at_least("splay", template.splay, Duration::ZERO);
    let perms = &template.perms;
    at.flag(
        !perms.is_empty() && !u32::from_str_radix(perms, 8).is_ok_and(|mode| mode <= 0o7777),
        "perms",
        format_args!("must be octal, such as \"0644\", not {perms:?}"),
    );
    if let Some(TemplateWait { min: Some(min), max: Some(max) }) = template.wait {
        at.field("wait").at_least("max", max, min);
    }
}

/// `path` starts in the task's folder, which is one level down in the allocation's.
pub(super) fn stays_inside(field: &str, path: &str, at: At<'_>) {
    let depth = path.split('/').try_fold(1usize, |depth, part| match part {
        "" | "." => Some(depth),
        ".." => depth.checked_sub(1),
        _ => Some(depth + 1),
    });
    at.flag(depth.is_none(), field, "leads out of the allocation's folder");
}

//! What is allowed, but does not do what its author probably hopes.

use super::identity;
use crate::job::*;

/// `written` is the canonical form that `job` was resolved from.
pub(in crate::job) fn warnings(job: &Job, written: &JobSpec, at: At<'_>) {
    let cron = job.periodic.as_ref().is_some_and(|periodic| !periodic.cron.is_empty());
    at.field("periodic").flag(cron, "cron", "is deprecated; use crons, which takes a list");
    let updates = || job.groups.iter().filter_map(|group| group.update.as_ref());
    let promotes = updates().any(|update| update.auto_promote);
    at.each("group", &job.groups, |group, at| {
        if let Some(update) = &group.update {
            let at = at.field("update");
            at.flag(
                group.count > 1 && update.max_parallel > group.count,
                "max_parallel",
                format_args!(
                    "is over the count of {}, so an update replaces every allocation at once",
                    group.count
                ),
            );
            at.flag(
                promotes && update.canary > 0 && !update.auto_promote,
                "auto_promote",
                "has no effect unless every group with canaries sets it",
            );
        }
        beside_disconnect(group, at);
        bandwidth(&group.networks, at);
        at.each("network", &group.networks, |network, at| {
            let is_idle = network.cni.is_some() && network.mode.is_host();
            at.flag(is_idle, "cni", "has no effect in the host's network");
            at.each("port", &network.dynamic_ports, |port, at| {
                at.flag(port.ignore_collision, "ignore_collision", "has no effect without static");
            });
        });
        weights(&group.services, at);
        identity::warn_of_services(&group.services, at);
        at.each("task", &group.tasks, task);
    });

    for (index, group) in written.groups.iter().enumerate() {
        let at = at.field("group").item(index, Group::label(group));
        for (index, task) in group.tasks.iter().enumerate() {
            let at = at.field("task").item(index, &task.name);
            let enabled = task.logs.as_ref().is_some_and(|logs| logs.enabled.is_some());
            at.field("logs").flag(enabled, "enabled", "has no effect; use disabled");
        }
    }
}

fn beside_disconnect(group: &Group, at: At<'_>) {
    for (old, is_set, new) in [
        ("max_client_disconnect", group.max_client_disconnect.is_some(), "lost_after"),
        (
            "stop_after_client_disconnect",
            group.stop_after_client_disconnect.is_some(),
            "stop_on_client_after",
        ),
        ("prevent_reschedule_on_lost", group.prevent_reschedule_on_lost, "replace = false"),
    ] {
        at.flag(
            is_set && group.disconnect.is_some(),
            old,
            format_args!("has no effect beside a disconnect block; use {new} there"),
        );
    }
}

fn task(task: &Task, at: At<'_>) {
    let resources = at.field("resources");
    resources.flag(
        task.resources.disk_mb > 0,
        "disk",
        "has no effect; use the group's ephemeral_disk",
    );
    resources.flag(task.resources.iops > 0, "iops", "has no effect; remove it");
    resources.flag(
        !task.resources.networks.is_empty(),
        "network",
        "is deprecated; move it to the group",
    );
    bandwidth(&task.resources.networks, resources);
    weights(&task.services, at);
    at.flag(task.consul.is_some(), "consul", "has no effect: herder gives a task no Consul token");
    identity::warn_of_task(task, at);
    at.each("artifact", &task.artifacts, |artifact, at| {
        let is_idle = artifact.chown && task.user.is_empty();
        at.flag(is_idle, "chown", "has no effect unless the task names a user");
    });
    at.each("template", &task.templates, |template, at| {
        at.flag(!template.vault_grace.is_zero(), "vault_grace", "has no effect; remove it");
    });
}

fn weights(services: &[Service], at: At<'_>) {
    at.each("service", services, |service, at| {
        let is_idle = service.weights.is_some() && service.provider == Provider::Nomad;
        at.flag(is_idle, "weights", "has no effect without provider \"consul\"");
    });
}

fn bandwidth(networks: &[Network], at: At<'_>) {
    at.each("network", networks, |network, at| {
        at.flag(network.mbits > 0, "mbits", "has no effect; remove it");
    });
}

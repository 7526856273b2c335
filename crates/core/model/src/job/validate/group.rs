use std::collections::{BTreeMap, BTreeSet};

use super::{name, placement, policy, service, task};
use crate::Duration;
use crate::job::*;

pub(super) fn group(group: &Group, job: &Job, at: At<'_>) {
    at.flag(
        job.kind == JobKind::System && group.count > 1,
        "count",
        "may not be over 1 in a system job, which runs once on every node",
    );
    // A gateway brings its own task.
    let mut connects = group.services.iter().filter_map(|service| service.connect.as_ref());
    let brings_task = connects.any(|c| c.gateway.is_some() || c.sidecar_service.is_some());
    at.flag(group.tasks.is_empty() && !brings_task, "task", "is missing; a group needs one");
    at.field("ephemeral_disk").at_least("size", group.ephemeral_disk.size_mb, 10);

    placement::constraints(&group.constraints, at);
    placement::affinities(&group.affinities, job.kind, at);
    placement::spreads(&group.spreads, job.kind, at);
    policies(group, job.kind, at);
    delays(group, job.kind, at);
    disconnect(group, job.kind, at);
    surge(group, job.kind, at);
    ports(group, at);
    service::of_group(group, at);
    for (index, (label, each)) in group.volumes.iter().enumerate() {
        volume(each, group, job.kind, at.field("volume").item(index, label));
    }
    if let Some(scaling) = &group.scaling {
        at.field("scaling").flag(
            scaling.kind != ScalingKind::Horizontal,
            "type",
            "must be \"horizontal\"",
        );
        at.field("scaling").at_least("max", scaling.max, scaling.min);
        let Scaling { min, max, .. } = *scaling;
        at.flag(
            min <= max && !(min..=max).contains(&group.count),
            "count",
            format_args!("must be within the scaling block's {min} to {max}, not {}", group.count),
        );
    }

    let (mut names, mut leaders) = (BTreeSet::new(), 0);
    at.each("task", &group.tasks, |task, at| {
        name(&task.name, &mut names, "task", at);
        leaders += usize::from(task.leader);
        at.flag(
            task.leader && leaders > 1,
            "leader",
            "is also set in another task; a group has one leader",
        );
        task::task(task, group, job.kind, at);
    });
}

fn policies(group: &Group, kind: JobKind, at: At<'_>) {
    let unsuited =
        |block| at.field(block).report(format_args!("does not suit a {kind} job; remove it"));
    policy::restart(&group.restart, at.field("restart"));
    match &group.reschedule {
        Some(_) if kind == JobKind::System => unsuited("reschedule"),
        Some(block) => policy::reschedule(block, at.field("reschedule")),
        None => {}
    }
    match &group.update {
        Some(_) if kind.runs_to_completion() => unsuited("update"),
        Some(block) => policy::update(block, at.field("update")),
        None => {}
    }
    match &group.migrate {
        Some(_) if kind != JobKind::Service => unsuited("migrate"),
        Some(block) => policy::migrate(block, at.field("migrate")),
        None => {}
    }
}

fn delays(group: &Group, kind: JobKind, at: At<'_>) {
    let stop_after = "stop_after_client_disconnect";
    for (field, delay) in [
        ("shutdown_delay", group.shutdown_delay),
        (stop_after, group.stop_after_client_disconnect),
        ("max_client_disconnect", group.max_client_disconnect),
    ] {
        at.at_least(field, delay.unwrap_or_default(), Duration::ZERO);
    }
    if let Some(limit) = group.max_run_duration {
        at.flag(limit <= Duration::ZERO, "max_run_duration", "must be longer than 0s");
        at.flag(
            !kind.runs_to_completion(),
            "max_run_duration",
            format_args!("does not suit a {kind} job; remove it, or set type to \"batch\""),
        );
    }
    if let (Some(delay), None) = (group.stop_after_client_disconnect, &group.disconnect) {
        at.flag(
            group.max_client_disconnect.is_some(),
            stop_after,
            "contradicts max_client_disconnect; keep one",
        );
        at.flag(
            !delay.is_zero() && kind.runs_on_every_node(),
            stop_after,
            format_args!("does not suit a {kind} job; remove it"),
        );
    }
}

fn disconnect(group: &Group, kind: JobKind, at: At<'_>) {
    let Some(block) = &group.disconnect else { return };
    let (at, stop_after) = (at.field("disconnect"), block.stop_on_client_after.unwrap_or_default());
    at.at_least("lost_after", block.lost_after, Duration::ZERO);
    at.at_least("stop_on_client_after", stop_after, Duration::ZERO);
    if !stop_after.is_zero() {
        let field = "stop_on_client_after";
        at.flag(!block.lost_after.is_zero(), field, "contradicts lost_after; keep one");
        at.flag(
            kind.runs_on_every_node(),
            field,
            format_args!("does not suit a {kind} job; remove it"),
        );
    }
}

fn surge(group: &Group, kind: JobKind, at: At<'_>) {
    let objection = if kind != JobKind::Service {
        "suits only a service job; remove it"
    } else if group.ephemeral_disk.is_inherited() {
        "cannot be combined with a sticky or migrating disk, which one allocation has at a time"
    } else if group.volumes.values().any(|volume| volume.per_alloc) {
        "cannot be combined with a per_alloc volume, which one allocation has at a time"
    } else if group.sticky_volumes().next().is_some() {
        "cannot be combined with a sticky volume, which keeps a successor on the same node and data"
    } else {
        return;
    };
    at.field("update").flag(group.update_surge() > 0, "max_surge", objection);
    at.field("migrate").flag(group.migrate_surge() > 0, "max_surge", objection);
}

/// The ports of a group and of its tasks share the host, and so are checked together.
fn ports(group: &Group, at: At<'_>) {
    let mut taken = BTreeMap::new();
    let mut labels = BTreeSet::new();
    at.each("network", &group.networks, |network, at| {
        self::network(network, group, &mut labels, &mut taken, at);
    });
    at.each("task", &group.tasks, |task, at| {
        // Tasks may reuse a label among themselves, as each has its own environment.
        let mut labels = BTreeSet::new();
        at.field("resources").each("network", &task.resources.networks, |network, at| {
            self::network(network, group, &mut labels, &mut taken, at);
            let group_ports = || group.networks.iter().flat_map(Network::ports);
            at.each("port", &network.reserved_ports, |port, at| {
                if group_ports().any(|other| other.label == port.label) {
                    at.report("the group has a port with this label; rename one");
                }
            });
        });
    });
}

fn network(
    network: &Network,
    group: &Group,
    labels: &mut BTreeSet<String>,
    taken: &mut BTreeMap<(String, u16), String>,
    at: At<'_>,
) {
    at.flag(network.mode == NetworkMode::Cni(String::new()), "mode", "needs a name after \"cni/\"");
    for (key, value) in network.cni.iter().flat_map(|cni| &cni.args) {
        at.field("cni").flag(
            key.is_empty() || !Cni::can_carry(key) || !Cni::can_be_value(value),
            "args",
            format_args!(
                "{key:?} cannot be passed on; give a key without ; or =, and a value without ;"
            ),
        );
    }
    let hostname = &network.hostname;
    at.flag(
        hostname.len() > 253
            || !hostname.is_empty()
                && hostname
                    .trim_end_matches('.')
                    .split('.')
                    .any(|part| part.is_empty() || part.len() > 63),
        "hostname",
        format_args!("{hostname:?} is not a DNS name"),
    );
    for ports in [&network.reserved_ports, &network.dynamic_ports] {
        at.each("port", ports, |port, at| {
            if !labels.insert(port.label.clone()) {
                at.report("another port has this label; rename one");
            }
            at.flag(
                !(-1..=i32::from(u16::MAX)).contains(&port.to),
                "to",
                format_args!("must be a port number, or -1 for the host's, not {}", port.to),
            );
            at.flag(
                port.ignore_collision && group.is_isolated(),
                "ignore_collision",
                "works only in the host's network; remove it, or set mode to \"host\"",
            );
            if port.value != 0
                && !port.is_shared()
                && let Some(other) =
                    taken.insert((port.host_network.clone(), port.value), port.label.clone())
            {
                at.field("static")
                    .report(format_args!("{} is already taken by port {other:?}", port.value));
            }
        });
    }
}

fn volume(volume: &Volume, group: &Group, kind: JobKind, at: At<'_>) {
    at.require("source", &volume.source);
    let canaries = group.update.as_ref().is_some_and(|update| update.canary > 0);
    let writes_alone = !volume.read_only && volume.access_mode == AccessMode::SingleWriter.as_str();
    at.flag(
        canaries && volume.sticky && writes_alone,
        "sticky",
        "cannot be combined with canaries, since the old allocation is the volume's one writer",
    );
    if volume.per_alloc {
        at.flag(kind.runs_on_every_node(), "per_alloc", format_args!("does not suit a {kind} job"));
        at.flag(canaries, "per_alloc", "cannot be combined with canaries");
        at.flag(volume.sticky, "per_alloc", "cannot be combined with sticky; keep one");
    }
    match volume.kind {
        VolumeKind::Host => {
            let only_csi = "applies only to a volume of type \"csi\"";
            let access = Some(&volume.access_mode).filter(|mode| !mode.is_empty());
            let access = access.map(|mode| AccessMode::resolve(mode, at.field("access_mode")));
            if !volume.attachment_mode.is_empty() {
                AttachmentMode::resolve(&volume.attachment_mode, at.field("attachment_mode"));
            }
            at.flag(
                access == Some(AccessMode::ReaderOnly) && !volume.read_only,
                "read_only",
                format_args!("must be true with {}", AccessMode::ReaderOnly),
            );
            at.flag(volume.mount_options.is_some(), "mount_options", only_csi);
        }
        VolumeKind::Csi => {
            let access = volume.access_mode.as_str();
            at.require("access_mode", access);
            at.require("attachment_mode", &volume.attachment_mode);
            at.flag(
                volume.attachment_mode == "block-device" && volume.mount_options.is_some(),
                "mount_options",
                "do not apply to a block device",
            );
            at.flag(
                access.ends_with("reader-only") && !volume.read_only,
                "read_only",
                format_args!("must be true with {access}"),
            );
            let exclusive = access.starts_with("single-node")
                || access == "multi-node-single-writer" && !volume.read_only;
            at.flag(
                exclusive && group.count > 1 && !volume.per_alloc,
                "access_mode",
                format_args!("{access} serves one allocation; set per_alloc, or a count of 1"),
            );
        }
    }
}

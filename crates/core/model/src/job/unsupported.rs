//! The parts of the job specification that herder reads and checks, but does not run.

use super::*;
use crate::driver::DriverKind;

/// Where a feature is switched on, and how to tell that it is.
enum In {
    Job(fn(&Job) -> bool),
    Group(fn(&Group) -> bool),
    Task(fn(&Task) -> bool),
}

const REMOVE: &str = "remove it";

/// The feature, the path of its field, the test for its use, and the remedy.
#[rustfmt::skip]
const FEATURES: &[(&str, &str, In, &str)] = &[
    ("multiregion jobs", "multiregion", In::Job(|j| j.multiregion.is_some()), "remove it, and submit the job to each region"),
    ("scaling a task's resources", "scaling", In::Task(|t| !t.scaling.is_empty()), REMOVE),
    ("CSI volumes", "volume", In::Group(|g| g.volumes.values().any(|v| v.kind == VolumeKind::Csi)), "use a volume of type \"host\""),
    ("Consul's service mesh (Connect)", "service.connect", In::Group(|g| g.services.iter().any(|s| s.connect.is_some())), "remove it, and let tasks find each other with the template function `service`"),
    ("Consul's service mesh", "kind", In::Task(|t| !t.kind.is_empty()), REMOVE),
    ("Consul namespaces", "consul.namespace", In::Group(|g| !matches!(g.consul.namespace.as_str(), "" | "default")), REMOVE),
    ("more than one Vault", "vault.cluster", In::Task(|t| t.vault.as_ref().is_some_and(|v| v.cluster != "default")), REMOVE),
    ("Consul's gateways", "service.kind", In::Group(|g| services(g).any(|s| !s.kind.is_empty())), REMOVE),
    ("several Consul clusters", "service.cluster", In::Group(|g| services(g).any(|s| !s.cluster.is_empty())), REMOVE),
    ("several Consul clusters", "consul.cluster", In::Group(|g| !g.consul.cluster.is_empty()), REMOVE),
    ("Consul partitions", "consul.partition", In::Group(|g| !is_default(&g.consul.partition)), REMOVE),
    ("a task's own Consul namespace, cluster or partition", "consul", In::Task(|t| t.consul.iter().any(|c| ![&c.namespace, &c.cluster, &c.partition].into_iter().all(|it| is_default(it)))), REMOVE),
    ("placing by NUMA node", "resources.numa", In::Task(|t| t.resources.numa.iter().any(|n| !matches!(&*n.affinity, "" | "none"))), REMOVE),
    ("SELinux labels on volumes", "volume_mount.selinux_label", In::Task(|t| t.volume_mounts.iter().any(|m| !m.selinux_label.is_empty())), REMOVE),
    ("CSI plugins", "csi_plugin", In::Task(|t| t.csi_plugin.is_some()), REMOVE),
    ("devices", "resources.device", In::Task(|t| !t.resources.devices.is_empty()), "remove it; docker has devices in its config"),
];

impl Job {
    /// Each use of a feature that herder does not run. A server refuses a job that has any.
    pub fn unsupported(&self) -> Vec<Problem> {
        let ((), found) = At::collect(|at| {
            report(at, |used| matches!(used, In::Job(test) if test(self)));
            at.each("group", &self.groups, |group, at| {
                report(at, |used| matches!(used, In::Group(test) if test(group)));
                at.each("task", &group.tasks, |task, at| {
                    report(at, |used| matches!(used, In::Task(test) if test(task)));
                    if task.driver.parse::<DriverKind>().is_err() {
                        at.field("driver").report(missing_driver(&task.driver));
                    }
                });
            });
        });
        found
    }
}

fn services(group: &Group) -> impl Iterator<Item = &Service> {
    group.services.iter().chain(group.tasks.iter().flat_map(|task| &task.services))
}

fn is_default(name: &str) -> bool {
    matches!(name, "" | "default")
}

fn missing_driver(name: &str) -> String {
    let remedy = match name {
        "qemu" => "start qemu-system from a \"raw_exec\" task".to_owned(),
        _ => format!("choose among {}", DriverKind::NAMES),
    };
    format!("herder does not support the driver {name:?} yet; {remedy}")
}

fn report(at: At<'_>, applies: impl Fn(&In) -> bool) {
    for (feature, path, _, remedy) in FEATURES.iter().filter(|(_, _, used, _)| applies(used)) {
        report_below(at, path, &format!("herder does not support {feature} yet; {remedy}"));
    }
}

fn report_below(at: At<'_>, path: &str, message: &str) {
    match path.split_once('.') {
        Some((block, rest)) => report_below(at.field(block), rest, message),
        None => at.field(path).report(message),
    }
}

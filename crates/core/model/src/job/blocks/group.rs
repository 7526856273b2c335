use std::collections::BTreeMap;

use super::{
    Affinity, Constraint, Disconnect, Hook, Migrate, Network, Pairs, Reschedule, Resources,
    Restart, Service, Spread, Task, Update,
};
use crate::job::Config;
use crate::{Duration, GroupName};

const POSTSTOP_PATIENCE: Duration = Duration::from_mins(15);

blocks! {
    /// Tasks that run together on one node, `count` times.
    Group, GroupSpec {
        "Name" opt name: GroupName as label = "",
        "Count" opt count: u32,
        "Constraints" plain constraints: Vec<Constraint> as "constraint",
        "Affinities" plain affinities: Vec<Affinity> as "affinity",
        "Tasks" plain tasks: Vec<Task> as "task",
        "Spreads" plain spreads: Vec<Spread> as "spread",
        "Volumes" plain volumes: BTreeMap<String, Volume> as "volume",
        /// What the tasks inherited. Each task has its own.
        "RestartPolicy" opt restart: Restart,
        /// Absent only in jobs that run on every node.
        "ReschedulePolicy" plain reschedule: Option<Reschedule>,
        "EphemeralDisk" opt ephemeral_disk: EphemeralDisk = EphemeralDiskSpec::default(),
        /// Absent in batch jobs, and in system jobs that give none.
        "Update" plain update: Option<Update>,
        /// Present only in service jobs.
        "Migrate" plain migrate: Option<Migrate>,
        "Networks" plain networks: Vec<Network> as "network",
        "Meta" plain meta: Pairs,
        "Services" plain services: Vec<Service> as "service",
        "ShutdownDelay" plain shutdown_delay: Option<Duration>,
        "StopAfterClientDisconnect" plain stop_after_client_disconnect: Option<Duration>,
        "MaxClientDisconnect" plain max_client_disconnect: Option<Duration>,
        "PreventRescheduleOnLost" opt prevent_reschedule_on_lost: bool,
        "Disconnect" plain disconnect: Option<Disconnect>,
        /// Only in batch jobs: how long an allocation may take, from when it is told to run.
        "MaxRunDuration" plain max_run_duration: Option<Duration>,
        "Scaling" plain scaling: Option<Scaling>,
        "Consul" opt consul: Consul = ConsulSpec::default(),
    }

    EphemeralDisk, EphemeralDiskSpec {
        "Sticky" opt sticky: bool = false,
        "Migrate" opt migrate: bool = false,
        "SizeMB" opt size_mb: u32 as "size" = 300,
    }

    Volume, VolumeSpec {
        "Name" plain name: String as label,
        "Type" plain kind: VolumeKind as "type",
        "Source" plain source: String,
        "ReadOnly" plain read_only: bool,
        "AccessMode" plain access_mode: String,
        "AttachmentMode" plain attachment_mode: String,
        "MountOptions" plain mount_options: Option<MountOptions>,
        "PerAlloc" plain per_alloc: bool,
        "Sticky" plain sticky: bool,
    }

    MountOptions, MountOptionsSpec {
        "FSType" plain fs_type: String,
        "MountFlags" plain mount_flags: Vec<String>,
    }

    /// Bounds for a group's count or a task's resources, and a policy for an autoscaler to read.
    Scaling, ScalingSpec {
        "Min" opt min: u32,
        "Max" opt max: u32,
        "Policy" plain policy: Config,
        "Enabled" opt enabled: bool,
        "Type" plain kind: ScalingKind as "type" = "horizontal",
    } + written only {
        "ID" plain id: String as api,
        "Namespace" plain namespace: String as api,
        "Target" plain target: Pairs as api,
        "CreateIndex" plain create_index: u64 as api,
        "ModifyIndex" plain modify_index: u64 as api,
    }

    Consul, ConsulSpec {
        "Namespace" plain namespace: String,
        "Cluster" plain cluster: String,
        "Partition" plain partition: String,
    }
}

choices! {
    VolumeKind {
        Host = "host",
        Csi = "csi",
    }

    /// How a host volume may be shared.
    AccessMode {
        Writer = "single-node-writer",
        ReaderOnly = "single-node-reader-only",
        /// One allocation writes, and any number read.
        SingleWriter = "single-node-single-writer",
        MultiWriter = "single-node-multi-writer",
    }

    AttachmentMode {
        FileSystem = "file-system",
        BlockDevice = "block-device",
    }

    ScalingKind {
        Horizontal = "horizontal",
        VerticalCpu = "vertical_cpu",
        VerticalMemory = "vertical_mem",
    }
}

impl Volume {
    /// The name that it has on a node, for the slot with this index.
    pub fn source_for(&self, index: u32) -> String {
        if self.per_alloc { format!("{}[{index}]", self.source) } else { self.source.clone() }
    }
}

impl EphemeralDisk {
    /// Whether an allocation takes over its predecessor's files.
    pub const fn is_inherited(&self) -> bool {
        self.sticky || self.migrate
    }
}

impl Group {
    pub fn task(&self, name: &str) -> Option<&Task> {
        self.tasks.iter().find(|task| task.name.as_str() == name)
    }

    pub fn sticky_volumes(&self) -> impl Iterator<Item = &Volume> {
        self.volumes.values().filter(|volume| volume.sticky)
    }

    /// How many successors may run beside their predecessors in an update.
    pub fn update_surge(&self) -> usize {
        self.update.as_ref().map_or(0, |update| update.max_surge as usize)
    }

    /// The same, in a drain or a rebalancing.
    pub fn migrate_surge(&self) -> usize {
        self.migrate.as_ref().map_or(0, |migrate| migrate.max_surge as usize)
    }

    /// The most that its tasks use at one time: prestart, main and poststop tasks take turns.
    pub fn peak(&self, amount: impl Fn(&Resources) -> u32) -> u64 {
        let (mut always, mut first, mut main, mut last) = (0, 0, 0, 0);
        for task in &self.tasks {
            *match task.lifecycle.as_ref().map(|it| (it.hook, it.sidecar)) {
                Some((Hook::Prestart, true)) => &mut always,
                Some((Hook::Prestart, false)) => &mut first,
                None | Some((Hook::Poststart, _)) => &mut main,
                Some((Hook::Poststop, _)) => &mut last,
            } += u64::from(amount(&task.resources));
        }
        last.max(always + first.max(main))
    }

    /// The network block that asks for more than the host's network as it is.
    pub fn own_network(&self) -> Option<&Network> {
        let of_tasks = self.tasks.iter().flat_map(|task| &task.resources.networks);
        self.networks.iter().chain(of_tasks).find(|it| !it.mode.is_host() || it.dns.is_some())
    }

    /// Whether its tasks have a network namespace of their own.
    pub fn is_isolated(&self) -> bool {
        self.own_network().is_some_and(|network| !network.mode.is_host())
    }

    /// How long its poststop tasks may run once it has failed or is to stop.
    pub fn poststop_patience(&self) -> Duration {
        let is_last =
            |task: &&Task| task.lifecycle.as_ref().is_some_and(|it| it.hook == Hook::Poststop);
        let each =
            self.tasks.iter().filter(is_last).map(|task| task.kill_timeout.max(POSTSTOP_PATIENCE));
        each.max().unwrap_or_default()
    }
}

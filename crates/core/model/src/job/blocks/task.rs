use super::{
    Action, Affinity, Constraint, Consul, Identity, Job, Network, Pairs, Restart, Scaling, Secret,
    Service,
};
use crate::job::{Config, MemoryMax};
use crate::{Duration, TaskName};

blocks! {
    Task, TaskSpec {
        "Name" plain name: TaskName as label,
        "Driver" plain driver: String,
        "User" plain user: String,
        /// Absent in a main task.
        "Lifecycle" plain lifecycle: Option<Lifecycle>,
        /// The driver's settings, before the node interpolates them.
        "Config" plain config: Config,
        "Constraints" plain constraints: Vec<Constraint> as "constraint",
        "Affinities" plain affinities: Vec<Affinity> as "affinity",
        "Env" plain env: Pairs,
        "Services" plain services: Vec<Service> as "service",
        "Resources" opt resources: Resources = ResourcesSpec::default(),
        "RestartPolicy" opt restart: Restart,
        /// The task's own; the group's and the job's are not merged in.
        "Meta" plain meta: Pairs,
        "KillTimeout" opt kill_timeout: Duration = Duration::from_secs(5),
        "LogConfig" opt logs: Logs = LogsSpec::default(),
        "Artifacts" plain artifacts: Vec<Artifact> as "artifact",
        "Vault" plain vault: Option<Vault>,
        "Secrets" plain secrets: Vec<Secret> as "secret",
        "Templates" plain templates: Vec<Template> as "template",
        "DispatchPayload" plain dispatch_payload: Option<DispatchPayload>,
        "VolumeMounts" plain volume_mounts: Vec<VolumeMount> as "volume_mount",
        "CSIPluginConfig" plain csi_plugin: Option<CsiPlugin>,
        "Leader" plain leader: bool,
        "Actions" plain actions: Vec<Action> as "action",
        "Consul" plain consul: Option<Consul>,
        "ShutdownDelay" plain shutdown_delay: Duration,
        /// Empty for the driver's choice.
        "KillSignal" plain kill_signal: String,
        /// Marks a task that belongs to Consul's service mesh.
        "Kind" plain kind: String,
        "ScalingPolicies" plain scaling: Vec<Scaling>,
        /// The default one, which is for herder's own API.
        "Identity" plain identity: Option<Identity>,
        /// The named ones.
        "Identities" plain identities: Vec<Identity> as "identity",
    }

    Resources, ResourcesSpec {
        /// In MHz.
        "CPU" opt cpu: u32,
        "Cores" opt cores: u32 = 0,
        "MemoryMB" opt memory_mb: u32 as "memory" = 300,
        "MemoryMaxMB" opt memory_max_mb: MemoryMax as "memory_max",
        /// Has no effect: disk is asked for by the group.
        "DiskMB" opt disk_mb: u32 as "disk",
        "Networks" plain networks: Vec<Network> as "network",
        "Devices" plain devices: Vec<Device> as "device",
        "NUMA" plain numa: Option<Numa>,
        "SecretsMB" opt secrets_mb: u32 as "secrets",
        /// Has no effect.
        "IOPS" opt iops: u32,
    }

    Numa, NumaSpec {
        "Affinity" plain affinity: String,
        "Devices" plain devices: Vec<String>,
    }

    Device, DeviceSpec {
        "Name" plain name: String as label,
        "Count" opt count: u32 = 1,
        "Constraints" plain constraints: Vec<Constraint> as "constraint",
        "Affinities" plain affinities: Vec<Affinity> as "affinity",
    }

    Logs, LogsSpec {
        "MaxFiles" opt max_files: u32 = 10,
        "MaxFileSizeMB" opt max_file_size_mb: u32 as "max_file_size" = 10,
        "Disabled" opt disabled: bool = false,
    } + written only {
        /// The older opposite of `disabled`.
        "Enabled" opt enabled: bool,
    }

    Lifecycle, LifecycleSpec {
        "Hook" plain hook: Hook,
        "Sidecar" plain sidecar: bool,
    }

    Artifact, ArtifactSpec {
        "GetterSource" opt source: String = "",
        "GetterOptions" plain options: Pairs,
        "GetterHeaders" plain headers: Pairs,
        "GetterMode" opt mode: ArtifactMode = "any",
        "RelativeDest" opt destination: String,
        "GetterInsecure" opt insecure: bool,
        "Chown" plain chown: bool,
    }

    Template, TemplateSpec {
        "SourcePath" opt source: String = "",
        "DestPath" opt destination: String = "",
        "EmbeddedTmpl" opt data: String = "",
        "ChangeMode" opt change_mode: ChangeMode = "restart",
        "ChangeScript" plain change_script: Option<ChangeScript>,
        "ChangeSignal" opt change_signal: String,
        /// It is not rendered again when its data changes.
        "Once" opt once: bool = false,
        "Splay" opt splay: Duration = Duration::from_secs(5),
        "Perms" opt perms: String = "0644",
        "Uid" plain uid: Option<i32>,
        "Gid" plain gid: Option<i32>,
        "LeftDelim" opt left_delimiter: String = "{{",
        "RightDelim" opt right_delimiter: String = "}}",
        "Envvars" opt env: bool = false,
        /// Has no effect.
        "VaultGrace" opt vault_grace: Duration = Duration::ZERO,
        "Wait" plain wait: Option<TemplateWait>,
        "ErrMissingKey" opt error_on_missing_key: bool = false,
    }

    ChangeScript, ChangeScriptSpec {
        "Command" opt command: String = "",
        "Args" plain args: Vec<String>,
        "Timeout" opt timeout: Duration = Duration::from_secs(5),
        "FailOnError" opt fail_on_error: bool = false,
    }

    TemplateWait, TemplateWaitSpec {
        "Min" plain min: Option<Duration>,
        "Max" plain max: Option<Duration>,
    }

    Vault, VaultSpec {
        /// For a token that the servers derive.
        "Policies" plain policies: Vec<String>,
        /// For a login with the task's identity.
        "Role" plain role: String,
        "Namespace" opt namespace: String = "",
        "Cluster" plain cluster: String = "default",
        "Env" opt env: bool = true,
        "DisableFile" opt disable_file: bool = false,
        "ChangeMode" opt change_mode: ChangeMode = "restart",
        "ChangeSignal" opt change_signal: String = "SIGHUP",
        "AllowTokenExpiration" opt allow_token_expiration: bool = false,
    }

    DispatchPayload, DispatchPayloadSpec {
        "File" plain file: String,
    }

    VolumeMount, VolumeMountSpec {
        "Volume" opt volume: String,
        "Destination" opt destination: String,
        "ReadOnly" opt read_only: bool = false,
        "PropagationMode" opt propagation_mode: Propagation = "private",
        "SELinuxLabel" opt selinux_label: String,
    }

    CsiPlugin, CsiPluginSpec {
        "ID" plain id: String,
        "Type" plain kind: CsiPluginKind as "type",
        "MountDir" plain mount_dir: String = "/csi",
        "StagePublishBaseDir" plain stage_publish_base_dir: String = "/local/csi",
        "HealthTimeout" plain health_timeout: Duration = Duration::from_secs(30),
    }
}

impl Resources {
    /// With the secrets folder, whose pages are charged to the task that writes them.
    pub const fn total_memory_mb(&self) -> u32 {
        self.memory_mb.saturating_add(self.secrets_mb)
    }

    /// Likewise, if `memory_max` is a size.
    pub fn total_memory_max_mb(&self) -> MemoryMax {
        let size = self.memory_max_mb.size();
        size.map_or(self.memory_max_mb, |mb| mb.saturating_add(self.secrets_mb).into())
    }
}

impl Vault {
    /// `None` leaves it to the agent.
    pub fn namespace_in<'a>(&'a self, job: &'a Job) -> Option<&'a str> {
        [&*self.namespace, &*job.vault_namespace].into_iter().find(|name| !name.is_empty())
    }
}

choices! {
    Hook {
        Prestart = "prestart",
        Poststart = "poststart",
        Poststop = "poststop",
    }

    ArtifactMode {
        Any = "any" | "",
        File = "file",
        Dir = "dir",
    }

    /// What a task undergoes when a template or its Vault token changes.
    ChangeMode {
        Restart = "restart",
        Noop = "noop",
        Signal = "signal",
        Script = "script",
    }

    Propagation {
        Private = "private" | "",
        HostToTask = "host-to-task",
        Bidirectional = "bidirectional",
    }

    CsiPluginKind {
        Node = "node",
        Controller = "controller",
        Monolith = "monolith",
    }
}

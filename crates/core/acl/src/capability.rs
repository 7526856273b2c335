//! What a rule can allow, under the names that policies use.

use serde::{Deserialize, Serialize};

/// One family of capabilities.
pub(crate) trait Family: Copy + Ord + 'static {
    const NAMES: &[(&str, Self)];
    /// What each value of a rule's `policy` stands for.
    const POLICIES: &[(&str, &[&[Self]])];
    /// Takes away all others.
    const DENY: Self;
}

macro_rules! family {
    (
        $(#[$doc:meta])*
        $visibility:vis enum $name:ident { $($variant:ident = $text:literal,)* }
        policies { $($policy:literal => $sets:expr,)* }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        $visibility enum $name {
            #[serde(rename = "deny")]
            Deny,
            $(#[serde(rename = $text)] $variant,)*
        }

        impl Family for $name {
            const NAMES: &[(&str, Self)] = &[("deny", Self::Deny), $(($text, Self::$variant)),*];
            const POLICIES: &[(&str, &[&[Self]])] =
                &[$(($policy, $sets),)* ("deny", &[&[Self::Deny]])];
            const DENY: Self = Self::Deny;
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(match self {
                    Self::Deny => "deny",
                    $(Self::$variant => $text,)*
                })
            }
        }
    };
}

family! {
    /// In a namespace.
    pub enum Capability {
        ListJobs = "list-jobs",
        ParseJob = "parse-job",
        ReadJob = "read-job",
        SubmitJob = "submit-job",
        DispatchJob = "dispatch-job",
        ReadLogs = "read-logs",
        ReadFs = "read-fs",
        AllocExec = "alloc-exec",
        AllocNodeExec = "alloc-node-exec",
        AllocLifecycle = "alloc-lifecycle",
        CsiRegisterPlugin = "csi-register-plugin",
        CsiWriteVolume = "csi-write-volume",
        CsiReadVolume = "csi-read-volume",
        CsiListVolume = "csi-list-volume",
        CsiMountVolume = "csi-mount-volume",
        HostVolumeRead = "host-volume-read",
        HostVolumeCreate = "host-volume-create",
        HostVolumeRegister = "host-volume-register",
        HostVolumeDelete = "host-volume-delete",
        HostVolumeWrite = "host-volume-write",
        ListScalingPolicies = "list-scaling-policies",
        ReadScalingPolicy = "read-scaling-policy",
        ReadJobScaling = "read-job-scaling",
        ScaleJob = "scale-job",
        SentinelOverride = "sentinel-override",
        SubmitRecommendation = "submit-recommendation",
        // Parts of `submit-job`. A route that takes one of them takes that too.
        RegisterJob = "register-job",
        PlanJob = "plan-job",
        RevertJob = "revert-job",
        DeregisterJob = "deregister-job",
        PurgeJob = "purge-job",
        EvaluateJob = "evaluate-job",
        StableJob = "stable-job",
        TagJobVersion = "tag-job-version",
        ForcePeriodicJob = "force-periodic-job",
        FailDeployment = "fail-deployment",
        PauseDeployment = "pause-deployment",
        PromoteDeployment = "promote-deployment",
        UnblockDeployment = "unblock-deployment",
        CancelDeployment = "cancel-deployment",
        SetAllocHealthDeployment = "set-alloc-health-deployment",
        GcAllocation = "gc-allocation",
        PauseAllocation = "pause-allocation",
        DeleteServiceRegistration = "delete-service-registration",
    }
    policies {
        "read" => &[Self::READ, Self::READ_SCALING],
        "write" => &[Self::READ, Self::READ_SCALING, Self::WRITE],
        "scale" => &[Self::READ_SCALING, &[Self::ScaleJob]],
    }
}

impl Capability {
    const READ: &[Self] = &[
        Self::ListJobs,
        Self::ParseJob,
        Self::ReadJob,
        Self::CsiListVolume,
        Self::CsiReadVolume,
        Self::HostVolumeRead,
    ];
    const READ_SCALING: &[Self] =
        &[Self::ListScalingPolicies, Self::ReadScalingPolicy, Self::ReadJobScaling];
    const WRITE: &[Self] = &[
        Self::SubmitJob,
        Self::DispatchJob,
        Self::ReadLogs,
        Self::ReadFs,
        Self::AllocExec,
        Self::AllocLifecycle,
        Self::CsiWriteVolume,
        Self::CsiMountVolume,
        Self::HostVolumeCreate,
        Self::ScaleJob,
        Self::SubmitRecommendation,
    ];
}

family! {
    /// At a variable's path. Reading and writing both include listing.
    pub enum VariableCapability {
        List = "list",
        Read = "read",
        Write = "write",
        Destroy = "destroy",
    }
    policies {}
}

family! {
    /// On a node pool.
    pub enum PoolCapability {
        Read = "read",
        Write = "write",
        Delete = "delete",
    }
    policies {
        "read" => &[&[Self::Read]],
        "write" => &[&[Self::Read, Self::Write, Self::Delete]],
    }
}

family! {
    pub(crate) enum VolumeCapability {
        ReadOnly = "mount-readonly",
        ReadWrite = "mount-readwrite",
    }
    policies {
        "read" => &[&[Self::ReadOnly]],
        "write" => &[&[Self::ReadOnly, Self::ReadWrite]],
    }
}

family! {
    /// Otherwise only for a management token. No `policy` stands for these, as it does in Nomad
    /// 1.11: a snapshot holds every token, and older policies were not written to give that away.
    pub enum OperatorCapability {
        SnapshotSave = "snapshot-save",
        KeyringRead = "keyring-read",
        KeyringRotate = "keyring-rotate",
        KeyringDelete = "keyring-delete",
        LicenseRead = "license-read",
    }
    policies {}
}

family! {
    /// On nodes, agents, the operator's routes, quotas or plugins.
    pub enum Level {
        List = "list",
        Read = "read",
        Write = "write",
    }
    policies {
        "list" => &[&[Self::List]],
        "read" => &[&[Self::List, Self::Read]],
        "write" => &[&[Self::List, Self::Read, Self::Write]],
    }
}

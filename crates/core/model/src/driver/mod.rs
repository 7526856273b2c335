//! What a job may say to a driver, what an agent may say to it, and what it says back.

mod check;
mod denied;
mod docker;
mod plugins;
mod podman;
mod run;
mod task;

pub use check::{InvalidConfig, check, decode};
pub use denied::{DeniedIds, IdRanges};
pub use docker::{
    BindOptions, Device, DockerConfig, DockerMount, Healthchecks, Logging, MountKind, Password,
    RegistryAuth, TmpfsOptions, VolumeDriver, VolumeOptions,
};
pub use plugins::{
    DEFAULT_CAPABILITIES, DanglingContainers, DockerAuth, DockerGc, DockerLogging, DockerPlugin,
    DockerTls, DockerVolumes, ExecPlugin, InvalidOption, Plugins, RawExecPlugin,
};
pub use podman::{LogDriver, PodmanConfig, PodmanPlugin};
pub use run::{Found, RunExit, RunId, Running};
pub use task::{
    DriverKind, ExecConfig, JavaConfig, NamespaceMode, RawExecConfig, TaskConfig, UnknownDriver,
};

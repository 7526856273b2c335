//! A task's environment: the agent's, then `NOMAD_*`, the `env` block and its templates'.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use herder_model::Allocation;
use herder_model::driver::DriverKind;
use herder_model::job::{Group, Job, Task};

use super::interpolate::{Variables, env_name};
use crate::Settings;
use crate::context::{Context, Scope};

/// What only the task itself gets to see.
#[derive(Default)]
pub struct Private {
    /// For its environment.
    pub tokens: BTreeMap<String, String>,
    pub secrets: Arc<BTreeMap<String, String>>,
}

impl<'a> Variables<'a> {
    fn new(cx: &'a Context, secrets: Arc<BTreeMap<String, String>>) -> Self {
        Self { node: &cx.node, region: &cx.settings.region, env: BTreeMap::new(), secrets }
    }

    /// For what belongs to no task.
    pub fn of_group(cx: &'a Context, alloc: &Allocation, job: &Job, group: &Group) -> Self {
        let mut vars = Self::new(cx, Arc::default());
        identity(&mut vars, alloc, job);
        ports(&mut vars, alloc, None);
        meta(&mut vars, job, group, None);
        vars
    }

    /// `rendered` is what its templates have set.
    pub fn of_task(cx: &'a Context, scope: Scope<'_>, rendered: &BTreeMap<String, String>) -> Self {
        Self::with_private(cx, scope, Private::default(), rendered)
    }

    pub fn with_private(
        cx: &'a Context,
        scope: Scope<'_>,
        Private { tokens, secrets }: Private,
        rendered: &BTreeMap<String, String>,
    ) -> Self {
        let (Scope { alloc, job, group, task }, settings) = (scope, &cx.settings);
        let mut vars = Self::new(cx, secrets);
        // An image brings its own.
        if !task.driver.parse().is_ok_and(DriverKind::runs_images) {
            let denied = &settings.client.env_denylist;
            let allowed = settings.host_env.iter().filter(|(name, _)| !denied.contains(*name));
            vars.env.extend(allowed.map(|(name, value)| (name.clone(), value.clone())));
        }
        identity(&mut vars, alloc, job);
        of_its_own(&mut vars, scope);
        folders(&mut vars, settings, scope);
        ports(&mut vars, alloc, Some(task));
        meta(&mut vars, job, group, Some(task));
        tokens.iter().for_each(|(name, value)| vars.set(name, value));
        // Before, so that the block can refer to them, and after, since they outrank it.
        rendered.iter().for_each(|(name, value)| vars.set(name, value));
        env_block(&mut vars, scope);
        rendered.iter().for_each(|(name, value)| vars.set(name, value));
        vars
    }
}

fn identity(vars: &mut Variables<'_>, alloc: &Allocation, job: &Job) {
    vars.set("NOMAD_ALLOC_ID", alloc.id);
    vars.set("NOMAD_SHORT_ALLOC_ID", alloc.id.short());
    vars.set("NOMAD_ALLOC_NAME", alloc.name());
    vars.set("NOMAD_ALLOC_INDEX", alloc.slot.index());
    vars.set("NOMAD_GROUP_NAME", &alloc.group);
    vars.set("NOMAD_JOB_ID", &job.id);
    vars.set("NOMAD_JOB_NAME", &job.name);
    if !job.parent_id.is_empty() {
        vars.set("NOMAD_JOB_PARENT_ID", &job.parent_id);
    }
    vars.set("NOMAD_NAMESPACE", &alloc.job.namespace);
    vars.set("NOMAD_DC", &vars.node.datacenter);
    vars.set("NOMAD_REGION", vars.region);
}

fn of_its_own(vars: &mut Variables<'_>, scope: Scope<'_>) {
    let Scope { alloc, task, .. } = scope;
    vars.set("NOMAD_TASK_NAME", &task.name);
    let cores: Vec<_> = alloc.extras.cores_of(&task.name).map(|core| core.to_string()).collect();
    if !cores.is_empty() {
        vars.set("NOMAD_CPU_CORES", cores.join(","));
    }
    let resources = super::granted(scope);
    let limits = [
        ("NOMAD_CPU_LIMIT", i64::from(resources.cpu)),
        ("NOMAD_MEMORY_LIMIT", resources.memory_mb.into()),
        ("NOMAD_MEMORY_MAX_LIMIT", resources.memory_max_mb.into()),
    ];
    for (name, limit) in limits.into_iter().filter(|&(_, limit)| limit != 0) {
        vars.set(name, limit);
    }
}

fn folders(vars: &mut Variables<'_>, settings: &Settings, scope: Scope<'_>) {
    let (root, task) = match scope.task.driver == DriverKind::RawExec.name() {
        false => (PathBuf::from("/"), PathBuf::from("/")),
        true => {
            let root = settings.client.alloc_dir.join(scope.alloc.id.to_string());
            (root.clone(), root.join(scope.task.name.as_str()))
        }
    };
    vars.set("NOMAD_ALLOC_DIR", root.join("alloc").display());
    vars.set("NOMAD_TASK_DIR", task.join("local").display());
    vars.set("NOMAD_SECRETS_DIR", task.join("secrets").display());
    vars.set("NOMAD_UNIX_ADDR", format_args!("unix://{}", task.join("secrets/api.sock").display()));
}

fn ports(vars: &mut Variables<'_>, alloc: &Allocation, task: Option<&Task>) {
    for port in &alloc.ports {
        let other = port.task.as_ref().filter(|owner| task.is_none_or(|task| **owner != task.name));
        let label = other.map_or(port.label.clone(), |owner| format!("{owner}_{}", port.label));
        let mut set = |what: &str, value: String| vars.set(&format!("NOMAD_{what}_{label}"), value);
        let address = SocketAddr::new(port.address, port.number);
        set("IP", port.address.to_string());
        set("ADDR", address.to_string());
        if other.is_some() {
            set("PORT", port.number.to_string());
            continue;
        }
        let inside = port.to.unwrap_or(port.number);
        set("PORT", inside.to_string());
        set("ALLOC_PORT", inside.to_string());
        set("HOST_IP", port.address.to_string());
        set("HOST_ADDR", address.to_string());
        set("HOST_PORT", port.number.to_string());
    }
}

fn meta(vars: &mut Variables<'_>, job: &Job, group: &Group, task: Option<&Task>) {
    let optional = job.parameterized.iter().flat_map(|rules| &rules.meta_optional);
    let blank = optional.filter(|_| job.dispatched).map(|key| (key.clone(), String::new()));
    let given = [&job.meta, &group.meta].into_iter().chain(task.map(|task| &task.meta)).flatten();
    let given = given.map(|(key, value)| (vars.in_text(key), vars.in_text(value)));
    for (key, value) in blank.chain(given).collect::<Vec<_>>() {
        vars.set(&format!("NOMAD_META_{}", key.to_uppercase()), &value);
        vars.set(&format!("NOMAD_META_{key}"), value);
    }
}

/// An entry may name another of the block. If that also has a value outside the block, as in
/// `PATH = "${PATH}:/opt/bin"`, the outer one is meant.
fn env_block(vars: &mut Variables<'_>, Scope { task, .. }: Scope<'_>) {
    let resolve = |vars: &Variables<'_>| -> Vec<_> {
        let entries = task.env.iter();
        entries.map(|(name, value)| (env_name(&vars.in_text(name)), vars.in_text(value))).collect()
    };
    let mut with_siblings = Variables {
        env: resolve(vars).into_iter().collect(),
        secrets: vars.secrets.clone(),
        ..*vars
    };
    with_siblings.env.retain(|name, value| !value.contains(&format!("${{{name}}}")));
    with_siblings.env.extend(vars.env.clone());
    vars.env.extend(resolve(&with_siblings));
}

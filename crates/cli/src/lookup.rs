//! From what the user typed to the one thing that it names.

use herder_sdk::{Allocation, Client, Request};
use herder_wire::{
    AllocationStub, Deployment, Evaluation, JobStub, NodeStub, ScalingPolicyListStub, Volume,
};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::{Result, fail, usage};
use crate::output::units::Detail;
use crate::output::{Page, Table};
use crate::views;

const SHORT_ID: usize = 8;
const WHOLE_ID: usize = 36;

/// Ambiguous things are shown with whole ids, since the short ones may be what is ambiguous.
const IN_FULL: Detail = Detail { verbose: true };

/// A job's id, and a client for its namespace. An exact id wins over longer ones.
pub async fn job(client: &Client, prefix: &str) -> Result<(Client, String)> {
    job_among(client, prefix, |_| true).await
}

/// As [`job`], but a shortened id means a job that `suits`, if it can: a parent, not its children.
pub async fn job_among(
    client: &Client,
    prefix: &str,
    suits: fn(&JobStub) -> bool,
) -> Result<(Client, String)> {
    let prefix = prefix.trim();
    if prefix.is_empty() {
        return fail("the job's id is empty");
    }
    let mut jobs = match client.jobs().param("prefix", prefix).await {
        // A token may be allowed to use a job but not to list jobs.
        Err(error) if error.is_forbidden() => return Ok((client.clone(), prefix.to_owned())),
        jobs => jobs?,
    };
    if jobs.iter().any(|job| job.id == prefix) {
        jobs.retain(|job| job.id == prefix);
    } else if jobs.iter().any(suits) {
        jobs.retain(suits);
    }
    let job: JobStub = only(jobs, "job", prefix, |jobs| views::job::list(jobs, true))?;
    Ok((client.in_namespace(&job.namespace), job.id))
}

pub async fn allocation(client: &Client, prefix: &str) -> Result<String> {
    let table = |all: &[AllocationStub]| views::allocation::list(all, IN_FULL);
    by_id(client.allocations(), "allocation", prefix, |one| &one.id, table).await
}

pub async fn node(client: &Client, prefix: &str) -> Result<String> {
    let table = |all: &[NodeStub]| views::node::list(all, IN_FULL, false, None);
    by_id(client.nodes(), "node", prefix, |one| &one.id, table).await
}

pub async fn evaluation(client: &Client, prefix: &str) -> Result<String> {
    let table = |all: &[Evaluation]| views::evaluation::list(all, IN_FULL);
    by_id(client.evaluations(), "evaluation", prefix, |one| &one.id, table).await
}

pub async fn deployment(client: &Client, prefix: &str) -> Result<String> {
    let table = |all: &[Deployment]| views::deployment::list(all, IN_FULL);
    by_id(client.deployments(), "deployment", prefix, |one| &one.id, table).await
}

/// A deployment's id, and a client for its namespace.
pub async fn deployment_at_home(client: &Client, prefix: &str) -> Result<(Client, String)> {
    let deployment = client.deployment(&deployment(client, prefix).await?).await?;
    Ok((client.in_namespace(&deployment.namespace), deployment.id))
}

/// An allocation, and a client for its namespace.
pub async fn whole_allocation(client: &Client, prefix: &str) -> Result<(Client, Allocation)> {
    let allocation = client.allocation(&allocation(client, prefix).await?).await?;
    Ok((client.in_namespace(&allocation.namespace), allocation))
}

pub async fn scaling_policy(client: &Client, prefix: &str) -> Result<String> {
    let table = |all: &[ScalingPolicyListStub]| views::scaling::policies(all, IN_FULL);
    by_id(client.scaling_policies(), "policy", prefix, |one| &one.id, table).await
}

pub async fn root_key(client: &Client, prefix: &str) -> Result<String> {
    let table = |all: &[_]| views::variable::keys(all, IN_FULL);
    by_id(client.root_keys(), "root key", prefix, |one| &one.key_id, table).await
}

/// With `-namespace '*'`, a client for the one namespace that has this service.
pub async fn home_of_service(client: Client, name: &str) -> Result<Client> {
    if client.namespace() != Some("*") {
        return Ok(client);
    }
    let mut homes = client.services().await?;
    homes.iter_mut().for_each(|home| home.services.retain(|one| one.service_name == name));
    homes.retain(|home| !home.services.is_empty());
    match &homes[..] {
        [] => Ok(client),
        [home] => Ok(client.in_namespace(&home.namespace)),
        _ => {
            let table = Page::default().table(views::service::names(&homes, true)).render(false);
            fail(format!("{name:?} is in more than one namespace; give -namespace\n\n{table}"))
        }
    }
}

pub async fn namespace(client: &Client, prefix: &str) -> Result<String> {
    by_name(client.namespaces(), "namespace", prefix, |one| &one.name, views::cluster::namespaces)
        .await
}

pub async fn node_pool(client: &Client, prefix: &str) -> Result<String> {
    by_name(client.node_pools(), "node pool", prefix, |one| &one.name, views::cluster::pools).await
}

/// Where version `number` is among a job's `versions`.
pub fn version(job: &str, versions: &[Value], number: u64) -> Result<usize> {
    let Some(place) = versions.iter().position(|job| job["Version"] == number) else {
        let kept: Vec<_> = versions.iter().map(|job| job["Version"].to_string()).collect();
        return fail(format!("job {job:?} has no version {number}; it has: {}", kept.join(", ")));
    };
    Ok(place)
}

/// The number of the job's version that has this tag.
pub async fn tagged(client: &Client, job: &str, name: &str) -> Result<u64> {
    let versions = client.job_versions(job).await?.versions;
    let tags = versions.iter().filter_map(|it| Some((&*it.version_tag.as_ref()?.name, it.version)));
    let tags: Vec<_> = tags.collect();
    match tags.iter().find(|(tag, _)| *tag == name) {
        Some((_, number)) => Ok(*number),
        None if tags.is_empty() => fail(format!("job {job:?} has no tag {name:?}, nor any other")),
        None => {
            let all = Vec::from_iter(tags.iter().map(|(tag, _)| *tag)).join(", ");
            fail(format!("job {job:?} has no tag {name:?}; it has: {all}"))
        }
    }
}

/// A volume, and a client for its namespace. Since a slip may delete data, a name must be whole,
/// and an id as long as in a list: `db` may be a name that is gone, and the start of an id.
pub async fn volume(client: &Client, given: &str) -> Result<(Client, Volume)> {
    let (given, table) = (given.trim(), |all: &[Volume]| views::volume::list(all, IN_FULL));
    let mut named = match client.volumes().param("prefix", given).await {
        // A token may be allowed to delete a volume but not to list volumes.
        Err(error) if error.is_forbidden() => Vec::new(),
        found => found?,
    };
    named.retain(|one| one.name == given);
    let id = if !named.is_empty() {
        only(named, "volume", given, table)?.id
    } else if given.len() >= SHORT_ID && whole_bytes(&given.to_ascii_lowercase()).is_some() {
        by_id(client.volumes(), "volume", given, |one| &one.id, table).await?
    } else {
        return fail(format!(
            "no volume is named {given:?}; give a name, or {SHORT_ID} characters of an id, from \
             `herder volume status`"
        ));
    };
    let volume = client.volume(&id).await?;
    Ok((client.in_namespace(&volume.namespace), volume))
}

/// A claim's id, and a client for its namespace.
pub async fn volume_claim(client: &Client, prefix: &str) -> Result<(Client, String)> {
    let table = |all: &[_]| views::volume::claims(all, IN_FULL);
    let id = by_id(client.volume_claims(), "volume claim", prefix, |one| &one.id, table).await?;
    let found = client.volume_claims().param("prefix", &id).await?;
    let claim = only(found, "volume claim", &id, table)?;
    Ok((client.in_namespace(&claim.namespace), id))
}

async fn by_name<T: DeserializeOwned + 'static>(
    list: Request<Vec<T>>,
    noun: &str,
    prefix: &str,
    name: fn(&T) -> &String,
    table: fn(&[T]) -> Table,
) -> Result<String> {
    let found = list.param("prefix", prefix).await?;
    if found.iter().any(|one| name(one) == prefix) {
        return Ok(prefix.to_owned());
    }
    if found.is_empty() {
        return fail(format!("no {noun} has a name that starts with {prefix:?}"));
    }
    only(found, noun, prefix, table).map(|one| name(&one).clone())
}

async fn by_id<T: DeserializeOwned + 'static>(
    list: Request<Vec<T>>,
    noun: &str,
    prefix: &str,
    id: fn(&T) -> &String,
    table: impl Fn(&[T]) -> Table,
) -> Result<String> {
    let prefix = prefix.trim().to_ascii_lowercase();
    if prefix.len() < 2 {
        return fail(format!("give at least two characters of the {noun}'s id"));
    }
    let mut found = match whole_bytes(&prefix) {
        Some(whole) if whole.len() == WHOLE_ID => return Ok(prefix),
        Some(even) => list.param("prefix", even).await?,
        None => Vec::new(),
    };
    found.retain(|one| id(one).starts_with(&prefix));
    only(found, noun, &prefix, table).map(|one| id(&one).clone())
}

/// Nomad searches by bytes, so it needs an even number of digits. `None` if no id starts so.
fn whole_bytes(prefix: &str) -> Option<&str> {
    let fits = |(at, c): (usize, char)| match at {
        8 | 13 | 18 | 23 => c == '-',
        _ => at < WHOLE_ID && c.is_ascii_hexdigit(),
    };
    let odd = prefix.chars().filter(|&c| c != '-').count() % 2;
    prefix.char_indices().all(fits).then(|| prefix[..prefix.len() - odd].trim_end_matches('-'))
}

fn only<T>(
    mut found: Vec<T>,
    noun: &str,
    prefix: &str,
    table: impl Fn(&[T]) -> Table,
) -> Result<T> {
    match found.len() {
        0 => fail(format!("no {noun} has an id that starts with {prefix:?}")),
        1 => Ok(found.remove(0)),
        _ => ambiguous(&format!("more than one {noun}"), prefix, table(&found)),
    }
}

fn ambiguous<T>(several: &str, prefix: &str, table: Table) -> Result<T> {
    let table = Page::default().table(table).render(false);
    fail(format!("{prefix:?} fits {several}; give more of the id\n\n{table}"))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Job,
    Allocation,
    Node,
    Evaluation,
    Deployment,
}

/// The kind and the id of whatever `prefix` names.
pub async fn anything(client: &Client, prefix: &str) -> Result<(Kind, String)> {
    choose(candidates(client, prefix).await?, prefix)
}

pub async fn candidates(client: &Client, prefix: &str) -> Result<Vec<(Kind, String)>> {
    if prefix.is_empty() {
        return fail("the id is empty");
    }
    let kinds = [
        ("jobs", Kind::Job),
        ("allocs", Kind::Allocation),
        ("nodes", Kind::Node),
        ("evals", Kind::Evaluation),
        ("deployment", Kind::Deployment),
    ];
    let mut matches = client.search("all", prefix).await?.matches;
    let mut found = Vec::new();
    for (context, kind) in kinds {
        let ids = matches.remove(context).unwrap_or_default().into_iter();
        found.extend(ids.filter(|id| id.starts_with(prefix)).map(|id| (kind, id)));
    }
    Ok(found)
}

pub fn choose(mut found: Vec<(Kind, String)>, prefix: &str) -> Result<(Kind, String)> {
    if let Some(exact) = found.iter().position(|(_, id)| id == prefix) {
        return Ok(found.remove(exact));
    }
    match found.len() {
        0 => fail(format!(
            "no job, allocation, node, evaluation or deployment has an id that starts with {prefix:?}"
        )),
        1 => Ok(found.remove(0)),
        _ => {
            let table = Table::of(&found).column("Kind", |one| format!("{:?}", one.0));
            ambiguous("several things", prefix, table.column("ID", |one| &one.1).done())
        }
    }
}

/// The flags of the commands that reach into an allocation.
#[derive(clap::Args)]
pub struct Target {
    /// Take the first argument as a job, and use its newest running allocation
    #[arg(long)]
    job: bool,
    /// With -job, use an allocation of this group
    #[arg(long, requires = "job")]
    group: Option<String>,
}

impl Target {
    /// The allocation, and a client for its namespace. With `-job`, it is one that has `task`.
    pub async fn find(
        &self,
        client: &Client,
        prefix: &str,
        task: Option<&str>,
    ) -> Result<(Client, Allocation)> {
        let id = if self.job {
            let (client, job) = job(client, prefix).await?;
            let mut all = client.job_allocations(&job).await?;
            all.retain(|one| self.group.as_ref().is_none_or(|group| one.task_group == *group));
            let best = all.into_iter().max_by_key(|one| {
                let has_task = task.is_some_and(|task| one.task_states.contains_key(task));
                (has_task, one.client_status == "running", one.create_index)
            });
            match (best, &self.group) {
                (Some(best), _) => best.id,
                (None, Some(group)) => {
                    return fail(format!("job {job:?} has no allocation of a group {group:?}"));
                }
                (None, None) => {
                    return fail(format!("job {job:?} has no allocation; `herder why` says why"));
                }
            }
        } else {
            prefix.to_owned()
        };
        whole_allocation(client, &id).await
    }
}

/// The task that was named, or the only one.
pub fn task(allocation: &Allocation, name: Option<&str>) -> Result<String> {
    let group = allocation.job.as_ref().and_then(|job| job.group(&allocation.task_group));
    let tasks: Vec<_> = group.iter().flat_map(|g| &g.tasks).map(|t| t.name.as_str()).collect();
    let (short, all) = (Detail::default().id(&allocation.id), tasks.join(", "));
    match (name, &tasks[..]) {
        (Some(name), _) if tasks.contains(&name) => Ok(name.to_owned()),
        (Some(name), _) => fail(format!("allocation {short} has no task {name:?}; it has: {all}")),
        (None, [only]) => Ok((*only).to_owned()),
        (None, _) => {
            fail(format!("allocation {short} has several tasks; name one with -task: {all}"))
        }
    }
}

/// The task that was named, or else the empty name that stands for all of them.
pub fn task_if_named(allocation: &Allocation, name: Option<String>) -> Result<String> {
    name.map_or(Ok(String::new()), |name| task(allocation, Some(&name)))
}

/// The arguments of the commands that change one node.
#[derive(clap::Args)]
pub struct WhichNode {
    /// Take the node of the agent that is asked
    #[arg(long = "self", conflicts_with = "node")]
    own: bool,
    node: Option<String>,
}

impl WhichNode {
    pub async fn find(&self, client: &Client) -> Result<String> {
        match &self.node {
            Some(prefix) => node(client, prefix).await,
            None if self.own => own_node(client).await,
            None => usage("give a node's id, or -self"),
        }
    }

    pub fn is_shortened(&self, id: &str) -> bool {
        self.node.as_ref().is_some_and(|given| !given.trim().eq_ignore_ascii_case(id))
    }
}

pub async fn node_if_named(client: &Client, prefix: Option<String>) -> Result<Option<String>> {
    match prefix {
        Some(prefix) => node(client, &prefix).await.map(Some),
        None => Ok(None),
    }
}

pub async fn own_node(client: &Client) -> Result<String> {
    let mut stats = client.agent_self().await?.stats;
    match stats.remove("client").and_then(|mut client| client.remove("node_id")) {
        Some(id) => Ok(id),
        None => fail("this agent is not a client, so it has no node; give a node's id instead"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prefixes_are_cut_to_whole_bytes() {
        let id = "0f3c9a1e-5b7d-4c2a-9e60-81d2b4a7c3f5";
        let cases = [
            ("0f", Some("0f")),
            ("0f3", Some("0f")),
            ("0f3c9a1e-", Some("0f3c9a1e")),
            ("0f3c9a1e-5", Some("0f3c9a1e")),
            (id, Some(id)),
            (&format!("{id}0"), None),
            ("0f-3", None),
            ("web", None),
            ("0é", None),
        ];
        for (prefix, want) in cases {
            assert_eq!(whole_bytes(prefix), want, "{prefix}");
        }
    }
}

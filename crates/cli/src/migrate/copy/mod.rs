//! Bringing a cluster's objects over. Each is read from both sides, and written only if they differ.

mod jobs;
mod ledger;
mod objects;
mod scheduler;
mod variables;
mod volumes;

use herder_sdk::Client;
use herder_wire::RaftConfiguration;

pub use self::ledger::Ledger;
use self::ledger::{Action, Entry};
use super::source::Source;
use crate::error::{Result, fail};
use crate::output::Ui;

/// Each comes after those that it refers to.
pub static PARTS: [&str; 11] = [
    "namespaces",
    "node-pools",
    "scheduler",
    "policies",
    "roles",
    "tokens",
    "auth-methods",
    "binding-rules",
    "variables",
    "volumes",
    "jobs",
];

/// Not `Debug`, for the token.
#[derive(Default)]
pub struct Orders {
    pub dry_run: bool,
    pub overwrite: bool,
    pub start: Vec<String>,
    pub start_services: bool,
    pub vault_token: Option<String>,
}

pub struct Copier {
    source: Source,
    target: Client,
    orders: Orders,
}

impl Copier {
    /// Makes sure that the target is herder and is not the source, under whatever address.
    pub async fn new(ui: Ui, source: Source, target: Client, orders: Orders) -> Result<Self> {
        match target.in_namespace("default").failures().param("per_page", 1).await {
            Err(error) if error.is_not_found() => {
                return fail(
                    "the target is not a herder agent; -address or NOMAD_ADDR must name herder, \
                     and -from Nomad",
                );
            }
            Err(error) => return fail(format!("cannot use the target: {error}")),
            Ok(_) => {}
        }
        source.greet(ui).await?;
        let raft = ["operator", "raft", "configuration"];
        if let Ok(theirs) = source.read::<RaftConfiguration>(&raft).await {
            let ours = target.get::<RaftConfiguration>(&raft).await?.servers;
            if theirs.servers.iter().any(|their| ours.iter().any(|our| our.id == their.id)) {
                return fail("-from and -address name the same cluster");
            }
        }
        let copier = Self { source, target, orders };
        copier.check_named_jobs().await?;
        Ok(copier)
    }

    /// One bad object fails only itself, and a list that cannot be read only its part.
    pub async fn copy(&self, part: &'static str) -> Vec<Entry> {
        let copied = match objects::KINDS.iter().find(|kind| kind.part == part) {
            Some(kind) => self.objects(kind).await,
            None if part == "scheduler" => self.scheduler().await,
            None if part == "variables" => self.variables().await,
            None if part == "volumes" => self.volumes().await,
            None => self.jobs().await,
        };
        copied.unwrap_or_else(|error| vec![Entry::of(part, "*".to_owned(), Err(error))])
    }

    /// Every write goes through here.
    async fn write<T>(
        &self,
        write: impl AsyncFnOnce() -> herder_sdk::Result<T>,
    ) -> Result<Option<T>> {
        if self.orders.dry_run { Ok(None) } else { Ok(Some(write().await?)) }
    }
}

/// What was done with an object, and what its owner should know.
type Done = Result<(Action, Vec<String>)>;

fn plainly(action: Action) -> Done {
    Ok((action, Vec::new()))
}

fn because(action: Action, why: &str) -> Done {
    Ok((action, vec![why.to_owned()]))
}

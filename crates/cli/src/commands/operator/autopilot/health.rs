use herder_wire::ClusterHealth;
use serde::Deserialize;
use serde_json::Value;

use crate::context::Context;
use crate::error::{Attempt, Outcome};
use crate::frame::Command;
use crate::output::{Format, Page, Table, units};

/// Say whether the servers are healthy, and how many of them may fail
///
/// The exit code is 1 if one of them is not healthy.
#[derive(clap::Args)]
pub struct Health {
    #[command(flatten)]
    format: Format,
}

impl Command for Health {
    async fn run(self, context: &Context) -> Outcome {
        let reply: Value = context.client()?.autopilot_health().await?;
        let health = ClusterHealth::deserialize(&reply).to("read the servers' health")?;
        match self.format.is_chosen() {
            true => self.format.print(context.ui, &reply).map(drop)?,
            false => context.ui.print(&page(&health))?,
        }
        Ok(u8::from(!health.healthy))
    }
}

fn page(health: &ClusterHealth) -> Page {
    let servers = Table::of(&health.servers)
        .column("ID", |it| &it.id)
        .column("Name", |it| &it.name)
        .column("Address", |it| &it.address)
        .column("Status", |it| &it.serf_status)
        .column("Leader", |it| it.leader)
        .column("Voter", |it| it.voter)
        .column("Healthy", |it| it.healthy)
        .column("Last Contact", |it| it.last_contact.0)
        .column("Last Index", |it| it.last_index)
        .column("Stable Since", |it| units::time(it.stable_since));
    // Not aligned, since scripts look for these lines as Nomad prints them.
    let mut page = Page::default();
    page.line(format!("Healthy: {}", health.healthy));
    page.line(format!("FailureTolerance: {}", health.failure_tolerance));
    page.section("Servers").table(servers.done());
    page
}

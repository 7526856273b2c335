use crate::context::Context;
use crate::error::Outcome;
use crate::frame::Command;
use crate::output::units::Detail;
use crate::output::{Format, Page, Paging};
use crate::{lookup, views};

/// List a job's deployments
#[derive(clap::Args)]
pub struct Deployments {
    /// Show only the latest, in full
    #[arg(long, conflicts_with_all = Paging::FLAGS)]
    latest: bool,
    /// Include those of an earlier job that had the same id and was purged
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    detail: Detail,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    paging: Paging,
    job: String,
}

impl Command for Deployments {
    async fn run(self, context: &Context) -> Outcome {
        let (client, id) = lookup::job(&context.client()?, &self.job).await?;
        let (ui, none) = (context.ui, "No deployments found");
        if !self.latest {
            let view = async |all: Vec<_>| {
                Ok(Page::list(views::deployment::list(&all, self.detail), none))
            };
            let request = client.job_deployments(&id).param("all", self.all);
            return self.paging.list(ui, &self.format, request, view).await;
        }
        if self.format.is_chosen() {
            return self.format.fetch(ui, client.latest_deployment(&id)).await;
        }
        match client.latest_deployment(&id).await? {
            Some(latest) => ui.print(&views::deployment::status(&latest, self.detail))?,
            None => ui.say(none)?,
        }
        Ok(0)
    }
}

use crate::context::Context;
use crate::error::Outcome;
use crate::frame::Command;
use crate::output::units::Detail;
use crate::output::{Format, Page, Paging};
use crate::{lookup, views};

/// List the claims that keep allocations with their sticky volumes
#[derive(clap::Args)]
pub struct List {
    /// List only those of this job
    #[arg(long, value_name = "JOB")]
    job: Option<String>,
    /// List only those of groups with this name
    #[arg(long, value_name = "GROUP")]
    group: Option<String>,
    /// List only those of volumes with this name
    #[arg(long, value_name = "NAME")]
    volume_name: Option<String>,
    #[command(flatten)]
    detail: Detail,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    paging: Paging,
    /// List only those whose id starts so
    claim: Option<String>,
}

impl Command for List {
    async fn run(self, context: &Context) -> Outcome {
        let list = (context.client()?.volume_claims())
            .param_if("prefix", self.claim)
            .param_if("job_id", self.job)
            .param_if("task_group", self.group)
            .param_if("volume_name", self.volume_name);
        let view = async |all: Vec<_>| {
            Ok(Page::list(views::volume::claims(&all, self.detail), "No volume claims"))
        };
        self.paging.list(context.ui, &self.format, list, view).await
    }
}

/// Let an allocation's successor take another volume, and leave its data behind
#[derive(clap::Args)]
pub struct Delete {
    /// Do not ask first
    #[arg(long = "y")]
    yes: bool,
    claim: String,
}

impl Command for Delete {
    async fn run(self, context: &Context) -> Outcome {
        let ui = context.ui;
        let (client, id) = lookup::volume_claim(&context.client()?, &self.claim).await?;
        if !self.yes && !ui.confirm("Its next allocation may start without its data. Go on?")? {
            return ui.say("The claim was kept").map(|()| 1);
        }
        client.delete_volume_claim(&id).await?;
        ui.say(format!("Successfully deleted volume claim {id:?}!")).map(|()| 0)
    }
}

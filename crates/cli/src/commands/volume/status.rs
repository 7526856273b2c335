use crate::context::Context;
use crate::error::Outcome;
use crate::frame::Command;
use crate::output::units::Detail;
use crate::output::{Format, Page, Paging};
use crate::{input, lookup, views};

/// List the dynamic host volumes, or show one
#[derive(clap::Args)]
pub struct Status {
    /// host, which is the only type
    #[arg(long = "type", value_name = "TYPE", value_parser = input::one_of(&["host"]))]
    kind: Option<String>,
    /// List only those of this node
    #[arg(long, value_name = "NODE", conflicts_with = "volume")]
    node: Option<String>,
    /// List only those of this node pool
    #[arg(long, value_name = "POOL", conflicts_with = "volume")]
    node_pool: Option<String>,
    /// Leave out its capabilities and allocations
    #[arg(long)]
    short: bool,
    #[command(flatten)]
    detail: Detail,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    paging: Paging,
    /// Its name, or at least 8 characters of its id
    #[arg(conflicts_with_all = Paging::FLAGS)]
    volume: Option<String>,
}

impl Command for Status {
    async fn run(self, context: &Context) -> Outcome {
        let (ui, client, detail) = (context.ui, context.client()?, self.detail);
        let Some(prefix) = &self.volume else {
            let node = lookup::node_if_named(&client, self.node).await?;
            let list = client.volumes().param_if("node_id", node);
            let view = async |all: Vec<_>| {
                Ok(Page::list(views::volume::list(&all, detail), "No dynamic host volumes"))
            };
            let list = list.param_if("node_pool", self.node_pool);
            return self.paging.list(ui, &self.format, list, view).await;
        };
        let (client, volume) = lookup::volume(&client, prefix).await?;
        if self.format.is_chosen() {
            return self.format.fetch(ui, client.volume(&volume.id)).await;
        }
        let page = match self.short {
            true => views::volume::header(&volume),
            false => views::volume::details(&volume, detail),
        };
        ui.print(&page).map(|()| 0)
    }
}

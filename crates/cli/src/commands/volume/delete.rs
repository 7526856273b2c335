use crate::context::Context;
use crate::error::Outcome;
use crate::frame::Command;
use crate::{input, lookup};

/// Delete a host volume that no allocation uses, with its data
///
/// The data of a volume that was registered stays.
#[derive(clap::Args)]
pub struct Delete {
    /// host, which is the only type
    #[arg(long = "type", value_name = "TYPE", value_parser = input::one_of(&["host"]))]
    kind: Option<String>,
    /// If its node is down or gone, forget the volume and leave its data
    #[arg(long)]
    force: bool,
    /// Its name, or at least 8 characters of its id
    volume: String,
}

impl Command for Delete {
    async fn run(self, context: &Context) -> Outcome {
        let (client, volume) = lookup::volume(&context.client()?, &self.volume).await?;
        client.delete_volume(&volume.id, self.force).await?;
        context.ui.say(format!("Successfully deleted volume {:?}!", volume.id)).map(|()| 0)
    }
}

use herder_wire::TagVersionRequest;

use crate::context::Context;
use crate::error::{Outcome, usage};
use crate::frame::Command;
use crate::lookup;

/// Give a version of a job a name, which keeps it until the tag is unset
///
/// `job revert` and `job history` take the name in place of the version's number. To `job revert`, a number is always a version.
#[derive(clap::Args)]
pub struct Apply {
    /// The tag; no other version of the job may have it
    #[arg(long)]
    name: String,
    /// A note that `job history` shows
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// The version; the default is the current one
    #[arg(long, value_name = "NUMBER")]
    version: Option<u64>,
    job: String,
}

impl Command for Apply {
    async fn run(self, context: &Context) -> Outcome {
        let Self { name, description, version, job } = self;
        if matches!(name.as_str(), "" | "." | "..") {
            return usage("-name needs a word that cannot be taken for a path");
        }
        let (client, id) = lookup::job(&context.client()?, &job).await?;
        let version = match version {
            Some(number) => number,
            None => client.job(&id).await?.version,
        };
        let description = description.unwrap_or_default();
        let request = TagVersionRequest { version: Some(version), description };
        client.tag_job(&id, &name, &request).await?;
        context.ui.say(format!("Job version {version} tagged with name {name:?}")).map(|()| 0)
    }
}

/// Take a tag off a version of a job
#[derive(clap::Args)]
pub struct Unset {
    /// The tag
    #[arg(long)]
    name: String,
    job: String,
}

impl Command for Unset {
    async fn run(self, context: &Context) -> Outcome {
        let (client, id) = lookup::job(&context.client()?, &self.job).await?;
        // An empty name or a dot would not stay a part of the address.
        lookup::tagged(&client, &id, &self.name).await?;
        client.untag_job(&id, &self.name).await?;
        context.ui.say(format!("Tag {:?} removed from job {id:?}", self.name)).map(|()| 0)
    }
}

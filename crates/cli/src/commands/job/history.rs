use herder_wire::{JobOutline, JobVersionsResponse};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::context::Context;
use crate::error::{Attempt, Outcome};
use crate::frame::Command;
use crate::output::units;
use crate::output::{Format, Page};
use crate::{lookup, views};

/// List a job's versions, newest first
#[derive(clap::Args)]
pub struct History {
    /// Show how each version differs from the one before it
    #[arg(long = "p", conflicts_with = "Format")]
    diffs: bool,
    /// With -p, compare each version with the one that has this tag
    #[arg(long, value_name = "TAG", requires = "diffs")]
    diff_tag: Option<String>,
    /// With -p, compare each version with this one
    #[arg(long, value_name = "NUMBER", requires = "diffs", conflicts_with = "diff_tag")]
    diff_version: Option<u64>,
    /// Print each version's whole job
    #[arg(long, conflicts_with_all = ["diffs", "Format"])]
    full: bool,
    /// Show only this version
    #[arg(long, value_name = "NUMBER")]
    version: Option<u64>,
    #[command(flatten)]
    format: Format,
    job: String,
}

impl Command for History {
    async fn run(self, context: &Context) -> Outcome {
        let (client, id) = lookup::job(&context.client()?, &self.job).await?;
        let request = client
            .job_versions(&id)
            .param("diffs", self.diffs)
            .param_if("diff_tag", self.diff_tag.as_ref())
            .param_if("diff_version", self.diff_version);
        let JobVersionsResponse::<Value> { mut versions, diffs, .. } = request.read_as().await?;
        versions.iter_mut().for_each(super::inspect::respell_links);
        let shown = match self.version {
            Some(number) => {
                let place = lookup::version(&id, &versions, number)?;
                place..place + 1
            }
            None => 0..versions.len(),
        };
        if self.format.is_chosen() {
            let value =
                if self.version.is_some() { json!(versions[shown.start]) } else { json!(versions) };
            return self.format.print(context.ui, &value);
        }
        let mut page = Page::default();
        for place in shown {
            let job = JobOutline::deserialize(&versions[place]).to("read the job")?;
            let tag = job
                .version_tag
                .into_iter()
                .flat_map(|tag| [("Tag Name", tag.name), ("Tag Description", tag.description)]);
            let fields = [
                ("Version", job.version.to_string()),
                ("Stable", job.stable.to_string()),
                ("Submit Date", units::time(job.submit_time)),
            ];
            page.gap().fields(fields.into_iter().chain(tag.filter(|(_, text)| !text.is_empty())));
            if let Some(diff) = diffs.get(place) {
                page.line("Diff        =").append(0, &views::diff::job(diff, false));
            }
            if self.full {
                page.line("Full        =").json(&versions[place])?;
            }
        }
        context.ui.print(&page).map(|()| 0)
    }
}

use herder_sdk::Client;
use herder_wire::{JobSubmission, JobVersionsResponse};
use serde_json::{Value, json};

use crate::context::Context;
use crate::error::{Outcome, Result, fail, usage};
use crate::frame::Command;
use crate::lookup;
use crate::output::units::quoted;
use crate::output::{Format, Page, Style};

/// Print a job as the servers hold it
///
/// The output can be given to `job run -json`. With -json or -t the job is not wrapped in {"Job": …}.
#[derive(clap::Args)]
pub struct Inspect {
    /// Print this version, not the latest
    #[arg(long, value_name = "NUMBER")]
    version: Option<u64>,
    /// Print the file that was submitted
    #[arg(long, conflicts_with_all = ["json", "template"])]
    hcl: bool,
    /// With -hcl, also print the values of -var and -var-file, on standard error
    #[arg(long, requires = "hcl")]
    with_vars: bool,
    #[command(flatten)]
    format: Format,
    job: Option<String>,
}

impl Command for Inspect {
    async fn run(self, context: &Context) -> Outcome {
        let (ui, client) = (context.ui, context.client()?);
        let (client, id) = match &self.job {
            Some(prefix) => lookup::job(&client, prefix).await?,
            None if self.format.is_chosen() => return self.format.fetch(ui, client.jobs()).await,
            None => return usage("<JOB> is missing"),
        };
        if self.hcl {
            let submission = submission(&client, &id, self.version).await?;
            ui.write(&submission.source)?;
            if self.with_vars {
                ui.note(&variables(&submission));
            }
            return Ok(0);
        }
        let mut job = match self.version {
            Some(version) => at_version(&client, &id, version).await?,
            None => client.job(&id).read_as().await?,
        };
        respell_links(&mut job);
        self.format.print(ui, &if self.format.is_chosen() { job } else { json!({ "Job": job }) })
    }
}

/// An agent says `Url`, but the templates and scripts that read Nomad's commands expect `URL`.
pub(super) fn respell_links(job: &mut Value) {
    let links = job.pointer_mut("/UI/Links").and_then(Value::as_array_mut);
    for link in links.into_iter().flatten().filter_map(Value::as_object_mut) {
        if let Some(url) = link.remove("Url") {
            link.insert("URL".to_owned(), url);
        }
    }
}

async fn at_version(client: &Client, id: &str, version: u64) -> Result<Value> {
    let mut reply: JobVersionsResponse<Value> = client.job_versions(id).read_as().await?;
    Ok(reply.versions.swap_remove(lookup::version(id, &reply.versions, version)?))
}

async fn submission(client: &Client, id: &str, version: Option<u64>) -> Result<JobSubmission> {
    let version = match version {
        Some(version) => version,
        None => client.job(id).await?.version,
    };
    match client.job_submission(id, version).await {
        Err(error) if error.is_not_found() => fail(format!(
            "no file is kept for version {version} of job {id:?}; \
             name another with -version, or leave out -hcl"
        )),
        found => Ok(found?),
    }
}

fn variables(submission: &JobSubmission) -> Page {
    let mut page = Page::default();
    if !submission.variable_flags.is_empty() {
        page.section("Flags");
    }
    for (name, value) in &submission.variable_flags {
        page.line(format!("-var {}", quoted(&format!("{name}={value}"))));
    }
    if !submission.variables.is_empty() {
        page.section("Variable files").text(Style::Plain, &submission.variables);
    }
    page
}

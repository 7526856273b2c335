use herder_linux::now;
use herder_sdk::Client;
use herder_wire::Evaluation;
use serde_json::{Value, json};

use crate::context::Context;
use crate::error::{Outcome, Result};
use crate::frame::Command;
use crate::output::units::{self, Detail};
use crate::output::{Format, Page, Paging, Table};
use crate::{lookup, views, waits};

/// List the jobs, or show one with its allocations and what it waits for
#[derive(clap::Args, Default)]
pub struct Status {
    /// Show only the job's own fields
    #[arg(long)]
    short: bool,
    /// Also list the job's evaluations
    #[arg(long)]
    evals: bool,
    /// Include the allocations of an earlier job that had the same id and was purged
    #[arg(long)]
    all_allocs: bool,
    #[command(flatten)]
    detail: Detail,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    paging: Paging,
    #[arg(conflicts_with_all = Paging::FLAGS)]
    job: Option<String>,
}

impl Command for Status {
    async fn run(self, context: &Context) -> Outcome {
        let (ui, client) = (context.ui, context.client()?);
        let page = match (&self.job, self.format.is_chosen()) {
            (None, false) => {
                let everywhere = client.namespace() == Some("*");
                let view = async |all: Vec<_>| {
                    Ok(Page::list(views::job::list(&all, everywhere), "No running jobs"))
                };
                return self.paging.list(ui, &self.format, client.jobs(), view).await;
            }
            (None, true) => {
                let (jobs, mut all) =
                    (self.paging.narrow(client.jobs()).reply().await?, Vec::new());
                for job in jobs.value {
                    all.push(self.as_json(&client.in_namespace(&job.namespace), &job.id).await?);
                }
                self.format.print(ui, &all.into())?;
                Paging::point_on(ui, jobs.next_token);
                return Ok(0);
            }
            (Some(prefix), is_formatted) => {
                let (client, id) = lookup::job(&client, prefix).await?;
                if is_formatted {
                    return self.format.print(ui, &json!([self.as_json(&client, &id).await?]));
                }
                self.one(&client, &id).await?
            }
        };
        ui.print(&page).map(|()| 0)
    }
}

impl Status {
    pub fn of(job: Option<String>, detail: Detail) -> Self {
        Self { job, detail, ..Self::default() }
    }

    async fn as_json(&self, client: &Client, id: &str) -> Result<Value> {
        let part = |name| client.get::<Value>(&["job", id, name]);
        let (summary, allocations, deployment, evaluations) = tokio::try_join!(
            part("summary").into_future(),
            part("allocations").param("all", self.all_allocs).into_future(),
            part("deployment").into_future(),
            part("evaluations").into_future(),
        )?;
        Ok(json!({
            "Summary": summary,
            "Allocations": allocations,
            "LatestDeployment": deployment,
            "Evaluations": evaluations,
        }))
    }

    async fn one(&self, client: &Client, id: &str) -> Result<Page> {
        let detail = self.detail;
        let job = client.job(id).await?;
        let mut page = views::job::header(&job);
        if self.short {
            return Ok(page);
        }
        if job.periodic.is_some() || job.parameters().is_some() {
            let (summary, children) = tokio::join!(
                client.job_summary(id).into_future(),
                client.jobs().param("prefix", format!("{id}/")).into_future(),
            );
            match children {
                Err(error) if error.is_forbidden() => {
                    page.gap()
                        .line(format!("The jobs that it has launched are not shown. {error}"));
                }
                children => {
                    let mut children = children?;
                    children.retain(|child| child.parent_id == id);
                    page.then(&views::job::children(&job, &summary?, &children));
                }
            }
            waits::explain(&mut page, client, "job", id, detail).await;
            return Ok(page);
        }
        let (summary, allocations, deployment, evaluations) = tokio::try_join!(
            client.job_summary(id).into_future(),
            client.job_allocations(id).param("all", self.all_allocs).into_future(),
            client.latest_deployment(id).into_future(),
            client.job_evaluations(id).into_future(),
        )?;
        page.section("Summary").table(views::job::summary(&summary));
        waits::explain(&mut page, client, "job", id, detail).await;
        if self.evals || detail.verbose {
            page.section("Evaluations").table(views::evaluation::of_one_job(&evaluations, detail));
        }
        page.then(&outlook(&evaluations, detail));
        if let Some(deployment) = deployment {
            page.section("Latest Deployment").fields([
                ("ID", detail.id(&deployment.id)),
                ("Status", &deployment.status),
                ("Description", &deployment.status_description),
            ]);
            page.then(&views::deployment::groups(&deployment));
        }
        let table = views::allocation::list(&allocations, detail);
        page.section("Allocations").append(0, &Page::list(table, "No allocations placed"));
        Ok(page)
    }
}

/// What the scheduler has still to do: placements that are blocked, and ones that are delayed.
fn outlook(evaluations: &[Evaluation], detail: Detail) -> Page {
    let mut page = Page::default();
    let failed = evaluations.iter().filter(|one| !one.failed_tg_allocs.is_empty());
    if evaluations.iter().any(|one| one.status == "blocked")
        && let Some(latest) = failed.max_by_key(|one| one.create_index)
    {
        page.section("Placement Failure");
        page.append(0, &views::placement::failures(&latest.failed_tg_allocs));
    }
    let now = now();
    let is_delayed = |one: &&Evaluation| one.status == "pending" && one.wait_until.0 > now;
    if evaluations.iter().any(|one| is_delayed(&one)) {
        let table = Table::of(evaluations.iter().filter(is_delayed))
            .column("Eval ID", |one| detail.id(&one.id))
            .column("Eval Time", |one| format!("{} from now", units::span(one.wait_until.0 - now)));
        page.section("Future Rescheduling Attempts").table(table.done());
    }
    page
}

//! Following work to its end: an evaluation and its deployment, a drain, a rebalancing, a restart or
//! a batch job.
//!
//! On a terminal the state is redrawn in place. Elsewhere each change is one plain line.

mod drain;
mod lines;
mod rebalance;
mod restart;
mod tasks;

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::ready;
use futures_util::stream::{BoxStream, StreamExt};
use herder_linux::now;
use herder_model::Reason;
use herder_sdk::Client;
use herder_wire::{Deployment, Evaluation, Why};
pub use restart::Restarting;
pub use tasks::Follower;
use tokio::time::{Instant, sleep, timeout};

use crate::error::{Outcome, Result, fail};
use crate::output::units::{self, Detail};
use crate::output::{Live, Page, Style, Ui};
use crate::{views, waits};

/// The exit code when something could not be placed.
pub const UNPLACED: u8 = 2;
const FRAME: Duration = Duration::from_millis(100);
const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
/// How long a failed deployment's rollback may take to appear.
const ROLLBACK_LIMIT: Duration = Duration::from_secs(3);

/// The flags of the commands that end in an evaluation.
#[derive(clap::Args)]
pub struct Follow {
    /// Print the evaluation's id and return at once
    #[arg(long)]
    pub detach: bool,
    #[command(flatten)]
    pub detail: Detail,
}

impl Follow {
    /// As [`Monitor::rollout`]. An empty id means that there was nothing to evaluate.
    pub async fn rollout(&self, ui: Ui, client: &Client, evaluation: &str) -> Outcome {
        match evaluation {
            "" => Ok(0),
            id if self.detach => ui.say(format!("Evaluation ID: {id}")).map(|()| 0),
            id => Monitor::new(ui, client, self.detail).rollout(id).await,
        }
    }
}

fn has_ended(client_status: &str) -> bool {
    matches!(client_status, "complete" | "failed" | "lost")
}

pub fn is_live(desired_status: &str, client_status: &str) -> bool {
    desired_status == "run" && !has_ended(client_status)
}

pub struct Monitor {
    client: Client,
    detail: Detail,
    live: Live,
    started: Instant,
    /// What is being followed, and its state.
    title: String,
    state: Page,
    /// The job's waits, once the job is known.
    whys: Option<BoxStream<'static, (Why, bool)>>,
    why: Why,
    /// The events that were logged, which are not repeated.
    told: BTreeSet<String>,
}

impl Monitor {
    pub fn new(ui: Ui, client: &Client, detail: Detail) -> Self {
        Self {
            client: client.clone(),
            detail,
            live: Live::new(ui),
            started: Instant::now(),
            title: String::new(),
            state: Page::default(),
            whys: None,
            why: Why::default(),
            told: BTreeSet::new(),
        }
    }

    /// Follows an evaluation and then its deployment. The exit code is 1 if either failed, or else
    /// 2 if something could not be placed.
    pub async fn rollout(mut self, evaluation: &str) -> Outcome {
        let (last, code) = self.evaluations(evaluation).await?;
        if !last.deployment_id.is_empty() {
            let outcome = self.deployment(&last.deployment_id).await?;
            return Ok(if outcome == 0 { code } else { outcome });
        }
        if code == UNPLACED || self.is_held(&last.job_id).await {
            self.explain(&last.job_id).await?;
        }
        Ok(code)
    }

    /// Follows an evaluation and those that it leads to. Returns the last, and the exit code.
    pub async fn evaluations(&mut self, first: &str) -> Result<(Evaluation, u8)> {
        let (mut id, mut code) = (first.to_owned(), 0);
        loop {
            let evaluation = self.evaluation(&id).await?;
            if evaluation.status == "failed" {
                code = 1;
            } else if code == 0 && !evaluation.failed_tg_allocs.is_empty() {
                code = UNPLACED;
            }
            if evaluation.next_eval.is_empty() {
                return Ok((evaluation, code));
            }
            id = evaluation.next_eval;
        }
    }

    async fn evaluation(&mut self, id: &str) -> Result<Evaluation> {
        let detail = self.detail;
        let short = detail.id(id);
        self.begin(format!("evaluation {short:?}"))?;
        let ended = |monitor: &mut Self, evaluation: &Evaluation| {
            monitor.watch_waits(&evaluation.namespace, &evaluation.job_id);
            monitor.event(format!("Evaluation triggered by job {:?}", evaluation.job_id))?;
            Ok(matches!(evaluation.status.as_str(), "complete" | "failed" | "canceled"))
        };
        let evaluation = self.until(self.client.evaluation(id).watch(), ended).await?;
        for allocation in self.client.evaluation_allocations(id).await? {
            let is_new = allocation.create_index >= evaluation.create_index;
            self.event(format!(
                "Allocation {:?} {}: node {:?}, group {:?}",
                detail.id(&allocation.id),
                if is_new { "created" } else { "modified" },
                detail.id(&allocation.node_id),
                allocation.task_group
            ))?;
        }
        let finished = format!("Evaluation {short:?} finished with status {:?}", evaluation.status);
        if evaluation.status == "failed" {
            self.headline(Style::Red, format!("{finished}: {}", evaluation.status_description))?;
        } else if evaluation.failed_tg_allocs.is_empty() {
            self.headline(Style::Bold, finished)?;
        } else {
            self.headline(Style::Yellow, finished + " but failed to place all allocations:")?;
            let failures = views::placement::failures(&evaluation.failed_tg_allocs);
            self.live.log(Page::default().append(4, &failures))?;
        }
        if !evaluation.blocked_eval.is_empty() {
            self.event(views::evaluation::rest_is_blocked(&evaluation, detail))?;
        }
        Ok(evaluation)
    }

    /// The exit code is 0 only if the deployment succeeded; a good rollback does not change that.
    pub async fn deployment(&mut self, id: &str) -> Outcome {
        let deployment = self.one_deployment(id).await?;
        if deployment.status == "successful" {
            return Ok(0);
        }
        let reverts = deployment.task_groups.values().any(|group| group.auto_revert);
        if deployment.status == "failed" && reverts {
            let mut latest =
                self.client.latest_deployment(&deployment.job_id).watch().filter_map(|latest| {
                    ready(latest.ok().flatten().filter(|latest| latest.id != deployment.id))
                });
            if let Ok(Some(rollback)) = timeout(ROLLBACK_LIMIT, latest.next()).await {
                self.one_deployment(&rollback.id).await?;
            }
        }
        self.explain(&deployment.job_id).await?;
        Ok(1)
    }

    async fn one_deployment(&mut self, id: &str) -> Result<Deployment> {
        let detail = self.detail;
        self.begin(format!("deployment {:?}", detail.id(id)))?;
        let mut shown = Vec::new();
        let ended = |monitor: &mut Self, deployment: &Deployment| {
            monitor.watch_waits(&deployment.namespace, &deployment.job_id);
            monitor.state = views::deployment::bars(deployment);
            if !monitor.live.redraws() {
                let lines = views::deployment::progress(deployment);
                for line in lines.iter().filter(|line| !shown.contains(*line)) {
                    monitor.log(Style::Plain, "   ", line)?;
                }
                shown = lines;
            }
            Ok(matches!(deployment.status.as_str(), "successful" | "failed" | "cancelled"))
        };
        let deployment = self.until(self.client.deployment(id).watch(), ended).await?;
        let style = if deployment.status == "successful" { Style::Green } else { Style::Red };
        self.headline(style, format!("Deployment {:?} {}", detail.id(id), deployment.status))?;
        let mut page = views::deployment::status(&deployment, detail);
        if detail.verbose {
            let allocations = self.client.deployment_allocations(id).await?;
            page.section("Allocations").table(views::allocation::list(&allocations, detail));
        }
        self.live.log(Page::default().line("").append(4, &page))?;
        Ok(deployment)
    }

    /// Shows progress until `ended` accepts the watched value.
    async fn until<T>(
        &mut self,
        mut values: BoxStream<'static, herder_sdk::Result<T>>,
        mut ended: impl FnMut(&mut Self, &T) -> Result<bool>,
    ) -> Result<T> {
        loop {
            let why = async { self.whys.as_mut()?.next().await };
            tokio::select! {
                value = values.next() => match value.transpose() {
                    Ok(Some(value)) if ended(self, &value)? => return Ok(value),
                    Ok(Some(_)) => {}
                    Ok(None) => return fail(format!("lost sight of {}", self.title)),
                    Err(error) => return Err(error.into()),
                },
                Some((why, is_news)) = why => self.waiting(why, is_news)?,
                () = sleep(FRAME), if self.live.redraws() => {}
            }
            self.draw()?;
        }
    }

    fn watch_waits(&mut self, namespace: &str, job: &str) {
        if self.whys.is_none() {
            self.client = self.client.in_namespace(namespace);
            self.whys = Some(waits::watch(&self.client, "job", job));
        }
    }

    fn waiting(&mut self, why: Why, is_news: bool) -> Result {
        self.why = why;
        if is_news && !self.live.redraws() {
            let tree = views::why::tree(&self.why, now(), self.detail);
            self.live.log(Page::default().append(4, &tree))?;
        }
        Ok(())
    }

    /// Whether the job places nothing for now, which its evaluation does not tell. Nomad cannot say.
    async fn is_held(&self, job: &str) -> bool {
        let why: Why = self.client.why_of("job", job).await.unwrap_or_default();
        let holds = [Reason::Dependency, Reason::DispatchQueue].map(Reason::as_str);
        why.waits.iter().any(|wait| holds.contains(&wait.reason.as_str()))
    }

    async fn explain(&mut self, job: &str) -> Result {
        let mut page = Page::default();
        waits::explain(&mut page, &self.client, "job", job, self.detail).await;
        if page.height() == 0 {
            return Ok(());
        }
        self.live.log(Page::default().line("").append(4, &page))
    }

    fn draw(&mut self) -> Result {
        let elapsed = self.started.elapsed();
        let spinner = SPINNER[(elapsed.as_millis() / FRAME.as_millis()) as usize % SPINNER.len()];
        let mut page = Page::default();
        page.line(format!(
            "  {spinner} Following {} ({})",
            self.title,
            units::span(elapsed.into())
        ));
        page.append(4, &self.state);
        if !self.why.waits.is_empty() {
            page.gap().append(4, &views::why::tree(&self.why, now(), self.detail));
        }
        self.live.status(&page)
    }

    fn begin(&mut self, title: String) -> Result {
        self.headline(Style::Bold, format!("Monitoring {title}"))?;
        (self.title, self.state) = (title, Page::default());
        Ok(())
    }

    fn headline(&mut self, style: Style, text: String) -> Result {
        self.log(style, "==>", &text)
    }

    /// Logs `text` once, however often it is reported.
    fn event(&mut self, text: String) -> Result {
        if self.told.insert(text.clone()) { self.log(Style::Plain, "   ", &text) } else { Ok(()) }
    }

    fn log(&mut self, style: Style, mark: &str, text: &str) -> Result {
        self.live
            .log(Page::default().styled(style, format!("{mark} {}: {text}", units::time(now()))))
    }
}

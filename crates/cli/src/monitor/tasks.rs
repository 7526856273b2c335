//! Showing all that a job's tasks do, until it ends.
//!
//! The tasks' output keeps its streams. What herder itself has to say goes to standard error.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use futures_util::future::ready;
use futures_util::stream::{BoxStream, SelectAll, StreamExt, TryStreamExt};
use herder_linux::now;
use herder_model::Time;
use herder_sdk::{Client, LogKind};
use herder_wire::{AllocationStub, CUT_SHORT, JobOutline, OUT_OF_TIME, TaskEvent};
use tokio::time::timeout;

use super::has_ended;
use super::lines::labelled;
use crate::error::{Outcome, Result};
use crate::output::units::Detail;
use crate::output::{Page, Style, Ui};
use crate::{views, waits};

/// Each takes a connection, of which an agent allows an address a hundred. The rest take turns.
const MOST_OPEN_LOGS: usize = 64;
/// When the job has ended, a log that is silent for this long has no more to give.
const DRAIN_LIMIT: Duration = Duration::from_secs(10);
/// Every task has these events, so they are shown only with `-verbose`.
const ROUTINE: [&str; 3] = ["Received", "Task Setup", "Started"];

/// The error says which log is not whole, and why.
type Piece = std::result::Result<(LogKind, Vec<u8>), String>;

pub struct Follower {
    ui: Ui,
    client: Client,
    detail: Detail,
    /// Whether there are several tasks, whose lines need telling apart.
    labels: bool,
    logs: SelectAll<BoxStream<'static, Piece>>,
    unopened: VecDeque<BoxStream<'static, Piece>>,
    /// By allocation and task: those whose logs are followed, and the last event that was seen.
    followed: BTreeSet<(String, String)>,
    seen_until: BTreeMap<(String, String), Time>,
}

impl Follower {
    /// Follows the job's current version to its end. The exit code is 0, or a failed task's.
    pub async fn wait(ui: Ui, client: Client, detail: Detail, id: &str) -> Outcome {
        let job = client.job(id).await?;
        let tasks = job.task_groups.iter().map(|group| group.count as usize * group.tasks.len());
        let labels = tasks.sum::<usize>() > 1 || job.kind == "sysbatch";
        let (logs, unopened, followed, seen_until) = Default::default();
        Self { ui, client, detail, labels, logs, unopened, followed, seen_until }.follow(&job).await
    }

    async fn follow(&mut self, JobOutline { id, version, .. }: &JobOutline) -> Outcome {
        // What earlier versions ran is still listed.
        let ours = |mut all: Vec<AllocationStub>| {
            all.retain(|one| one.job_version >= *version);
            all
        };
        let mut allocations = self.client.job_allocations(id).watch();
        let mut jobs = self.client.job(id).watch();
        let mut whys = waits::watch(&self.client, "job", id);
        // A job is dead once nothing of it is wanted, and how its tasks end may still be to come.
        let (mut is_dead, mut are_ended) = (false, false);
        let is_stopped = loop {
            if is_dead && are_ended {
                break false;
            }
            self.open_more();
            tokio::select! {
                Some(all) = allocations.next() => {
                    let all = ours(all?);
                    are_ended = all.iter().all(|one| has_ended(&one.client_status));
                    self.observe(&all).await?;
                }
                piece = self.logs.next(), if !self.logs.is_empty() => {
                    piece.map_or(Ok(()), |piece| self.print(piece))?;
                }
                Some((why, is_news)) = whys.next() => if is_news {
                    self.ui.note(&views::why::tree(&why, now(), self.detail));
                },
                job = jobs.try_next() => match job {
                    Ok(Some(job)) if !job.stop => is_dead = job.status == "dead",
                    Err(error) if !error.is_not_found() => return Err(error.into()),
                    Ok(_) | Err(_) => break true,
                },
            }
        };
        let all = ours(self.client.job_allocations(id).await?);
        self.observe(&all).await?;
        while self.open_more()
            && let Ok(piece) = timeout(DRAIN_LIMIT, self.logs.next()).await
        {
            piece.map_or(Ok(()), |piece| self.print(piece))?;
        }
        if !self.logs.is_empty() && !is_stopped {
            self.ui.warn("the output may not be whole: a node has not sent the end of a log");
        }
        let (code, fate) =
            if is_stopped { (1, "was stopped") } else { (exit_code(&all), "failed") };
        if code != 0 {
            self.ui.note(Page::default().styled(Style::Red, format!("Job {id:?} {fate}")));
        }
        Ok(code)
    }

    /// Returns whether any log is open.
    fn open_more(&mut self) -> bool {
        let room = MOST_OPEN_LOGS.saturating_sub(self.logs.len()).min(self.unopened.len());
        self.logs.extend(self.unopened.drain(..room));
        !self.logs.is_empty()
    }

    /// Tells of new events, and starts to follow the logs of tasks that have started.
    async fn observe(&mut self, allocations: &[AllocationStub]) -> Result {
        for allocation in allocations {
            // An allocation's name is `job.group[index]`.
            let slot = allocation.name.strip_prefix(&format!("{}.", allocation.job_id));
            // Those of a sysbatch job all have the same.
            let node =
                (allocation.job_type == "sysbatch").then(|| format!("@{}", allocation.node_name));
            let node = node.unwrap_or_default();
            for (task, state) in &allocation.task_states {
                let label = format!("{}.{task}{node}", slot.unwrap_or(&allocation.name));
                let key = (allocation.id.clone(), task.clone());
                if state.started_at.get().is_some() && self.followed.insert(key.clone()) {
                    self.open_logs(&allocation.id, task, &label).await?;
                }
                let seen_until = self.seen_until.entry(key).or_default();
                let mut page = Page::default();
                for event in state.events.iter().filter(|event| event.time > *seen_until) {
                    if self.detail.verbose || is_notable(event) {
                        let text = views::task::describe(event);
                        page.styled(Style::Dim, format!("{label}: {}: {text}", event.kind));
                    }
                }
                *seen_until = state.events.last().map_or(*seen_until, |event| event.time);
                self.ui.note(&page);
            }
        }
        Ok(())
    }

    async fn open_logs(&mut self, allocation: &str, task: &str, label: &str) -> Result {
        let shared = self.client.allocation(allocation).await?.allocated_resources.shared;
        let mut page = Page::default();
        for port in shared.ports {
            let address = views::allocation::address(&port.host_ip, port.value, port.to);
            page.styled(Style::Dim, format!("{label}: port {:?} is at {address}", port.label));
        }
        self.ui.note(&page);
        for (kind, name) in [(LogKind::Stdout, "stdout"), (LogKind::Stderr, "stderr")] {
            let mut chunks = self.client.whole_log(allocation, task, kind);
            if self.labels {
                chunks = labelled(chunks, format!("{label} | "));
            }
            let chunks = chunks.try_filter(|bytes| ready(!bytes.is_empty()));
            let lack = format!("the {name} of {label} is not all shown");
            let chunks = chunks.map_err(move |error| format!("{lack}: {error}"));
            self.unopened.push_back(chunks.map_ok(move |bytes| (kind, bytes)).boxed());
        }
        Ok(())
    }

    fn print(&self, piece: Piece) -> Result {
        match piece {
            Ok((LogKind::Stdout, bytes)) => self.ui.write(bytes),
            Ok((LogKind::Stderr, bytes)) => self.ui.write_error(bytes),
            // The job goes on without it; a task may well have its logs turned off.
            Err(lack) => {
                self.ui.warn(lack);
                Ok(())
            }
        }
    }
}

fn is_notable(event: &TaskEvent) -> bool {
    let is_success = event.kind == "Terminated" && event.exit_code == 0 && event.signal == 0;
    !is_success && !ROUTINE.contains(&event.kind.as_str())
}

/// 0 if every allocation that was not replaced completed. Otherwise the code of the task that failed
/// first, or 1.
fn exit_code(allocations: &[AllocationStub]) -> u8 {
    let mut last = allocations.iter().filter(|one| one.next_allocation.is_empty());
    let has_failed = |one: &&AllocationStub| {
        one.client_status != "complete"
            || [OUT_OF_TIME, CUT_SHORT].contains(&one.client_description.as_str())
    };
    let Some(failed) = last.find(has_failed) else { return 0 };
    let tasks = failed.task_states.values().filter(|task| task.failed);
    let ends = tasks.filter_map(|task| task.events.iter().rfind(|it| it.kind == "Terminated"));
    let end = ends.min_by_key(|event| event.time);
    end.and_then(|event| u8::try_from(event.exit_code).ok()).unwrap_or(1).max(1)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn failed(event: &str, code: i32, next: &str) -> Value {
        let task = json!({"Failed": true, "Events": [{"Type": event, "ExitCode": code}]});
        json!({"ClientStatus": "failed", "NextAllocation": next, "TaskStates": {"t": task}})
    }

    #[test]
    fn the_exit_code_is_not_that_of_the_task_that_cleans_up() {
        let task = |ends: [(i32, i64); 2]| {
            let end = |(code, at)| json!({"Type": "Terminated", "ExitCode": code, "Time": at});
            json!({"Failed": true, "Events": ends.map(end)})
        };
        let tasks = json!({"clean": task([(6, 3), (6, 4)]), "main": task([(4, 1), (5, 2)])});
        let all = json!([{"ClientStatus": "failed", "TaskStates": tasks}]);
        assert_eq!(exit_code(&serde_json::from_value::<Vec<_>>(all).unwrap()), 5);
    }

    #[test]
    fn the_exit_code_is_the_last_attempts() {
        let complete = json!({"ClientStatus": "complete"});
        let cases = [
            (json!([complete]), 0),
            (json!([{"ClientStatus": "complete", "ClientDescription": OUT_OF_TIME}]), 1),
            (json!([complete, {"ClientStatus": "complete", "ClientDescription": CUT_SHORT}]), 1),
            (json!([failed("Terminated", 7, "replacement"), complete]), 0),
            (json!([complete, failed("Terminated", 7, "")]), 7),
            (json!([failed("Terminated", -1, "")]), 1),
            (json!([failed("Driver Failure", 0, "")]), 1),
        ];
        for (all, want) in cases {
            let allocations: Vec<_> = serde_json::from_value(all.clone()).unwrap();
            assert_eq!(exit_code(&allocations), want, "{all}");
        }
    }
}

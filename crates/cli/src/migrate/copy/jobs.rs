//! Jobs. They arrive stopped, so that none runs in both clusters unless somebody says so.

use futures_util::{StreamExt, stream};
use herder_model::job::{Defaults, JobSpec, Problem, Problems};
use herder_wire::{JobRegisterRequest, JobStub, JobSubmission, JobVersionsResponse};
use serde_json::Value;

use super::{Action, Copier, Done, Entry, because, plainly};
use crate::error::{Attempt, Error, Result, fail};
use crate::migrate::obstacles::obstacles;
use crate::migrate::source::{AT_ONCE, unless_missing};
use crate::migrate::stored_job::StoredJob;

/// A job as herder has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Here {
    Absent,
    /// It has only ever been stopped.
    Parked,
    /// It is not stopped, though it may have finished.
    Active,
    /// It was started, and stopped again.
    Retired,
}

/// How strongly a start was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Start {
    No,
    WithTheServices,
    ByName,
}

#[derive(Debug, PartialEq, Eq)]
enum Step {
    Nothing,
    /// The two differ, and herder's stays.
    KeepOurs,
    Submit {
        stopped: bool,
    },
    /// Start herder's own version again.
    Resume,
}

fn step(here: Here, is_same: bool, start: Start, overwrite: bool) -> Step {
    let keeps = !is_same && !overwrite;
    match (here, start) {
        (Here::Absent | Here::Parked, Start::WithTheServices | Start::ByName) => {
            Step::Submit { stopped: false }
        }
        (Here::Retired, Start::ByName) if keeps => Step::Resume,
        (Here::Retired, Start::ByName) => Step::Submit { stopped: false },
        _ if is_same => Step::Nothing,
        (Here::Active | Here::Retired, _) if keeps => Step::KeepOurs,
        _ => Step::Submit { stopped: here != Here::Active },
    }
}

/// Whether a second copy of it would repeat no work that is meant to be done once.
fn is_service(job: &JobStub) -> bool {
    job.parameterized_job || matches!(job.kind.as_str(), "service" | "system")
}

fn versions(reply: JobVersionsResponse<Value>) -> Result<Vec<StoredJob>> {
    let read = reply.versions.into_iter().map(StoredJob::read);
    read.collect::<Result<_, _>>().map_err(Error::Failed)
}

impl Copier {
    fn names(&self, name: &str, job: &JobStub) -> bool {
        let usual = self.target.namespace().unwrap_or("default");
        job.parent_id.is_empty()
            && ((job.namespace == usual && job.id == name)
                || name.split_once('/') == Some((job.namespace.as_str(), job.id.as_str())))
    }

    /// Before anything is written, since a slip here would leave a job running nowhere.
    pub(super) async fn check_named_jobs(&self) -> Result {
        if self.orders.start.is_empty() {
            return Ok(());
        }
        let all = self.source.jobs().await.to("list Nomad's jobs")?;
        match self.orders.start.iter().find(|name| !all.iter().any(|job| self.names(name, job))) {
            Some(name) => fail(format!(
                "-start: Nomad has no job {name:?} that was submitted to it; write one of another \
                 namespace as NAMESPACE/ID"
            )),
            None => Ok(()),
        }
    }

    pub(super) async fn jobs(&self) -> Result<Vec<Entry>> {
        let mut all = self.source.jobs().await.to("list them in Nomad")?;
        all.retain(|job| job.parent_id.is_empty() || job.status != "dead");
        let copy = async |job: &JobStub| {
            Entry::of("jobs", format!("{}/{}", job.namespace, job.id), self.job(job).await)
        };
        Ok(stream::iter(&all).map(copy).buffered(AT_ONCE).collect().await)
    }

    async fn job(&self, stub: &JobStub) -> Done {
        if !stub.parent_id.is_empty() {
            return because(Action::Skipped, "Nomad launched it, and it must finish there");
        }
        let path = ["job", &stub.id, "versions"];
        let read = unless_missing(self.source.read_in(&stub.namespace, &path).await);
        let history = versions(read.to("read it in Nomad")?.unwrap_or_default())?;
        let Some(theirs) = history.first() else {
            return because(Action::Skipped, "it was purged meanwhile");
        };
        let target = self.target.in_namespace(&stub.namespace);
        let own = versions(unless_missing(target.get(&path).await)?.unwrap_or_default())?;
        let here = match own.first() {
            None => Here::Absent,
            Some(ours) if !ours.is_stopped => Here::Active,
            Some(_) if own.iter().all(|version| version.is_stopped) => Here::Parked,
            Some(_) => Here::Retired,
        };
        let start = if self.orders.start.iter().any(|name| self.names(name, stub)) {
            Start::ByName
        } else if self.orders.start_services && is_service(stub) && !theirs.is_stopped {
            Start::WithTheServices
        } else {
            Start::No
        };
        let is_same = own.first().is_some_and(|ours| ours.meaning() == theirs.meaning());

        let (job, stopped, submission) =
            match (step(here, is_same, start, self.orders.overwrite), own.first()) {
                (Step::Submit { stopped }, _) => {
                    (theirs, stopped, self.text_of(stub, &history).await?)
                }
                (Step::Resume, Some(ours)) => (ours, false, None),
                (Step::KeepOurs, _) => {
                    let why = "it differs, but has been started on herder; -overwrite replaces it";
                    return because(Action::Skipped, why);
                }
                (Step::Nothing | Step::Resume, _) => return plainly(Action::Unchanged),
            };
        admit(job)?;
        let vault_token = self.orders.vault_token.clone();
        let request = JobRegisterRequest {
            job: Some(JobSpec { stop: Some(stopped), vault_token, ..job.spec.clone() }),
            submission,
            // Whoever starts or changes it meanwhile wins.
            enforce_index: true,
            job_modify_index: own
                .first()
                .and_then(|ours| ours.spec.job_modify_index)
                .map_or(0, i64::unsigned_abs),
            ..JobRegisterRequest::default()
        };
        self.write(async || target.register_job(&request).await).await?;

        let mut notes =
            Vec::from_iter(job.ornaments.iter().map(|it| format!("{} is left out", it.path)));
        let action = match here {
            Here::Active => Action::Updated,
            _ if !stopped => Action::Started,
            Here::Absent => Action::Created,
            Here::Parked | Here::Retired => Action::Updated,
        };
        if action == Action::Started && !theirs.is_stopped && stub.status != "dead" {
            notes.push("it still runs in Nomad too".to_owned());
        }
        Ok((action, notes))
    }

    /// Stopping a job makes a version without a text, so that of an equal one before it serves.
    async fn text_of(
        &self,
        stub: &JobStub,
        history: &[StoredJob],
    ) -> Result<Option<JobSubmission>> {
        let current = history.first().and_then(StoredJob::meaning);
        for job in history.iter().take_while(|job| job.meaning() == current) {
            let text = self.source.submission(stub, job.version).await;
            if let Some(text) = text.to("read its submission in Nomad")? {
                return Ok(Some(text));
            }
        }
        Ok(None)
    }
}

/// Finds in a dry run what the server would refuse, and what it would pass over or never place.
fn admit(job: &StoredJob) -> Result {
    let any_priority = Defaults { max_priority: u32::MAX, ..Defaults::default() };
    let found: Vec<Problem> = match herder_jobspec::resolve(&job.spec, &any_priority) {
        Ok(resolved) => obstacles(&resolved.job),
        Err(Problems(mistakes)) => mistakes,
    };
    let all = [found, job.unknown.clone()].concat();
    if all.is_empty() { Ok(()) } else { fail(Problems(all).to_string()) }
}

#[cfg(test)]
mod tests {
    use super::Here::{Absent, Active, Parked, Retired};
    use super::Start::{ByName, No, WithTheServices};
    use super::Step::{KeepOurs, Nothing, Resume, Submit};
    use super::*;

    #[test]
    fn no_job_starts_or_changes_unless_somebody_says_so() {
        let cases = [
            // On herder, alike, the start that was asked for, -overwrite, and the step.
            (Absent, false, No, true, Submit { stopped: true }),
            (Absent, false, WithTheServices, false, Submit { stopped: false }),
            (Parked, true, No, false, Nothing),
            (Parked, false, No, false, Submit { stopped: true }),
            (Parked, true, ByName, false, Submit { stopped: false }),
            (Active, true, No, true, Nothing),
            (Active, true, ByName, false, Nothing),
            (Active, false, ByName, false, KeepOurs),
            (Active, false, No, true, Submit { stopped: false }),
            (Retired, true, WithTheServices, true, Nothing),
            (Retired, false, No, false, KeepOurs),
            (Retired, false, WithTheServices, true, Submit { stopped: true }),
            (Retired, false, ByName, false, Resume),
            (Retired, false, ByName, true, Submit { stopped: false }),
        ];
        for (here, is_same, start, overwrite, want) in cases {
            assert_eq!(step(here, is_same, start, overwrite), want, "{here:?} {is_same} {start:?}");
        }
    }
}

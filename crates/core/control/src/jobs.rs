//! Submitting and stopping jobs.

use std::sync::Arc;

use herder_model::job::{Group, Job, Problems};
use herder_model::{EvalId, JobKey, JobVersion, Reason, Revision, Time, Trigger};
use herder_state::{Change, Ending, Source, Vacancy};

use crate::{Control, Refusal, failures};

#[derive(Clone, Debug)]
pub struct Registration {
    pub job: Job,
    /// Submit it as stopped.
    pub stopped: bool,
    pub source: Option<Arc<Source>>,
    /// Go ahead only if the job's index is this; 0 stands for a job that does not exist.
    pub check_index: Option<Revision>,
    /// Groups that exist keep the count that they have.
    pub preserve_counts: bool,
    /// Tasks that exist keep the CPU and memory that they have.
    pub preserve_resources: bool,
}

impl From<Job> for Registration {
    fn from(job: Job) -> Self {
        Self {
            job,
            stopped: false,
            source: None,
            check_index: None,
            preserve_counts: false,
            preserve_resources: false,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Registered {
    /// `None` where there was nothing to look at.
    pub eval: Option<EvalId>,
    pub job_index: Revision,
    /// What the user might expect of the job and will not get.
    pub warnings: Vec<String>,
}

/// Networks are not kept, since the new version's services may name their ports.
fn keep_resources(job: &mut Job, current: &Job) {
    for group in &mut job.groups {
        for task in &mut group.tasks {
            if let Some(old) = current.group(&group.name).and_then(|old| old.task(&task.name)) {
                let networks = std::mem::take(&mut task.resources.networks);
                task.resources = old.resources.clone();
                task.resources.networks = networks;
            }
        }
    }
}

/// A warning for a submission without a file, which may come from a program that read the job, kept
/// only the fields that Nomad has, and wrote it back.
fn lost_settings(old: &Job, new: &Job) -> Option<String> {
    let own = |job: &Job| {
        let any = |has: fn(&Group) -> bool| job.groups.iter().any(has);
        [
            ("depends_on", !job.depends_on.is_empty()),
            ("max_concurrent", job.parameterized.as_ref().is_some_and(|it| it.max_concurrent > 0)),
            ("max_surge", any(|group| group.update_surge() + group.migrate_surge() > 0)),
            ("max_run_duration", any(|group| group.max_run_duration.is_some())),
        ]
    };
    let gone = own(old).into_iter().zip(own(new)).filter(|((_, had), (_, has))| *had && !has);
    let names: Vec<_> = gone.map(|((name, _), _)| name).collect();
    (!names.is_empty()).then(|| {
        format!(
            "this version lacks the last one's {}, which Nomad's commands and tools leave out; if that is not meant, use `herder job revert`",
            names.join(" and ")
        )
    })
}

impl Control {
    pub fn register_job(
        &mut self,
        request: Registration,
        now: Time,
    ) -> Result<Registered, Refusal> {
        let Registration {
            mut job,
            stopped,
            source,
            check_index,
            preserve_counts,
            preserve_resources,
        } = request;
        let current = self.current(&job.key()).cloned();
        match (check_index, current.as_ref().map(|version| version.id.0)) {
            (Some(Revision(0)), Some(_)) => return Err(Refusal::AlreadyExists),
            (Some(given), Some(actual)) if given != actual => {
                return Err(Refusal::StaleIndex { given, actual });
            }
            (Some(given), None) if given != Revision(0) => {
                return Err(Refusal::DoesNotExist(given));
            }
            _ => {}
        }
        self.admit(&job, current.as_ref().map(|version| &*version.job))?;
        if let Some(current) = current.as_ref().filter(|_| preserve_counts) {
            for group in &mut job.groups {
                group.count = current.job.group(&group.name).map_or(group.count, |old| old.count);
            }
        }
        if let Some(current) = current.as_ref().filter(|_| preserve_resources) {
            keep_resources(&mut job, &current.job);
        }
        let lost = current
            .as_ref()
            .filter(|_| source.is_none())
            .and_then(|old| lost_settings(&old.job, &job));
        Ok(self.transact(now, |control| {
            let version = match current {
                Some(same) if (same.stopped, &*same.job) == (stopped, &job) => same,
                _ => control.add_version(Arc::new(job), stopped, source),
            };
            Registered {
                warnings: control.warnings(&version).into_iter().chain(lost).collect(),
                ..control.evaluate(&version, Trigger::Register)
            }
        }))
    }

    fn warnings(&self, version: &JobVersion) -> Vec<String> {
        let (job, mut warnings) = (&version.job, Vec::new());
        let entry = self.state().job(&job.key());
        let is_unchanged =
            entry.is_some_and(|entry| entry.vacancies().any(|(_, _, v)| v.version == version.id));
        for (name, group) in
            entry.into_iter().filter(|_| is_unchanged).flat_map(|entry| &entry.outlook().groups)
        {
            for wait in group.waits.iter().filter(|wait| wait.reason == Reason::RescheduleExhausted)
            {
                let remedy = wait.remedy.as_deref().unwrap_or_default();
                warnings.push(format!(
                    "group {name:?} has given up, and this does not start it again: {}; {remedy}",
                    wait.message
                ));
            }
        }
        if self.state().scheduler().pause_eval_broker {
            warnings.push("nothing is placed until `herder operator scheduler set-config -pause-eval-broker=false`".to_owned());
        }
        let mut tasks = job.groups.iter().flat_map(|group| &group.tasks);
        if !self.state().scheduler().memory_oversubscription
            && tasks.any(|task| task.resources.memory_max_mb > 0)
        {
            warnings.push("memory_max is ignored until `herder operator scheduler set-config -memory-oversubscription=true`".to_owned());
        }
        warnings
    }

    pub(crate) fn check_open_for_jobs(&self) -> Result<(), Refusal> {
        let is_closed = self.state().scheduler().reject_job_registration;
        if is_closed && !self.serves_management { Err(Refusal::Closed) } else { Ok(()) }
    }

    pub(crate) fn admit(&self, job: &Job, current: Option<&Job>) -> Result<(), Refusal> {
        self.check_open_for_jobs()?;
        let namespace = self.state().namespace(&job.namespace);
        let namespace = namespace.ok_or_else(|| Refusal::NoSuchNamespace(job.namespace.clone()))?;
        let is_allowed = |driver: &String| {
            (namespace.enabled_drivers.is_empty() || namespace.enabled_drivers.contains(driver))
                && !namespace.disabled_drivers.contains(driver)
        };
        if let Some(task) =
            job.groups.iter().flat_map(|group| &group.tasks).find(|task| !is_allowed(&task.driver))
        {
            return Err(Refusal::DriverNotAllowed(task.driver.clone(), job.namespace.clone()));
        }
        if self.state().pool(&job.node_pool).is_none() {
            return Err(Refusal::NoSuchPool(job.node_pool.clone()));
        }
        if job.dispatched != current.is_some_and(|current| current.dispatched) {
            return Err(Refusal::Invalid(
                "only `job dispatch` makes a dispatched job, and it stays one".to_owned(),
            ));
        }
        self.check_for_cycle(job)?;
        let unsupported = job.unsupported();
        if !unsupported.is_empty() {
            return Err(Refusal::Unsupported(Problems(unsupported)));
        }
        match current.map(nature) {
            Some(old) if old != nature(job) => {
                Err(Refusal::ChangedNature { job: job.id.clone(), old, new: nature(job) })
            }
            _ => Ok(()),
        }
    }

    /// Stopping a job that does not exist does nothing, and is no error. A `hurried` stop skips
    /// every `shutdown_delay`.
    pub fn stop_job(&mut self, key: &JobKey, purge: bool, hurried: bool, now: Time) -> Registered {
        self.transact(now, |control| {
            if purge {
                control.forget_failures(failures::ids(control.state().job_failures(key)));
            }
            let Some(current) = control.current(key).cloned() else { return Registered::default() };
            let version = if purge || current.stopped {
                current
            } else {
                // With its source, which starting it again would otherwise lose.
                let row = control.state().job(key).and_then(|job| job.current());
                let source = row.and_then(|row| row.source.clone());
                control.add_version(current.job.clone(), true, source)
            };
            let state = control.state();
            let live = state
                .job(key)
                .into_iter()
                .filter(|_| hurried)
                .flat_map(|job| state.live_allocs(job));
            for id in live.map(|alloc| alloc.id).collect::<Vec<_>>() {
                control.amend(id, |alloc| alloc.extras.hurried = true);
            }
            if purge {
                control.drop_job_claims(key);
                control.head.put(Change::RemoveJob(key.clone()));
            }
            control.evaluate(&version, Trigger::Deregister)
        })
    }

    /// With `force_reschedule`, each failed slot gets one more try at once, whatever its policy.
    pub fn evaluate_job(
        &mut self,
        key: &JobKey,
        force_reschedule: bool,
        now: Time,
    ) -> Result<Registered, Refusal> {
        let current = self.running_something(key)?;
        Ok(self.transact(now, |control| {
            if force_reschedule {
                control.revive_failed_slots(key, &Ending::Forgiven);
            }
            control.evaluate(&current, Trigger::Register)
        }))
    }

    /// Gives each failed slot all of its attempts back. Nothing that runs is touched.
    pub fn retry_job(&mut self, key: &JobKey, now: Time) -> Result<Registered, Refusal> {
        let current = self.running_something(key)?;
        if current.stopped {
            return Err(Refusal::Stopped(key.id.clone()));
        }
        Ok(self.transact(now, |control| match control.revive_failed_slots(key, &Ending::Retried) {
            0 => Registered { job_index: current.id.0, ..Registered::default() },
            _ => control.evaluate(&current, Trigger::Register),
        }))
    }

    /// Returns how many there were.
    fn revive_failed_slots(&mut self, key: &JobKey, ending: &Ending) -> usize {
        let may_complete =
            self.current(key).is_some_and(|version| version.job.kind.runs_to_completion());
        let vacancies = self.state().job(key).into_iter().flat_map(|job| job.vacancies());
        let changes: Vec<_> = vacancies
            .filter(|(_, _, vacancy)| match vacancy.ending {
                Ending::Failed { .. } | Ending::OutOfTime => true,
                Ending::Completed => !may_complete,
                Ending::Displaced | Ending::Forgiven | Ending::Retried => false,
            })
            .map(|(group, slot, vacancy)| {
                let vacancy = Vacancy { ending: ending.clone(), ..Vacancy::clone(vacancy) };
                Change::Vacancy(key.clone(), group.clone(), slot, Arc::new(vacancy))
            })
            .collect();
        changes.into_iter().map(|change| self.head.put(change)).count()
    }

    pub(crate) fn current(&self, key: &JobKey) -> Option<&Arc<JobVersion>> {
        Some(&self.state().job(key)?.current()?.version)
    }

    pub(crate) fn existing(&self, key: &JobKey) -> Result<Arc<JobVersion>, Refusal> {
        self.current(key).cloned().ok_or_else(|| Refusal::NoSuchJob(key.id.clone()))
    }

    /// The current version of a job that has allocations of its own.
    fn running_something(&self, key: &JobKey) -> Result<Arc<JobVersion>, Refusal> {
        let version = self.existing(key)?;
        if version.job.is_launcher() {
            Err(Refusal::OnlyLaunches(key.id.clone()))
        } else {
            Ok(version)
        }
    }
}

/// What a job cannot change without being purged.
fn nature(job: &Job) -> String {
    let launches = match (&job.periodic, &job.parameterized) {
        (Some(_), Some(_)) => "periodic, parameterized ",
        (Some(_), None) => "periodic ",
        (None, Some(_)) => "parameterized ",
        (None, None) => "",
    };
    format!("a {launches}{} job", job.kind)
}

//! Whether an allocation is healthy, judged from its tasks and checks once for each deployment.

use herder_model::job::{HealthCheck, Hook};
use herder_model::{DeploymentId, Duration, EventKind, Health, Reason, Time, Wait};
use serde::{Deserialize, Serialize};

use super::Spec;
use crate::context::Scope;
use crate::services::Services;
use crate::task::Task;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Judge {
    /// The allocation has not been told to run, or nobody asks about its health.
    #[default]
    Idle,
    Watching(Trial),
    Decided(Health),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    deployment: Option<DeploymentId>,
    since: Time,
    heeds_checks: bool,
    min_healthy_time: Duration,
    healthy_deadline: Duration,
}

impl Trial {
    fn begin(spec: &Spec, now: Time) -> Option<Self> {
        let deployment = spec.alloc.deployment;
        let (check, min_healthy_time, healthy_deadline) = match deployment {
            Some(_) => {
                let rules = spec.group().update.as_ref()?;
                (rules.health_check, rules.min_healthy_time, rules.healthy_deadline)
            }
            None => {
                let rules = spec.group().migrate.as_ref()?;
                (rules.health_check, rules.min_healthy_time, rules.healthy_deadline)
            }
        };
        let heeds_checks = check == HealthCheck::Checks;
        let trial =
            Self { deployment, since: now, heeds_checks, min_healthy_time, healthy_deadline };
        (check != HealthCheck::Manual).then_some(trial)
    }

    fn deadline(self) -> Time {
        self.since + self.healthy_deadline
    }

    /// Since when the task has done as it should. A restart begins anew.
    fn steady_since(self, task: &Task, scope: Scope<'_>) -> Option<Time> {
        let is_through = scope.is_ephemeral() && task.is_dead() && !task.status().failed;
        match is_through || scope.hook() == Some(Hook::Poststop) {
            true => Some(self.since),
            false => Some(task.running_since()?.max(self.since)),
        }
    }

    fn all_steady_since(self, spec: &Spec, tasks: &[Task]) -> Option<Time> {
        let mut each =
            tasks.iter().zip(spec.scopes()).map(|(task, scope)| self.steady_since(task, scope));
        each.try_fold(self.since, |latest, since| Some(latest.max(since?)))
    }

    /// Since when the checks that count have passed, or else what is wrong.
    fn checked_since(self, services: &Services) -> Result<Time, String> {
        if self.heeds_checks { services.passing_since(self.since) } else { Ok(self.since) }
    }

    /// When all will have been well for long enough, if that is in time.
    fn passes(self, spec: &Spec, tasks: &[Task], services: &Services) -> Option<Time> {
        let since = self.all_steady_since(spec, tasks)?.max(self.checked_since(services).ok()?);
        Some(since + self.min_healthy_time).filter(|at| *at <= self.deadline())
    }
}

fn has_quit(task: &Task, scope: Scope<'_>) -> bool {
    task.is_dead() && (task.status().failed || !scope.is_ephemeral())
}

impl Judge {
    /// For an allocation that the servers want to run.
    pub fn advance(&mut self, spec: &Spec, tasks: &mut [Task], services: &Services, now: Time) {
        let current = match *self {
            Self::Idle => false,
            Self::Watching(Trial { deployment, .. }) | Self::Decided(Health { deployment, .. }) => {
                deployment == spec.alloc.deployment
            }
        };
        if !current {
            *self = Trial::begin(spec, now).map_or(Self::Idle, Self::Watching);
        }
        let Self::Watching(trial) = *self else { return };
        let healthy = trial.passes(spec, tasks, services).is_some_and(|at| at <= now);
        let ended = tasks.iter().zip(spec.scopes()).any(|(task, scope)| has_quit(task, scope));
        if !(healthy || ended || trial.deadline() <= now) {
            return;
        }
        *self = Self::Decided(Health { deployment: trial.deployment, healthy, at: now });
        if healthy || trial.deployment.is_none() {
            return;
        }
        let Trial { min_healthy_time: least, healthy_deadline: limit, .. } = trial;
        let in_time = |since: Time| since + least <= trial.deadline();
        let of_checks = match trial.checked_since(services) {
            Ok(since) if in_time(since) => None,
            Ok(_) => Some(format!(
                "Checks not passing for min_healthy_time of {least} by healthy_deadline of {limit}"
            )),
            Err(problem) => Some(format!("Not healthy by healthy_deadline of {limit}: {problem}")),
        };
        for (task, scope) in tasks.iter_mut().zip(spec.scopes()) {
            let message = match trial.steady_since(task, scope) {
                _ if has_quit(task, scope) => {
                    Some("Unhealthy because the task has ended".to_owned())
                }
                _ if ended || scope.is_ephemeral() && task.is_dead() => None,
                Some(since) if in_time(since) => of_checks.clone(),
                Some(_) | None => Some(format!(
                    "Task not running for min_healthy_time of {least} by healthy_deadline of {limit}"
                )),
            };
            message.into_iter().for_each(|message| task.note(now, EventKind::Unhealthy, message));
        }
    }

    /// A stopped allocation keeps its verdict, and gets none if it had none.
    pub fn dismiss(&mut self) {
        if let Self::Watching(_) = self {
            *self = Self::Idle;
        }
    }

    pub const fn verdict(&self) -> Option<Health> {
        match *self {
            Self::Decided(health) => Some(health),
            Self::Idle | Self::Watching(_) => None,
        }
    }

    /// During a trial the verdict has yet to come, and says all.
    pub fn ailment(&self, spec: &Spec, services: &Services) -> Option<Box<str>> {
        let group = spec.group();
        let of_update = group.update.as_ref().map(|it| it.health_check);
        let check = of_update.or(group.migrate.as_ref().map(|it| it.health_check));
        let counts = !matches!(self, Self::Watching(_))
            && check.is_none_or(|check| check == HealthCheck::Checks);
        counts.then(|| services.ailment())?.map(Box::from)
    }

    pub fn wake(&self, spec: &Spec, tasks: &[Task], services: &Services) -> Option<Time> {
        let Self::Watching(trial) = *self else { return None };
        Some(trial.passes(spec, tasks, services).unwrap_or(trial.deadline()))
    }

    /// While a task is not running, its own wait says more.
    pub fn wait(&self, spec: &Spec, tasks: &[Task], services: &Services) -> Option<Wait> {
        let Self::Watching(trial) = *self else { return None };
        let since = trial.all_steady_since(spec, tasks)?;
        let problem = trial.checked_since(services).err();
        let remedy = problem
            .as_ref()
            .map(|_| format!("see `herder alloc checks {}`", spec.alloc.id.short()));
        let message = problem.unwrap_or_else(|| {
            format!("it must stay well for the min_healthy_time of {}", trial.min_healthy_time)
        });
        let (until, then) = match trial.passes(spec, tasks, services) {
            Some(at) => {
                (at, "it is healthy, unless a task has ended or a check has failed by then")
            }
            None => (trial.deadline(), "its healthy_deadline has passed, and it is unhealthy"),
        };
        Some(Wait { remedy, ..Wait::bounded(Reason::Health, message, since, until, then) })
    }
}

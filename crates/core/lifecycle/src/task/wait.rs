//! What a task is waiting for, in words.

use herder_model::job::Secret;
use herder_model::{Reason, Time, Wait};

use super::stop::{Step, kill_timeout};
use super::{Stage, Task};
use crate::context::{Context, Scope};

const POLICY_APPLIES: &str = "the task fails and its restart policy applies";

const fn after_download(is_ahead: bool) -> &'static str {
    if is_ahead { "it is tried again at the task's turn" } else { POLICY_APPLIES }
}

/// `reason` is named as the outside system is, and as its block in the configuration.
pub fn look_after(reason: Reason) -> String {
    match reason {
        Reason::Vault => {
            "check that Vault runs and is unsealed, and the agents' `vault` blocks; if \
                          Vault refuses, mend the task's role or policies there"
                .to_owned()
        }
        _ => format!(
            "check that {reason} runs, and the address and token in the node's `{reason}` block"
        ),
    }
}

impl Task {
    /// `None` if it runs undisturbed, has ended, or waits only for its allocation.
    pub fn wait(&self, cx: &Context, scope: Scope<'_>) -> Option<Wait> {
        let driver = &scope.task.driver;
        let deadline = self.call.wake().unwrap_or(cx.now);
        let starting = |message: String, until: Time, then: &str| {
            Wait::bounded(Reason::Starting, message, self.since, until, then)
        };
        let wait = match &self.stage {
            Stage::New | Stage::Queued | Stage::Ready { until: None } | Stage::Dead => return None,
            Stage::Running => (self.vault.outage("it runs with the token that it has"))
                .or_else(|| self.outage(cx, "it runs with its files as they are"))?,
            Stage::MakingFolders => starting("making its folders".into(), deadline, POLICY_APPLIES),
            Stage::WritingPayload => {
                starting("writing its payload".into(), deadline, POLICY_APPLIES)
            }
            Stage::Fetching { source, ahead } => {
                let message = format!("downloading {source}");
                Wait::bounded(
                    Reason::Artifact,
                    message,
                    self.since,
                    deadline,
                    after_download(*ahead),
                )
                .with_remedy("check the source, or raise the timeouts in the node's artifact block")
            }
            Stage::Identifying if self.call.wake().is_some() => {
                let Secret { name, provider, .. } = self.secrets.next_of_plugin()?;
                let message = format!("asking the plugin {provider:?} for secret {name:?}");
                starting(message, deadline, POLICY_APPLIES)
            }
            Stage::Identifying if self.has_tokens(scope, cx.now) => {
                self.secrets.wait(cx, self.since)?
            }
            Stage::Identifying if self.identities.are_ready(cx.now) => self.vault.wait(self.since),
            Stage::Identifying => self.identities.wait(scope, self.since),
            Stage::Rendering => {
                self.outage(cx, "it has yet to start").unwrap_or_else(|| self.rendering(cx))
            }
            Stage::Connecting => {
                starting("setting up its network".into(), deadline, POLICY_APPLIES)
            }
            Stage::Preparing { download: Some(image), downloading, ahead } => {
                let message = match downloading {
                    true => format!("pulling {image}"),
                    false => format!("asking the container engine for {image}"),
                };
                Wait::bounded(
                    Reason::ImagePull,
                    message,
                    self.since,
                    deadline,
                    after_download(*ahead),
                )
                .with_remedy("check the engine and the registry, or raise image_pull_timeout")
            }
            Stage::Preparing { download: None, .. } => {
                starting(format!("the {driver} driver is preparing it"), deadline, POLICY_APPLIES)
            }
            Stage::Ready { until: Some(until) } => {
                let error =
                    cx.journal.error().map(|error| format!(": {error}")).unwrap_or_default();
                starting(format!("recording its start on disk{error}"), *until, POLICY_APPLIES)
            }
            Stage::Starting if self.order.is_some() => {
                let message = format!("the {driver} driver is still starting it");
                Wait::bounded(Reason::Stopping, message, self.since, deadline, "it is killed")
            }
            Stage::Starting => {
                starting(format!("the {driver} driver is starting it"), deadline, POLICY_APPLIES)
            }
            Stage::Finding { error, .. } => {
                let error = error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
                let message = format!("asking the {driver} driver whether it still runs{error}");
                starting(message, deadline, "the node asks again")
            }
            Stage::Stopping { step, until } => self.stopping(cx, scope, *step, *until),
            Stage::Delayed(delay) => {
                let message = format!("restart {} after: {}", self.status.restarts, delay.cause);
                let then = "the task starts again";
                Wait::bounded(Reason::RestartDelay, message, delay.since, delay.until, then)
            }
        };
        Some(wait.of_task(self.name.clone()))
    }

    fn outage(&self, cx: &Context, meanwhile: &str) -> Option<Wait> {
        let (source, since, why) = self.templates.outage()?;
        let reason = cx.settings.outside(source)?;
        let message = format!("{meanwhile}, since a template cannot read {source}: {why}");
        Some(Wait::open(reason, message, since, look_after(reason)))
    }

    fn rendering(&self, cx: &Context) -> Wait {
        let (lacks, unanswered) = (self.templates.lacks(false), self.templates.unanswered());
        let (message, remedy) = match self.templates.busy_until() {
            _ if !lacks.is_empty() => (
                format!("a template needs {}", lacks.join("; and ")),
                match (self.templates.denial(), self.templates.supplying_command()) {
                    (Some(remedy), _) => remedy.to_owned(),
                    (None, Some(command)) => {
                        format!("write it with `{command}`, or change the template")
                    }
                    (None, None) => {
                        "mend what keeps it from being read, or change the template".to_owned()
                    }
                },
            ),
            Some(until) => {
                let message = "rendering its templates";
                return Wait::bounded(Reason::Starting, message, self.since, until, POLICY_APPLIES);
            }
            None => {
                let names: Vec<_> = unanswered.iter().map(ToString::to_string).collect();
                let needs = format!("a template needs {}", names.join(" and "));
                if let Some(reason) = unanswered.iter().find_map(|it| cx.settings.outside(it)) {
                    let message = format!("{needs}, and has had no answer yet");
                    return Wait::open(reason, message, self.since, look_after(reason));
                }
                let remedy = "check that the node can reach a server".to_owned();
                (format!("{needs}, which no server has sent yet"), remedy)
            }
        };
        Wait::open(Reason::Template, message, self.since, remedy)
    }

    fn stopping(&self, cx: &Context, scope: Scope<'_>, step: Step, until: Time) -> Wait {
        let (message, then) = match step {
            Step::ShutdownDelay => {
                ("waiting out its shutdown_delay".to_owned(), "it is asked to stop")
            }
            Step::Asked => {
                let timeout = kill_timeout(cx, scope);
                (
                    format!("it was asked to stop, and has a kill_timeout of {timeout}"),
                    "it is killed",
                )
            }
            Step::Killed => ("it was sent SIGKILL".to_owned(), "it counts as unkillable"),
            Step::Unkillable => {
                let message = "it was sent SIGKILL, and its driver has not seen it end";
                let remedy = "look on the node for a process stuck in the kernel (state D), as on \
                              a dead network mount, or for a container engine that does not \
                              answer; a reboot ends it";
                return Wait::open(Reason::Unkillable, message, self.since, remedy);
            }
        };
        Wait::bounded(Reason::Stopping, message, self.since, until, then)
    }
}

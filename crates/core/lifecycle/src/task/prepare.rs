//! Getting what an attempt needs: folders, files, templates, the image.

use herder_model::EventKind;
use herder_model::driver::DriverKind;

use super::{Clearance, PATIENCE, Stage, Task};
use crate::context::{Context, Scope};
use crate::{Action, Download, Failure, Outcome, Payload, Plan, Reply, SecretRequest};

impl Task {
    pub(super) fn make_folders(&mut self, cx: &mut Context, scope: Scope<'_>) {
        if self.attempt.number == 0 {
            self.note(cx.now, EventKind::Setup, "Building Task Directory");
        }
        self.enter(cx, Stage::MakingFolders);
        let secrets_mb = scope.task.resources.secrets_mb;
        let action = Action::MakeFolders(scope.alloc.id, self.name.clone(), secrets_mb);
        self.call.send(cx, Some(scope.alloc.id), action, Some(PATIENCE));
    }

    pub(super) fn folders_made(&mut self, cx: &mut Context, scope: Scope<'_>, outcome: Outcome) {
        match outcome {
            Ok(_) => self.enter(cx, Stage::Queued),
            Err(failure) => {
                let failure = failure.of("cannot make the task's folders");
                self.failed(cx, scope, EventKind::SetupFailure, failure);
            }
        }
    }

    /// Says whether the task has moved.
    pub(super) fn leave_queue(
        &mut self,
        cx: &mut Context,
        scope: Scope<'_>,
        clearance: Clearance,
    ) -> bool {
        if clearance > Clearance::Wait {
            match Payload::of(scope) {
                Some(payload) => {
                    self.enter(cx, Stage::WritingPayload);
                    self.call.send(
                        cx,
                        Some(scope.alloc.id),
                        Action::WritePayload(payload),
                        Some(PATIENCE),
                    );
                }
                None => self.fetch_next(cx, scope),
            }
        } else if self.prepared {
            return false;
        } else if let Some(download) = self.download_ahead(cx, scope) {
            self.fetch(cx, download, true);
        } else {
            // Its image may hang on a template, or be built by a prestart task, so this may fail.
            let plan = Plan::new(cx, scope, self).ok().filter(|_| self.secrets.are_read());
            let is_known = |Plan { config, .. }: &Plan| {
                config.container().is_some_and(|it| !it.image.contains("${"))
                    && !config.loads_archive()
            };
            match plan.filter(is_known) {
                Some(plan) => self.ask_to_prepare(cx, plan, true),
                None => self.prepared = true,
            }
        }
        true
    }

    pub(super) fn payload_written(&mut self, cx: &mut Context, scope: Scope<'_>, outcome: Outcome) {
        match outcome {
            Ok(_) => self.fetch_next(cx, scope),
            Err(failure) => self.failed(cx, scope, EventKind::SetupFailure, failure),
        }
    }

    /// Each artifact is fetched once, whatever the number of attempts.
    fn fetch_next(&mut self, cx: &mut Context, scope: Scope<'_>) {
        // It may name a secret, in which case the task comes back here once that has been read.
        let next = scope.task.artifacts.get(self.fetched);
        let Some(artifact) = next.filter(|_| self.secrets.are_read()) else {
            self.templates.review(self.attempt.number > 0 && scope.task.restart.render_templates);
            self.identities.review();
            self.vault.review();
            return self.enter(cx, Stage::Identifying);
        };
        match Download::new(cx, scope, artifact, self.secrets.values()) {
            Ok(download) => self.fetch(cx, download, false),
            Err(why) => self.failed(cx, scope, EventKind::ArtifactFailed, Failure::permanent(why)),
        }
    }

    /// Says whether it has asked one.
    pub(super) fn ask_plugin(&mut self, cx: &mut Context, scope: Scope<'_>) -> bool {
        let next = self.secrets.next_of_plugin().filter(|_| self.call.is_free(cx.now));
        let Some(block) = next else { return false };
        let request = Box::new(SecretRequest::new(cx, scope, block, self.secrets.values()));
        let patience = SecretRequest::PATIENCE + PATIENCE;
        self.call.send(cx, Some(scope.alloc.id), Action::ReadSecret(request), Some(patience));
        true
    }

    pub(super) fn plugin_answered(&mut self, cx: &mut Context, scope: Scope<'_>, outcome: Outcome) {
        let Some(block) = self.secrets.next_of_plugin() else { return };
        let failure = match outcome {
            Ok(Reply::Secret(items)) => return self.secrets.receive_from_plugin(items),
            Ok(_) => Failure::transient("there was no answer"),
            Err(failure) => failure,
        };
        let failure = failure.of(&format!("cannot read secret {:?}", block.name));
        self.failed(cx, scope, EventKind::SetupFailure, failure);
    }

    pub(super) fn leave_identifying(&mut self, cx: &mut Context, scope: Scope<'_>) {
        if let Some(why) = self.secrets.dangling(scope) {
            self.failed(cx, scope, EventKind::SetupFailure, Failure::permanent(why));
        } else if self.fetched < scope.task.artifacts.len() {
            self.fetch_next(cx, scope);
        } else {
            self.enter(cx, Stage::Rendering);
        }
    }

    /// The next artifact, unless it goes to the shared folder, where other tasks come first.
    fn download_ahead(&self, cx: &Context, scope: Scope<'_>) -> Option<Download> {
        let artifact =
            scope.task.artifacts.get(self.fetched).filter(|_| !self.attempt.fetches_later)?;
        let download = Download::new(cx, scope, artifact, self.secrets.values()).ok();
        download.filter(|it| it.place.folder == *self.name && self.secrets.are_read())
    }

    fn fetch(&mut self, cx: &mut Context, download: Download, ahead: bool) {
        if self.fetched == 0 {
            self.note(cx.now, EventKind::DownloadingArtifacts, "Client is downloading artifacts");
        }
        self.enter(cx, Stage::Fetching { source: download.shown(), ahead });
        let limits = &cx.settings.client.artifacts;
        let longest = limits.http_read_timeout.max(limits.git_timeout).max(limits.s3_timeout);
        let alloc = Some(download.alloc);
        self.call.send(cx, alloc, Action::Fetch(Box::new(download)), Some(longest + PATIENCE));
    }

    pub(super) fn fetch_ended(
        &mut self,
        cx: &mut Context,
        scope: Scope<'_>,
        source: &str,
        ahead: bool,
        outcome: Outcome,
    ) {
        match outcome {
            Ok(_) => {
                self.fetched += 1;
                cx.journal.note(Some(scope.alloc.id), cx.now);
                if ahead { self.enter(cx, Stage::Queued) } else { self.fetch_next(cx, scope) }
            }
            // A prestart task may be what serves it.
            Err(_) if ahead => {
                self.attempt.fetches_later = true;
                self.enter(cx, Stage::Queued);
            }
            Err(failure) => {
                let failure = failure.of(&format!("failed to download artifact {source}"));
                self.failed(cx, scope, EventKind::ArtifactFailed, failure);
            }
        }
    }

    pub(super) fn prepare(&mut self, cx: &mut Context, scope: Scope<'_>) {
        if let Some(plan) = self.plan(cx, scope) {
            self.ask_to_prepare(cx, plan, false);
        }
    }

    fn ask_to_prepare(&mut self, cx: &mut Context, plan: Plan, ahead: bool) {
        let of_docker = cx.settings.client.plugins.docker.image_pull_timeout;
        let of_node = of_docker.filter(|_| plan.driver == DriverKind::Docker);
        let (download, patience) = match plan.config.container() {
            Some(container) => (Some(container.image.clone()), container.pull_timeout(of_node)),
            None => (None, PATIENCE),
        };
        self.enter(cx, Stage::Preparing { download, downloading: false, ahead });
        self.call.send(cx, Some(plan.run.alloc), Action::Prepare(Box::new(plan)), Some(patience));
    }

    pub(super) fn preparation_ended(
        &mut self,
        cx: &mut Context,
        scope: Scope<'_>,
        outcome: Outcome,
    ) {
        let Stage::Preparing { download, ahead, .. } = &self.stage else { return };
        match outcome {
            Err(failure) if !ahead => {
                let failure =
                    match download.as_ref().filter(|image| !failure.message.contains(*image)) {
                        Some(image) => failure.of(&format!("cannot use image {image}")),
                        None => failure,
                    };
                self.failed(cx, scope, EventKind::DriverFailure, failure);
            }
            Ok(_) | Err(_) => {
                let ahead = *ahead;
                (self.prepared, self.attempt.is_prepared) = (true, !ahead);
                self.enter(cx, if ahead { Stage::Queued } else { Stage::Ready { until: None } });
            }
        }
    }

    /// Fails the task if its settings are not valid on this node.
    pub(super) fn plan(&mut self, cx: &mut Context, scope: Scope<'_>) -> Option<Plan> {
        let plan = Plan::new(cx, scope, self);
        let invalid =
            |why| self.failed(cx, scope, EventKind::FailedValidation, Failure::permanent(why));
        plan.map_err(invalid).ok()
    }
}

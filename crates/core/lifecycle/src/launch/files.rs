//! The files that are put in a task's folder before it starts, and where they may go.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use herder_config::Credential;
use herder_model::driver::DriverKind;
use herder_model::job::{Artifact, ArtifactMode, Template};
use herder_model::{AllocId, Data, Namespace, Source, TaskName};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::{Private, Variables};
use crate::context::{Context, Scope};

/// The folder that a group's tasks share.
const SHARED: &str = "alloc";

/// A path below one of the two folders that a task may touch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// The task's name, or `alloc`.
    pub folder: String,
    /// None is empty, `.` or `..`.
    pub names: Vec<String>,
}

impl Place {
    /// `path` counts from the task's folder, also if it begins with `/`.
    pub fn new(task: &str, driver: &str, path: &str) -> Result<Self, String> {
        let outside = || {
            format!(
                "{path:?} escapes the task's directory; keep it in local/, secrets/ or ${{NOMAD_ALLOC_DIR}}"
            )
        };
        let mut names = vec![task];
        for name in path.split('/').filter(|name| !matches!(*name, "" | ".")) {
            match name {
                ".." => drop(names.pop().ok_or_else(outside)?),
                name => names.push(name),
            }
        }
        // An exec task's folder is its root, where it has the shared one.
        let is_shared =
            driver.parse().is_ok_and(DriverKind::has_chroot) && names.starts_with(&[task, SHARED]);
        match &names[usize::from(is_shared)..] {
            [folder, names @ ..] if [task, SHARED].contains(folder) => Ok(Self {
                folder: (*folder).to_owned(),
                names: names.iter().map(|&name| name.to_owned()).collect(),
            }),
            _ => Err(outside()),
        }
    }

    fn of(cx: &Context, scope: Scope<'_>, path: &str) -> Result<Self, String> {
        Self::new(&scope.task.name, &scope.task.driver, &interpolated(cx, scope, path))
    }
}

/// With the three folders as they lie from the task's, whichever its driver.
fn interpolated(cx: &Context, scope: Scope<'_>, path: &str) -> String {
    let mut vars = Variables::of_task(cx, scope, &BTreeMap::new());
    for (name, folder) in [("ALLOC", "../alloc"), ("TASK", "local"), ("SECRETS", "secrets")] {
        vars.set(&format!("NOMAD_{name}_DIR"), folder);
    }
    vars.in_text(path)
}

/// A dispatched job's.
#[derive(Clone, Debug)]
pub struct Payload {
    pub alloc: AllocId,
    pub place: Result<Place, String>,
    pub base64: String,
}

impl Payload {
    pub(crate) fn of(Scope { alloc, job, task, .. }: Scope<'_>) -> Option<Self> {
        let file = format!("local/{}", task.dispatch_payload.as_ref()?.file);
        let place = Place::new(&task.name, &task.driver, &file);
        Some(Self { alloc: alloc.id, place, base64: job.payload.clone()? })
    }
}

#[derive(Clone, Debug)]
pub struct TokenFile {
    pub alloc: AllocId,
    pub place: Result<Place, String>,
    /// The task's, or empty.
    pub user: String,
    pub token: Credential,
}

impl TokenFile {
    pub(crate) fn new(cx: &Context, scope: Scope<'_>, path: &str, token: Credential) -> Self {
        let (place, user) = (Place::of(cx, scope, path), scope.task.user.clone());
        Self { alloc: scope.alloc.id, place, user, token }
    }
}

#[derive(Clone)]
pub struct Download {
    pub alloc: AllocId,
    pub task: TaskName,
    pub source: String,
    pub options: BTreeMap<String, String>,
    pub headers: BTreeMap<String, String>,
    pub mode: ArtifactMode,
    pub insecure: bool,
    /// The user who gets its files. `None` leaves them the agent's.
    pub owner: Option<String>,
    pub place: Place,
}

impl fmt::Debug for Download {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown())
    }
}

impl Download {
    pub(crate) fn new(
        cx: &Context,
        scope: Scope<'_>,
        artifact: &Artifact,
        secrets: Arc<BTreeMap<String, String>>,
    ) -> Result<Self, String> {
        let private = Private { secrets, ..Private::default() };
        let vars = Variables::with_private(cx, scope, private, &BTreeMap::new());
        let filled = |pairs: &BTreeMap<String, String>| {
            pairs.iter().map(|(key, value)| (key.clone(), vars.in_text(value))).collect()
        };
        Ok(Self {
            alloc: scope.alloc.id,
            task: scope.task.name.clone(),
            source: vars.in_text(&artifact.source),
            options: filled(&artifact.options),
            headers: filled(&artifact.headers),
            mode: artifact.mode,
            insecure: artifact.insecure,
            owner: Some(scope.task.user.clone()).filter(|user| artifact.chown && !user.is_empty()),
            place: Place::of(cx, scope, &artifact.destination)
                .map_err(|why| format!("an artifact's destination {why}"))?,
        })
    }

    /// Its source, without the parts that may hold credentials.
    pub(crate) fn shown(&self) -> String {
        let (source, query) = self.source.split_once('?').unwrap_or((&self.source, ""));
        let (scheme, rest) = source.split_at(source.find("://").map_or(0, |at| at + "://".len()));
        match rest.rsplit_once('@') {
            // `git@host:repository` has no password.
            Some((login, _)) if scheme.is_empty() && !login.contains(':') => source.to_owned(),
            Some((_, place)) => format!("{scheme}{place}"),
            // The `?` may be part of a password.
            None if query.contains('@') && !rest.contains('/') => format!("{scheme}…"),
            None => source.to_owned(),
        }
    }
}

/// One pass over all of a task's templates.
#[derive(Clone)]
pub struct Render {
    pub alloc: AllocId,
    pub task: TaskName,
    pub driver: String,
    pub namespace: Namespace,
    /// The task's environment, and the node's `node.*`, `attr.*` and `meta.*`.
    pub env: BTreeMap<String, String>,
    pub data: BTreeMap<Source, Arc<Data>>,
    pub pages: Vec<Page>,
}

impl fmt::Debug for Render {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.alloc.short(), self.task)
    }
}

/// It is rendered if it is stale, or if it was written and its file has gone.
#[derive(Clone)]
pub struct Page {
    pub template: Template,
    /// `None` if the template has its text in `data`.
    pub source: Option<String>,
    pub destination: Result<Place, String>,
    pub is_stale: bool,
    /// If not, whatever is at its destination is not its own.
    pub was_written: bool,
}

#[derive(Clone, PartialEq)]
pub struct Rendered {
    /// `None` if it did not need rendering.
    pub tried: Option<Tried>,
    /// If its file is in place: the variables in it, with `env = true`.
    pub file: Option<BTreeMap<String, String>>,
}

impl fmt::Debug for Rendered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tried.fmt(f)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Tried {
    pub reads: BTreeSet<Source>,
    /// What was written, or what it lacks.
    pub outcome: Result<Digest, Vec<Source>>,
}

impl Render {
    pub(crate) fn new(cx: &Context, scope: Scope<'_>, private: Private) -> Self {
        let page = |template: &Template| Page {
            source: (!template.source.is_empty())
                .then(|| interpolated(cx, scope, &template.source)),
            destination: Place::of(cx, scope, &template.destination),
            template: template.clone(),
            is_stale: true,
            was_written: false,
        };
        Self {
            alloc: scope.alloc.id,
            task: scope.task.name.clone(),
            driver: scope.task.driver.clone(),
            namespace: scope.alloc.job.namespace.clone(),
            env: Variables::with_private(cx, scope, private, &BTreeMap::new()).with_node(),
            data: BTreeMap::new(),
            pages: scope.task.templates.iter().map(page).collect(),
        }
    }
}

/// Enough to tell that something has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest(u64);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        Self(Sha256::digest(bytes)[..8].iter().fold(0, |all, &byte| all << 8 | u64::from(byte)))
    }

    pub(crate) fn of_data(data: &Data) -> Self {
        Self::of(&serde_json::to_vec(data).unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_in_the_tasks_folder_or_the_shared_one() {
        let cases = [
            ("docker", "local/a", Some("web/local/a")),
            ("docker", "/local//./a", Some("web/local/a")),
            ("docker", "/etc/passwd", Some("web/etc/passwd")),
            ("docker", "../alloc/data/a", Some("alloc/data/a")),
            ("docker", "../web/a", Some("web/a")),
            ("docker", "alloc/a", Some("web/alloc/a")),
            ("exec", "alloc/a", Some("alloc/a")),
            ("exec", "../other/local/a", None),
            ("exec", "..", None),
            ("exec", "../../web/a", None),
        ];
        for (driver, path, want) in cases {
            let got = Place::new("web", driver, path)
                .map(|it| format!("{}/{}", it.folder, it.names.join("/")));
            assert_eq!(got.ok().as_deref(), want, "{path}");
        }
    }
}

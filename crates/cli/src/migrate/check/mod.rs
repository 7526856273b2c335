//! Whether a job would run on herder, and if not, which line needs what.

pub mod files;
pub mod live;
pub mod report;

use herder_hcl::{Diagnostic, Span};
use herder_jobspec::JobFile;
use herder_model::Namespace;
use herder_model::job::{Defaults, Job, JobSpec, Problem, Problems};
use serde::Serialize;

use super::obstacles::obstacles;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Runs,
    Refused,
    /// It could not be read as far as a server would.
    Unknown,
}

/// A job, or an agent's configuration.
#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Checked {
    /// A path, or for a live job its namespace and id.
    pub name: String,
    pub verdict: Verdict,
    pub obstacles: Vec<Finding>,
    pub warnings: Vec<Finding>,
    /// What must be in place when it is submitted.
    pub needs: Vec<Need>,
}

/// It never quotes a line, which may hold a secret.
#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Finding {
    /// The same words for every finding of its kind.
    pub cause: String,
    pub line: Option<usize>,
    pub message: String,
    /// As `file:line:column`, or empty.
    pub place: String,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "Kind", content = "Name", rename_all = "kebab-case")]
pub enum Need {
    Namespace(String),
    NodePool(String),
    Region(String),
    Flag(&'static str),
}

const INVALID: &str = "the job is not valid";
const DRIVER_CONFIG: &str = "a task's `config` is not valid, or has a key that herder lacks";

impl Finding {
    fn new(cause: &str, message: String, at: &Span) -> Self {
        let line = at.position().map(|(line, _)| line);
        Self { cause: cause.to_owned(), line, message, place: at.to_string() }
    }

    fn of(cause: &str, found: &Diagnostic) -> Self {
        Self::new(cause, found.summary(), &found.span)
    }

    fn locate(cause: &str, problem: &Problem, file: Option<&JobFile>) -> Self {
        let found =
            file.and_then(|file| file.errors_at(std::slice::from_ref(problem)).into_iter().next());
        Self::new(cause, problem.to_string(), &found.map(|it| it.span).unwrap_or_default())
    }

    /// A refusal names what herder lacks, and then gives the remedy.
    fn lack(problem: &Problem, file: Option<&JobFile>) -> Self {
        Self::locate(problem.message.split(';').next().unwrap_or_default(), problem, file)
    }
}

impl Checked {
    fn new(name: String, obstacles: Vec<Finding>) -> Self {
        let verdict = if obstacles.is_empty() { Verdict::Runs } else { Verdict::Refused };
        Self { name, verdict, obstacles, warnings: Vec::new(), needs: Vec::new() }
    }

    fn unknown(name: String, obstacles: Vec<Finding>) -> Self {
        Self { verdict: Verdict::Unknown, ..Self::new(name, obstacles) }
    }

    /// Makes the two calls by which a server admits a job. `file` is where its lines are.
    fn job(name: String, spec: &JobSpec, file: Option<&JobFile>, defaults: &Defaults) -> Self {
        let resolved = match herder_jobspec::resolve(spec, defaults) {
            Ok(resolved) => resolved,
            Err(Problems(mistakes)) => {
                let finding = |problem: &Problem| {
                    let is_config = problem.path.0.get(2).is_some_and(|step| step.name == "config");
                    Finding::locate(if is_config { DRIVER_CONFIG } else { INVALID }, problem, file)
                };
                return Self::new(name, mistakes.iter().map(finding).collect());
            }
        };
        let lacking = obstacles(&resolved.job);
        Self {
            warnings: resolved.warnings.iter().map(|it| Finding::locate("", it, file)).collect(),
            needs: needs(&resolved.job, defaults),
            ..Self::new(name, lacking.iter().map(|it| Finding::lack(it, file)).collect())
        }
    }
}

fn needs(job: &Job, defaults: &Defaults) -> Vec<Need> {
    let namespace = job.namespace.to_string();
    let has_own_pool = !["default", "all"].contains(&&*job.node_pool);
    let needs = [
        (namespace != Namespace::DEFAULT).then_some(Need::Namespace(namespace)),
        has_own_pool.then(|| Need::NodePool(job.node_pool.clone())),
        (job.region != defaults.region).then(|| Need::Region(job.region.clone())),
    ];
    needs.into_iter().flatten().collect()
}

//! A job as a server keeps it, made fit to be submitted again.

use herder_model::job::schema::{Schema, Shape};
use herder_model::job::{At, Defaults, Job, JobSpec, Problem};
use serde::Deserialize;
use serde_json::Value;

use super::json::{is_blank, text};

/// Constraints that Nomad adds to a group: the attribute's beginning, the operator, and the value if
/// it is always the same. herder works out for itself what a job needs of a node.
const IMPLIED: [(&str, &str, Option<&str>); 10] = [
    ("${attr.os.signals}", "set_contains", None),
    ("${attr.nomad.service_discovery}", "=", Some("true")),
    ("${attr.nomad.version}", "semver", Some(">= 1.4.0")),
    ("${attr.nomad.version}", "semver", Some(">= 1.7.0-a")),
    ("${attr.consul.version}", "semver", Some(">= 1.7.0")),
    ("${attr.consul.version}", "semver", Some(">= 1.8.0")),
    ("${attr.vault.version}", "semver", Some(">= 0.6.1")),
    ("${attr.vault.version}", "semver", Some(">= 1.11.0")),
    ("${attr.plugins.cni.version.", "semver", Some(">= 0.4.0")),
    ("${attr.plugins.secrets.", "is_set", None),
];

/// The one of those that a newer Nomad adds to a task, for the task's own services.
const IMPLIED_IN_TASKS: &str = "${attr.consul.version}";

/// Fields that herder lacks, and that make no difference to how a job runs.
const ORNAMENTS: [&str; 1] = ["VersionTag"];

pub struct StoredJob {
    /// Not stopped, and in no region.
    pub spec: JobSpec,
    pub is_stopped: bool,
    pub version: u64,
    /// What it uses of a newer Nomad. A server would pass over these, and run something else.
    pub unknown: Vec<Problem>,
    /// What is left out, and can be done without.
    pub ornaments: Vec<Problem>,
}

impl StoredJob {
    pub fn read(mut job: Value) -> Result<Self, String> {
        for group in list(&mut job, "TaskGroups").into_iter().flatten() {
            if let Some(constraints) = list(group, "Constraints") {
                constraints.retain(|it| !is_implied(it));
            }
            let tasks = list(group, "Tasks").into_iter().flatten();
            for constraints in tasks.filter_map(|task| list(task, "Constraints")) {
                constraints.retain(|it| it["LTarget"] != IMPLIED_IN_TASKS || !is_implied(it));
            }
        }
        forget_service_namespaces(&mut job);
        // The parser's own words could quote a password.
        let mut spec = JobSpec::deserialize(&job)
            .map_err(|_| "a field of the job has a type that herder does not expect")?;
        let (is_stopped, version) =
            (spec.stop.take() == Some(true), spec.version.unwrap_or(0).unsigned_abs());
        spec.region = None;
        let ((), found) = At::collect(|at| unknown_fields(&job, JobSpec::SCHEMA, at));
        let (ornaments, unknown) = found.into_iter().partition(|problem: &Problem| {
            problem.path.0.last().is_some_and(|step| ORNAMENTS.contains(&&*step.name))
        });
        Ok(Self { spec, is_stopped, version, unknown, ornaments })
    }

    /// With its defaults filled in, so that two can be compared. `None` if it is not valid.
    pub fn meaning(&self) -> Option<Job> {
        let any_priority = Defaults { max_priority: u32::MAX, ..Defaults::default() };
        self.spec.resolve(&any_priority).ok().map(|resolved| resolved.job)
    }
}

fn list<'a>(block: &'a mut Value, key: &str) -> Option<&'a mut Vec<Value>> {
    block.get_mut(key)?.as_array_mut()
}

/// A server notes the job's namespace in each native service.
fn forget_service_namespaces(block: &mut Value) {
    for (key, items) in block.as_object_mut().into_iter().flatten() {
        for item in items.as_array_mut().into_iter().flatten() {
            match (key.as_str(), item) {
                ("TaskGroups" | "Tasks", item) => forget_service_namespaces(item),
                ("Services", Value::Object(service))
                    if service.get("Provider").is_some_and(|it| it == "nomad") =>
                {
                    service.remove("Namespace");
                }
                _ => {}
            }
        }
    }
}

fn is_implied(constraint: &Value) -> bool {
    IMPLIED.iter().any(|(attribute, operator, value)| {
        text(constraint, "LTarget").starts_with(attribute)
            && constraint["Operand"] == *operator
            && value.is_none_or(|value| constraint["RTarget"] == value)
    })
}

/// What a server fills in where the job said nothing.
fn is_unsaid(key: &str, value: &Value) -> bool {
    is_blank(value) || (["Cluster", "Namespace"].contains(&key) && value == "default")
}

fn unknown_fields(block: &Value, schema: Schema, at: At<'_>) {
    let fields = block.as_object().into_iter().flatten();
    for (key, value) in fields.filter(|(key, value)| !is_unsaid(key, value)) {
        let Some(field) = schema.iter().find(|field| field.api.eq_ignore_ascii_case(key)) else {
            let remedy = "remove it from the job";
            at.field(key)
                .report(format_args!("herder does not support the field {key} yet; {remedy}"));
            continue;
        };
        let at = at.field(field.name());
        match (field.shape, value) {
            (Shape::Block(schema), _) => unknown_fields(value, schema, at),
            (Shape::List(&Shape::Block(schema)), Value::Array(items)) => {
                for (index, item) in items.iter().enumerate() {
                    unknown_fields(item, schema, at.item(index, text(item, "Name")));
                }
            }
            (Shape::Map(&Shape::Block(schema)), Value::Object(items)) => {
                for (index, (name, item)) in items.iter().enumerate() {
                    unknown_fields(item, schema, at.item(index, name));
                }
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_nomad_added_goes_and_what_herder_lacks_is_named() {
        let at_least = |version| json!({"LTarget": "${attr.consul.version}", "Operand": "semver", "RTarget": version});
        let job = StoredJob::read(json!({
            "ID": "web", "Region": "eu", "Stop": true, "Version": 3, "VersionTag": {"Name": "golden"},
            "TaskGroups": [{
                "Name": "g",
                "Constraints": [at_least(">= 1.8.0"), at_least(">= 1.15.0")],
                "Services": [
                    {"Name": "s", "Namespace": "default", "Novelty": {"Level": 0}},
                    {"Name": "n", "Provider": "nomad", "Namespace": "shop"},
                ],
                "Tasks": [{"Name": "t", "Novelty": [{"Name": "a"}]}],
            }],
        }))
        .unwrap();
        assert_eq!((job.is_stopped, job.version, job.spec.region), (true, 3, None));
        assert_eq!(job.spec.groups[0].constraints.len(), 1);
        let paths = |found: &[Problem]| Vec::from_iter(found.iter().map(|it| it.path.to_string()));
        assert_eq!(paths(&job.unknown), ["group \"g\" > task \"t\" > Novelty"]);
        assert_eq!(paths(&job.ornaments), ["VersionTag"]);
    }

    #[test]
    fn only_the_constraints_that_nomad_adds_are_dropped() {
        let cases = [
            // The constraint, and how many of it stay in a group and in a task.
            ("${attr.nomad.version}", "semver", ">= 1.7.0-a", (0, 1)),
            ("${attr.nomad.version}", "semver", ">= 1.9.0", (1, 1)),
            ("${attr.consul.version}", "semver", ">= 1.8.0", (0, 0)),
            ("${attr.consul.version}", "semver", ">= 1.15.0", (1, 1)),
            ("${attr.plugins.secrets.nomad.version}", "is_set", "", (0, 1)),
            ("${attr.plugins.secrets.safe.version}", "semver", ">= 2.0.0", (1, 1)),
            ("${attr.plugins.cni.version.host-local}", "semver", ">= 0.4.0", (0, 1)),
        ];
        for (attribute, operator, value, want) in cases {
            let one = json!([{"LTarget": attribute, "Operand": operator, "RTarget": value}]);
            let job =
                json!({"TaskGroups": [{"Constraints": one, "Tasks": [{"Constraints": one}]}]});
            let job = StoredJob::read(job).unwrap();
            let group = &job.spec.groups[0];
            let kept = (group.constraints.len(), group.tasks[0].constraints.len());
            assert_eq!(kept, want, "{attribute} {value}");
        }
    }
}

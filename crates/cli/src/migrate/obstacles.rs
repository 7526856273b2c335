//! What keeps a valid job from running on herder.

use herder_model::NOMAD_VERSION;
use herder_model::job::{At, Constraint, Job, Operator, Problem};

const VERSION: &str = "${attr.nomad.version}";

/// What a server refuses, and what it would take and never place.
pub fn obstacles(job: &Job) -> Vec<Problem> {
    let ((), unmet) = At::collect(|at| {
        report(&job.constraints, at);
        for (index, group) in job.groups.iter().enumerate() {
            let at = at.field("group").item(index, &group.name);
            report(&group.constraints, at);
            for (index, task) in group.tasks.iter().enumerate() {
                report(&task.constraints, at.field("task").item(index, &task.name));
            }
        }
    });
    [herder_jobspec::unsupported(job), unmet].concat()
}

fn report(constraints: &[Constraint], at: At<'_>) {
    for (index, Constraint { attribute, operator, value }) in constraints.iter().enumerate() {
        // A value that is looked up depends on the node.
        if attribute == VERSION && !value.starts_with("${") && !is_met(*operator, value) {
            at.field("constraint").item(index, "").report(format_args!(
                "no node meets this constraint, since herder's {VERSION} is {NOMAD_VERSION}; \
                 remove it"
            ));
        }
    }
}

fn is_met(operator: Operator, value: &str) -> bool {
    herder_placement::meets(NOMAD_VERSION, operator, value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_constraint_on_nomads_version_is_held_against_herders() {
        let cases = [
            (Operator::Semver, ">= 1.4.0", true),
            (Operator::Semver, ">= 1.10.0", false),
            (Operator::Version, "~> 1.6", true),
            (Operator::Version, "< 1.5", false),
            (Operator::Regexp, "^1[.]11", false),
            (Operator::Equal, "1.11.3", false),
            (Operator::NotEqual, "1.11.3", true),
            (Operator::GreaterOrEqual, "1.7.0", false),
            (Operator::SetContainsAny, "1.11.3, 1.6.3", true),
            (Operator::IsSet, "", true),
        ];
        for (operator, value, want) in cases {
            assert_eq!(is_met(operator, value), want, "{operator} {value}");
        }
    }
}

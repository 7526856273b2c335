//! The capabilities that each allow one kind of write.

use serde_json::json;

use super::{Token, WRONG, ask, secured};
use crate::harness::{Agent, Job};

/// A request, and all those of the capabilities under test that allow it.
type Case<'a> = (&'a str, &'a str);

/// What is allowed may still fail, but not as a denial. `ID` stands for an id that names nothing.
fn check(server: &Agent, rules: impl Fn(&str) -> String, more: &str, cases: &[Case], body: &str) {
    let mut all = Vec::from_iter(cases.iter().flat_map(|(_, by)| by.split_whitespace()));
    all.extend(more.split(' '));
    all.sort_unstable();
    all.dedup();
    for capability in all {
        let token = Token::with(server, capability, &rules(capability));
        for (request, allowed_by) in cases {
            let (method, path) = request.split_once(' ').unwrap();
            let body = if method == "PUT" { body } else { "" };
            let reply = ask(server, &token.secret, method, &path.replace("ID", WRONG), body);
            let is_allowed = allowed_by.split(' ').any(|name| name == capability);
            assert_eq!(reply.status != 403, is_allowed, "{request} with {capability}: {reply:?}");
        }
    }
}

#[test]
fn each_part_of_submit_job_allows_its_own_routes_and_no_others() {
    let server = secured("");
    server.submit(&Job::service("web", "true"));
    let body = json!({"Job": server.get("job/web")}).to_string();
    let cases = [
        ("PUT jobs", "submit-job register-job"),
        ("PUT job/web", "submit-job register-job"),
        ("PUT job/web/plan", "submit-job plan-job"),
        ("PUT job/web/revert", "submit-job revert-job"),
        ("PUT job/web/evaluate", "submit-job evaluate-job"),
        ("PUT job/web/stable", "submit-job stable-job"),
        ("PUT job/web/versions/good/tag", "submit-job tag-job-version"),
        ("DELETE job/web/versions/good/tag", "submit-job tag-job-version"),
        ("PUT job/web/periodic/force", "submit-job force-periodic-job"),
        ("PUT deployment/fail/ID", "submit-job fail-deployment"),
        ("PUT deployment/pause/ID", "submit-job pause-deployment"),
        ("PUT deployment/promote/ID", "submit-job promote-deployment"),
        ("PUT deployment/allocation-health/ID", "submit-job set-alloc-health-deployment"),
        ("PUT client/allocation/ID/gc", "submit-job gc-allocation"),
        ("DELETE service/web/ID", "submit-job delete-service-registration"),
        ("DELETE job/other", "submit-job deregister-job purge-job"),
        ("DELETE job/other?purge=true", "submit-job purge-job"),
        ("PUT job/web/scale", "submit-job"),
        ("PUT job/web/retry", "submit-job"),
        ("PUT jobs?namespace=other", ""),
        ("GET job/web", ""),
    ];
    let rules = |name: &str| format!("namespace \"default\" {{ capabilities = [{name:?}] }}");
    check(&server, rules, "unblock-deployment cancel-deployment pause-allocation", &cases, &body);
}

#[test]
fn an_operators_capabilities_are_given_one_by_one_and_by_no_policy() {
    let cases = [
        ("GET operator/snapshot", "snapshot-save"),
        ("PUT operator/snapshot", ""),
        ("GET operator/keyring/keys", "keyring-read"),
        ("PUT operator/keyring/rotate", "keyring-rotate"),
        ("DELETE operator/keyring/key/ID", "keyring-delete"),
        ("GET operator/scheduler/configuration", "read write"),
    ];
    let rules = |name: &str| match name {
        "read" | "write" => format!("operator {{ policy = {name:?} }}"),
        _ => format!("operator {{ capabilities = [{name:?}] }}"),
    };
    check(&secured(""), rules, "license-read", &cases, "");
}

//! One's own policies, and changing auth methods and binding rules.

use serde_json::{Value, json};

use super::{Token, ask, put_policy, secured};
use crate::harness::{column, text};

#[test]
fn self_is_ones_own_policies_unless_a_policy_has_that_name() {
    let server = secured("");
    put_policy(&server, "others", "");
    let token = Token::with(&server, "mine", "").secret;
    let own = || server.herder(&format!("acl policy self -json -token {token}")).ok();
    assert_eq!(column(&own().parse().unwrap(), "Name"), ["mine"]);
    let listed = ask(&server, &token, "GET", "acl/policy/self", "").json();
    assert_eq!(column(&listed, "Name"), ["mine"]);
    server.herder("acl policy self").exits(0).says("management token");
    server.herder("acl policy info self").exits(1).says("not found");

    put_policy(&server, "self", r#"node { policy = "read" }"#);
    server.herder("acl policy info self").exits(0).says("node {");
    assert_eq!(ask(&server, &token, "GET", "acl/policy/self", "").status, 403);
    assert_eq!(column(&own().parse().unwrap(), "Name"), ["mine"]);
}

#[test]
fn a_methods_settings_are_kept_or_refused_by_name_and_a_rule_stays_with_its_method() {
    let server = secured("");
    let create = |config: &Value| {
        let terms = "-type JWT -token-locality local -max-token-ttl 10m";
        server.herder(&format!("acl auth-method create -name ci {terms} -config {config}"))
    };
    // Nobody logs in, so no keys are fetched.
    let url = format!("https://{}/keys", server.http);
    create(&json!({"JWKSURL": url, "VerboseLogging": true})).exits(1).says("\"VerboseLogging\"");
    create(&json!({"JWKSURL": url})).ok();
    server.herder("acl auth-method update -max-token-ttl 20m ci").ok();
    let method = server.get("acl/auth-method/ci");
    assert_eq!([text(&method["MaxTokenTTL"]), text(&method["Config"]["JWKSURL"])], ["20m0s", &url]);

    server.herder("acl binding-rule create -auth-method ci -bind-type management").ok();
    let id = text(&server.get("acl/binding-rules")[0]["ID"]).to_owned();
    let update = |flags: &str| server.herder(&format!("acl binding-rule update {flags} {id}"));
    update("-auth-method ci -description first").ok();
    update("-auth-method other -description second").exits(1).says("cannot be changed");
    assert_eq!(column(&server.get("acl/binding-rules"), "Description"), ["first"]);
}

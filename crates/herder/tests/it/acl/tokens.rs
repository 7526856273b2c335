//! The life of tokens, and what narrow ones may do.

use std::net::TcpStream;

use serde_json::json;
use tokio_tungstenite::tungstenite::{self, Message};

use super::{ACL, ROOT, Token, WRONG, ask, ask_with, client_of, put_policy, secured};
use crate::harness::{Agent, Job, column, text, until};

fn status(agent: &Agent, token: &Token, path: &str) -> u16 {
    ask(agent, &token.secret, "GET", path, "").status
}

fn made(agent: &Agent, line: &str) -> serde_json::Value {
    serde_json::from_str(&agent.herder(line).ok()).unwrap()
}

#[test]
fn tokens_roles_and_policies_take_effect_and_survive_a_restore() {
    let server = secured("");
    server.sandbox.write("jobs.hcl", r#"namespace "default" { policy = "read" }"#);
    server.sandbox.write("typo.hcl", r#"node { policy = "raed" }"#);
    server.herder("acl policy apply -namespace default -job web jobs jobs.hcl").ok();
    server.herder("acl policy info jobs").exits(0).says("Associated Workload").says("\"read\"");
    server.herder("acl policy apply typo typo.hcl").exits(1).says("raed");
    for nothing in ["", "# later\n", "{}"] {
        server.sandbox.write("empty.hcl", nothing);
        server.herder("acl policy apply jobs empty.hcl").exits(1).says("empty.hcl has no rules; ");
    }
    put_policy(&server, "nodes", r#"node { policy = "read" }"#);

    let role = made(&server, "acl role create -json -name ops -policy jobs");
    let member = Token::from(&made(&server, "acl token create -json -role-name ops"));
    let access = |token: &Token| ["jobs", "nodes"].map(|path| status(&server, token, path));
    assert_eq!(access(&member), [200, 403]);
    server
        .herder(&format!("acl role update -no-merge -name ops -policy nodes {}", text(&role["ID"])))
        .ok();
    assert_eq!(access(&member), [403, 200]);
    server.herder(&format!("acl token update -name ann -policy jobs {}", member.accessor)).ok();
    assert_eq!(access(&member), [200, 200]);
    server
        .herder(&format!("acl token self -token {}", member.secret))
        .exits(0)
        .says("ann")
        .says("ops");
    let bearer = format!("Bearer {}", member.secret);
    let own = ask_with(&server, &[("authorization", &bearer)], "GET", "acl/policies", "").json();
    assert_eq!(column(&own, "Name"), ["jobs", "nodes"]);
    let listed = server.herder("acl token list -json").ok();
    assert!(listed.contains(&member.accessor) && !listed.contains(&member.secret));

    let once = ask(&server, &member.secret, "POST", "acl/token/onetime", "").json();
    let exchange = || {
        ask(&server, "", "POST", "acl/token/onetime/exchange", &once["OneTimeToken"].to_string())
    };
    assert_eq!(exchange().json()["Token"]["SecretID"], member.secret);
    assert_eq!(exchange().status, 403);

    // A query that would block for minutes ends with its token.
    server
        .herder("acl token create -policy jobs -ttl 48h")
        .exits(1)
        .says("token_max_expiration_ttl");
    let brief = Token::from(&made(&server, "acl token create -json -policy jobs -ttl 1s"));
    let reply = ask(&server, &brief.secret, "GET", "jobs?index=999999", "");
    assert!(reply.status == 403 && reply.body.contains("expired"), "{reply:?}");
    server.herder("system gc").ok();
    assert_eq!(server.request("GET", &format!("acl/token/{}", brief.accessor), "").status, 404);

    server.herder("operator snapshot save saved").ok();
    server.herder(&format!("acl token delete {}", member.accessor)).ok();
    assert_eq!(access(&member), [403, 403]);
    server.herder("operator snapshot restore saved").ok();
    assert_eq!(access(&member), [200, 200]);

    put_policy(&server, "anonymous", r#"node { policy = "read" }"#);
    assert_eq!(["", WRONG].map(|token| ask(&server, token, "GET", "nodes", "").status), [200, 403]);

    let index = server.get("acl/token/self")["CreateIndex"].clone();
    server.herder("acl bootstrap").exits(1).says(&format!("reset index: {index}"));
    server.sandbox.write("data/server/acl-bootstrap-reset", &index);
    assert_eq!(access(&Token::from(&made(&server, "acl bootstrap -json"))), [200, 200]);
    server.herder("acl bootstrap").exits(1).says("Invalid bootstrap reset index");
}

fn exec_by_handshake(agent: &Agent, alloc: &str, token: &str) -> String {
    by_handshake(agent, &format!("client/allocation/{alloc}/exec?command=%5B%22true%22%5D"), token)
}

/// What a command that was let in by a handshake says first, or why it was not.
fn by_handshake(agent: &Agent, path: &str, token: &str) -> String {
    let url = format!("ws://{}/v1/{path}&task=main&ws_handshake=true", agent.http);
    let (mut socket, _) =
        tungstenite::client(url, TcpStream::connect(agent.http).unwrap()).unwrap();
    socket.send(Message::text(json!({"version": 1, "auth_token": token}).to_string())).unwrap();
    socket.read().unwrap().into_text().unwrap().to_string()
}

#[test]
fn an_action_takes_its_token_from_a_handshake_and_no_other_route_of_a_job_does() {
    let server = secured("");
    let client = client_of(&server, ACL);
    server
        .run(&Job::service("action", "true").in_task("action \"go\" { command = \"/bin/true\" }"));
    let [alloc] = server.allocs("action", "running");
    let reader = Token::with(&server, "reader", r#"namespace "default" { policy = "read" }"#);
    let path = format!("job/action/action?action=go&allocID={alloc}");
    for agent in [&server, &client] {
        assert!(by_handshake(agent, &path, ROOT).contains("exited"));
        assert!(by_handshake(agent, &path, &reader.secret).contains("alloc-exec"));
        assert!(by_handshake(agent, &path, "").starts_with("Permission denied"));
        assert_eq!(ask(agent, "", "GET", "job/action?ws_handshake=true", "").status, 403);
    }
}

#[test]
fn narrow_tokens_do_their_work_on_nodes_and_no_more() {
    let server = secured("");
    // A server's ACLs hold for what it passes on, even to a node that was not told of them.
    let careless = client_of(&server, "");
    let rules =
        |more: &str| format!("namespace \"default\" {{ capabilities = [\"read-job\", {more}] }}\n");
    let as_holder = |token: &Token, command: &str, rest: &str| {
        server.herder(format!("{command} -token {} {rest}", token.secret).trim())
    };

    let limits =
        "host_volume \"certs\" { policy = \"read\" }\nnode_pool \"gpu\" { policy = \"deny\" }";
    let author = Token::with(&server, "author", &(rules("\"submit-job\"") + limits));
    let submit = |verb: &str, job: &Job| {
        server.with_file(&format!("job {verb} -token {}", author.secret), job)
    };
    let job = Job::service("db", "echo moved >>local/file; echo $(cat local/file).")
        .in_group("ephemeral_disk { migrate = true }")
        .in_group("migrate { min_healthy_time = \"100ms\" }");
    submit("run", &job).ok();
    let volume = |read_only: bool| {
        let block = format!(
            "volume \"v\" {{\n type = \"host\"\n source = \"certs\"\n read_only = {read_only}\n}}"
        );
        Job::service("mounts", "true").in_group(&block)
    };
    submit("run -detach", &volume(false))
        .exits(1)
        .says("Permission denied")
        .says("mount-readwrite");
    submit("plan", &volume(false)).exits(255).says("Permission denied");
    server.submit(&volume(false));
    submit("run -detach", &volume(true)).ok();
    as_holder(&author, "job revert -detach", "mounts 0").exits(1).says("Permission denied");
    submit("run -detach", &job.clone().with("node_pool = \"gpu\""))
        .exits(1)
        .says("Permission denied");

    let [alloc] = server.allocs("db", "running");
    as_holder(&author, "job status", "db").exits(0).says(&alloc[..8]);
    as_holder(&author, "alloc logs", &alloc).exits(1).says("Permission denied");
    let shell = Token::with(&server, "shell", &rules("\"alloc-exec\""));
    as_holder(&shell, "alloc exec", &format!("{alloc} true")).exits(1).says("alloc-node-exec");
    assert!(exec_by_handshake(&server, &alloc, &shell.secret).contains("alloc-node-exec"));
    assert!(exec_by_handshake(&server, &alloc, "").starts_with("Permission denied"));
    assert!(exec_by_handshake(&server, &alloc, ROOT).contains("exited"));

    // The disk moves without a token, and the header that allows that is worth nothing from outside.
    let client = client_of(&server, ACL);
    server.herder(&format!("node drain -enable -yes {}", text(&careless.node()["ID"]))).ok();
    let [moved] = until(|| server.allocs("db", "running"), |[id]| *id != alloc);
    assert_eq!(server.log_with(&moved, "."), "moved moved.\n");
    for agent in [&server, &client] {
        let path = format!("client/allocation/{alloc}/snapshot");
        assert_eq!(ask_with(agent, &[("x-herder-heir", &moved)], "GET", &path, "").status, 403);
    }

    let user =
        Token::with(&server, "user", &rules("\"read-logs\", \"alloc-exec\", \"alloc-node-exec\""));
    let mut streams = Vec::new();
    for agent in [&server, &client] {
        let token = &user.secret;
        streams.push(agent.herder(&format!("alloc logs -f -stdout -token {token} {moved}")));
        streams.push(
            agent.herder(&format!("alloc exec -i=false -token {token} {moved} tail -f local/file")),
        );
    }
    for stream in &mut streams {
        stream.says("moved");
    }
    server.herder(&format!("acl token delete {}", user.accessor)).ok();
    for stream in &mut streams {
        stream.exits(1);
    }

    server.submit(&Job::batch("broken", "echo my words >&2; exit 3").without_second_chances());
    until(|| server.get("why/job/broken"), |why| why.to_string().contains("my words"));
    let why = ask(&server, &author.secret, "GET", "why/job/broken", "").json();
    assert_eq!(column(&why["Failures"], "Stderr"), [""]);
}

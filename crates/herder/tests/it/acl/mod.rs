//! ACLs and the audit log, on a server and a client that is apart from it.

mod audit;
mod capabilities;
mod catalog;
mod commands;
mod holdings;
mod routes;
mod tokens;

use serde_json::{Value, json};

use crate::harness::{Agent, CLIENT, Reply, SERVER, request_with, text, until};

const ACL: &str =
    "acl {\n enabled = true\n token_ttl = \"1s\"\n token_min_expiration_ttl = \"1s\"\n}\n";
const ROOT: &str = "2b778dd9-f5f1-6f29-b4b4-9a5fa948757a";
const WRONG: &str = "00000000-1111-2222-3333-444444444444";

/// Its requests and commands carry the bootstrap token.
fn secured(more: &str) -> Agent {
    let mut server = Agent::configured(&[SERVER, ACL, more]);
    server.launch().says("the agent has started");
    until(|| server.request("GET", "status/leader", ""), |reply| reply.status == 200);
    server.sandbox.write("root", format!("{ROOT}\n"));
    server.herder("acl bootstrap root").exits(0).says(ROOT);
    server.token = ROOT.to_owned();
    server
}

fn client_of(server: &Agent, more: &str) -> Agent {
    let mut client = Agent::configured(&[CLIENT, &server.invitation(), more]);
    client.token = ROOT.to_owned();
    client.started()
}

fn ask(agent: &Agent, token: &str, method: &str, path: &str, body: &str) -> Reply {
    ask_with(agent, &[("x-nomad-token", token)], method, path, body)
}

fn ask_with(
    agent: &Agent,
    headers: &[(&str, &str)],
    method: &str,
    path: &str,
    body: &str,
) -> Reply {
    request_with(headers, method, &format!("http://{}/v1/{path}", agent.http), body).unwrap()
}

#[track_caller]
fn put_policy(agent: &Agent, name: &str, rules: &str) {
    let reply =
        agent.request("PUT", &format!("acl/policy/{name}"), &json!({"Rules": rules}).to_string());
    assert_eq!(reply.status, 200, "{}", reply.body);
}

struct Token {
    accessor: String,
    secret: String,
}

impl Token {
    fn from(made: &Value) -> Self {
        Self {
            accessor: text(&made["AccessorID"]).to_owned(),
            secret: text(&made["SecretID"]).to_owned(),
        }
    }

    /// With a policy of its own.
    #[track_caller]
    fn with(agent: &Agent, name: &str, rules: &str) -> Self {
        put_policy(agent, name, rules);
        let token = json!({"Name": name, "Type": "client", "Policies": [name]});
        Self::from(&agent.request("PUT", "acl/token", &token.to_string()).json())
    }
}

//! The client against a scripted agent on a Unix socket.
#![cfg(test)]

use futures_util::{StreamExt, TryStreamExt};
use herder_sdk::{Client, Config, Error, LogKind, Origin};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixListener;
use tokio::task::JoinHandle;

/// A status, an index and a body.
type Answer = (u16, u64, &'static str);

fn client(folder: &TempDir) -> Client {
    let address = Some(format!("unix://{}/api", folder.path().display()));
    Client::new(Config { address, token: Some("s3cret\n".into()), ..Config::default() }).unwrap()
}

/// Gives each answer to one request. The task returns the requests' heads.
fn agent(answers: &'static [Answer]) -> (Client, JoinHandle<Vec<String>>) {
    let folder = TempDir::new().unwrap();
    let (client, listener) =
        (client(&folder), UnixListener::bind(folder.path().join("api")).unwrap());
    let task = tokio::spawn(async move {
        let mut heads = Vec::new();
        for (status, index, body) in answers {
            let mut peer = BufReader::new(listener.accept().await.unwrap().0);
            let mut head = String::new();
            while peer.read_line(&mut head).await.unwrap() > "\r\n".len() {}
            heads.push(head);
            let reply = format!(
                "HTTP/1.1 {status} X\r\nConnection: close\r\nX-Nomad-Index: {index}\r\n\
                 Content-Length: {}\r\n\r\n{body}",
                body.len()
            );
            peer.write_all(reply.as_bytes()).await.unwrap();
        }
        drop(folder);
        heads
    });
    (client, task)
}

#[tokio::test]
async fn a_watch_blocks_on_the_last_index_and_outlasts_an_election() {
    let (client, agent) = agent(&[
        (200, 7, r#"{"Status": "pending"}"#),
        (500, 0, "No cluster leader"),
        (200, 9, r#"{"Status": "complete"}"#),
        (403, 0, "Permission denied"),
    ]);
    let seen =
        client.evaluation("e").watch().map(|one| one.map_or_else(|e| e.to_string(), |e| e.status));
    assert_eq!(
        seen.collect::<Vec<_>>().await,
        ["pending", "complete", "Permission denied (HTTP 403)"]
    );
    let heads = agent.await.unwrap();
    for (head, query) in heads.iter().zip([" ", "?index=7&", "?index=7&", "?index=9&"]) {
        assert!(head.starts_with(&format!("GET /v1/evaluation/e{query}")), "{head}");
        assert!(head.contains("x-nomad-token: s3cret\r\n"), "{head}");
    }
}

#[tokio::test]
async fn a_search_may_have_null_for_no_match() {
    let (client, _agent) = agent(&[(200, 1, r#"{"Matches": {"jobs": ["web"], "nodes": null}}"#)]);
    let matches = client.search("all", "w").await.unwrap().matches;
    assert_eq!(matches.into_values().flatten().collect::<Vec<_>>(), ["web"]);
}

#[tokio::test]
async fn a_log_that_is_cut_short_is_an_error() {
    let (client, _agent) = agent(&[(200, 0, r#"{"Data":"aGkK"}{"Da"#)]);
    let mut log = client.logs("a", "t", LogKind::Stdout, Origin::Start, false).await.unwrap();
    assert_eq!(log.try_next().await.unwrap().unwrap(), b"hi\n");
    assert!(matches!(log.try_next().await, Err(Error::Broken { .. })));
}

#[tokio::test]
async fn what_is_not_an_agent_is_named() {
    let (client, _agent) = agent(&[(200, 0, "<html>"), (302, 0, "")]);
    assert!(matches!(client.jobs().await, Err(Error::Malformed { .. })));
    assert!(matches!(client.jobs().await, Err(Error::Refused { status: 302, .. })));

    let error = self::client(&TempDir::new().unwrap()).jobs().await.unwrap_err().to_string();
    assert!(error.starts_with("cannot reach an agent at unix://"), "{error}");
}

#[tokio::test]
async fn a_name_that_a_path_would_lose_is_never_sent() {
    let (client, agent) = agent(&[(200, 0, "{}")]);
    for name in [".", "..", "we\tb", ".\n."] {
        assert!(matches!(client.job_summary(name).await, Err(Error::Name(it)) if it == name));
    }
    assert!(matches!(client.delete_variable("a/../b", None).await, Err(Error::Name(_))));
    client.job_summary("../%2e").await.unwrap();
    let heads = agent.await.unwrap();
    assert!(heads[0].starts_with("GET /v1/job/..%2F%252e/summary "), "{heads:?}");
}

#[tokio::test]
async fn an_unhealthy_clusters_report_is_read_and_a_rate_limit_is_not() {
    let (client, _agent) =
        agent(&[(429, 0, r#"{"Healthy": false, "Servers": [{"Name": "a"}]}"#), (429, 0, "busy")]);
    let ask = async || client.autopilot_health::<herder_wire::ClusterHealth>().await;
    assert_eq!(ask().await.unwrap().servers[0].name, "a");
    assert_eq!(ask().await.unwrap_err().to_string(), "busy (HTTP 429)");
}

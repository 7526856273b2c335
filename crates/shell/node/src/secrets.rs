//! Plugins that provide the items of `secret` blocks.

use std::sync::Arc;

use herder_config::Client;
use herder_lifecycle::{SecretItems, SecretRequest};
use herder_model::job::Secret;
use serde_json::Value;

use crate::engine::Engine;
use crate::plugins::{LONGEST_OUTPUT, Plugins, complaint};

/// As `fingerprint.denylist` knows it.
pub const FINGERPRINTER: &str = "secrets_plugins";
const FETCH: &str = "fetch";

fn plugins(client: &Client) -> Plugins {
    Plugins {
        kind: "secrets",
        folder: client.common_plugin_dir.join("secrets"),
        operation_variable: "CPI_OPERATION",
        declares_kind: true,
    }
}

/// Adds to the node's attributes. It runs every plugin, which an agent's start does not wait for.
pub async fn advertise_plugins(engine: Arc<Engine>) {
    if !engine.client.fingerprints.permits(FINGERPRINTER) {
        return;
    }
    let found = plugins(&engine.client).versions().await;
    let built_in = [Secret::NOMAD, Secret::VAULT].map(Secret::provider_attribute);
    engine.change_info(|info| {
        info.attributes
            .retain(|name, _| !name.starts_with(Secret::ATTRIBUTES) || built_in.contains(name));
        for (name, version) in found {
            info.attributes.entry(Secret::provider_attribute(&name)).or_insert(version);
        }
    });
}

pub async fn read(client: &Client, request: SecretRequest) -> Result<SecretItems, String> {
    let (plugins, SecretRequest { plugin, path, env }) = (plugins(client), request);
    let env = env.iter().map(|(name, value)| (name.as_str(), value.clone())).collect();
    let patience = SecretRequest::PATIENCE.to_std();
    let said = plugins.run(&plugin, FETCH, Some(&path), env, patience).await?;
    items(&said).map_err(|cause| plugins.failure(&plugin, FETCH, cause))
}

/// An error quotes only the plugin's own `error`, since the rest may be the secret.
fn items(said: &[u8]) -> Result<SecretItems, String> {
    if said.len() as u64 >= LONGEST_OUTPUT {
        return Err(format!("it must print less than {} MB", LONGEST_OUTPUT >> 20));
    }
    if let Some(words) = complaint(said) {
        return Err(words);
    }
    let answer: Value = serde_json::from_slice(said).unwrap_or_default();
    let items = answer["result"].as_object().map(SecretItems::from_json);
    items
        .ok_or_else(|| r#"it must print {"result": {"KEY": "VALUE"}}, and nothing else"#.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_gives_its_items_or_a_cause_without_them() {
        let long = format!(r#"{{"result": {{"k": "{}"#, "hunter2".repeat(200_000));
        let cases = [
            (r#"{"result": {"k": "v"}}"#, Ok("v")),
            (r#"{"result": {"k": 5}, "error": ""}"#, Ok("5")),
            (r#"{"result": {"k": "v"}, "error": null}"#, Ok("v")),
            (r#"{"result": {"k": "hunter2"}, "error": "sealed"}"#, Err("sealed")),
            (r#"{"result": "hunter2"}"#, Err("it must print {")),
            ("hunter2", Err("it must print {")),
            (&long, Err("it must print less than 1 MB")),
        ];
        for (said, want) in cases {
            match (items(said.as_bytes()), want) {
                (Ok(SecretItems(items)), Ok(want)) => assert_eq!(items["k"], want),
                (Err(cause), Err(want)) => {
                    assert!(cause.starts_with(want) && !cause.contains("hunter2"), "{cause}");
                }
                (got, _) => panic!("{got:?} is not {want:?}"),
            }
        }
    }
}

//! Programs that make volumes. Each is told what to do in its environment, and answers in JSON.

use std::time::Duration;

use herder_config::Client;
use herder_model::{DynamicVolume, Provisioned};

use crate::plugins::Plugins;

const PATIENCE: Duration = Duration::from_secs(60);

pub fn plugins(client: &Client) -> Plugins {
    Plugins {
        kind: "volume",
        folder: client.host_volume_plugin_dir.clone(),
        operation_variable: "DHV_OPERATION",
        declares_kind: false,
    }
}

pub async fn create(
    client: &Client,
    name: &str,
    volume: &DynamicVolume,
) -> Result<Provisioned, String> {
    let mut env = environment(client, volume);
    env.push(("DHV_CAPACITY_MIN_BYTES", volume.least_bytes.to_string()));
    env.push(("DHV_CAPACITY_MAX_BYTES", volume.most_bytes.to_string()));
    let folder = &client.host_volumes_dir;
    let made = tokio::fs::create_dir_all(folder).await;
    made.map_err(|cause| format!("cannot make {}: {cause}", folder.display()))?;
    let said = plugins(client).run(name, "create", None, env, PATIENCE).await?;
    let made = serde_json::from_slice::<Provisioned>(&said).ok();
    made.filter(|made| made.path.starts_with('/')).ok_or_else(|| {
        format!(r#"the plugin {name:?} must print {{"path": "/…", "bytes": N}}, and nothing else"#)
    })
}

pub async fn delete(client: &Client, name: &str, volume: &DynamicVolume) -> Result<(), String> {
    let mut env = environment(client, volume);
    env.push(("DHV_CREATED_PATH", volume.provisioned.path.clone()));
    plugins(client).run(name, "delete", None, env, PATIENCE).await.map(drop)
}

fn environment(client: &Client, volume: &DynamicVolume) -> Vec<(&'static str, String)> {
    vec![
        ("DHV_VOLUMES_DIR", client.host_volumes_dir.to_string_lossy().into_owned()),
        ("DHV_PLUGIN_DIR", client.host_volume_plugin_dir.to_string_lossy().into_owned()),
        ("DHV_NAMESPACE", volume.namespace.to_string()),
        ("DHV_VOLUME_NAME", volume.name.clone()),
        ("DHV_VOLUME_ID", volume.id.to_string()),
        ("DHV_NODE_ID", volume.node.to_string()),
        ("DHV_NODE_POOL", volume.pool.clone()),
        ("DHV_PARAMETERS", serde_json::to_string(&volume.parameters).unwrap_or_default()),
    ]
}

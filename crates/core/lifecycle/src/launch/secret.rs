//! What a plugin is asked for a `secret` block, and what it answers.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use herder_model::Duration;
use herder_model::job::Secret;

use super::{Private, Variables};
use crate::context::{Context, Scope};

#[derive(Clone)]
pub struct SecretRequest {
    pub plugin: String,
    pub path: String,
    pub env: BTreeMap<String, String>,
}

/// Leaves out the environment, which may hold secrets.
impl fmt::Debug for SecretRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.plugin, self.path)
    }
}

impl SecretRequest {
    /// How long the plugin may run.
    pub const PATIENCE: Duration = Duration::from_secs(60);

    /// The block's `env` may name the `secrets` that have been read.
    pub(crate) fn new(
        cx: &Context,
        scope: Scope<'_>,
        block: &Secret,
        secrets: Arc<BTreeMap<String, String>>,
    ) -> Self {
        let private = Private { secrets, ..Private::default() };
        let vars = Variables::with_private(cx, scope, private, &BTreeMap::new());
        let mut env: BTreeMap<_, _> =
            block.env.iter().map(|(name, value)| (name.clone(), vars.in_text(value))).collect();
        // Last, since a plugin may go by them to decide what a job can read.
        env.insert("NOMAD_NAMESPACE".to_owned(), scope.alloc.job.namespace.to_string());
        env.insert("NOMAD_JOB_ID".to_owned(), scope.alloc.job.id.to_string());
        // Without secrets, since other users of the node can see a program's arguments.
        let path = Variables::of_task(cx, scope, &BTreeMap::new()).in_text(&block.path);
        Self { plugin: block.provider.clone(), path, env }
    }
}

#[derive(Clone, PartialEq, Eq)]
pub struct SecretItems(pub BTreeMap<String, String>);

/// Leaves out the values.
impl fmt::Debug for SecretItems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.keys()).finish()
    }
}

impl SecretItems {
    /// What is not text is given as JSON.
    pub fn from_json(items: &serde_json::Map<String, serde_json::Value>) -> Self {
        let item = |(key, value): (&String, &serde_json::Value)| {
            (key.clone(), value.as_str().map_or_else(|| value.to_string(), str::to_owned))
        };
        Self(items.iter().map(item).collect())
    }
}

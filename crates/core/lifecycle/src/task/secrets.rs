//! A task's `secret` blocks. Each is read once, before the first start, and is kept only in memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use herder_model::job::Secret;
use herder_model::vault::{Query, Verb};
use herder_model::{Data, Reason, Source, Time, Wait};

use super::look_after;
use crate::context::{Context, Scope};
use crate::launch::{SecretItems, Variables};

const PREFIX: &str = "secret.";

#[derive(Default)]
pub struct Secrets {
    /// `None` until their paths have been worked out.
    unread: Option<Vec<Unread>>,
    /// The blocks whose plugins have yet to answer, in order.
    unasked: Vec<Secret>,
    /// By the references that they fill in.
    values: Arc<BTreeMap<String, String>>,
}

/// Leaves out the values.
impl std::fmt::Debug for Secrets {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.unread.fmt(f)
    }
}

#[derive(Debug)]
struct Unread {
    name: String,
    source: Source,
    /// KV v2 has the items one level down.
    is_versioned: bool,
    /// The latest answer, which had none.
    answer: Option<Arc<Data>>,
}

impl Unread {
    fn new(vars: &Variables<'_>, scope: Scope<'_>, block: &Secret) -> Self {
        let path = vars.in_text(&block.path).trim_matches('/').to_owned();
        let source = match (&*block.provider, block.setting("namespace")) {
            (Secret::VAULT, _) => Source::Vault(Query { path, verb: Verb::Read }),
            (_, Some(other)) => {
                Source::Variable { namespace: vars.in_text(other).as_str().into(), path }
            }
            (_, None) => Source::Variable { namespace: scope.alloc.job.namespace.clone(), path },
        };
        let is_versioned = block.setting("engine") == Some("kv_v2");
        Self { name: block.name.clone(), source, is_versioned, answer: None }
    }

    fn items(&self, data: &Data) -> Option<BTreeMap<String, String>> {
        match data {
            Data::Variable(Some(variable)) => Some(variable.items.clone()),
            Data::Vault(Some(secret)) => {
                let items = if self.is_versioned { &secret.data["data"] } else { &secret.data };
                Some(items.as_object().map(|it| SecretItems::from_json(it).0).unwrap_or_default())
            }
            _ => None,
        }
    }
}

impl Secrets {
    /// Only the first call counts.
    pub fn begin(&mut self, cx: &Context, scope: Scope<'_>) {
        self.unread.get_or_insert_with(|| {
            let blocks: Vec<_>;
            (self.unasked, blocks) =
                scope.task.secrets.iter().cloned().partition(Secret::is_from_plugin);
            let vars =
                (!blocks.is_empty()).then(|| Variables::of_task(cx, scope, &BTreeMap::new()));
            blocks
                .iter()
                .filter_map(|block| Some(Unread::new(vars.as_ref()?, scope, block)))
                .collect()
        });
    }

    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.unread.iter().flatten().map(|unread| &unread.source)
    }

    pub fn are_read(&self) -> bool {
        self.sources().next().is_none() && self.unasked.is_empty()
    }

    /// Plugins come after the other providers, so that their `env` can name what those gave.
    pub fn next_of_plugin(&self) -> Option<&Secret> {
        self.unasked.first().filter(|_| self.sources().next().is_none())
    }

    /// Takes the answer for [`Self::next_of_plugin`].
    pub fn receive_from_plugin(&mut self, SecretItems(items): SecretItems) {
        if !self.unasked.is_empty() {
            keep(&mut self.values, &self.unasked.remove(0).name, items);
        }
    }

    pub fn values(&self) -> Arc<BTreeMap<String, String>> {
        self.values.clone()
    }

    pub fn receive(&mut self, source: &Source, data: &Arc<Data>) {
        let Some(unread) = &mut self.unread else { return };
        unread.retain_mut(|it| {
            if it.source != *source {
                return true;
            }
            let Some(items) = it.items(data) else {
                it.answer = Some(data.clone());
                return true;
            };
            keep(&mut self.values, &it.name, items);
            false
        });
    }

    /// The first reference to an item that one of them lacks. Left as it is, it would pass for the value.
    pub fn dangling(&self, Scope { task, .. }: Scope<'_>) -> Option<String> {
        if task.secrets.is_empty() {
            return None;
        }
        let settings = serde_json::to_string(&(&task.env, &task.config, &task.artifacts)).ok()?;
        let settings = settings.replace("$${", "");
        let mut references =
            settings.split("${").skip(1).filter_map(|it| Some(it.split_once('}')?.0.trim()));
        references.find_map(|reference| {
            let (name, key) = reference.strip_prefix(PREFIX)?.split_once('.')?;
            let is_declared = task.secrets.iter().any(|block| block.name == name);
            (is_declared && !self.values.contains_key(reference)).then(|| {
                format!("secret {name:?} has no item {key:?}; check its path and, in Vault, its `engine`")
            })
        })
    }

    /// `None` once all but those of plugins are read.
    pub fn wait(&self, cx: &Context, since: Time) -> Option<Wait> {
        let Unread { name, source, answer, .. } = self.unread.as_ref()?.first()?;
        let (reason, remedy) = match cx.settings.outside(source) {
            Some(reason) => (reason, look_after(reason)),
            None => (Reason::Template, "check that the node can reach a server".to_owned()),
        };
        let (reason, state, remedy) = match answer.as_deref() {
            None => (reason, "has had no answer yet".to_owned(), remedy),
            Some(Data::Outage(why) | Data::Unavailable(why)) => {
                (reason, format!("cannot be read: {why}"), remedy)
            }
            Some(Data::Denied(remedy)) => {
                (reason, "is denied to the task".to_owned(), remedy.clone())
            }
            Some(_) => (
                Reason::Template,
                "does not exist".to_owned(),
                "write it, or change the path".into(),
            ),
        };
        Some(Wait::open(
            reason,
            format!("secret {name:?} needs {source}, which {state}"),
            since,
            remedy,
        ))
    }
}

fn keep(values: &mut Arc<BTreeMap<String, String>>, name: &str, items: BTreeMap<String, String>) {
    let named = items.into_iter().map(|(key, value)| (format!("{PREFIX}{name}.{key}"), value));
    Arc::make_mut(values).extend(named);
}

//! A node's networks.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use futures_util::future::join_all;
use herder_config::Networks as Settings;
use herder_linux::{Gates, is_root, netns, record};
use herder_model::job::NetworkMode;
use herder_model::{AllocId, NetworkStatus};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{Mutex as AsyncMutex, Semaphore};

use crate::definition::Definition;
use crate::firewall::{self, SharedRules};
use crate::folder::{self, Folder, publish};
use crate::wiring::Wiring;
use crate::{Attached, Error, Files, Request, answer, names, plugins};

/// How many networks are worked on at once. More would only queue for the firewall.
const AT_ONCE: usize = 8;
/// Written last and removed first.
const WHOLE: &str = "whole";

/// Any call may be repeated, and any future dropped: work that has begun goes on to its end, and
/// later calls for the same allocation wait for it.
pub struct Networks {
    worker: Arc<Worker>,
    gates: Mutex<Gates<AllocId, AsyncMutex<()>>>,
    turns: Arc<Semaphore>,
}

/// The part that blocks.
struct Worker {
    folders: PathBuf,
    settings: Settings,
    /// The networks whose shared parts are known to exist, since an allocation has joined them.
    proven: Mutex<BTreeSet<String>>,
}

/// What a mode takes beyond a namespace.
#[derive(Default)]
struct Recipe {
    definition: Option<Definition>,
    rules: Option<SharedRules>,
}

impl Networks {
    /// `state_dir` is an absolute path that no other node uses.
    pub fn new(state_dir: &Path, settings: &Settings) -> Self {
        let mut settings = settings.clone();
        for folder in &mut settings.cni_path {
            *folder = std::path::absolute(&folder).unwrap_or_else(|_| folder.clone());
        }
        let worker =
            Worker { folders: state_dir.join("networks"), settings, proven: Mutex::default() };
        Self {
            worker: Arc::new(worker),
            gates: Mutex::default(),
            turns: Arc::new(Semaphore::new(AT_ONCE)),
        }
    }

    /// The modes besides `host` that would work here. It runs no program.
    pub fn modes(&self) -> Vec<NetworkMode> {
        let defined = Definition::all_in(&self.worker.settings.cni_config_dir).into_keys();
        let all = [NetworkMode::Bridge, NetworkMode::None]
            .into_iter()
            .chain(defined.map(NetworkMode::Cni));
        let works = |mode: &NetworkMode| {
            let recipe = self.worker.recipe(mode);
            recipe.inspect_err(|why| tracing::info!("no networks of mode {mode}: {why}")).is_ok()
        };
        all.filter(works).collect()
    }

    /// By the plugins' names. It runs each of them.
    pub async fn plugin_versions(&self) -> BTreeMap<String, String> {
        plugins::versions(&self.worker.settings.cni_path).await
    }

    /// Where they are, or would be.
    pub fn files(&self, alloc: AllocId) -> Files {
        folder::files(&self.worker.folder_of(alloc))
    }

    /// Keeps a whole network as it is. One that is half made, or that a reboot took, is made anew.
    pub async fn attach(&self, request: &Request) -> Result<Attached, Error> {
        request.check()?;
        let request = request.clone();
        self.work_on(request.alloc, move |worker| worker.attach(&request)).await
    }

    /// Leaves nothing of the allocation's network, however far it had come.
    pub async fn detach(&self, alloc: AllocId) -> Result<(), Error> {
        self.work_on(alloc, move |worker| worker.detach(alloc)).await
    }

    /// Detaches the networks that `keep` disowns. It is asked after a network was seen, so one
    /// that reads the node's current intents cannot race with `attach`.
    pub async fn sweep(&self, keep: &(dyn Fn(AllocId) -> bool + Send + Sync)) -> Result<(), Error> {
        let entries = fs::read_dir(&self.worker.folders).into_iter().flatten().flatten();
        let found = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let strays: Vec<_> = found.filter(|&alloc| !keep(alloc)).collect();
        join_all(strays.into_iter().map(|alloc| self.detach(alloc))).await.into_iter().collect()
    }

    async fn work_on<T: Send + 'static>(
        &self,
        alloc: AllocId,
        work: impl FnOnce(&Worker) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let gate = self.gates.lock().of(alloc);
        let held = (gate.lock_owned().await, self.turns.clone().acquire_owned().await);
        let worker = self.worker.clone();
        let done = tokio::task::spawn_blocking(move || {
            let _held = held;
            work(&worker)
        });
        done.await.map_err(io::Error::other)?
    }
}

impl Worker {
    fn folder_of(&self, alloc: AllocId) -> PathBuf {
        self.folders.join(alloc.to_string())
    }

    fn recipe(&self, mode: &NetworkMode) -> Result<Recipe, Error> {
        let (definition, rules) = match mode {
            NetworkMode::Unset | NetworkMode::Host => return Ok(Recipe::default()),
            _ if !is_root() => return Err(Error::NotRoot(mode.to_string())),
            NetworkMode::None => return Ok(Recipe::default()),
            NetworkMode::Bridge => {
                (Definition::bridge(&self.settings), Some(SharedRules::new(&self.settings)?))
            }
            NetworkMode::Cni(name) => {
                let folder = &self.settings.cni_config_dir;
                let missing = || Error::NoDefinition { name: name.clone(), folder: folder.clone() };
                (Definition::all_in(folder).remove(name).ok_or_else(missing)?, None)
            }
        };
        for plugin in definition.programs() {
            plugins::find(&self.settings.cni_path, plugin)?;
        }
        Ok(Recipe { definition: Some(definition), rules })
    }

    fn attach(&self, request: &Request) -> Result<Attached, Error> {
        let folder = Folder::lock(self.folder_of(request.alloc))?;
        let whole = record::read::<Attached>(&folder.join(WHOLE))?;
        let stands = request.mode.is_host() || netns::exists(&folder.files().namespace);
        if let Some(attached) = whole.filter(|_| stands) {
            return Ok(attached);
        }
        self.clear(&folder)?;
        let made = self.make(&folder, request);
        // If this fails too, the folder stays for the next call or the sweep.
        if made.is_err() && self.clear(&folder).is_ok() {
            let _ = folder.remove();
        }
        made
    }

    fn make(&self, folder: &Folder, request: &Request) -> Result<Attached, Error> {
        let (files, recipe) = (folder.files(), self.recipe(&request.mode)?);
        let (mut status, mut dns) = (None, request.dns.clone());
        if !request.mode.is_host() {
            netns::create(&files.namespace)?;
            let mut own = NetworkStatus { interface: "lo".to_owned(), address: None };
            if let Some(definition) = recipe.definition {
                let result = self.connect(folder, request, definition)?;
                (own, dns) = (answer::status(&result), dns.or(answer::dns(&result)));
            }
            recipe.rules.iter().try_for_each(|rules| rules.ensure(folder))?;
            let hostname = request.hostname.clone().unwrap_or_else(|| request.alloc.short());
            publish(&files.hosts_file, &names::hosts(&hostname, own.address))?;
            status = Some(own);
        }
        let resolv_conf = names::resolv_conf(dns.as_ref(), status.is_some());
        if let Some(text) = &resolv_conf {
            publish(&files.resolv_conf, text)?;
            // In the host's network, nothing else would show that a power cut has emptied it.
            folder.sync(&files.resolv_conf)?;
        }
        let attached = Attached { status, has_resolv_conf: resolv_conf.is_some() };
        record::write(&folder.join(WHOLE), &attached)?;
        Ok(attached)
    }

    fn connect(
        &self,
        folder: &Folder,
        request: &Request,
        mut definition: Definition,
    ) -> Result<Value, Error> {
        definition.map_ports(&request.ports, self.settings.bind_wildcard_default_host_network);
        let name = definition.name.clone();
        // Plugins look for a bridge or a chain and then make it, so the first goes alone.
        let is_first = || !self.proven.lock().contains(&name);
        let _alone = is_first().then(firewall::lock_machine).transpose()?.filter(|_| is_first());
        let cni_path = self.settings.cni_path.clone();
        let args = request.cni_args.clone();
        let result = Wiring { alloc: request.alloc, definition, cni_path, args }.add(folder)?;
        self.proven.lock().insert(name.clone());
        Ok(result)
    }

    fn detach(&self, alloc: AllocId) -> Result<(), Error> {
        if !self.folder_of(alloc).try_exists()? {
            return Ok(());
        }
        let folder = Folder::lock(self.folder_of(alloc))?;
        self.clear(&folder)?;
        Ok(folder.remove()?)
    }

    /// The namespace goes after the plugins, which look into it for what they have to remove.
    fn clear(&self, folder: &Folder) -> Result<(), Error> {
        let files = folder.files();
        record::remove(&folder.join(WHOLE))?;
        Wiring::undo(folder, &self.settings.cni_path)?;
        netns::remove(&files.namespace)?;
        Ok(record::remove(&files.resolv_conf)?)
    }
}

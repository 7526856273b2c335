//! Dynamic host volumes: making and deleting them as a server asks, and remembering them.

mod mkdir;
mod plugin;

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use herder_config::Client;
use herder_model::{DynamicVolume, HostVolume, NodeInfo, Provisioned, VolumeId};
use serde::{Deserialize, Serialize};

use crate::engine::Engine;
use crate::error::{Doing, blocking};
use crate::{Error, Node, state_file};

const FILE: &str = "volumes";
const RESTORED_AT_ONCE: usize = 8;

/// The node's dynamic volumes, by their names.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Shelf {
    volumes: BTreeMap<String, Kept>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Kept {
    volume: DynamicVolume,
    /// In which it was last made. What a plugin has mounted is gone in the next.
    boot: String,
}

impl Shelf {
    /// Has the volumes of an earlier boot made again, and adds to `info` those that are there.
    pub async fn open(client: &Client, boot: &str, info: &mut NodeInfo) -> Result<Self, Error> {
        let state_dir = client.state_dir.clone();
        let mut shelf: Self = blocking(move || state_file::load(&state_dir, FILE)).await?;
        let stale = shelf.volumes.values().filter(|kept| kept.boot != boot);
        let stale: Vec<_> = stale.map(|kept| kept.volume.clone()).collect();
        let remade = stream::iter(stale).map(|volume| remake(client, volume));
        let remade: Vec<_> = remade.buffer_unordered(RESTORED_AT_ONCE).collect().await;
        let has_changed = !remade.is_empty();
        for volume in remade.into_iter().flatten() {
            shelf.volumes.insert(volume.name.clone(), Kept { volume, boot: boot.to_owned() });
        }
        if has_changed {
            shelf.save(client).await.unwrap_or_else(|error| tracing::warn!("{error}"));
        }
        shelf.offer(boot, info);
        let mkdir = DynamicVolume::plugin_attribute(DynamicVolume::MKDIR);
        info.attributes.insert(mkdir, mkdir::VERSION.to_owned());
        Ok(shelf)
    }

    /// A `host_volume` block of the same name hides one.
    fn offer(&self, boot: &str, info: &mut NodeInfo) {
        info.host_volumes.retain(|_, volume| volume.id.is_none());
        for Kept { volume, .. } in self.volumes.values().filter(|kept| kept.boot == boot) {
            let path = volume.provisioned.path.clone();
            let offer = HostVolume { path, read_only: false, id: Some(volume.id) };
            info.host_volumes.entry(volume.name.clone()).or_insert(offer);
        }
    }

    async fn save(&self, client: &Client) -> Result<(), Error> {
        let (state_dir, shelf) = (client.state_dir.clone(), self.clone());
        blocking(move || state_file::save(&state_dir, FILE, &shelf)).await
    }

    /// Takes the place of `current`, once it is on disk.
    async fn publish(
        self,
        current: &mut Self,
        engine: &Arc<Engine>,
        boot: &str,
    ) -> Result<(), Error> {
        self.save(&engine.client).await?;
        engine.change_info(|info| self.offer(boot, info));
        *current = self;
        Ok(())
    }

    fn without(&self, id: VolumeId) -> Self {
        let mut rest = self.clone();
        rest.volumes.retain(|_, kept| kept.volume.id != id);
        rest
    }
}

impl Node {
    /// Makes a volume, or has its plugin change it. It may be repeated.
    pub async fn make_volume(&self, volume: DynamicVolume) -> Result<Provisioned, Error> {
        let node = self.clone();
        // In a task of its own, so that a caller who goes away cannot leave it half done.
        let making = tokio::spawn(async move {
            let (engine, mut shelf) = (&node.0.engine, node.0.shelf.lock().await);
            let boot = boot()?;
            let provisioned = make(&engine.client, &volume).await?;
            let volume = DynamicVolume { provisioned: provisioned.clone(), ..volume };
            let mut next = shelf.without(volume.id);
            let kept = Kept { volume, boot: boot.clone() };
            if let Some(old) = next.volumes.insert(kept.volume.name.clone(), kept) {
                let path = old.volume.provisioned.path;
                tracing::warn!(path, "the servers have forgotten a volume, whose data stays");
            }
            next.publish(&mut shelf, engine, &boot).await.map(|()| provisioned)
        });
        making.await.map_err(|_| Error::ShuttingDown)?
    }

    /// With its data, unless it was only registered. It may be repeated.
    pub async fn delete_volume(&self, volume: DynamicVolume) -> Result<(), Error> {
        let node = self.clone();
        let deleting = tokio::spawn(async move {
            let (engine, mut shelf) = (&node.0.engine, node.0.shelf.lock().await);
            // The servers may never have heard where it is.
            let kept = shelf.volumes.get(&volume.name).filter(|it| it.volume.id == volume.id);
            let volume = kept.map_or(volume, |it| it.volume.clone());
            let deleted = match volume.plugin.as_deref() {
                None => Ok(()),
                Some(DynamicVolume::MKDIR) => mkdir::delete(&engine.client, volume.id).await,
                Some(name) => plugin::delete(&engine.client, name, &volume).await,
            };
            deleted.map_err(|problem| Error::Volume { name: volume.name.clone(), problem })?;
            shelf.without(volume.id).publish(&mut shelf, engine, &boot()?).await
        });
        deleting.await.map_err(|_| Error::ShuttingDown)?
    }
}

/// Adds to the node's attributes. It runs every plugin, which an agent's start does not wait for.
pub async fn advertise_plugins(engine: Arc<Engine>) {
    let mut found = plugin::plugins(&engine.client).versions().await;
    found.insert(DynamicVolume::MKDIR.to_owned(), mkdir::VERSION.to_owned());
    let named = |(name, version): (String, _)| (DynamicVolume::plugin_attribute(&name), version);
    engine.change_info(|info| {
        info.attributes.retain(|name, _| !name.starts_with("plugins.host_volume."));
        info.attributes.extend(found.into_iter().map(named));
    });
}

async fn make(client: &Client, volume: &DynamicVolume) -> Result<Provisioned, Error> {
    let made = match volume.plugin.as_deref() {
        None => match tokio::fs::metadata(&volume.provisioned.path).await {
            Ok(_) => Ok(volume.provisioned.clone()),
            Err(cause) => Err(format!("its host_path {:?}: {cause}", volume.provisioned.path)),
        },
        Some(DynamicVolume::MKDIR) => mkdir::create(client, volume).await,
        Some(name) => plugin::create(client, name, volume).await,
    };
    made.map_err(|problem| Error::Volume { name: volume.name.clone(), problem })
}

async fn remake(client: &Client, volume: DynamicVolume) -> Option<DynamicVolume> {
    let made = make(client, &volume).await.inspect_err(|error| {
        tracing::error!("{error}; it is unavailable until `herder volume create -id` or a restart");
    });
    Some(DynamicVolume { provisioned: made.ok()?, ..volume })
}

fn boot() -> Result<String, Error> {
    herder_linux::boot_id().doing("cannot tell whether the machine has rebooted")
}

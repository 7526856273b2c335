//! Filling a task's folder: templates, artifacts, a payload, a predecessor's disk.

pub mod inherit;
mod places;
pub mod templates;

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use herder_lifecycle::{Download, Failure, Payload};
use herder_linux::User;
use herder_model::Progress;

pub use self::places::{Folder, Owner};
use crate::engine::Engine;
use crate::error::blocking;
use crate::folders;

/// Blocks.
pub fn write_payload(alloc_dir: &Path, payload: Payload) -> Result<(), Failure> {
    let write = || {
        let bytes = BASE64_STANDARD.decode(&payload.base64).map_err(Failure::permanent)?;
        let folder = Folder(folders::of(alloc_dir, payload.alloc));
        let place = payload.place.map_err(Failure::permanent)?;
        folder.write(&place, &bytes, 0o644, Owner::default()).map_err(Failure::transient)
    };
    write().map_err(|failure| failure.of("cannot write the dispatch payload"))
}

pub async fn fetch(
    engine: &Engine,
    download: Download,
    progress: &(dyn Fn(Progress) + Send + Sync),
) -> Result<(), Failure> {
    let Download { alloc, task, source, options, headers, mode, insecure, owner, place } = download;
    let owner = match owner {
        Some(user) => Some(look_up(user).await?),
        None => None,
    };
    let alloc_dir = engine.alloc_dir.clone();
    let scratch =
        blocking(move || folders::scratch(&alloc_dir, alloc)).await.map_err(Failure::transient)?;
    let request = herder_artifact::Request {
        source,
        options,
        headers,
        mode,
        insecure,
        owner,
        root: folders::of(&engine.alloc_dir, alloc),
        task: task.to_string(),
        destination: format!("../{}/{}", place.folder, place.names.join("/")),
        scratch: scratch.path().to_owned(),
    };
    let fetched = herder_artifact::fetch(request, &engine.client.artifacts, progress).await;
    fetched.map_err(|error| Failure {
        restart_may_help: error.restart_may_help(),
        message: error.to_string(),
    })
}

/// Who gets the files of an artifact with `chown`.
async fn look_up(user: String) -> Result<herder_artifact::Owner, Failure> {
    let found = blocking(move || Ok(User::look_up(&user))).await.map_err(Failure::transient)?;
    let found = found.map_err(|cause| {
        Failure::transient(format!("chown: {cause}; give the task's `user` as UID:GID"))
    })?;
    if !(herder_linux::is_root() || found.is_current()) {
        return Err(Failure::permanent(
            "chown: only root can give files away; remove it, or run the agent as root",
        ));
    }
    Ok(herder_artifact::Owner { user: found.uid, group: found.gid })
}

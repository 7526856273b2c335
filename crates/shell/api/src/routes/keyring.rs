//! Root keys. No route gives out a key itself.

use std::cmp::Reverse;

use axum::extract::Path;
use herder_model::Time;
use herder_state::{KeyStatus, RootKey, Row, Topic};
use herder_wire as wire;

use super::id;
use crate::error::{Error, Result};
use crate::read::{INDEX, Read};
use crate::write::Write;

const ALGORITHM: &str = "aes256-gcm";

fn view(row: &Row<RootKey>) -> wire::RootKey {
    wire::RootKey {
        key_id: row.id.to_string(),
        algorithm: ALGORITHM.to_owned(),
        create_time: row.stamps.created_at,
        create_index: row.stamps.created.0,
        modify_index: row.stamps.modified.0,
        state: match row.status {
            KeyStatus::Active => "active",
            KeyStatus::Rekeying => "rekeying",
            KeyStatus::Inactive => "inactive",
            KeyStatus::Prepublished(_) => "prepublished",
        }
        .to_owned(),
        publish_time: match row.status {
            KeyStatus::Prepublished(at) => at,
            KeyStatus::Active | KeyStatus::Rekeying | KeyStatus::Inactive => Time::default(),
        },
    }
}

pub(super) async fn list(read: Read) -> Result {
    let seen = read.at(Topic::RootKeys).await?;
    let mut keys: Vec<_> = seen.root_keys().map(view).collect();
    keys.sort_by_key(|key| Reverse(key.create_index));
    seen.reply(&keys)
}

pub(super) async fn rotate(write: Write) -> Result {
    if write.text("algo").is_some_and(|name| name != ALGORITHM) {
        return Err(Error::bad_request(format_args!("`algo` can only be {ALGORITHM}")));
    }
    let key = match (write.parse("publish_time")?.filter(|at| *at > 0), write.flag("full")?) {
        (None, full) => write.server.rotate_key(full).await?,
        (Some(at), false) => write.server.prepublish_key(Time::from_unix_nanos(at)).await?,
        (Some(_), true) => {
            return Err(Error::bad_request("a key cannot be prepublished in a full rotation"));
        }
    };
    let key = view(&key);
    let index = key.modify_index;
    let mut reply = write.json(&wire::KeyringRotateResponse { key, index })?;
    reply.headers_mut().insert(INDEX, index.into());
    Ok(reply)
}

pub(super) async fn delete(Path(text): Path<String>, write: Write) -> Result {
    let id = id("root key", &text)?;
    if !write.flag("force")? {
        write.server.check_unused_by_tokens(id)?;
    }
    let view = |(), index: herder_model::Revision| wire::KeyringDeleteResponse { index: index.0 };
    write.commit(move |control, now| control.remove_key(id, now), view).await
}

//! Names for the versions of a job.

use axum::extract::Path;
use herder_control::Control;
use herder_model::Revision;
use herder_state::VersionTag;
use herder_wire as wire;

use crate::error::Result;
use crate::write::Write;

pub(super) async fn apply(Path((id, name)): Path<(String, String)>, write: Write) -> Result {
    let (key, wire::TagVersionRequest { version, description }) = (write.job(id), write.body()?);
    let apply = move |control: &mut Control, now| {
        let tag = VersionTag { name, description, at: now };
        control.tag_version(&key, version, tag.clone(), now).map(|()| tag)
    };
    let reply = |VersionTag { name, description, at }, index: Revision| wire::TagVersionResponse {
        name,
        description,
        tagged_time: at,
        index: index.0,
    };
    write.commit(apply, reply).await
}

pub(super) async fn unset(Path((id, name)): Path<(String, String)>, write: Write) -> Result {
    let key = write.job(id);
    let reply =
        |(), index: Revision| wire::TagVersionResponse { index: index.0, ..Default::default() };
    write.commit(move |control, now| control.untag_version(&key, &name, now), reply).await
}

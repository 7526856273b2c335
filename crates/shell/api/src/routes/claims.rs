//! The claims that keep slots with their sticky volumes.

use axum::extract::Path;
use herder_state::Topic;

use crate::error::Result;
use crate::read::Read;
use crate::views::volume;
use crate::write::Write;

pub(super) async fn list(read: Read) -> Result {
    let seen = read.at(Topic::Volumes).await?;
    let fits = |param, text: &str| read.text(param).is_none_or(|asked| asked == text);
    let claims = (seen.volumes(..).filter(|row| fits("volume_name", &row.name)))
        .flat_map(|row| seen.volume_claims(row.id).map(move |claim| (row, claim)))
        .filter(|(_, claim)| {
            read.covers(&claim.job)
                && fits("job_id", &claim.job.id)
                && fits("task_group", &claim.group)
                && claim.id.to_string().starts_with(read.prefix())
        });
    seen.list(
        claims,
        |(_, it)| (it.stamps.created, it.id),
        |(row, it)| Some(volume::claim(row, it)),
    )
}

pub(super) async fn delete(Path(id): Path<String>, write: Write) -> Result {
    let (id, namespace) = (super::id("volume claim", &id)?, write.namespace().to_owned());
    let delete =
        move |control: &mut herder_control::Control, now| control.delete_claim(&namespace, id, now);
    write.commit(delete, |(), _| serde_json::Map::new()).await
}

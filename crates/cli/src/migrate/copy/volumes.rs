//! Dynamic host volumes, which only their owner can bring over.

use super::{Action, Copier, Entry, because, plainly};
use crate::error::{Attempt, Result};
use crate::migrate::source::host_volumes;

impl Copier {
    pub(super) async fn volumes(&self) -> Result<Vec<Entry>> {
        let theirs = self.source.volumes().await.to("list them in Nomad")?;
        if theirs.is_empty() {
            return Ok(Vec::new());
        }
        let ours = host_volumes(&self.target).await.to("list them in herder")?;
        let entries = theirs.into_iter().map(|volume| {
            let done = match ours.contains(&volume) {
                true => plainly(Action::Unchanged),
                false => because(Action::Skipped, &volume.next_step()),
            };
            Entry::of("volumes", volume.name, done)
        });
        Ok(entries.collect())
    }
}

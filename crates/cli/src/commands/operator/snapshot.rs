use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use herder_raft::archive::{self, LARGEST_MB};
use serde_json::json;
use tempfile::NamedTempFile;

use crate::context::Context;
use crate::error::{Attempt, Outcome, Result, fail};
use crate::frame::{Command, Local};
use crate::output::{self, Page, Ui};

/// Save the cluster's state in a file
///
/// It holds every job, and variables in encrypted form. It holds no root keys, so back up a
/// server's keystore as well. With -stale it works without a leader.
#[derive(clap::Args)]
pub struct Save {
    /// Replaced if it exists. The default is a new name in this folder
    file: Option<PathBuf>,
}

impl Command for Save {
    async fn run(self, context: &Context) -> Outcome {
        let bytes = context.client()?.save_snapshot().await?;
        let (summary, _) = archive::verify(&bytes).to("use what the server sent")?;
        let file = self.file.unwrap_or_else(|| format!("herder-state-{}.snap", summary.id).into());
        replace(&file, &bytes).to(format_args!("write {}", file.display()))?;
        context.ui.say(format!("State file written to {}", file.display())).map(|()| 0)
    }
}

/// Whole or not at all, and for its owner only.
fn replace(file: &Path, bytes: &[u8]) -> io::Result<()> {
    let file = std::path::absolute(file)?;
    if file.metadata().is_ok_and(|found| !found.is_file()) {
        return Err(io::Error::other("it exists, and is not a regular file"));
    }
    let folder = file.parent().unwrap_or(&file);
    let mut draft = NamedTempFile::new_in(folder)?;
    draft.write_all(bytes)?;
    draft.as_file().sync_all()?;
    draft.persist(&file)?;
    File::open(folder)?.sync_all()
}

fn read(file: &Path) -> Result<Vec<u8>> {
    let (mut bytes, limit) = (Vec::new(), LARGEST_MB << 20);
    let read = File::open(file).and_then(|it| it.take(limit as u64 + 1).read_to_end(&mut bytes));
    match read.to(format_args!("read {}", file.display()))? > limit {
        true => fail(format!("{} is over the limit of {LARGEST_MB} MB", file.display())),
        false => Ok(bytes),
    }
}

/// Replace the cluster's state with a snapshot's
///
/// All that was written since is lost, and nodes start and stop tasks to match. Another cluster's
/// snapshot needs that cluster's keystore.
#[derive(clap::Args)]
pub struct Restore {
    /// Leave out the variables whose root key is in no server's keystore
    #[arg(long)]
    force: bool,
    file: PathBuf,
}

impl Command for Restore {
    async fn run(self, context: &Context) -> Outcome {
        context.client()?.restore_snapshot(read(&self.file)?, self.force).await?;
        context.ui.say("Snapshot Restored").map(|()| 0)
    }
}

/// Check a snapshot, and say what it holds
#[derive(clap::Args)]
pub struct Inspect {
    /// Print it as JSON
    #[arg(long)]
    json: bool,
    file: PathBuf,
}

impl Local for Inspect {
    fn run(self, ui: Ui) -> Outcome {
        let unpacked = archive::unpack(&read(&self.file)?);
        let (summary, state) = unpacked.to(format_args!("use {}", self.file.display()))?;
        let keys: Vec<_> = state.root_keys().map(|key| key.id.to_string()).collect();
        let counts = [
            ("Jobs", state.jobs(..).count()),
            ("Allocations", state.allocs(..).count()),
            ("Nodes", state.nodes(..).count()),
            ("Variables", state.variables(None, "").count()),
        ];
        if self.json {
            let stats = counts.map(|(name, count)| json!({"Name": name, "Count": count}));
            let all = json!({"Meta": summary, "Stats": stats, "RootKeysNeeded": keys});
            return ui.write(output::json(&all)?).map(|()| 0);
        }
        let mut fields = vec![
            ("ID", summary.id),
            ("Size", summary.size.to_string()),
            ("Index", summary.index.to_string()),
            ("Term", summary.term.to_string()),
            ("Version", summary.version.to_string()),
        ];
        fields.extend(counts.map(|(name, count)| (name, count.to_string())));
        fields.push(("Root Keys Needed", keys.join(", ")));
        ui.print(Page::default().fields(fields)).map(|()| 0)
    }
}

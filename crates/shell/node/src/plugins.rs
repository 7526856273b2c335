//! Runs the programs that an operator has put in a folder. Each is told what to do in its
//! arguments and its environment, and answers in JSON.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use serde::Deserialize;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, Command};
use tokio::time::timeout;

const FINGERPRINT_PATIENCE: Duration = Duration::from_secs(5);
/// For the last of its output, which something that it has left running may hold open.
const OUTPUT_PATIENCE: Duration = Duration::from_secs(1);
/// In bytes. The rest is dropped.
pub const LONGEST_OUTPUT: u64 = 1 << 20;
/// The most of a plugin's own words that an error quotes.
const LONGEST_CAUSE: usize = 500;

pub struct Plugins {
    /// Errors speak of "the `kind` plugin".
    pub kind: &'static str,
    pub folder: PathBuf,
    /// It repeats the first argument.
    pub operation_variable: &'static str,
    /// Whether a fingerprint must have `kind` as its `type`.
    pub declares_kind: bool,
}

#[derive(Default, Deserialize)]
struct Fingerprint {
    version: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
}

#[derive(Default, Deserialize)]
struct Complaint {
    error: Option<String>,
}

impl Plugins {
    /// Of every plugin that answers, by its name.
    pub async fn versions(&self) -> BTreeMap<String, String> {
        let mut found = BTreeMap::new();
        let Ok(mut entries) = tokio::fs::read_dir(&self.folder).await else { return found };
        while let Ok(Some(entry)) = entries.next_entry().await {
            let name = entry.file_name().to_string_lossy().into_owned();
            match self.version(&name).await {
                Ok(version) => drop(found.insert(name, version)),
                Err(problem) => tracing::warn!("{problem}"),
            }
        }
        found
    }

    async fn version(&self, name: &str) -> Result<String, String> {
        let operation = "fingerprint";
        let said = self.run(name, operation, None, Vec::new(), FINGERPRINT_PATIENCE).await?;
        let Fingerprint { version, kind } = serde_json::from_slice(&said).unwrap_or_default();
        let lack = match version.filter(|version| !version.is_empty()) {
            None => r#""version": "…""#.to_owned(),
            Some(_) if self.declares_kind && kind.as_deref() != Some(self.kind) => {
                format!(r#""type": {:?}"#, self.kind)
            }
            Some(version) => return Ok(version),
        };
        Err(self.failure(name, operation, format_args!("it must print JSON that has {lack}")))
    }

    /// Returns its standard output. Dropping the future ends it.
    pub async fn run(
        &self,
        name: &str,
        operation: &str,
        argument: Option<&str>,
        env: Vec<(&str, String)>,
        patience: Duration,
    ) -> Result<Vec<u8>, String> {
        let failed = |cause: &dyn Display| self.failure(name, operation, cause);
        if name.contains('/') {
            return Err(failed(&"its name is not that of a file"));
        }
        let mut command = Command::new(self.folder.join(name));
        command.arg(operation).args(argument);
        command.env_clear().envs(env).env(self.operation_variable, operation);
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut group = Group(command.process_group(0).spawn().map_err(|it| failed(&it))?);
        let (stdout, stderr) = (group.0.stdout.take(), group.0.stderr.take());
        let (mut said, mut complained) = (Vec::new(), Vec::new());
        let ended = {
            let output =
                async { tokio::join!(keep(stdout, &mut said), keep(stderr, &mut complained)) };
            let mut output = std::pin::pin!(output);
            let mut ending = std::pin::pin!(timeout(patience, group.0.wait()));
            tokio::select! {
                _ = &mut output => ending.await,
                ended = &mut ending => {
                    let _ = timeout(OUTPUT_PATIENCE, output).await;
                    ended
                }
            }
        };
        let Ok(status) = ended else {
            return Err(failed(&format!("it took longer than {} s", patience.as_secs())));
        };
        let status = status.map_err(|it| failed(&it))?;
        if status.success() {
            return Ok(said);
        }
        let words =
            complaint(&said).unwrap_or_else(|| quoted(&String::from_utf8_lossy(&complained)));
        Err(failed(&format!("{words} ({status})").trim_start()))
    }

    pub fn failure(&self, name: &str, operation: &str, cause: impl Display) -> String {
        format!("the {} plugin {name:?} failed to {operation}: {cause}", self.kind)
    }
}

/// The `error` in what a plugin has printed.
pub fn complaint(said: &[u8]) -> Option<String> {
    let Complaint { error } = serde_json::from_slice(said).unwrap_or_default();
    error.filter(|words| !words.is_empty()).as_deref().map(quoted)
}

fn quoted(words: &str) -> String {
    let words = words.trim();
    words[words.ceil_char_boundary(words.len().saturating_sub(LONGEST_CAUSE))..].to_owned()
}

/// Reads to the end, so that the plugin does not block, and keeps the beginning.
async fn keep(from: Option<impl AsyncRead + Unpin>, into: &mut Vec<u8>) -> io::Result<()> {
    let Some(mut from) = from else { return Ok(()) };
    (&mut from).take(LONGEST_OUTPUT).read_to_end(into).await?;
    tokio::io::copy(&mut from, &mut tokio::io::sink()).await.map(drop)
}

/// A plugin and what it has started, all of which end if this is dropped while the plugin runs.
struct Group(Child);

impl Drop for Group {
    fn drop(&mut self) {
        // There is an id only until the plugin has been waited for, so it cannot be another's.
        if let Some(leader) = self.0.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_plugin_that_takes_too_long_is_named() {
        let shell = Plugins {
            kind: "test",
            folder: "/bin".into(),
            operation_variable: "OPERATION",
            declares_kind: false,
        };
        let slow = shell.run("sh", "-c", Some("sleep 600"), Vec::new(), Duration::from_secs(1));
        let want = r#"the test plugin "sh" failed to -c: it took longer than 1 s"#;
        assert_eq!(slow.await.unwrap_err(), want);
    }
}

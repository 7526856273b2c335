//! Fetches a task's artifacts over HTTP, git and S3.
//!
//! An artifact is downloaded, checked and unpacked in a folder that only the agent can reach, and is
//! then moved into place. So a task never sees part of a file, and cannot steer where one is written.

mod archive;
mod checksum;
mod error;
mod folder;
mod git;
mod http;
mod install;
mod s3;
mod sigv4;
mod source;
mod stage;

use std::collections::BTreeMap;
use std::path::PathBuf;

use herder_config::Artifacts;
use herder_model::job::ArtifactMode;
use herder_model::{Duration, Progress};

pub use self::error::Error;
pub use self::folder::Owner;
use self::http::Http;
use self::install::Destination;
use self::source::{Origin, Source};
use self::stage::{Fetched, Stage};

type Result<T, E = Error> = std::result::Result<T, E>;

/// An `artifact` block, already interpolated. It has no `Debug`, as it may hold credentials.
#[derive(Clone)]
pub struct Request {
    pub source: String,
    pub options: BTreeMap<String, String>,
    pub headers: BTreeMap<String, String>,
    pub mode: ArtifactMode,
    /// Any certificate is taken.
    pub insecure: bool,
    /// Who gets its files, and the folders that are made for them. `None` leaves them the agent's.
    pub owner: Option<Owner>,
    /// The allocation's folder.
    pub root: PathBuf,
    pub task: String,
    /// Relative to the task's folder, or a whole path below `root`. It may reach the task's folder
    /// and `alloc`, and no other.
    pub destination: String,
    /// The agent's own folder on the file system of `root`. A crash may leave files in it.
    pub scratch: PathBuf,
}

/// Dropping the future ends the work. A total of 0 in the progress means that the size is unknown.
pub async fn fetch(
    request: Request,
    limits: &Artifacts,
    progress: &(dyn Fn(Progress) + Send + Sync),
) -> Result<()> {
    let source = Source::parse(&request.source, &request.options, request.mode)?;
    let destination = Destination::new(&request)?;
    let stage = Stage::new(&request.scratch, request.owner)?;
    let _stop_on_drop = stage.stop_on_drop();

    let download = async {
        let http = || Http::new(limits, request.insecure, progress);
        let fetched = match &source.origin {
            Origin::Http(url) => http().await?.artifact(url, &request.headers, &stage).await?,
            Origin::S3(object) => object.fetch(&http().await?, request.mode, &stage).await?,
            Origin::Git(repository) => repository.fetch(limits, request.insecure, &stage).await?,
        };
        let checksum = match &source.checksum {
            Some(given) => Some(given.resolve(&source, &request, limits).await?),
            None => None,
        };
        Ok((fetched, checksum))
    };
    let (fetched, checksum) = match source.origin {
        Origin::Http(_) => within(limits.http_read_timeout, "http_read_timeout", download).await,
        Origin::S3(_) => within(limits.s3_timeout, "s3_timeout", download).await,
        Origin::Git(_) => within(limits.git_timeout, "git_timeout", download).await,
    }?;

    let (limits, mode) = (limits.clone(), request.mode);
    blocking(move || {
        match (checksum, fetched) {
            (Some(checksum), Fetched::File) => checksum.verify(stage.read_download()?)?,
            (Some(_), Fetched::Tree) => {
                return Err(Error::invalid("a folder can have no checksum"));
            }
            (None, _) => {}
        }
        let fetched = match (source.archive, fetched) {
            (Some(format), Fetched::File) => format.unpack(&stage, &limits)?,
            _ => fetched,
        };
        destination.install(&stage, fetched, &source, mode)
    })
    .await
}

async fn within<T>(
    limit: Duration,
    setting: &'static str,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    if limit.is_zero() {
        return work.await;
    }
    tokio::time::timeout(limit.to_std(), work)
        .await
        .map_err(|_| Error::TooSlow { limit, setting })?
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(|error| Error::Invalid(format!("it cannot be read: {error}")))?
}

#![allow(clippy::unwrap_used)]

mod archives;
mod downloads;
mod git;
mod s3;
mod server;

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use herder_artifact::{Error, Request, fetch};
use herder_config::Artifacts;
use herder_model::job::ArtifactMode;
use tempfile::TempDir;

/// An allocation's folder with the task `web`, and a folder `outside` beside it.
struct Alloc {
    top: TempDir,
    limits: Artifacts,
}

impl Alloc {
    fn new() -> Self {
        let top = tempfile::tempdir().unwrap();
        for folder in ["root/web/local", "root/alloc", "root/other", "scratch", "outside"] {
            fs::create_dir_all(top.path().join(folder)).unwrap();
        }
        Self { top, limits: Artifacts::default() }
    }

    fn request(&self, source: &str) -> Request {
        Request {
            source: source.to_owned(),
            options: [].into(),
            headers: [].into(),
            mode: ArtifactMode::Any,
            insecure: false,
            owner: None,
            root: self.top.path().join("root"),
            task: "web".to_owned(),
            destination: "local/".to_owned(),
            scratch: self.top.path().join("scratch"),
        }
    }

    async fn fetch(&self, request: Request) -> Result<(), Error> {
        let result = fetch(request, &self.limits, &|_| ()).await;
        assert!(self.is_tidy());
        result
    }

    async fn get(&self, source: &str) {
        self.fetch(self.request(source)).await.unwrap_or_else(|error| panic!("{source}: {error}"));
    }

    /// The error, after which nothing may have been written.
    async fn refusal(&self, request: Request) -> String {
        let before = self.files();
        let error = self.fetch(request).await.unwrap_err();
        assert_eq!(self.files(), before, "{error}");
        error.to_string()
    }

    fn is_tidy(&self) -> bool {
        fs::read_dir(self.top.path().join("scratch")).unwrap().next().is_none()
    }

    fn local(&self, path: &str) -> PathBuf {
        self.top.path().join("root/web/local").join(path)
    }

    fn mode(&self, path: &str) -> u32 {
        fs::metadata(self.local(path)).unwrap().permissions().mode() & 0o7777
    }

    /// Every file anywhere as `path=text`, and link as `path->target`, but for git's own.
    fn files(&self) -> Vec<String> {
        fn walk(path: &Path, found: &mut Vec<String>) {
            if let Ok(target) = fs::read_link(path) {
                found.push(format!("{}->{}", path.display(), target.display()));
            } else if !path.is_dir() {
                let text = String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
                found.push(format!("{}={text}", path.display()));
            } else if !path.ends_with(".git") {
                fs::read_dir(path).unwrap().for_each(|entry| walk(&entry.unwrap().path(), found));
            }
        }
        let mut found = Vec::new();
        walk(self.top.path(), &mut found);
        let top = format!("{}/", self.top.path().display());
        let short = |file: &String| file.replace(&top, "").replace("root/web/local/", "");
        let mut found: Vec<_> = found.iter().map(short).collect();
        found.sort();
        found
    }
}

/// Runs an ignored test in a process of its own, which is the only safe way to set its environment.
fn run_again(test: &str, env: &[(&str, &OsStr)]) {
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    let output = command.args(["--ignored", test]).envs(env.iter().copied()).output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(said.contains("ok. 1 passed"), "{said}");
}

async fn until(condition: impl Fn() -> bool) {
    let wait = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_mins(2), wait).await.unwrap();
}

//! Clones a repository with the node's `git`.

use std::ffi::OsString;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::Stdio;

use data_encoding::BASE64;
use herder_config::Artifacts;
use reqwest::Url;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};

use crate::error::Doing;
use crate::source::Query;
use crate::stage::{Fetched, Stage};
use crate::{Error, Result};

/// How much of git's complaint is kept.
const MAX_COMPLAINT: u64 = 2_000;

pub struct Repository {
    /// Without a password: git keeps this in the clone, which the task can read.
    pub address: String,
    login: Option<Url>,
    reference: Option<String>,
    depth: Option<u32>,
    ssh_key: Option<Vec<u8>>,
}

impl Repository {
    pub fn new(mut address: String, mut query: Query) -> Result<Self> {
        let names_helper =
            address.split(['/', '[']).next().is_some_and(|start| start.contains("::"));
        if address.starts_with('-') || names_helper {
            return Err(Error::invalid("the source is no repository's address"));
        }
        let mut login = None;
        if address.contains("://") {
            let url = Url::parse(&address).map_err(|e| Error::Invalid(format!("bad URL: {e}")))?;
            if url.scheme() != "ssh" && url.authority().contains('@') {
                address = crate::source::shown(&url);
                login = Some(url);
            } else if url.password().is_some() {
                return Err(Error::invalid(
                    "ssh takes no password in a URL; use the option sshkey",
                ));
            }
        }
        let reference = query.take("ref");
        if reference.as_ref().is_some_and(|name| name.starts_with('-')) {
            return Err(Error::invalid("a ref cannot start with `-`"));
        }
        let depth = query.take("depth").map(|depth| depth.parse::<u32>()).transpose();
        let depth = depth.map_err(|_| Error::invalid("depth must be a number"))?;
        // In a query, a `+` that was not escaped has become a space.
        let decode =
            |key: String| BASE64.decode(key.replace(' ', "+").replace(['\r', '\n'], "").as_bytes());
        let ssh_key = query.take("sshkey").map(decode).transpose();
        let ssh_key = ssh_key.map_err(|_| Error::invalid("sshkey must be a key in base64"))?;
        query.finish("git")?;
        Ok(Self { address, login, reference, depth: depth.filter(|&depth| depth > 0), ssh_key })
    }

    pub async fn fetch(
        &self,
        limits: &Artifacts,
        insecure: bool,
        stage: &Stage,
    ) -> Result<Fetched> {
        let (mut env, tree) = (self.environment(limits, stage)?, stage.tree_path());
        env.extend(insecure.then(|| ("GIT_SSL_NO_VERIFY".to_owned(), "true".into())));
        stage.create_tree()?;
        let depth = self.depth.map(|depth| format!("--depth={depth}"));
        let mut clone = vec!["clone", "--quiet", "--template="];
        clone.extend(depth.as_deref());
        // A commit can be checked out only from a whole clone.
        let (branch, later) = match self.reference.as_deref() {
            reference if depth.is_some() => (reference, None),
            reference => (None, reference),
        };
        clone.extend(branch.into_iter().flat_map(|name| ["--branch", name]));
        clone.extend(["--", &self.address, "."]);
        self.run(&clone, &env, &tree).await?;
        if let Some(reference) = later {
            self.run(&["checkout", "--quiet", reference, "--"], &env, &tree).await?;
        }
        if tree.join(".gitmodules").exists() {
            let mut update = vec!["submodule", "--quiet", "update", "--init", "--recursive"];
            update.extend(depth.as_deref());
            self.run(&update, &env, &tree).await?;
        }
        Ok(Fetched::Tree)
    }

    fn environment(&self, limits: &Artifacts, stage: &Stage) -> Result<Vec<(String, OsString)>> {
        let passed = limits.set_environment_variables.iter().map(|name| (&**name, &**name));
        let inherited =
            [("PATH", "PATH"), ("GIT_SSL_CAINFO", "SSL_CERT_FILE")].into_iter().chain(passed);
        let mut env: Vec<_> = inherited
            .filter_map(|(name, from)| Some((name.to_owned(), std::env::var_os(from)?)))
            .collect();
        let mut set = |name: &str, value: &str| env.push((name.to_owned(), value.into()));
        set("GIT_ALLOW_PROTOCOL", "http:https:ssh:git");
        set("GIT_TERMINAL_PROMPT", "0");
        let mut config = vec![("core.hooksPath".to_owned(), "/dev/null".to_owned())];
        if let Some(url) = &self.login {
            // For the whole host, so that submodules beside the repository can be reached.
            let (scheme, authority) = (url.scheme(), url.authority());
            let host = authority.rsplit('@').next().unwrap_or_default();
            config.push((
                format!("url.{scheme}://{authority}/.insteadOf"),
                format!("{scheme}://{host}/"),
            ));
        }
        set("GIT_CONFIG_COUNT", &config.len().to_string());
        for (index, (key, value)) in config.iter().enumerate() {
            set(&format!("GIT_CONFIG_KEY_{index}"), key);
            set(&format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        // git gives this to a shell, so no text from outside is part of it.
        let ssh = "ssh -o BatchMode=yes -o ConnectTimeout=30";
        let Some(key) = &self.ssh_key else {
            set("GIT_SSH_COMMAND", ssh);
            return Ok(env);
        };
        set("GIT_SSH_COMMAND", &format!("{ssh} -o IdentitiesOnly=yes -i \"$HERDER_SSH_KEY\""));
        let path = stage.path().join("key");
        let file = std::fs::File::options().write(true).create_new(true).mode(0o600).open(&path);
        // ssh refuses a key whose last line has no end.
        file.and_then(|_| std::fs::write(&path, [key.trim_ascii_end(), b"\n"].concat()))
            .doing("cannot save the sshkey")?;
        env.push(("HERDER_SSH_KEY".to_owned(), path.into()));
        Ok(env)
    }

    async fn run(&self, arguments: &[&str], env: &[(String, OsString)], at: &Path) -> Result<()> {
        let mut command = Command::new("git");
        command.args(arguments).current_dir(at).env_clear().envs(env.iter().cloned());
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).process_group(0);
        let mut group = Group(command.spawn().doing("cannot run git, which the node must have")?);
        let mut said = Vec::new();
        if let Some(mut stderr) = group.0.stderr.take() {
            (&mut stderr)
                .take(MAX_COMPLAINT)
                .read_to_end(&mut said)
                .await
                .doing("cannot hear git")?;
            tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await.doing("cannot hear git")?;
        }
        if group.0.wait().await.doing("cannot wait for git")?.success() {
            return Ok(());
        }
        let words: Vec<_> =
            String::from_utf8_lossy(&said).split_whitespace().map(hide_login).collect();
        let cause = format!("git {} failed: {}", arguments[0], words.join(" "));
        Err(Error::Transfer { url: self.address.clone(), cause })
    }
}

fn hide_login(word: &str) -> String {
    match word.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?.1)))
    {
        Some((scheme, host)) => format!("{scheme}://{host}"),
        None => word.to_owned(),
    }
}

/// git and the helpers that it starts, all of which end when this is dropped.
struct Group(Child);

impl Drop for Group {
    fn drop(&mut self) {
        // There is an id only until git has been waited for, so it cannot be another's.
        if let Some(leader) = self.0.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

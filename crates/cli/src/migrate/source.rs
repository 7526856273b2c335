//! The cluster that is moved from.
//!
//! Its client is private to this file, which sends nothing but GET. So no other code can write to it.

use std::path::PathBuf;

use herder_sdk::{Client, Config, Error, Result};
use herder_wire::{AclToken, JobStub, JobSubmission};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::json::text;
use super::volume::HostVolume;
use crate::context::{setting, variable};
use crate::error::fail;
use crate::output::Ui;

/// How many requests are under way at a time.
pub const AT_ONCE: usize = 8;

const GIVE_TOKEN: &str = "set -from-token or HERDER_FROM_TOKEN to a management token's secret";

// None falls back on a `NOMAD_` variable, since those are for the target.
#[derive(clap::Args)]
#[command(next_help_heading = "The Nomad cluster")]
pub struct SourceFlags {
    /// The address of one of its agents
    #[arg(long, value_name = "URL")]
    from: Option<String>,
    /// The secret of a management token of that cluster. The default is HERDER_FROM_TOKEN
    #[arg(long, value_name = "SECRET", requires = "from")]
    from_token: Option<String>,
    /// The region to read. The default is that agent's own
    #[arg(long, value_name = "REGION", requires = "from")]
    from_region: Option<String>,
    /// The CA that signed that agent's certificate
    #[arg(long, value_name = "FILE", requires = "from")]
    from_ca_cert: Option<PathBuf>,
    /// A folder of CA files, used if there is no -from-ca-cert
    #[arg(long, value_name = "DIR", requires = "from")]
    from_ca_path: Option<PathBuf>,
    /// A certificate to show to that agent
    #[arg(long, value_name = "FILE", requires = "from")]
    from_client_cert: Option<PathBuf>,
    /// The key of that certificate
    #[arg(long, value_name = "FILE", requires = "from")]
    from_client_key: Option<PathBuf>,
    /// The name that its certificate must have, if it is not the host in the address
    #[arg(long, value_name = "HOST", requires = "from")]
    from_tls_server_name: Option<String>,
    /// Take any certificate, which lets anyone pass for that agent
    #[arg(long, requires = "from")]
    from_tls_skip_verify: bool,
}

impl SourceFlags {
    /// `None` without `-from`. Nothing is sent yet.
    pub fn connect(self) -> Result<Option<Source>> {
        let Some(address) = self.from else { return Ok(None) };
        let config = Config {
            address: Some(address),
            token: setting(self.from_token, "HERDER_FROM_TOKEN"),
            basic_auth: variable("HERDER_FROM_HTTP_AUTH"),
            region: self.from_region,
            tls: herder_tls::Client {
                ca_file: self.from_ca_cert,
                ca_path: self.from_ca_path,
                cert_file: self.from_client_cert,
                key_file: self.from_client_key,
                server_name: self.from_tls_server_name,
                skip_verify: self.from_tls_skip_verify,
            },
            ..Config::default()
        };
        let has_token = config.token.as_ref().is_some_and(|token| !token.is_empty());
        Ok(Some(Source { client: Client::new(config)?, has_token }))
    }
}

pub struct Source {
    client: Client,
    has_token: bool,
}

impl Source {
    pub async fn read<T: DeserializeOwned + 'static>(&self, path: &[&str]) -> Result<T> {
        self.client.get(path).await
    }

    /// `*` is every namespace.
    pub async fn read_in<T: DeserializeOwned + 'static>(
        &self,
        namespace: &str,
        path: &[&str],
    ) -> Result<T> {
        self.client.in_namespace(namespace).get(path).await
    }

    /// Makes sure that it answers. Lists leave out in silence what a token may not see, so this warns
    /// of a lesser one.
    pub async fn greet(&self, ui: Ui) -> crate::error::Result {
        let own = self.read(&["acl", "token", "self"]).await;
        if let Some(warning) = judge_token(self.has_token, own)? {
            ui.warn(format!("{warning}, so some objects may be missed; {GIVE_TOKEN}"));
        }
        Ok(())
    }

    pub async fn volumes(&self) -> Result<Vec<HostVolume>> {
        host_volumes(&self.client).await
    }

    /// Of every namespace, children included.
    pub async fn jobs(&self) -> Result<Vec<JobStub>> {
        self.read_in("*", &["jobs"]).await
    }

    /// `None` if Nomad did not keep the text of that version.
    pub async fn submission(&self, job: &JobStub, version: u64) -> Result<Option<JobSubmission>> {
        let request = self.client.in_namespace(&job.namespace).get(&["job", &job.id, "submission"]);
        unless_missing(request.param("version", version).await).map(Option::flatten)
    }
}

/// What to warn of, given Nomad's answer to the question whose token this is.
fn judge_token(
    has_token: bool,
    own: Result<AclToken>,
) -> crate::error::Result<Option<&'static str>> {
    const NO_TOKEN: &str = "Nomad has ACLs on and was given no token";
    let is_about_token = |status: u16, message: &str| {
        matches!(status, 403 | 404) || (status == 500 && message.contains("token"))
    };
    match own {
        // Without ACLs, a newer Nomad makes up a client token.
        Ok(token) if token.kind == "management" || token.accessor_id == "acls-disabled" => Ok(None),
        Ok(_) if has_token => Ok(Some("the token for Nomad is not a management token")),
        Ok(_) => Ok(Some(NO_TOKEN)),
        Err(error) if has_no_acls(&error) => Ok(None),
        Err(Error::Refused { status, message }) if is_about_token(status, &message) => {
            match has_token {
                true => fail(format!("Nomad does not accept the token: {message}; {GIVE_TOKEN}")),
                // The anonymous policy may allow enough.
                false => Ok(Some(NO_TOKEN)),
            }
        }
        Err(Error::Unreachable { address, cause }) => fail(format!(
            "cannot reach Nomad at {address}: {cause}; name one of its agents with -from"
        )),
        Err(error) => fail(format!("cannot read from Nomad: {error}")),
    }
}

/// The dynamic host volumes of every namespace, in either cluster.
pub async fn host_volumes(client: &Client) -> Result<Vec<HostVolume>> {
    let list = client.in_namespace("*").get::<Option<Vec<Value>>>(&["volumes"]);
    let stubs = match unless_missing(list.param("type", "host").await) {
        // A Nomad that has no such volumes answers with an empty body.
        Err(Error::Malformed { .. }) => None,
        listed => listed?.flatten(),
    };
    let Some(stubs) = stubs.filter(|stubs| !stubs.is_empty()) else { return Ok(Vec::new()) };
    // A token may see volumes and no nodes.
    let nodes = client.get::<Vec<Value>>(&["nodes"]).await.unwrap_or_default();
    let mut all = Vec::new();
    for stub in &stubs {
        let (namespace, node_id) = (text(stub, "Namespace"), text(stub, "NodeID"));
        let read = client.in_namespace(namespace).volume(text(stub, "ID"));
        let Some(volume) = unless_missing(read.await)? else { continue };
        let node = nodes.iter().find(|node| node["ID"] == node_id);
        all.push(HostVolume {
            name: format!("{namespace}/{}", volume.name),
            node: node.map_or(node_id, |node| text(node, "Name")).to_owned(),
            host_path: volume.host_path,
        });
    }
    Ok(all)
}

/// Nomad and herder say so in the same words.
pub fn has_no_acls(error: &Error) -> bool {
    matches!(error, Error::Refused { message, .. } if message.contains("ACL support disabled"))
}

pub fn unless_missing<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_nomads_answer_about_a_token_is_understood() {
        let token = |accessor: &str, kind: &str| {
            Ok(AclToken { accessor_id: accessor.into(), kind: kind.into(), ..AclToken::default() })
        };
        let refused =
            |status, message: &str| Err(Error::Refused { status, message: message.into() });
        let cases = [
            // Whether a token was given, the answer, and what is said. First from 1.6.3.
            (false, refused(400, "ACL support disabled"), "fine"),
            (false, refused(500, "acl token lookup failed: missing secret id"), "no token"),
            (true, refused(404, "ACL token not found"), "does not accept"),
            (true, refused(500, "acl token lookup failed: index error"), "does not accept"),
            // From 1.11.
            (false, token("acls-disabled", "client"), "fine"),
            (true, token("acls-disabled", "client"), "fine"),
            (false, token("anonymous", "client"), "no token"),
            (true, refused(403, "Permission denied"), "does not accept"),
            (true, refused(500, "failed to parse signed token"), "does not accept"),
            // From either.
            (true, token("a", "client"), "not a management token"),
            (true, token("a", "management"), "fine"),
            (false, refused(500, "No cluster leader"), "No cluster leader"),
        ];
        for (has_token, answer, want) in cases {
            let said = match judge_token(has_token, answer) {
                Ok(warning) => warning.unwrap_or("fine").to_owned(),
                Err(error) => error.to_string(),
            };
            assert!(said.contains(want), "{want}: {said}");
        }
    }
}

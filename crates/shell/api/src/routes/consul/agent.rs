//! What an agent says of itself and of the servers, and the answers to DNS questions.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::response::IntoResponse;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use herder_catalog::View;
use herder_dns::{Question, Transport};
use herder_model::consul::BUILTIN_VERSION;
use herder_server::Unavailable;
use serde_json::json;

use super::Asker;
use crate::Api;
use crate::error::{Error, Result};
use crate::params::Params;
use crate::read::Read;

pub(super) async fn describe(State(api): State<Api>, asker: Asker, params: Params) -> Result {
    let Asker { name, address, datacenter } = asker;
    let id = api.node.as_ref().map(|node| node.id().to_string()).unwrap_or_default();
    params.json(&json!({
        "Config": {
            "Datacenter": datacenter,
            "NodeName": name,
            "NodeID": id,
            "Revision": concat!("herder ", env!("CARGO_PKG_VERSION")),
            "Server": api.server.is_some(),
            "Version": BUILTIN_VERSION,
        },
        "DebugConfig": {"ACLsEnabled": api.config.acl.enabled, "ConnectEnabled": false},
        "Member": {"Name": name, "Addr": address, "Status": 1, "Tags": {"dc": datacenter, "id": id}},
    }))
}

pub(super) async fn leader(_: Asker, read: Read) -> Result {
    crate::routes::agent::leader(read).await
}

pub(super) async fn peers(_: Asker, read: Read) -> Result {
    crate::routes::agent::peers(read).await
}

/// The leader asks this of each server, to list it.
pub(super) async fn http_address(_: Asker, Extension(api): Extension<Arc<Api>>) -> String {
    api.config.http.advertise.to_string()
}

/// From what this server has, so that names resolve without a leader too.
pub(super) async fn dns(asker: Asker, read: Read) -> Result {
    let bytes = read.text("message").and_then(|text| URL_SAFE_NO_PAD.decode(text).ok());
    let question = bytes.as_deref().and_then(Question::read);
    let question = question.ok_or_else(|| Error::bad_request("`message` is no DNS question"))?;
    let transport = if read.flag("tcp")? { Transport::Tcp } else { Transport::Udp };
    let state = read.server.state();
    // A server that has yet to join would deny every name.
    if state.cluster().is_none() {
        return Err(Unavailable::NoLeader.into());
    }
    let view = View { state: &state, access: read.caller(), datacenter: &asker.datacenter };
    let seed = getrandom::u64().map_err(Error::failed)?;
    Ok(question.answer(&view, transport, seed).into_response())
}

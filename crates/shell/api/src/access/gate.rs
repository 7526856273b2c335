//! What stands before every route.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::rejection::RawPathParamsRejection;
use axum::extract::{RawPathParams, Request, State};
use axum::http::{HeaderMap, header};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::MethodRouter;
use futures_util::StreamExt;
use herder_acl::Secret;
use herder_server::HEIR_HEADER;

use super::caller::{Ask, Caller};
use super::door::ENFORCE;
use super::rule::{About, Rule};
use crate::error::Result;
use crate::params::Params;
use crate::{Api, leader};

pub(crate) const TOKEN: &str = "x-nomad-token";
/// A client that refuses by an older answer than this asks again first.
pub(super) const RECENT: Duration = Duration::from_secs(1);

/// Where a gate stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Post {
    /// Before a route that reads or writes the cluster's state.
    Server,
    /// Before one that must work without a leader.
    Agent,
    /// Where a node takes what a server passes on.
    Tunnel,
}

#[derive(Clone)]
struct Gate {
    api: Api,
    rule: Rule,
    post: Post,
}

pub(crate) fn guard(route: MethodRouter, api: &Api, rule: Rule, post: Post) -> MethodRouter {
    if !api.config.acl.enabled && post != Post::Tunnel {
        return route;
    }
    route.route_layer(middleware::from_fn_with_state(Gate { api: api.clone(), rule, post }, pass))
}

async fn pass(
    State(gate): State<Gate>,
    path: Result<RawPathParams, RawPathParamsRejection>,
    mut request: Request,
    next: Next,
) -> Result {
    let name = path.ok().and_then(|path| path.iter().next().map(|(_, name)| name.to_owned()));
    let (head, body) = request.into_parts();
    let caller = gate.caller(&head, name).await?;
    request = Request::from_parts(head, body);
    request.extensions_mut().insert(caller.clone());
    Ok(for_as_long_as(caller, next.run(request).await))
}

impl Gate {
    async fn caller(
        self,
        head: &axum::http::request::Parts,
        name: Option<String>,
    ) -> Result<Caller> {
        let is_enforced = self.api.config.acl.enabled || head.headers.contains_key(ENFORCE);
        // Only a server writes to a tunnel, and it passes on nobody else's header of this name.
        let is_for_heir = self.post == Post::Tunnel && head.headers.contains_key(HEIR_HEADER);
        if !is_enforced || is_for_heir {
            return Ok(Caller::UNCHECKED);
        }
        let Self { api, rule, post } = self;
        if rule == Rule::Open {
            return Ok(Caller::UNKNOWN);
        }
        let params = Params::of(&head.uri);
        let about = Arc::new(About { namespace: params.namespace().to_owned(), name });
        let ask = Arc::new(Ask { api, rule, about, token: token(&head.headers) });
        if rule.takes_handshake() && params.flag("ws_handshake")? {
            return Ok(Caller::pending(ask));
        }
        let is_write = !leader::only_reads(&head.method, head.uri.path());
        match (&ask.api.server, post) {
            // A read is judged again by the state that it shows. A write has only this chance.
            (Some(server), Post::Server) if is_write => {
                server.catch_up().await?;
                ask.judge(RECENT).await
            }
            _ => admit(ask, post == Post::Server && !params.flag("stale")?).await,
        }
    }
}

/// Nobody is refused by old news: the token may have been made a moment ago.
pub(super) async fn admit(ask: Arc<Ask>, waits_for_leader: bool) -> Result<Caller> {
    let refusal = match ask.judge(ask.cache_ttl()).await {
        Err(refusal) if refusal.is_denial() => refusal,
        verdict => return verdict,
    };
    match &ask.api.server {
        Some(server) if waits_for_leader || server.is_ready() => server.catch_up().await?,
        None if ask.token.is_some() => {}
        Some(_) | None => return Err(refusal),
    }
    ask.judge(RECENT).await
}

pub(crate) fn token(headers: &HeaderMap) -> Option<Secret> {
    let text = |name| headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()));
    let own = text(TOKEN).map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
    let bearer = || {
        let value = text(header::AUTHORIZATION.as_str())?;
        let (scheme, rest) = value.trim().split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then(|| rest.trim().to_owned())
    };
    own.or_else(bearer).map(Secret::new)
}

/// A stream breaks off when its caller may no longer have it.
fn for_as_long_as(caller: Caller, reply: Response) -> Response {
    if caller.grant().is_none() || reply.body().size_hint().exact().is_some() {
        return reply;
    }
    // A handler that has found out where its allocation belongs says so.
    let namespace = reply.extensions().get::<herder_model::Namespace>().cloned();
    let lost =
        Box::pin(caller.lost(move |now| namespace.iter().try_for_each(|it| now.require_in(it))));
    reply.map(|body| {
        let start = Some((body.into_data_stream(), lost));
        Body::from_stream(futures_util::stream::unfold(start, async |going| {
            let (mut data, mut lost) = going?;
            tokio::select! {
                biased;
                refusal = &mut lost => Some((Err(axum::Error::new(refusal.to_string())), None)),
                next = data.next() => Some((next?, Some((data, lost)))),
            }
        }))
    })
}

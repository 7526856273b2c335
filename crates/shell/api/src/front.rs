//! What stands between a connection and the routes. It depends on where the connection came from.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::extract::{ConnectInfo, Request};
use axum::http::{HeaderName, HeaderValue};
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use tower::ServiceExt;

use crate::error::{Error, Result};
use crate::params::Params;
use crate::{Api, access, audit, catalog};

#[derive(Clone, Copy)]
pub(crate) enum Origin {
    /// People and their programs, on the API's port.
    Outside,
    /// The same, on the port of the built-in catalog.
    Catalog,
    Task,
    /// Another agent, which passes a request on or asks for itself.
    Agent,
    /// A server, which asks this node.
    Tunnel,
}

/// These steps are not axum's layers, which would be copied for every route and every request.
pub(crate) struct Front {
    /// Every request carries it, as an extension.
    api: Arc<Api>,
    origin: Origin,
    router: Router,
}

impl Front {
    pub(crate) fn new(api: &Api, origin: Origin, router: Router) -> Arc<Self> {
        Arc::new(Self { api: Arc::new(api.clone()), origin, router })
    }

    pub(crate) async fn answer(&self, mut request: Request, peer: Option<SocketAddr>) -> Response {
        let api = &*self.api;
        if let Some(peer) = peer.filter(|_| api.audit.is_some()) {
            request.extensions_mut().insert(ConnectInfo(peer));
        }
        let serve = |request| self.serve(request);
        match self.origin {
            Origin::Outside => access::from_outside(api, request, serve).await,
            Origin::Catalog => {
                let route = |request| access::from_outside(api, request, |it| self.route(it));
                catalog::translate(request, route).boxed().await.into_response()
            }
            Origin::Task => {
                let admit = |it| async { access::from_task(api, it, serve).await.into_response() };
                access::from_outside(api, request, admit).boxed().await
            }
            Origin::Agent => audit::around(api, request, serve).await,
            Origin::Tunnel => self.route(request).await,
        }
    }

    async fn serve(&self, request: Request) -> Response {
        let config = &self.api.config;
        if let Some(Err(error)) =
            Params::of(request.uri()).text("region").map(|it| check_region(config, it))
        {
            return error.into_response();
        }
        let asked = tracing::enabled!(tracing::Level::DEBUG)
            .then(|| (request.method().clone(), request.uri().path().to_owned(), Instant::now()));
        let mut reply = self.route(request).await;
        if let Some((method, path, began)) = asked {
            let (status, duration) = (reply.status().as_u16(), began.elapsed());
            tracing::debug!(%method, path, status, ?duration, "request complete");
        }
        for (name, value) in &config.http_api_response_headers {
            if let (Ok(name), Ok(value)) =
                (HeaderName::try_from(name), HeaderValue::try_from(value))
            {
                reply.headers_mut().insert(name, value);
            }
        }
        reply
    }

    /// The one way to the routes. A request that this agent has made itself begins here.
    pub(crate) async fn route(&self, mut request: Request) -> Response {
        request.extensions_mut().insert(self.api.clone());
        let Ok(reply) = self.router.clone().oneshot(request).await;
        reply
    }
}

/// "global" is what clients send when they were told nothing.
pub(crate) fn check_region(config: &herder_config::Config, region: &str) -> Result<()> {
    if region == config.region || region == "global" {
        return Ok(());
    }
    let ours = &config.region;
    Err(Error::failed(format_args!(
        "No path to region {region:?}: this agent is in {ours:?}, and regions are not federated; \
         ask an agent of that region, or leave the region out"
    )))
}

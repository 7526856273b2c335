//! The one who made a request, for its handler.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use herder_acl::{Access, Capability, Grant, Secret, VariableCapability, Who};
use herder_model::Revision;
use herder_state::{State, Topic};

use super::resolve;
use super::rule::{About, Rule, in_namespace};
use crate::Api;
use crate::audit::Entry;
use crate::error::{Error, Result};

/// A task's identity ends with its allocation, of which the tables of tokens know nothing.
const WORKLOAD_RECHECK: Duration = Duration::from_secs(5);
/// Also bounds the harm of a jump of the wall clock.
const LONGEST_RECHECK: Duration = Duration::from_secs(30);
const SHORTEST_RECHECK: Duration = Duration::from_millis(100);

/// Has passed the route's rule. It is cheap to clone, and dereferences to its [`Access`].
#[derive(Clone)]
pub(crate) struct Caller(Standing);

#[derive(Clone)]
enum Standing {
    /// ACLs are off, or another agent asks for itself.
    Unchecked,
    /// The route is open, and no token was looked at.
    Unknown,
    /// The token is to come over the websocket. See [`Caller::presenting`].
    Pending(Arc<Ask>),
    Admitted(Arc<Admitted>),
}

/// All that is needed to judge a request, and to judge it again later.
pub(super) struct Ask {
    pub api: Api,
    pub rule: Rule,
    pub about: Arc<About>,
    pub token: Option<Secret>,
}

struct Admitted {
    ask: Arc<Ask>,
    grant: Grant,
    /// Of the state by which a server judged.
    revision: Revision,
}

impl Ask {
    /// By what this agent knows now, or by what a server said within `max_age`.
    pub(super) async fn grant(&self, max_age: Duration) -> Result<Grant> {
        match (&self.api.server, &self.api.node) {
            (Some(server), _) => {
                Ok(resolve::on_server(server, &server.state(), self.token.as_ref())?)
            }
            (None, Some(node)) => self.api.grants.of(node, self.token.as_ref(), max_age).await,
            (None, None) => Ok(Grant::nobody()),
        }
    }

    pub(super) async fn judge(self: &Arc<Self>, max_age: Duration) -> Result<Caller> {
        match &self.api.server {
            Some(server) => self.judge_by(&server.state()),
            None => self.admit(self.grant(max_age).await?, None),
        }
    }

    fn judge_by(self: &Arc<Self>, state: &State) -> Result<Caller> {
        let server = self.api.server.as_ref().ok_or_else(|| Error::failed("this is no server"))?;
        match resolve::on_server(server, state, self.token.as_ref()) {
            // A server that has yet to join knows no token.
            Err(_) if self.rule == Rule::Joining && state.bootstrapped().is_none() => {
                Ok(Caller::UNKNOWN)
            }
            grant => self.admit(grant?, Some(state)),
        }
    }

    fn admit(self: &Arc<Self>, grant: Grant, state: Option<&State>) -> Result<Caller> {
        self.rule.check(&grant, &self.about, state)?;
        let revision = state.map(State::revision).unwrap_or_default();
        Ok(Caller(Standing::Admitted(Arc::new(Admitted { ask: self.clone(), grant, revision }))))
    }

    pub(super) fn cache_ttl(&self) -> Duration {
        self.api.config.acl.cache_ttl.to_std()
    }
}

/// Whose token this is, as far as this agent knows, whatever it may do.
pub(crate) async fn identify(api: &Api, token: Option<Secret>) -> Option<Grant> {
    let about = Arc::new(About { namespace: String::new(), name: None });
    let ask = Ask { api: api.clone(), rule: Rule::Open, about, token };
    match ask.grant(ask.cache_ttl()).await {
        Err(_) if ask.token.is_none() => Some(Grant::nobody()),
        grant => grant.ok(),
    }
}

impl Caller {
    pub(super) const UNCHECKED: Self = Self(Standing::Unchecked);
    pub(super) const UNKNOWN: Self = Self(Standing::Unknown);

    /// Whoever the gate let through. Without ACLs there is none.
    pub(crate) fn of(extensions: &axum::http::Extensions) -> Result<Self> {
        let is_open = || extensions.get::<Arc<Api>>().is_some_and(|api| !api.config.acl.enabled);
        let found = extensions.get().cloned().or_else(|| is_open().then_some(Self::UNCHECKED));
        found.ok_or_else(|| Error::failed("this route has no gate"))
    }

    pub(super) fn pending(ask: Arc<Ask>) -> Self {
        Self(Standing::Pending(ask))
    }

    fn admitted(&self) -> Option<&Admitted> {
        match &self.0 {
            Standing::Admitted(admitted) => Some(admitted),
            Standing::Unchecked | Standing::Unknown | Standing::Pending(_) => None,
        }
    }

    /// `None` if no token was looked at.
    pub(crate) fn grant(&self) -> Option<&Grant> {
        self.admitted().map(|admitted| &admitted.grant)
    }

    pub(crate) fn is_checked(&self) -> bool {
        !matches!(self.0, Standing::Unchecked)
    }

    pub(crate) fn is_pending(&self) -> bool {
        matches!(self.0, Standing::Pending(_))
    }

    /// Judges a pending caller by the token of its handshake, or else by that of its request, and
    /// then by `check`.
    pub(crate) async fn presenting(
        &self,
        token: Option<Secret>,
        check: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<Self> {
        let Standing::Pending(ask) = &self.0 else { return check(self).map(|()| self.clone()) };
        let (api, about, token) = (&ask.api, &ask.about, token.or(ask.token.clone()));
        let again =
            Ask { api: api.clone(), rule: ask.rule, about: about.clone(), token: token.clone() };
        let verdict = super::gate::admit(Arc::new(again), false).await;
        let verdict = verdict.and_then(|caller| check(&caller).map(|()| caller));
        if let Some(audit) = &api.audit {
            let name = about.name.as_deref().unwrap_or_default();
            let path = match ask.rule {
                Rule::Of(..) => format!("/v1/client/allocation/{name}/exec"),
                _ => format!("/v1/job/{name}/action"),
            };
            let mut entry = Entry::new("HANDSHAKE", &path, &about.namespace);
            entry.by(identify(api, token).await.as_ref());
            audit
                .note(entry, if verdict.is_ok() { StatusCode::OK } else { StatusCode::FORBIDDEN })
                .await?;
        }
        verdict
    }

    /// Whether the route may show what is in this namespace.
    pub(crate) fn sees(&self, namespace: &str) -> bool {
        self.admitted().map_or(!self.is_checked(), |it| it.ask.rule.allows_in(self, namespace))
    }

    /// Refuses unless the route's capabilities are held in this namespace.
    pub(crate) fn require_in(&self, namespace: &str) -> Result<()> {
        match self.admitted() {
            Some(admitted) => in_namespace(self, namespace, admitted.ask.rule.capabilities()),
            None if self.is_checked() => Err(Error::denied("this needs a token")),
            None => Ok(()),
        }
    }

    pub(crate) fn require(&self, namespace: &str, wanted: Capability) -> Result<()> {
        in_namespace(self, namespace, &[wanted])
    }

    pub(crate) fn require_one_of(&self, namespace: &str, any: &[Capability]) -> Result<()> {
        in_namespace(self, namespace, any)
    }

    pub(crate) fn require_variable(
        &self,
        namespace: &str,
        path: &str,
        wanted: VariableCapability,
    ) -> Result<()> {
        match self.variable(namespace, path, wanted) {
            true => Ok(()),
            false => Err(Error::denied(format_args!(
                "this needs {wanted} on the variable \"{path:.128}\" in namespace \"{namespace:.128}\""
            ))),
        }
    }

    /// The same caller, judged by the state that it is about to be shown.
    pub(crate) fn renewed(&self, state: &State) -> Result<Self> {
        match self.admitted() {
            Some(it) if it.revision != state.revision() || it.grant.expires.is_some() => {
                it.ask.judge_by(state)
            }
            _ => Ok(self.clone()),
        }
    }

    /// Ends when the token grants something else than it did: with the caller as it is now, or with
    /// a refusal if that no longer meets the route's rule. With ACLs off it never ends.
    pub(crate) async fn changed(&self) -> Result<Self> {
        let Some(Admitted { ask, grant, revision }) = self.admitted() else {
            return std::future::pending().await;
        };
        let period = match (&ask.api.server, &grant.who) {
            (None, _) => ask.cache_ttl().min(LONGEST_RECHECK),
            (Some(_), Who::Workload(_)) => WORKLOAD_RECHECK,
            (Some(_), Who::Anonymous | Who::Token { .. }) => LONGEST_RECHECK,
        };
        let mut seen = *revision;
        loop {
            let left = grant.expires.map_or(period, |end| (end - herder_linux::now()).to_std());
            let pause = left.min(period).max(SHORTEST_RECHECK);
            match &ask.api.server {
                Some(server) => {
                    drop(tokio::time::timeout(pause, server.changed(&Topic::Acl, seen)).await)
                }
                None => tokio::time::sleep(pause).await,
            }
            let now = ask.judge(pause).await?;
            match now.admitted() {
                Some(now) if now.grant == *grant => seen = now.revision,
                _ => return Ok(now),
            }
        }
    }

    /// Ends, with the refusal, when the caller no longer meets the route's rule or `still`.
    pub(crate) async fn lost(mut self, still: impl Fn(&Self) -> Result<()>) -> Error {
        loop {
            match self.changed().await.and_then(|now| still(&now).map(|()| now)) {
                Ok(now) => self = now,
                Err(refusal) => return refusal,
            }
        }
    }
}

impl Deref for Caller {
    type Target = Access;

    fn deref(&self) -> &Access {
        static EVERYTHING: Access = Access::MANAGEMENT;
        static NOTHING: std::sync::LazyLock<Access> = std::sync::LazyLock::new(Access::nothing);
        match &self.0 {
            Standing::Unchecked => &EVERYTHING,
            Standing::Unknown | Standing::Pending(_) => &NOTHING,
            Standing::Admitted(admitted) => &admitted.grant.access,
        }
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Self::of(&parts.extensions)
    }
}

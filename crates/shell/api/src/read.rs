//! Reading the state: blocking queries, and lists in pages.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderName, HeaderValue};
use herder_filter::Filter;
use herder_model::{Duration, JobKey, Revision};
use herder_server::Server;
use herder_state::{State, Topic};
use serde::Serialize;

use crate::access::Caller;
use crate::error::{Error, Result};
use crate::memory::{MB, WORK};
use crate::paging::{PageKey, Paging};
use crate::params::Params;

pub(crate) const INDEX: HeaderName = HeaderName::from_static("x-nomad-index");
const LAST_CONTACT: HeaderName = HeaderName::from_static("x-nomad-lastcontact");
const KNOWN_LEADER: HeaderName = HeaderName::from_static("x-nomad-knownleader");

const DEFAULT_WAIT: Duration = Duration::from_mins(5);
const LONGEST_WAIT: Duration = Duration::from_mins(10);
/// The memory that an entry of a list takes as a view and as text, and the most that a list is
/// charged, so that two long ones can be made at once.
const LIST_WEIGHT: (usize, usize) = (2 << 10, 128 * MB);

/// A request that reads the state.
pub(crate) struct Read {
    pub server: Server,
    params: Params,
    admitted: Caller,
    /// The caller as it is by the state that is shown.
    renewed: OnceLock<Caller>,
}

impl FromRequestParts<Server> for Read {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, server: &Server) -> Result<Self> {
        let (params, admitted) = (Params::of(&parts.uri), Caller::of(&parts.extensions)?);
        Ok(Self { server: server.clone(), params, admitted, renewed: OnceLock::new() })
    }
}

impl Deref for Read {
    type Target = Params;

    fn deref(&self) -> &Params {
        &self.params
    }
}

impl Read {
    pub(crate) fn caller(&self) -> &Caller {
        self.renewed.get().unwrap_or(&self.admitted)
    }

    /// Whether a list covers this job: it is in the request's namespace, and the caller may see it.
    pub(crate) fn covers(&self, job: &JobKey) -> bool {
        self.only_namespace().is_none_or(|name| name == job.namespace.as_str())
            && self.caller().sees(&job.namespace)
    }

    /// For a list of things that the request names, which are a page that its sender has made.
    pub(crate) fn in_one_page(mut self) -> Self {
        self.params.remove("per_page");
        self
    }

    pub(crate) fn filter(&self) -> Result<Option<Filter>> {
        self.text("filter").map(Filter::parse).transpose().map_err(bad_filter)
    }

    /// Catches up with the leader, unless the request allows a stale answer. Returns whether it does.
    pub(crate) async fn freshen(&self) -> Result<bool> {
        let is_stale = self.flag("stale")?;
        if !is_stale {
            self.server.catch_up().await?;
        }
        Ok(is_stale)
    }

    /// The state, once `topic` has changed after the request's `index` or its `wait` has run out.
    pub(crate) async fn at(&self, topic: Topic) -> Result<Seen<'_>> {
        let (index, wait) = (self.parse("index")?, self.parse::<Duration>("wait")?);
        let is_stale = self.freshen().await?;
        if let Some(index) = index.filter(|index| *index > 0) {
            let wait = wait
                .filter(|wait| *wait > Duration::ZERO)
                .unwrap_or(DEFAULT_WAIT)
                .min(LONGEST_WAIT);
            tokio::select! {
                () = self.server.changed(&topic, Revision(index)) => {}
                // Running out of time is an answer too: nothing has changed.
                () = tokio::time::sleep(wait.to_std()) => {}
                _ = self.admitted.changed() => {}
            }
        }
        let state = self.server.state();
        let renewed = self.admitted.renewed(&state)?;
        self.renewed.get_or_init(|| renewed);
        Ok(Seen { index: state.revision_of(&topic), state, is_stale, read: self })
    }
}

/// The state as one request sees it.
pub(crate) struct Seen<'a> {
    state: Arc<State>,
    pub index: Revision,
    is_stale: bool,
    read: &'a Read,
}

impl Deref for Seen<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        &self.state
    }
}

impl Seen<'_> {
    pub(crate) fn reply(&self, value: &impl Serialize) -> Result {
        Ok(self.stamp(self.read.json(value)?))
    }

    /// A 404 has the index too, so that a client can wait for the thing to appear.
    pub(crate) fn found(&self, what: &str, value: Option<impl Serialize>) -> Result {
        match value {
            Some(value) => self.reply(&value),
            None => {
                Ok(self.stamp(axum::response::IntoResponse::into_response(Error::not_found(what))))
            }
        }
    }

    pub(crate) fn stamp(&self, mut reply: axum::response::Response) -> axum::response::Response {
        let server = &self.read.server;
        let known = if !self.is_stale || server.is_ready() { "true" } else { "false" };
        let silence = self.is_stale.then(|| server.last_contact()).flatten().unwrap_or_default();
        let headers = reply.headers_mut();
        headers.insert(INDEX, self.index.0.into());
        headers.insert(LAST_CONTACT, (silence.as_millis() as u64).into());
        headers.insert(KNOWN_LEADER, HeaderValue::from_static(known));
        reply
    }

    /// One page of `items`, in the order of their keys. Only that page is turned into views.
    pub(crate) fn list<T, K: PageKey, V: Serialize>(
        &self,
        items: impl Iterator<Item = T>,
        key: impl Fn(&T) -> K,
        view: impl Fn(&T) -> Option<V>,
    ) -> Result {
        self.list_stubs(items, key, view, |_| None::<()>)
    }

    /// For a list of stubs, whose filter may also name the fields of the `whole` thing.
    pub(crate) fn list_stubs<T, K: PageKey, V: Serialize, W: Serialize>(
        &self,
        items: impl Iterator<Item = T>,
        key: impl Fn(&T) -> K,
        stub: impl Fn(&T) -> Option<V>,
        whole: impl Fn(&T) -> Option<W>,
    ) -> Result {
        self.list_in_order(|paging| paging.sorted(items, &key), &key, stub, whole)
    }

    /// For a list that may be too long to sort. `in_order` gives the items from the page's first
    /// on, and how many there are at most.
    pub(crate) fn list_in_order<
        T,
        K: PageKey,
        V: Serialize,
        W: Serialize,
        I: Iterator<Item = T>,
    >(
        &self,
        in_order: impl FnOnce(&Paging<K>) -> (I, usize),
        key: impl Fn(&T) -> K,
        stub: impl Fn(&T) -> Option<V>,
        whole: impl Fn(&T) -> Option<W>,
    ) -> Result {
        let paging = Paging::of(self.read)?;
        let passes = |item: &T, view: &V| {
            let Some(filter) = &paging.filter else { return Ok(true) };
            filter
                .matches(view)
                .or_else(|error| whole(item).map_or(Err(error), |all| filter.matches(&all)))
        };
        // A long list takes a while, and this thread may have heartbeats to attend to.
        tokio::task::block_in_place(|| {
            let (items, most) = in_order(&paging);
            let weight = (most.min(paging.size) * LIST_WEIGHT.0).min(LIST_WEIGHT.1);
            let _room = tokio::runtime::Handle::current().block_on(WORK.take(weight))?;
            let (mut page, mut next) = (Vec::new(), None);
            for item in items {
                match stub(&item) {
                    Some(view) if passes(&item, &view).map_err(bad_filter)? => {
                        if page.len() == paging.size {
                            next = Some(key(&item).to_token());
                            break;
                        }
                        page.push(view);
                    }
                    Some(_) | None => {}
                }
            }
            let mut reply = self.reply(&page)?;
            if let Some(token) = next {
                let token = HeaderValue::try_from(token).map_err(Error::failed)?;
                reply.headers_mut().insert("x-nomad-nexttoken", token);
            }
            Ok(reply)
        })
    }
}

pub(crate) fn bad_filter(error: herder_filter::Error) -> Error {
    Error::bad_request(error)
}

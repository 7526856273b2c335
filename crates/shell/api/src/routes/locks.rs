//! Locks on variables: `PUT /v1/var/:path` with `?lock-acquire`, `?lock-renew` or `?lock-release`.

use axum::http::StatusCode;
use herder_control::{Held, LockRequest};
use herder_model::{Duration, LockId};
use herder_state::{Lock, VariableName};
use herder_wire as wire;

use super::variables::{self, conflict, stamped};
use crate::error::{Error, Result};
use crate::params::Params;
use crate::write::Write;

/// Of both the TTL and the delay.
const DEFAULT_LENGTH: Duration = Duration::from_secs(15);

#[derive(Clone, Copy)]
pub(super) enum Operation {
    Acquire,
    Renew,
    Release,
}

pub(super) fn view(lock: &Lock) -> wire::VariableLock {
    wire::VariableLock {
        id: lock.id.to_string(),
        ttl: lock.ttl.into(),
        lock_delay: lock.delay.into(),
    }
}

/// One that is malformed is no lock's.
pub(super) fn id(given: &wire::VariableLock) -> Option<LockId> {
    (!given.id.is_empty()).then(|| given.id.parse().unwrap_or(LockId::MIN))
}

impl Operation {
    pub(super) fn asked(params: &Params) -> Result<Option<Self>> {
        let all = [
            ("lock-acquire", Self::Acquire),
            ("lock-renew", Self::Renew),
            ("lock-release", Self::Release),
        ];
        let mut asked = all.into_iter().filter(|(name, _)| params.all(name).next().is_some());
        match (asked.next(), asked.next().is_some() || params.text("cas").is_some()) {
            (Some((name, _)), true) => Err(Error::bad_request(format_args!(
                "`{name}` cannot go with `cas` or another operation on the lock"
            ))),
            (first, _) => Ok(first.map(|(_, operation)| operation)),
        }
    }

    pub(super) async fn run(
        self,
        write: &Write,
        name: VariableName,
        items: wire::Map<String>,
        given: &wire::VariableLock,
    ) -> Result {
        let server = &write.server;
        let held_id = || id(given).ok_or_else(|| Error::bad_request("give the lock's `Lock.ID`"));
        let (variable, lock, items) = match self {
            Self::Acquire => {
                let request = LockRequest {
                    has_items: !items.is_empty(),
                    id: id(given),
                    ttl: length("TTL", &given.ttl.0)?,
                    delay: length("LockDelay", &given.lock_delay.0)?,
                };
                let (held, _) = server.acquire_lock(name.clone(), &items, request).await?;
                let Some(Held { variable, lock }) = held else {
                    let current = server.state().variable(&name).cloned();
                    return conflict(write, name, current);
                };
                (variable, Some(lock), items)
            }
            Self::Renew => {
                let Held { variable, lock } = server.renew_lock(name, held_id()?).await?;
                (variable, Some(lock), wire::Map::new())
            }
            Self::Release if !items.is_empty() => {
                return Err(Error::bad_request("a release takes no `Items`; write them before it"));
            }
            Self::Release => {
                let id = held_id()?;
                let released = server.write(move |it, now| it.release_lock(&name, id, now));
                (released.await?.0?, None, items)
            }
        };
        let lock = lock.as_deref().map(view);
        let shown = wire::Variable { lock, ..variables::view(&variable, items) };
        Ok(stamped(StatusCode::OK, variable.stamps.modified, write.json(&shown)?))
    }
}

fn length(field: &str, text: &str) -> Result<Duration> {
    if text.is_empty() {
        return Ok(DEFAULT_LENGTH);
    }
    text.parse().map_err(|why| Error::bad_request(format_args!("invalid `Lock.{field}`: {why}")))
}

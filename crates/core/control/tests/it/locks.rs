use herder_control::{LockRequest, Refusal, restored};
use herder_model::{Duration, LockId, Time};
use herder_state::{State, VariableName};

use crate::cluster::Cluster;
use crate::variables::{OLD, sealed};

fn name() -> VariableName {
    VariableName::new("default", "leader")
}

fn steady(seconds: i64) -> Time {
    Time::default() + Duration::from_secs(seconds)
}

fn request(ttl: i64, has_items: bool) -> LockRequest {
    LockRequest {
        has_items,
        id: None,
        ttl: Duration::from_secs(ttl),
        delay: Duration::from_secs(5),
    }
}

impl Cluster {
    /// For ten seconds, and a delay of five. An empty `text` stands for no items.
    fn acquire(&mut self, text: &str, at: i64) -> Option<LockId> {
        let (variable, request) = (sealed("leader", OLD, text), request(10, !text.is_empty()));
        let held = self.ask(|it, now| it.acquire_lock(variable, &request, steady(at), now));
        held.unwrap().map(|held| held.lock.id)
    }

    fn expire(&mut self, at: i64) -> Option<Time> {
        self.ask(|control, now| control.expire_locks(steady(at), now))
    }

    fn writes(&mut self, lock: Option<LockId>) -> bool {
        let variable = sealed("leader", OLD, "new");
        !self.ask(|it, now| it.put_held_variable(variable, None, lock, now)).unwrap().conflict
    }
}

#[test]
fn a_lock_lasts_for_its_ttl_and_delay_from_the_last_renewal() {
    let mut cluster = Cluster::with_key();
    let first = cluster.acquire("", 0).unwrap();
    assert_eq!((cluster.acquire("", 1), cluster.expire(1)), (None, Some(steady(15))));
    cluster.ask(|control, _| control.renew_lock(&name(), first, steady(8))).unwrap();
    // The other clock has no say.
    cluster.pass(3600);
    assert_eq!((cluster.expire(22), cluster.acquire("", 22)), (Some(steady(23)), None));
    assert_eq!(cluster.expire(23), None);
    assert_ne!(cluster.acquire("", 23).unwrap(), first);
    let late = cluster.ask(|control, _| control.renew_lock(&name(), first, steady(24)));
    assert_eq!(late, Err(Refusal::LockLost));
}

#[test]
fn a_new_leader_keeps_the_holder_and_starts_its_time_again() {
    let mut cluster = Cluster::with_key();
    let id = cluster.acquire("", 0).unwrap();
    cluster.restore();
    assert_eq!((cluster.acquire("", 100), cluster.expire(100)), (None, Some(steady(115))));
    cluster.ask(|control, now| control.release_lock(&name(), id, now)).unwrap();
    assert!(cluster.acquire("", 101).is_some());
}

#[test]
fn only_the_holder_writes_and_the_items_outlive_the_lock() {
    let mut cluster = Cluster::with_key();
    let id = cluster.acquire("old", 0);
    for (lock, want) in [(None, false), (Some(LockId::MIN), false), (id, true)] {
        assert_eq!(cluster.writes(lock), want, "{lock:?}");
    }
    assert!(cluster.ask(|control, now| control.remove_variable(&name(), None, now)).conflict);
    cluster.expire(15);
    assert!(!cluster.writes(id), "a holder that has lost it wrote");
    cluster.acquire("", 16).unwrap();
    assert_eq!(cluster.state().variable(&name()).unwrap().ciphertext, b"new");
}

#[test]
fn a_ttl_has_bounds() {
    for (ttl, is_taken) in [(9, false), (10, true), (86_400, true), (86_401, false)] {
        let variable = sealed("leader", OLD, "");
        let held = Cluster::with_key()
            .ask(|it, now| it.acquire_lock(variable, &request(ttl, false), steady(0), now));
        assert_eq!(held.is_ok(), is_taken, "{ttl}");
    }
}

#[test]
fn a_restore_that_drops_a_variable_drops_its_lock() {
    let mut cluster = Cluster::with_key();
    cluster.acquire("", 0).unwrap();
    for (lost, locks) in [([].into(), 1), ([OLD].into(), 0)] {
        let (revision, rows) = restored(cluster.state(), cluster.state(), &lost, cluster.now);
        let state = State::restore(revision, rows.map(Ok::<_, ()>)).unwrap();
        assert_eq!(state.locks().count(), locks);
    }
}

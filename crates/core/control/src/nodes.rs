//! Nodes arriving, changing and going silent.

use std::collections::BTreeSet;
use std::sync::Arc;

use herder_model::{
    EvalId, Node, NodeId, NodeInfo, NodeStatus, SecretDigest, Subsystem, Time, Trigger,
};
use herder_state::Change;

use crate::{Control, Refusal};

impl Control {
    /// Like [`Self::node_is_up`], and binds the node to `secret` if it has none yet. Returns false,
    /// and writes nothing, if it has another.
    pub fn register_node(
        &mut self,
        info: Arc<NodeInfo>,
        secret: Option<SecretDigest>,
        now: Time,
    ) -> bool {
        let is_genuine = self.state().node(info.id).is_none_or(|node| node.answers_to(secret));
        if is_genuine {
            self.describe_node(info, secret, now);
        }
        is_genuine
    }

    /// The node has been heard, and describes itself so. Writes nothing if that is no news.
    pub fn node_is_up(&mut self, info: Arc<NodeInfo>, now: Time) {
        self.describe_node(info, None, now);
    }

    fn describe_node(&mut self, info: Arc<NodeInfo>, secret: Option<SecretDigest>, now: Time) {
        let old = self.state().node(info.id).map(|entry| entry.node.value.clone());
        let secret = old.as_ref().and_then(|old| old.secret).or(secret);
        let mut node = match old.as_deref() {
            Some(old)
                if old.status == NodeStatus::Ready && old.info == info && old.secret == secret =>
            {
                return;
            }
            Some(old) => Node { info, secret, ..old.clone() },
            None => {
                let (status, events) = (NodeStatus::Ready, Vec::new());
                Node { info, status, since: now, eligible: true, drain: None, events, secret }
            }
        };
        if old.as_ref().is_some_and(|old| old.status == NodeStatus::Disconnected) {
            for alloc in self.pick_allocs(node.info.id, |alloc| alloc.is_absent()) {
                self.mark(&alloc.job);
            }
        }
        // What runs here counts under the node's new properties, which may make room elsewhere.
        if old.as_ref().is_some_and(|old| old.info != node.info) {
            for alloc in self.pick_allocs(node.info.id, |alloc| self.blocked.has(&alloc.job)) {
                self.mark(&alloc.job);
            }
        }
        match old {
            None => node.record(now, Subsystem::Cluster, "Node registered"),
            Some(old) => note_changes(&old, &mut node, now),
        }
        self.transact(now, |control| {
            control.ensure_pool(&node.info.pool);
            control.put_node(node);
        });
    }

    pub fn set_eligibility(
        &mut self,
        id: NodeId,
        eligible: bool,
        now: Time,
    ) -> Result<(), Refusal> {
        let mut node = self.node(id)?;
        if eligible && node.draining().is_some() {
            return Err(Refusal::Invalid(
                "the node is being drained; end that first, with `herder node drain -disable`"
                    .to_owned(),
            ));
        }
        if std::mem::replace(&mut node.eligible, eligible) != eligible {
            let what = if eligible { "eligible" } else { "ineligible" };
            node.record(now, Subsystem::Cluster, format!("Node marked as {what} for scheduling"));
            self.transact(now, |control| control.put_node(node));
        }
        Ok(())
    }

    /// Forgets a node; what ran there is lost. If it is alive, it registers again.
    pub fn purge_node(&mut self, id: NodeId, now: Time) -> Result<(), Refusal> {
        self.node(id)?;
        self.transact(now, |control| {
            for alloc in control.pick_allocs(id, |alloc| !alloc.has_ended()) {
                control.lose(&alloc);
            }
            // The operator vouches for it that nothing runs there.
            for alloc in control.pick_allocs(id, |alloc| alloc.extras.fence.is_some()) {
                control.lift_fence(&alloc);
            }
            control.remove_node(id);
        });
        Ok(())
    }

    /// Has every job that has, or might have, an allocation on the node looked at.
    pub fn evaluate_node(&mut self, id: NodeId, now: Time) -> Result<Vec<EvalId>, Refusal> {
        self.node(id)?;
        Ok(self.transact(now, |control| control.evaluate_jobs_on(id, Trigger::NodeUpdate)))
    }

    pub(crate) fn evaluate_jobs_on(&mut self, id: NodeId, trigger: Trigger) -> Vec<EvalId> {
        let state = self.state();
        let allocs = state.node(id).into_iter().flat_map(|node| state.node_allocs(node));
        let jobs: BTreeSet<_> = allocs
            .filter(|alloc| alloc.is_active())
            .map(|alloc| &alloc.job)
            .chain(&self.everywhere)
            .collect();
        let versions: Vec<_> =
            jobs.into_iter().filter_map(|key| self.current(key).cloned()).collect();
        versions.iter().filter_map(|version| self.evaluate(version, trigger).eval).collect()
    }

    pub(crate) fn node(&self, id: NodeId) -> Result<Node, Refusal> {
        self.state().node(id).map(|entry| Node::clone(entry)).ok_or(Refusal::NotFound("node"))
    }

    pub(crate) fn remove_node(&mut self, id: NodeId) {
        self.forget_volumes_with(id);
        self.head.put(Change::RemoveNode(id));
        self.mark_everywhere();
    }

    pub(crate) fn put_node(&mut self, node: Node) {
        self.head.put(Change::Node(Arc::new(node)));
        self.mark_everywhere();
    }

    pub(crate) fn mark_everywhere(&mut self) {
        for key in self.everywhere.clone() {
            self.mark(&key);
        }
    }
}

fn note_changes(old: &Node, node: &mut Node, now: Time) {
    if old.status != NodeStatus::Ready {
        (node.status, node.since) = (NodeStatus::Ready, now);
        node.record(now, Subsystem::Cluster, "Node is heard again");
    }
    for (name, driver) in &node.info.clone().drivers {
        if old.info.drivers.get(name).is_some_and(|before| before.healthy != driver.healthy) {
            node.record(now, Subsystem::Driver, format!("{name}: {}", driver.description));
        }
    }
}

//! The order of lifecycle hooks, and that templates, networks and services keep up with the tasks.

use herder_lifecycle::Plan;
use herder_model::Phase;
use herder_model::job::{ChangeMode, Hook};

use super::ledger::Life;
use crate::world::{World, provision};

impl World {
    /// Before the process exists.
    pub(super) fn check_provision(&self, index: usize, plan: &Plan, life: &Life) -> Option<()> {
        let (host, run, group) = (&self.hosts[index], &plan.run, life.group()?);
        let task = group.task(&run.task)?;
        match task.lifecycle.as_ref().map(|lifecycle| lifecycle.hook) {
            None if group.task("init").is_some() => {
                let has_run = host.memory.prestarted.contains(&run.alloc);
                ensure!(self, "G5 prestart runs first", has_run, "{run} starts without it");
            }
            Some(Hook::Poststop) => {
                ensure!(self, "poststop runs last", !host.runs(run.alloc), "{run} starts too soon");
            }
            None | Some(Hook::Prestart | Hook::Poststart) => {}
        }
        let check = "a task has what it needs";
        let is_connected = plan.network.is_none() || host.memory.networks.contains(&run.alloc);
        ensure!(self, check, is_connected, "{run} starts without its network");
        let has_file = host.memory.secrets.contains_key(&(run.alloc, run.task.clone()));
        ensure!(self, check, has_file || task.templates.is_empty(), "{run} lacks its template");
        Some(())
    }

    /// At rest.
    pub(super) fn check_upkeep(&self) {
        let state = &self.log.committed;
        let latest = provision::value(state);
        for host in self.hosts.iter().filter(|host| !host.is_destroyed) {
            for (run, process) in host.alive() {
                let group = self.ledger.lives.get(&run.alloc).and_then(Life::group);
                let mut templates = group
                    .and_then(|it| it.task(&run.task))
                    .into_iter()
                    .flat_map(|it| &it.templates);
                let is_told = templates.any(|template| template.change_mode != ChangeMode::Noop);
                let is_current = !is_told || latest.is_none() || process.has_read == latest;
                let read = &process.has_read;
                ensure!(self, "a task ends up on the last value", is_current, "{run} has {read:?}");
            }
            let secrets = host.memory.secrets.keys().map(|(alloc, _)| alloc);
            for id in host.memory.networks.iter().chain(secrets) {
                let is_owned = state.alloc(*id).is_some_and(|alloc| !alloc.has_ended());
                ensure!(self, "nothing leaks", is_owned, "{id:?} has left a network or secrets");
            }
        }
        for life in self.ledger.lives.values() {
            let Some(alloc) = state.alloc(life.row.id) else { continue };
            let is_listed = state.alloc_services(alloc).next().is_some();
            let has_service = life.group().is_some_and(|group| !group.services.is_empty());
            let is_on_trial = alloc.extras.surge && alloc.healthy() != Some(true);
            let is_right = match alloc.phase() {
                Phase::Running => is_listed == (has_service && alloc.is_wanted() && !is_on_trial),
                phase => !(is_listed && phase.has_ended()),
            };
            ensure!(
                self,
                "G2 services follow their allocation",
                is_right,
                "{:?} is {}",
                alloc.id,
                alloc.phase()
            );
        }
    }
}

//! The services that an allocation offers, and their checks.
//!
//! None of this is stored. It follows from the job and from which tasks are up, so a service that
//! is listed has an owner, and a restored allocation lists the same ones as before.

mod address;
mod builtin;
mod check;
mod consul;
mod probe;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::ops::Range;

use herder_model::consul::{Roll, Standing, owner_prefix};
use herder_model::job::{self, CheckKind, Provider, Service};
use herder_model::{AllocId, EventKind, Offer, TaskName, Time, VersionId, Wait};

use self::address::Reach;
pub use self::check::CheckView;
use self::check::{Check, Checker};
use self::consul::Entry;
pub use self::probe::{HttpProbe, Probe, Probed, Target, Tls};
use crate::Effect;
use crate::alloc::Spec;
use crate::context::{Context, Scope};
use crate::errand::{Arrived, earliest};
use crate::launch::Variables;
use crate::task::Task;

#[derive(Debug, Default)]
pub struct Services {
    /// By task, and the group's under `None`.
    listings: BTreeMap<Option<TaskName>, Listing>,
    /// What Consul was last asked to list.
    roll: Roll,
}

#[derive(Debug)]
struct Listing {
    basis: Basis,
    /// Those that the servers list, each with where its own are among `checks`.
    offers: Vec<(Offer, Range<usize>)>,
    /// Those that Consul lists.
    entries: Vec<Entry>,
    /// What their ids begin with, while it is not known what they are.
    undecided: Option<String>,
    checks: Vec<Check>,
    /// Why one of the services is left out.
    problem: Option<String>,
}

/// A listing is worked out again only when this changes.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Basis {
    version: VersionId,
    canary: bool,
    network: Option<IpAddr>,
    driver: Option<IpAddr>,
    env_edition: u32,
    is_env_known: bool,
    consul_edition: u32,
}

impl Services {
    /// `open` says whether the allocation is in service, and `network` is its own address.
    pub fn advance(
        &mut self,
        cx: &mut Context,
        spec: &Spec,
        tasks: &mut [Task],
        (open, network): (bool, Option<IpAddr>),
        result: &mut Arrived,
    ) {
        let basis = Basis {
            version: spec.version.id,
            canary: spec.alloc.is_canary(),
            network,
            driver: None,
            // A script of the group's has the environment of the task that it runs in.
            env_edition: tasks.iter().map(Task::env_edition).fold(0, u32::wrapping_add),
            is_env_known: true,
            consul_edition: cx.consul_edition,
        };
        // The group's stay through other restarts: a template that reads them would never settle.
        let is_listed = open && !tasks.iter().any(Task::is_restarting_on_request);
        let is_listed = is_listed && !spec.group().services.is_empty();
        let mut problems = Vec::from_iter(
            self.list(cx, spec, tasks, None, is_listed.then_some(basis)).map(|it| (0, it)),
        );
        for (place, (task, scope)) in tasks.iter().zip(spec.scopes()).enumerate() {
            let is_listed = open && task.is_in_service() && !scope.task.services.is_empty();
            let basis = Basis {
                driver: task.address(),
                env_edition: task.env_edition(),
                is_env_known: task.is_env_known(scope),
                ..basis
            };
            let problem =
                self.list(cx, spec, tasks, Some((task, scope)), is_listed.then_some(basis));
            problems.extend(problem.map(|it| (place, it)));
        }
        for (place, problem) in problems {
            tasks[place].note(cx.now, EventKind::HookFailed, problem);
        }
        for check in self.listings.values_mut().flat_map(|listing| &mut listing.checks) {
            let target = check.target.clone();
            let is_target = |task: &Task| target.as_ref().is_none_or(|name| *name == task.name);
            let serving = || {
                let all = tasks.iter().zip(spec.scopes());
                all.filter(|(task, scope)| {
                    is_target(task) && (target.is_some() || scope.hook().is_none())
                })
            };
            // Restarting the others does nothing for a task that has yet to start.
            let are_all_in = serving().all(|(task, _)| task.status().started.is_some());
            let up = serving().filter(|(task, _)| are_all_in && task.is_up());
            let started = up.filter_map(|(task, _)| task.running_since()).max();
            let run = || serving().find_map(|(task, scope)| task.run(scope));
            let Some(cause) = check.advance(cx, spec.alloc.id, started, run, result) else {
                continue;
            };
            for (task, scope) in tasks.iter_mut().zip(spec.scopes()) {
                if is_target(task) {
                    task.restart_unhealthy(cx, scope, &cause);
                }
            }
        }
    }

    /// Makes the listing of a task, or of the group, what `basis` calls for. Returns a new problem.
    fn list(
        &mut self,
        cx: &mut Context,
        spec: &Spec,
        tasks: &[Task],
        owner: Option<(&Task, Scope<'_>)>,
        basis: Option<Basis>,
    ) -> Option<String> {
        let name = owner.map(|(task, _)| task.name.clone());
        if self.listings.get(&name).map(|listing| listing.basis) == basis {
            return None;
        }
        let mut old = self.listings.remove(&name);
        let mut new = basis.map(|basis| Listing::new(cx, spec, tasks, owner, basis));
        for mut check in old.iter_mut().flat_map(|old| old.checks.drain(..)) {
            let mut checks = new.iter_mut().flat_map(|new| &mut new.checks);
            match checks.find(|new| new.is_same_as(&check)) {
                Some(new) => new.continue_from(check),
                None => check.cancel(cx),
            }
        }
        let mut new = new?;
        for entry in &mut new.entries {
            old.iter().flat_map(|old| &old.entries).for_each(|old| entry.continue_from(old));
        }
        let problem =
            new.problem.clone().filter(|it| old.is_none_or(|old| old.problem.as_ref() != Some(it)));
        self.listings.insert(name, new);
        problem
    }

    pub fn offers(&self) -> impl Iterator<Item = Offer> {
        self.listings.values().flat_map(|Listing { offers, checks, .. }| {
            offers.iter().map(|(offer, own)| {
                let mut offer = offer.clone();
                let states = offer.listing.iter_mut().flat_map(|listing| &mut listing.checks);
                states.zip(&checks[own.clone()]).for_each(|(state, check)| check.show(state));
                offer
            })
        })
    }

    fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.listings.values().flat_map(|listing| &listing.entries)
    }

    /// Passes on any change in what Consul is to list.
    pub fn register(&mut self, cx: &mut Context, alloc: AllocId, is_on_trial: bool) {
        let services: Vec<_> = self.entries().map(|entry| entry.registration.clone()).collect();
        let roll = Roll {
            is_watched: !services.is_empty()
                && (is_on_trial || self.checks().any(Check::may_restart)),
            undecided: self.listings.values().filter_map(|it| it.undecided.clone()).collect(),
            origins: self
                .entries()
                .map(|it| (it.registration.id.clone(), it.origin.clone()))
                .collect(),
            services,
        };
        if roll != self.roll {
            self.roll = roll.clone();
            cx.effects.push(Effect::Register(alloc, roll));
        }
    }

    /// Takes news of the service that has this id in Consul.
    pub fn hear(&mut self, id: &str, standing: &Standing, now: Time) {
        for Listing { entries, checks, .. } in self.listings.values_mut() {
            if let Some(entry) = entries.iter_mut().find(|entry| entry.registration.id == id) {
                entry.hear(standing, checks, now);
            }
        }
    }

    pub fn wait(&self) -> Option<Wait> {
        self.entries().find_map(Entry::wait)
    }

    fn checks(&self) -> impl Iterator<Item = &Check> {
        self.listings.values().flat_map(|listing| &listing.checks)
    }

    pub fn views(&self) -> Vec<CheckView> {
        self.checks().map(|check| check.view.clone()).collect()
    }

    /// Since when every check that counts in an update has passed, and at least `from`.
    pub fn passing_since(&self, from: Time) -> Result<Time, String> {
        if let Some(problem) = self.listings.values().find_map(|listing| listing.problem.clone()) {
            return Err(problem);
        }
        let from = self
            .entries()
            .try_fold(from, |latest, it| it.listed_since().map(|at| latest.max(at)))?;
        let mut counted = self.checks().filter(|check| check.view.counts_in_updates);
        counted.try_fold(from, |latest, check| Ok(latest.max(check.passing_since()?)))
    }

    /// What is wrong with a check that counts in an update. Those that Consul makes are left out,
    /// since their results are followed only now and then.
    pub fn ailment(&self) -> Option<String> {
        let mut counted = self.checks().filter(|it| it.view.counts_in_updates && it.is_own());
        counted.find_map(|check| check.passing_since().err())
    }

    pub fn wake(&self) -> Option<Time> {
        earliest(self.checks().map(Check::wake))
    }
}

/// What the services of one task, or of the group, are worked out from.
struct Setting<'a> {
    cx: &'a Context,
    spec: &'a Spec,
    tasks: &'a [Task],
    vars: Variables<'a>,
    reach: Reach<'a>,
    is_canary: bool,
    /// What their ids in Consul begin with.
    prefix: String,
}

impl Listing {
    fn new(
        cx: &Context,
        spec: &Spec,
        tasks: &[Task],
        owner: Option<(&Task, Scope<'_>)>,
        basis: Basis,
    ) -> Self {
        let (services, vars) = match owner {
            Some((task, scope)) => {
                (&scope.task.services, Variables::of_task(cx, scope, task.env()))
            }
            None => (
                &spec.group().services,
                Variables::of_group(cx, &spec.alloc, &spec.version.job, spec.group()),
            ),
        };
        let task = owner.map(|(_, scope)| scope.task);
        let reach = Reach {
            node: &cx.node,
            alloc: &spec.alloc,
            task,
            network: basis.network,
            driver: basis.driver,
        };
        let prefix = owner_prefix(cx.node.id, spec.alloc.id, task.map(|task| &task.name));
        let setting = Setting { cx, spec, tasks, vars, reach, is_canary: basis.canary, prefix };
        let (offers, entries, undecided, checks, problem) = Default::default();
        let mut listing = Self { basis, offers, entries, undecided, checks, problem };
        for service in services {
            if setting.is_for_consul(service) && !basis.is_env_known {
                listing.undecided = Some(setting.prefix.clone());
            } else if let Err(why) = listing.add(service, &setting) {
                listing.problem = Some(format!("service {:?} is not listed: {why}", service.name));
            }
        }
        listing
    }

    fn add(&mut self, service: &Service, setting: &Setting<'_>) -> Result<(), String> {
        let Some(mut offer) = setting.offer(service)? else { return Ok(()) };
        if setting.cx.settings.builtin_consul {
            offer.listing = Some(Box::new(builtin::listing(service, &offer, setting)?));
        }
        let mut entry = setting
            .is_for_consul(service)
            .then(|| Entry::new(service, &offer, setting))
            .transpose()?;
        let mut checks = Vec::new();
        for check in &service.checks {
            let Some(mut checker) = setting.checker(service, check)? else { continue };
            let name = match check.name.is_empty() {
                true => format!("service: {:?} check", offer.name),
                false => setting.vars.in_text(&check.name),
            };
            let id = entry.as_mut().map(|entry| entry.define(&name, check, &checker));
            if id.is_some() && check.kind != CheckKind::Script {
                checker = Checker::Consul;
            }
            if let Some(listing) = &mut offer.listing {
                listing.checks.push(builtin::pending(&name, check));
            }
            checks.push(Check::new(service, check, &offer, name, checker, id));
        }
        let own = self.checks.len()..self.checks.len() + checks.len();
        self.checks.extend(checks);
        match entry {
            Some(entry) => self.entries.push(entry),
            None => self.offers.push((offer, own)),
        }
        Ok(())
    }
}

impl Setting<'_> {
    fn is_for_consul(&self, service: &Service) -> bool {
        service.provider == Provider::Consul && !self.cx.settings.builtin_consul
    }

    /// `None` while it has no address.
    fn offer(&self, service: &Service) -> Result<Option<Offer>, String> {
        let Self { vars, reach, .. } = self;
        let (label, given) = (vars.in_text(&service.port), vars.in_text(&service.address));
        let is_canary = self.is_canary && !service.canary_tags.is_empty();
        let tags = if is_canary { &service.canary_tags } else { &service.tags };
        Ok(reach.find(service.address_mode, &label, &given)?.map(|(address, port)| Offer {
            name: vars.in_text(&service.name),
            task: reach.task.map(|task| task.name.clone()),
            port_label: label,
            tags: tags.iter().map(|tag| vars.in_text(tag)).collect(),
            address,
            port,
            listing: None,
        }))
    }

    /// How the node itself would make the check. `None` while it has no address to ask.
    fn checker(&self, service: &Service, check: &job::Check) -> Result<Option<Checker>, String> {
        let Self { vars, reach, .. } = self;
        if check.kind == CheckKind::Script {
            let name = reach.task.map(|task| &task.name).or(check::named_task(service, check));
            let mut all = self.tasks.iter().zip(self.spec.scopes());
            let (task, scope) = all
                .find(|(task, _)| Some(&task.name) == name)
                .ok_or("a script check names no task of the group")?;
            let vars = Variables::of_task(self.cx, scope, task.env());
            let words = [&check.command].into_iter().chain(&check.args);
            return Ok(Some(Checker::Script(words.map(|word| vars.in_text(word)).collect())));
        }
        let label = vars.in_text(if check.port.is_empty() { &service.port } else { &check.port });
        let found = reach.find(check.address_mode, &label, &vars.in_text(&service.address))?;
        Ok(found.map(|(host, port)| Checker::Probe(Probe::new(check, Target { host, port }, vars))))
    }
}

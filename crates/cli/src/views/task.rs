//! The tasks of an allocation.

use herder_sdk::Allocation;
use herder_wire::{AllocStats, LifecycleOutline, ResourceUsage, TaskEvent, TaskState};

use super::allocation::ports;
use crate::output::units::{self, bytes, megabytes};
use crate::output::{Page, Table};

struct Task<'a> {
    name: &'a str,
    state: &'a TaskState,
    lifecycle: Option<&'a LifecycleOutline>,
}

impl Task<'_> {
    fn role(&self) -> String {
        match self.lifecycle {
            Some(lifecycle) if lifecycle.sidecar => format!("{} sidecar", lifecycle.hook),
            Some(lifecycle) => lifecycle.hook.clone(),
            None => "main".to_owned(),
        }
    }
}

/// In the order in which they start.
fn tasks(allocation: &Allocation) -> Vec<Task<'_>> {
    let group = allocation.job.as_ref().and_then(|job| job.group(&allocation.task_group));
    let lifecycle = |name| group?.tasks.iter().find(|task| task.name == name)?.lifecycle.as_ref();
    let states = allocation.task_states.iter();
    let mut tasks: Vec<_> = states
        .map(|(name, state)| Task { name, state, lifecycle: lifecycle(name.as_str()) })
        .collect();
    tasks.sort_by_key(|task| match task.lifecycle.map(|lifecycle| lifecycle.hook.as_str()) {
        Some("prestart") => 0,
        None => 1,
        Some("poststart") => 2,
        Some(_) => 3,
    });
    tasks
}

pub fn list(allocation: &Allocation) -> Table {
    Table::of(&tasks(allocation))
        .column("Name", |task| task.name)
        .column("State", |task| &task.state.state)
        .column("Last Event", |task| task.state.events.last().map_or("", |event| &event.kind))
        .column("Time", |task| units::time(task.state.events.last().map(|event| event.time)))
        .column("Lifecycle", Task::role)
        .done()
}

/// Each task's resources and events. With `all_stats`, everything that its driver measures.
pub fn details(allocation: &Allocation, stats: &AllocStats, all_stats: bool) -> Page {
    let mut page = Page::default();
    for task in tasks(allocation) {
        let role = task.lifecycle.map(|_| format!(" ({})", task.role())).unwrap_or_default();
        page.section(format!("Task {:?}{role} is {:?}", task.name, task.state.state));
        let usage = stats.tasks.get(task.name).map(|stats| &stats.resource_usage);
        resources(&mut page, allocation, task.name, usage);
        page.then(&volumes(allocation, task.name).unwrap_or_default());
        if let Some(usage) = usage.filter(|_| all_stats) {
            measurements(&mut page, usage);
        }
        page.gap().line("Task Events:").fields([
            ("Started At", units::time(task.state.started_at)),
            ("Finished At", units::time(task.state.finished_at)),
            ("Total Restarts", task.state.restarts.to_string()),
            ("Last Restart", units::time(task.state.last_restart)),
        ]);
        let events = Table::of(task.state.events.iter().rev())
            .column("Time", |event| units::time(event.time))
            .column("Type", |event| &event.kind)
            .column("Description", describe);
        page.gap().line("Recent Events:").table(events.done());
    }
    page
}

pub fn describe(event: &TaskEvent) -> &str {
    if event.display_message.is_empty() { &event.message } else { &event.display_message }
}

/// Under cgroup v2 the resident size is not measured, only the whole.
pub fn memory_used(usage: &ResourceUsage) -> u64 {
    let memory = &usage.memory_stats;
    if memory.measured.iter().any(|name| name == "RSS") { memory.rss } else { memory.usage }
}

fn resources(page: &mut Page, allocation: &Allocation, task: &str, usage: Option<&ResourceUsage>) {
    let held = &allocation.allocated_resources;
    let Some(own) = held.tasks.get(task) else { return };
    let used = |text: Option<String>| text.map(|text| text + "/").unwrap_or_default();
    let cpu = used(usage.map(|usage| format!("{:.0}", usage.cpu_stats.total_ticks)));
    let mut memory = used(usage.map(memory_used).map(bytes)) + &megabytes(own.memory.memory_mb);
    match u64::try_from(own.memory.memory_max_mb) {
        Ok(most) if most > own.memory.memory_mb => memory += &format!(" (max {})", megabytes(most)),
        Ok(_) => {}
        Err(_) => memory += " (no max)",
    }
    let ports = own.networks.iter().flat_map(ports);
    let addresses: Vec<_> =
        ports.map(|p| format!("{}: {}", p.port.label, p.address(p.ip))).collect();
    page.line("Task Resources:").table(Table::row([
        ("CPU", format!("{cpu}{} MHz", own.cpu.cpu_shares)),
        ("Memory", memory),
        ("Disk", megabytes(held.shared.disk_mb)),
        ("Addresses", addresses.join(", ")),
    ]));
}

fn volumes(allocation: &Allocation, task: &str) -> Option<Page> {
    let group = allocation.job.as_ref()?.group(&allocation.task_group)?;
    let mounts = &group.tasks.iter().find(|spec| spec.name == task)?.volume_mounts;
    let mounts: Vec<_> = mounts
        .iter()
        .filter_map(|mount| Some((mount, group.volumes.get(&mount.volume)?)))
        .collect();
    let table = Table::of(&mounts)
        .column("ID", |(mount, _)| &mount.volume)
        .column("Read Only", |(mount, volume)| mount.read_only || volume.read_only)
        .column("Source", |(_, volume)| &volume.source)
        .column("Destination", |(mount, _)| &mount.destination);
    let mut page = Page::default();
    page.line("Host Volumes:").table(table.done());
    (!mounts.is_empty()).then_some(page)
}

fn measurements(
    page: &mut Page,
    ResourceUsage { memory_stats: memory, cpu_stats: cpu }: &ResourceUsage,
) {
    let sizes = [
        ("RSS", memory.rss),
        ("Cache", memory.cache),
        ("Swap", memory.swap),
        ("Usage", memory.usage),
        ("Max Usage", memory.max_usage),
        ("Kernel Usage", memory.kernel_usage),
        ("Kernel Max Usage", memory.kernel_max_usage),
    ];
    let times = [
        ("Percent", format!("{:.2}%", cpu.percent)),
        ("System Mode", format!("{:.2}%", cpu.system_mode)),
        ("User Mode", format!("{:.2}%", cpu.user_mode)),
        ("Throttled Periods", cpu.throttled_periods.to_string()),
        ("Throttled Time", cpu.throttled_time.to_string()),
    ];
    let sizes = sizes.map(|(name, size)| (name, bytes(size)));
    for (title, mut cells, measured) in [
        ("Memory Stats", sizes.to_vec(), &memory.measured),
        ("CPU Stats", times.to_vec(), &cpu.measured),
    ] {
        cells.retain(|(name, _)| measured.iter().any(|known| known == name));
        if !cells.is_empty() {
            page.gap().line(title).table(Table::row(cells));
        }
    }
}

//! Dynamic host volumes.

use herder_wire::{Volume, VolumeClaim};

use super::allocation;
use crate::output::units::{self, Detail};
use crate::output::{Page, Table};

pub fn list(all: &[Volume], detail: Detail) -> Table {
    Table::of(all)
        .column("ID", |one| detail.id(&one.id))
        .column("Name", |one| &one.name)
        .column("Namespace", |one| &one.namespace)
        .column("Plugin ID", |one| &one.plugin_id)
        .column("Node ID", |one| detail.id(&one.node_id))
        .column("Node Pool", |one| &one.node_pool)
        .column("State", |one| &one.state)
        .done()
}

pub fn claims(all: &[VolumeClaim], detail: Detail) -> Table {
    Table::of(all)
        .column("ID", |one| detail.id(&one.id))
        .column("Namespace", |one| &one.namespace)
        .column("Job ID", |one| &one.job_id)
        .column("Task Group", |one| &one.task_group_name)
        .column("Volume ID", |one| detail.id(&one.volume_id))
        .column("Volume Name", |one| &one.volume_name)
        .done()
}

pub fn header(one: &Volume) -> Page {
    let mut page = Page::default();
    page.fields([
        ("ID", &one.id),
        ("Name", &one.name),
        ("Namespace", &one.namespace),
        ("Plugin ID", &one.plugin_id),
        ("Node ID", &one.node_id),
        ("Node Pool", &one.node_pool),
        ("Capacity", &units::bytes(one.capacity_bytes)),
        ("State", &one.state),
        ("Host Path", &one.host_path),
    ]);
    page
}

pub fn details(one: &Volume, detail: Detail) -> Page {
    let capabilities = Table::of(&one.requested_capabilities)
        .column("Access Mode", |it| &it.access_mode)
        .column("Attachment Mode", |it| &it.attachment_mode);
    let users = Page::list(allocation::list(&one.allocations, detail), "No allocation uses it");
    let mut page = header(one);
    page.section("Capabilities").table(capabilities.done());
    page.section("Allocations").append(0, &users);
    page
}

use futures_util::{StreamExt, TryStreamExt, stream};
use herder_sdk::Client;
use herder_wire::{Map, NodeStub};

use crate::context::Context;
use crate::error::{Outcome, Result};
use crate::frame::Command;
use crate::output::units::Detail;
use crate::output::{Format, Page, Paging, Ui};
use crate::views::{allocation, node};
use crate::{lookup, stats, waits};

/// How many allocations are asked at once what they use.
const CONCURRENT: usize = 16;

/// List the nodes, or show one with its resources and allocations
#[derive(clap::Args, Default)]
pub struct Status {
    /// Show the node of the agent that is asked
    #[arg(long = "self", conflicts_with = "node", conflicts_with_all = Paging::FLAGS)]
    own: bool,
    /// Show only the node's state and its allocations
    #[arg(long)]
    short: bool,
    /// Show the use of each core and disk
    #[arg(long)]
    stats: bool,
    /// In the list, count each node's running allocations
    #[arg(long)]
    allocs: bool,
    /// In the list, show the operating system
    #[arg(long)]
    os: bool,
    /// List only whole ids
    #[arg(long, conflicts_with_all = ["verbose", "Format"])]
    quiet: bool,
    #[command(flatten)]
    detail: Detail,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    paging: Paging,
    #[arg(conflicts_with_all = Paging::FLAGS)]
    node: Option<String>,
}

impl Command for Status {
    async fn run(self, context: &Context) -> Outcome {
        let (ui, client) = (context.ui, context.client()?);
        let id = match &self.node {
            Some(prefix) => lookup::node(&client, prefix).await?,
            None if self.own => lookup::own_node(&client).await?,
            None => {
                let request = client.nodes().param_if("os", self.os.then_some(true));
                let view = async |nodes| self.list(&client, nodes).await;
                return self.paging.list(ui, &self.format, request, view).await;
            }
        };
        if self.format.is_chosen() {
            return self.format.fetch(ui, client.node(&id)).await;
        }
        ui.print(&self.one(ui, &client, &id).await?).map(|()| 0)
    }
}

impl Status {
    pub fn of(id: String, detail: Detail) -> Self {
        Self { node: Some(id), detail, ..Self::default() }
    }

    async fn list(&self, client: &Client, mut nodes: Vec<NodeStub>) -> Result<Page> {
        nodes.sort_by_key(|node| std::cmp::Reverse(node.create_index));
        if self.quiet {
            let mut page = Page::default();
            for node in nodes {
                page.line(node.id);
            }
            return Ok(page);
        }
        let mut running = Map::new();
        if self.allocs {
            let all = client.in_namespace("*").allocations().param("task_states", false).await?;
            for one in all.into_iter().filter(|one| one.client_status == "running") {
                *running.entry(one.node_id).or_default() += 1;
            }
        }
        let table = node::list(&nodes, self.detail, self.os, self.allocs.then_some(&running));
        Ok(Page::list(table, "No nodes registered"))
    }

    async fn one(&self, ui: Ui, client: &Client, id: &str) -> Result<Page> {
        let (node, allocations) = tokio::try_join!(
            client.node(id).into_future(),
            client.node_allocations(id).into_future()
        )?;
        let host = match node.status.as_str() {
            "ready" if !self.short => stats::or_warn(ui, client.host_stats(id).into_future()).await,
            _ => None,
        };
        let mut page = node::header(&node, host.as_ref());
        if !self.short {
            if self.detail.verbose {
                page.then(&node::volumes(&node));
                page.section("Drivers").table(node::drivers(&node));
            }
            page.section("Node Events").table(node::events(&node, self.detail));
            let live = allocations
                .iter()
                .filter(|one| matches!(&*one.client_status, "pending" | "running"));
            let live: Vec<_> = live.collect();
            let running = live.iter().filter(|one| one.client_status == "running");
            let asked =
                stream::iter(running).map(|one| client.allocation_stats(&one.id).into_future());
            let usage: Option<Vec<_>> = match host {
                Some(_) => {
                    stats::or_warn(ui, asked.buffer_unordered(CONCURRENT).try_collect()).await
                }
                None => None,
            };
            page.then(&node::resources(&node, &live, usage.as_deref(), host.as_ref()));
            if let Some(host) = host.filter(|_| self.stats) {
                page.then(&node::host_stats(&host));
            }
            waits::explain(&mut page, client, "node", id, self.detail).await;
        }
        let stubs: Vec<_> = allocations.into_iter().map(allocation::stub).collect();
        let table = Page::list(allocation::list(&stubs, self.detail), "No allocations placed");
        page.section("Allocations").append(0, &table);
        if self.detail.verbose {
            page.section("Attributes").fields(&node.attributes).section("Meta").fields(&node.meta);
        }
        Ok(page)
    }
}

//! Jobs with their allocations and deployments, the last changed first.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use herder_model::{JobKey, Namespace, Revision};
use herder_state::{JobEntry, Topic};
use herder_wire as wire;

use super::jobs;
use crate::error::{Error, Result};
use crate::paging::PageKey;
use crate::read::{Read, Seen};
use crate::views;
use crate::write::Write;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Place(Reverse<Revision>, JobKey);

/// Each commit looks at every job that is watched by name, so more than these watch all work.
const WATCHED_BY_NAME: usize = 100;

pub(super) async fn list(read: Read, write: Write) -> Result {
    match write.body()? {
        Some(wire::JobStatusesRequest { jobs }) => chosen(read.in_one_page(), jobs).await,
        None => all(read).await,
    }
}

async fn all(read: Read) -> Result {
    let with_children = read.flag("include_children")?;
    let seen = read.at(Topic::Work).await?;
    let is_listed = |entry: &JobEntry| {
        with_children || entry.current().is_some_and(|row| row.version.job.parent_id.is_empty())
    };
    table(&seen, jobs::matching(&seen, &read, read.prefix()).filter(|(_, entry)| is_listed(entry)))
}

async fn chosen(read: Read, jobs: Vec<wire::NamespacedId>) -> Result {
    if jobs.is_empty() {
        return Err(Error::bad_request("no jobs in request; name some in `Jobs`, or send no body"));
    }
    let keys = BTreeSet::from_iter(jobs.into_iter().map(|it| match it.namespace.as_str() {
        "" => JobKey::new(Namespace::DEFAULT, it.id),
        namespace => JobKey::new(namespace, it.id),
    }));
    let topic = match keys.len() {
        ..=WATCHED_BY_NAME => Topic::WholeJobs(keys.iter().cloned().collect()),
        _ => Topic::Work,
    };
    // Before the wait too, whose end would tell that a job has changed.
    let admit = || keys.iter().try_for_each(|key| read.caller().require_in(&key.namespace));
    admit()?;
    let seen = read.at(topic).await?;
    admit()?;
    table(&seen, keys.iter().filter_map(|key| Some((key, seen.job(key)?))))
}

fn table<'a>(seen: &Seen<'_>, jobs: impl Iterator<Item = (&'a JobKey, &'a JobEntry)>) -> Result {
    seen.list_stubs(
        jobs,
        |(key, entry)| {
            let modified = entry.stamps().map(|stamps| stamps.modified).unwrap_or_default();
            Place(Reverse(modified), (*key).clone())
        },
        |(_, entry)| views::job_status::full(seen, entry),
        |&(_, entry)| Some(views::job::full(entry, entry.current()?)),
    )
}

impl PageKey for Place {
    fn to_token(&self) -> String {
        format!("{}.{}", self.0.0, self.1.to_token())
    }

    /// Nomad's token is the index alone, so clients make their own from a job's `ModifyIndex`.
    fn from_token(token: &str) -> Option<Self> {
        let (modified, key) = match token.split_once('.') {
            Some((modified, key)) => (modified, JobKey::from_token(key)?),
            None => (token, JobKey::new("", "")),
        };
        Some(Self(Reverse(Revision(modified.parse().ok()?)), key))
    }
}

//! Reading jobs.

use axum::extract::Path;
use herder_control::Refusal;
use herder_model::JobKey;
use herder_model::job::{Job, diff};
use herder_state::{JobEntry, State, Topic};
use herder_wire as wire;

use crate::error::{Error, Result};
use crate::read::Read;
use crate::views::job;

/// The jobs that exist, are covered by the request and start with `prefix`.
pub(super) fn matching<'a>(
    state: &'a State,
    read: &'a Read,
    prefix: &'a str,
) -> impl Iterator<Item = (&'a JobKey, &'a JobEntry)> {
    let only = read.only_namespace();
    let has_prefix = move |key: &JobKey| key.id.starts_with(prefix);
    let from = only.map_or_else(|| JobKey::new("", ""), |namespace| JobKey::new(namespace, prefix));
    (state.jobs(from..))
        .take_while(move |(key, _)| {
            only.is_none_or(|only| only == key.namespace.as_str() && has_prefix(key))
        })
        .filter(move |(key, job)| has_prefix(key) && job.current().is_some() && read.covers(key))
}

pub(super) async fn list(read: Read) -> Result {
    list_where(&read, |_| true).await
}

pub(super) async fn list_where(read: &Read, wanted: impl Fn(&Job) -> bool) -> Result {
    let (seen, with_meta) = (read.at(Topic::Jobs).await?, read.flag("meta")?);
    let jobs = matching(&seen, read, read.prefix());
    seen.list_stubs(
        jobs.filter(|(_, entry)| entry.current().is_some_and(|row| wanted(&row.version.job))),
        |(key, _)| (*key).clone(),
        |(_, entry)| job::stub(&seen, entry, with_meta),
        |&(_, entry)| Some(job::full(entry, entry.current()?)),
    )
}

pub(super) async fn one(read: Read, Path(id): Path<String>) -> Result {
    let key = read.job(id);
    let seen = read.at(Topic::Job(key.clone())).await?;
    seen.found("job", seen.job(&key).and_then(|entry| Some(job::full(entry, entry.current()?))))
}

pub(super) async fn summary(read: Read, Path(id): Path<String>) -> Result {
    let key = read.job(id);
    let seen = read.at(Topic::JobSummary(key.clone())).await?;
    seen.found("job", seen.job(&key).and_then(|entry| job::summary(&seen, entry)))
}

/// Each diff is from the version before, or from the one that `diff_tag` or else `diff_version` names.
pub(super) async fn versions(read: Read, Path(id): Path<String>) -> Result {
    let (key, with_diffs) = (read.job(id), read.flag("diffs")?);
    let seen = read.at(Topic::Job(key.clone())).await?;
    let Some(entry) = seen.job(&key).filter(|entry| entry.current().is_some()) else {
        return seen.found("job versions", None::<()>);
    };
    let base = match (read.text("diff_tag"), read.parse::<u64>("diff_version")?) {
        (None, None) => None,
        (Some(name), _) => Some(entry.tagged(name).ok_or(Refusal::NotFound("tag"))?),
        (None, Some(number)) => {
            let row = entry.history().find(|row| row.version.number == number);
            Some(row.ok_or_else(|| Refusal::NoSuchVersion(key.id.clone(), number))?)
        }
    };
    let tracked = read.server.settings().job_tracked_versions as usize;
    let rows: Vec<_> = entry.remembered(tracked).collect();
    let diffs = rows.iter().enumerate().filter(|_| with_diffs).filter_map(|(place, new)| {
        let old = base.or(rows.get(place + 1).copied())?;
        Some(diff(Some(&old.version.job), Some(&new.version.job), true))
    });
    seen.reply(&wire::JobVersionsResponse {
        versions: rows.iter().map(|row| job::full(entry, row)).collect(),
        diffs: diffs.collect(),
        index: seen.index.0,
    })
}

pub(super) async fn actions(read: Read, Path(id): Path<String>) -> Result {
    let key = read.job(id);
    let seen = read.at(Topic::Job(key.clone())).await?;
    let actions = seen.job(&key).and_then(JobEntry::current).map(|row| {
        let groups = row.version.job.groups.iter();
        let tasks = groups.flat_map(|group| group.tasks.iter().map(move |task| (group, task)));
        Vec::from_iter(tasks.flat_map(|(group, task)| {
            task.actions.iter().map(|action| wire::JobAction {
                name: action.name.clone(),
                command: action.command.clone(),
                args: action.args.clone(),
                task_group_name: group.name.to_string(),
                task_name: task.name.to_string(),
            })
        }))
    });
    seen.found("job", actions)
}

pub(super) async fn submission(read: Read, Path(id): Path<String>) -> Result {
    let key = read.job(id);
    let number: u64 = read
        .parse("version")?
        .ok_or_else(|| Error::bad_request("give the `version` whose source is wanted"))?;
    let seen = read.at(Topic::Job(key.clone())).await?;
    let row =
        seen.job(&key).and_then(|entry| entry.history().find(|row| row.version.number == number));
    seen.found("job source", row.and_then(|row| job::submission(row)))
}

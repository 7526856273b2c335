//! Policies.

use std::sync::Arc;

use axum::extract::Path;
use herder_acl::{Attachment, Policy, Rules};
use herder_state::{Row, Topic};
use herder_wire as wire;

use super::Enabled;
use crate::access::Caller;
use crate::error::{Error, Result};
use crate::read::{Read, Seen};
use crate::routes::name_in;
use crate::views::id_or_empty;
use crate::write::Write;

pub(crate) fn view(row: &Row<Policy>) -> wire::AclPolicy {
    wire::AclPolicy {
        name: row.name.clone(),
        description: row.description.clone(),
        rules: row.text.clone(),
        job_acl: row.attachment.as_ref().map(|to| wire::JobAcl {
            namespace: to.namespace.to_string(),
            job_id: to.job.to_string(),
            group: id_or_empty(to.group.as_ref()),
            task: id_or_empty(to.task.as_ref()),
        }),
        create_index: row.stamps.created.0,
        modify_index: row.stamps.modified.0,
    }
}

fn may_read(caller: &Caller, name: &String) -> bool {
    caller.is_management() || caller.grant().is_some_and(|grant| grant.policies.contains(name))
}

pub(crate) async fn list(_: Enabled, read: Read) -> Result {
    readable(&read, &read.at(Topic::Acl).await?)
}

fn readable(read: &Read, seen: &Seen<'_>) -> Result {
    let rows = (seen.policies())
        .filter(|row| row.name.starts_with(read.prefix()) && may_read(read.caller(), &row.name));
    let stub = |row: &&Row<Policy>| {
        let wire::AclPolicy { name, description, job_acl, create_index, modify_index, .. } =
            view(row);
        Some(wire::AclPolicyStub { name, description, job_acl, create_index, modify_index })
    };
    seen.list(rows, |row| row.name.clone(), stub)
}

pub(crate) async fn one(_: Enabled, read: Read, Path(name): Path<String>) -> Result {
    let seen = read.at(Topic::Acl).await?;
    // Newer clients ask so for their own policies, but older ones may have a policy of this name.
    if name == "self" && seen.policy(&name).is_none() {
        return readable(&read, &seen);
    }
    // Everybody may know what everybody may do.
    if name != Policy::ANONYMOUS && !may_read(read.caller(), &name) {
        return Err(Error::denied("this needs a management token, or one that has the policy"));
    }
    seen.found("ACL policy", seen.policy(&name).map(view))
}

pub(crate) async fn put(_: Enabled, in_path: Path<String>, write: Write) -> Result {
    let given: wire::AclPolicy = write.body()?;
    let parse =
        move || (Rules::parse(&given.rules).map_err(|found| found.render(false)), given.rules);
    let (rules, text) = tokio::task::spawn_blocking(parse).await.map_err(Error::failed)?;
    let policy = Policy {
        name: name_in(Some(in_path), given.name)?,
        description: given.description,
        text,
        rules: Arc::new(rules.map_err(Error::bad_request)?),
        attachment: attachment(given.job_acl.unwrap_or_default())?,
    };
    write.commit_quietly(|control, now| control.put_policy(policy, now)).await
}

fn attachment(
    wire::JobAcl { namespace, job_id, group, task }: wire::JobAcl,
) -> Result<Option<Attachment>> {
    let given = |name: String| Some(name).filter(|name| !name.is_empty());
    match (given(namespace), given(job_id), given(group), given(task)) {
        // Nomad's command line sends the namespace in which it happens to work.
        (_, None, None, None) => Ok(None),
        (Some(namespace), Some(job), group, task) if group.is_some() || task.is_none() => {
            let (group, task) = (group.map(Into::into), task.map(Into::into));
            Ok(Some(Attachment { namespace: namespace.into(), job: job.into(), group, task }))
        }
        _ => Err(Error::bad_request(
            "in `JobACL`, a `Task` needs a `Group`, that a `JobID`, and that a `Namespace`",
        )),
    }
}

pub(crate) async fn delete(_: Enabled, Path(name): Path<String>, write: Write) -> Result {
    let remove = |control: &mut herder_control::Control, now| {
        control.remove_policy(name, now);
        Ok(())
    };
    write.commit_quietly(remove).await
}

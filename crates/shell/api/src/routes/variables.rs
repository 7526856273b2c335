//! Variables.

use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use herder_acl::VariableCapability;
use herder_control::Written;
use herder_model::Revision;
use herder_state::{Row, SealedVariable, State, Topic, VariableName};
use herder_wire as wire;

use super::locks;
use crate::access::Caller;
use crate::error::{Error, Result};
use crate::paging::PageKey;
use crate::read::{INDEX, Read};
use crate::write::Write;

pub(super) fn view(row: &Row<SealedVariable>, items: wire::Map<String>) -> wire::Variable {
    wire::Variable {
        namespace: row.name.namespace.to_string(),
        path: row.name.path.clone(),
        create_index: row.stamps.created.0,
        modify_index: row.stamps.modified.0,
        create_time: row.stamps.created_at,
        modify_time: row.stamps.modified_at,
        items,
        lock: None,
    }
}

/// With its lock, whose id is as good as holding it.
fn seen_by(
    caller: &Caller,
    state: &State,
    row: &Row<SealedVariable>,
    items: wire::Map<String>,
) -> wire::Variable {
    let lock = state.lock(&row.name).map(|lock| match caller.is_management() {
        true => locks::view(lock),
        false => wire::VariableLock { id: String::new(), ..locks::view(lock) },
    });
    wire::Variable { lock, ..view(row, items) }
}

pub(super) async fn list(read: Read) -> Result {
    let namespace = read.only_namespace();
    let seen = read.at(Topic::Variables(namespace.map(Into::into))).await?;
    let rows = seen.variables(namespace, read.prefix()).filter(|row| {
        read.caller().variable(&row.name.namespace, &row.name.path, VariableCapability::List)
    });
    let stub = |row: &&Row<_>| Some(seen_by(read.caller(), &seen, row, wire::Map::new()));
    seen.list(rows, |row| row.name.clone(), stub)
}

pub(super) async fn one(read: Read, Path(path): Path<String>) -> Result {
    let name = VariableName::new(read.namespace(), path);
    let check =
        || read.caller().require_variable(&name.namespace, &name.path, VariableCapability::Read);
    // Also before the wait, whose end says when the variable changes.
    if read.text("index").is_some() {
        check()?;
    }
    let seen = read.at(Topic::Variable(name.clone())).await?;
    check()?;
    let open = |row: &Row<_>| {
        read.server.keyring().open(row).map(|items| seen_by(read.caller(), &seen, row, items))
    };
    seen.found("variable", seen.variable(&name).map(open).transpose().map_err(Error::failed)?)
}

pub(super) async fn put(Path(path): Path<String>, write: Write) -> Result {
    let wire::Variable { namespace, items, lock, .. } = write.variable()?;
    let name = match write.text("namespace") {
        None if !namespace.is_empty() => name(&namespace, path)?,
        _ => name(write.namespace(), path)?,
    };
    write.caller.require_variable(&name.namespace, &name.path, VariableCapability::Write)?;
    let (noted, lock) =
        (crate::audit::wrote(&name.namespace, &name.path), lock.unwrap_or_default());
    if let Some(operation) = locks::Operation::asked(&write)? {
        return operation.run(&write, name, items, &lock).await.map(noted);
    }
    if items.is_empty() {
        return Err(Error::bad_request(
            "a variable needs `Items`, with at least one key and value",
        ));
    }
    let expected = write.parse("cas")?.map(Revision);
    match write.server.put_variable(name.clone(), &items, expected, locks::id(&lock)).await? {
        (Written { conflict: false, current: Some(row) }, index) => {
            let lock = Some(lock).filter(|lock| !lock.id.is_empty());
            let written = write.json(&wire::Variable { lock, ..view(&row, items) })?;
            Ok(noted(stamped(StatusCode::OK, index, written)))
        }
        (Written { current, .. }, _) => conflict(&write, name, current),
    }
}

pub(super) async fn delete(Path(path): Path<String>, write: Write) -> Result {
    let (name, expected) = (name(write.namespace(), path)?, write.parse("cas")?.map(Revision));
    write.caller.require_variable(&name.namespace, &name.path, VariableCapability::Destroy)?;
    let doomed = name.clone();
    match write
        .server
        .write(move |control, now| control.remove_variable(&doomed, expected, now))
        .await?
    {
        (Written { conflict: true, current }, _) => conflict(&write, name, current),
        (_, index) => Ok(stamped(StatusCode::NO_CONTENT, index, ())),
    }
}

fn name(namespace: &str, path: String) -> Result<VariableName> {
    match namespace {
        "*" => Err(Error::bad_request("a variable is in one namespace; name it, in place of *")),
        _ => Ok(VariableName::new(namespace, path)),
    }
}

/// The reply has the variable that stood in the way.
pub(super) fn conflict(
    write: &Write,
    name: VariableName,
    current: Option<Row<SealedVariable>>,
) -> Result {
    let may_read = write.caller.variable(&name.namespace, &name.path, VariableCapability::Read);
    let shown = |row: &Row<_>, items| seen_by(&write.caller, &write.server.state(), row, items);
    let found = match current {
        Some(row) if !may_read => shown(&row, wire::Map::new()),
        // Without its key, the index is still worth having.
        Some(row) => shown(&row, write.server.keyring().open(&row).unwrap_or_default()),
        None => wire::Variable {
            namespace: name.namespace.to_string(),
            path: name.path,
            ..Default::default()
        },
    };
    Ok(stamped(StatusCode::CONFLICT, Revision(found.modify_index), write.json(&found)?))
}

pub(super) fn stamped(status: StatusCode, index: Revision, body: impl IntoResponse) -> Response {
    (status, [(INDEX, index.0)], body).into_response()
}

/// A namespace has no dot, and a path needs no escaping.
impl PageKey for VariableName {
    fn to_token(&self) -> String {
        format!("{}.{}", self.namespace, self.path)
    }

    fn from_token(token: &str) -> Option<Self> {
        token.split_once('.').map(|(namespace, path)| Self::new(namespace, path))
    }
}

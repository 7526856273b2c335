//! Variables and root keys.

use std::fmt::Write;

use herder_wire::{RootKey, Variable};

use crate::output::units::{self, Detail};
use crate::output::{Page, Table};

pub fn list(all: &[Variable]) -> Table {
    Table::of(all)
        .column("Namespace", |one| &one.namespace)
        .column("Path", |one| &one.path)
        .column("Last Updated", |one| units::time(one.modify_time))
        .done()
}

pub fn details(one: &Variable) -> Page {
    let mut fields = vec![
        ("Namespace", one.namespace.clone()),
        ("Path", one.path.clone()),
        ("Create Time", units::time(one.create_time)),
    ];
    if one.modify_time != one.create_time {
        fields.push(("Modify Time", units::time(one.modify_time)));
    }
    fields.push(("Check Index", one.modify_index.to_string()));
    if let Some(lock) = &one.lock {
        fields.push(("Lock", format!("held, with a TTL of {}", lock.ttl.0)));
    }
    let mut page = Page::default();
    page.fields(fields).section("Items").fields(&one.items);
    page
}

/// A file that `var put` reads back as it was.
pub fn hcl(one: &Variable) -> String {
    let Variable { namespace, path, create_index, modify_index, items, .. } = one;
    let (created, modified) = (one.create_time.unix_nanos(), one.modify_time.unix_nanos());
    let item = |(key, text): (&String, &String)| {
        let is_bare = key.starts_with(|c: char| c.is_ascii_alphabetic())
            && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && !["true", "false", "null", "for"].contains(&key.as_str());
        format!("  {} = {}\n", if is_bare { key.clone() } else { quoted(key) }, quoted(text))
    };
    format!(
        "namespace    = {}\n\
         path         = {}\n\
         create_index = {create_index}\n\
         modify_index = {modify_index} # `var put` writes only if the variable is still at this index\n\
         create_time  = {created}\n\
         modify_time  = {modified}\n\n\
         items = {{\n{}}}\n",
        quoted(namespace),
        quoted(path),
        items.iter().map(item).collect::<String>(),
    )
}

fn quoted(text: &str) -> String {
    let (mut out, mut rest) = (String::from('"'), text.chars().peekable());
    while let Some(c) = rest.next() {
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => out.extend(c.escape_default()),
            // An escape means the same in both versions of HCL, which `$${` does not.
            _ if c.is_control() || matches!(c, '$' | '%') && rest.peek() == Some(&'{') => {
                write!(out, "\\u{:04x}", u32::from(c)).unwrap_or_default();
            }
            _ => out.push(c),
        }
    }
    out + "\""
}

pub fn keys(all: &[RootKey], detail: Detail) -> Table {
    Table::of(all)
        .column("Key", |key| detail.id(&key.key_id))
        .column("State", |key| &key.state)
        .column("Create Time", |key| units::time(key.create_time))
        .done()
}

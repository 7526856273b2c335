//! From merged settings to typed ones.

mod access;
mod agent;
mod builtin;
mod client;
mod consul;
mod identities;
mod plugins;
mod provision;
mod server;
mod telemetry;
mod tls;
mod ui;
mod vault;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::net::Ipv6Addr;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::rc::Rc;

use herder_hcl::{Diagnostic, Diagnostics, Span, decode_value};
use herder_model::Duration;
use serde::de::DeserializeOwned;

pub(crate) use self::access::{acl, allowed_origins, audit};
pub(crate) use self::agent::{check_names, limits, log, ports};
pub(crate) use self::client::client;
pub(crate) use self::consul::{consul, consul_on};
pub(crate) use self::server::server;
pub(crate) use self::telemetry::telemetry;
pub(crate) use self::tls::tls;
pub(crate) use self::ui::ui;
pub(crate) use self::vault::{vault, vault_on};
use crate::keys::{Kind, ROOT};
use crate::layer::{Setting, child_kind, join};

/// A view of one block. A getter gives `None` for what is unset, and for what it reports as wrong.
#[derive(Clone)]
pub(crate) struct Reader<'a> {
    setting: Option<&'a Setting>,
    kind: Kind,
    path: String,
    diagnostics: Rc<RefCell<Diagnostics>>,
}

impl<'a> Reader<'a> {
    pub fn new(root: &'a Setting) -> Self {
        Self { setting: Some(root), kind: ROOT, path: String::new(), diagnostics: Rc::default() }
    }

    pub fn finish(self) -> Diagnostics {
        self.diagnostics.take()
    }

    pub fn within(&self, key: &str) -> Self {
        let kind = child_kind(self.kind, key).map(|(_, kind)| kind);
        debug_assert!(kind.is_some(), "{key} is not a key of {:?}", self.path);
        Self {
            setting: self.setting.and_then(|setting| setting.children.get(key)),
            kind: kind.unwrap_or(Kind::Opaque),
            path: join(&self.path, key),
            diagnostics: self.diagnostics.clone(),
        }
    }

    /// The keys or labels that were written in this block.
    pub fn names(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.setting.into_iter().flat_map(|setting| setting.children.keys().map(String::as_str))
    }

    fn span(&self) -> Span {
        self.setting.map(|setting| setting.span.clone()).unwrap_or_default()
    }

    pub fn report(&self, diagnostic: Diagnostic) {
        self.diagnostics.borrow_mut().push(diagnostic.at(&self.span()));
    }

    /// For a setting whose line must not be shown.
    fn report_secret(&self, diagnostic: Diagnostic) {
        self.diagnostics.borrow_mut().push(diagnostic.near(&self.span()));
    }

    pub fn error(&self, key: &str, problem: impl Display) {
        let child = self.within(key);
        child.report(Diagnostic::error(format!("{}: {problem}", child.path)));
    }

    pub fn warn(&self, key: &str, problem: impl Display) {
        let child = self.within(key);
        child.report(Diagnostic::warning(format!("{}: {problem}", child.path)));
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        let child = self.within(key);
        let counts =
            |setting: &&Setting| !setting.is_empty() || matches!(child.kind, Kind::Always(_));
        let Setting { value, span, .. } = child.setting.filter(counts)?;
        let mut found = Diagnostics::new();
        let decoded =
            decode_value(value, &child.path, span, &mut found).filter(|_| found.is_empty());
        self.diagnostics.borrow_mut().extend(found);
        decoded
    }

    /// Text, read further by `parse`.
    pub fn parsed<T>(&self, key: &str, parse: impl FnOnce(&str) -> Result<T, String>) -> Option<T> {
        parse(&self.get::<String>(key)?).map_err(|problem| self.error(key, problem)).ok()
    }

    fn within_range<T>(&self, key: &str, range: RangeInclusive<T>) -> Option<T>
    where
        T: DeserializeOwned + PartialOrd + Display,
    {
        let value = self.get(key)?;
        if !range.contains(&value) {
            self.error(key, format!("{value} is not from {} to {}", range.start(), range.end()));
            return None;
        }
        Some(value)
    }

    /// A length of time. As with numbers, zero asks for the default.
    fn duration(&self, key: &str, default: Duration) -> Duration {
        let length = self.get::<Duration>(key).filter(|length| !length.is_zero());
        if length.is_some_and(|length| length < Duration::ZERO) {
            self.error(key, "it must not be negative");
        }
        length.unwrap_or(default)
    }

    pub fn directory(&self, key: &str) -> Option<PathBuf> {
        self.parsed(key, |path| match path.starts_with('/') {
            true => Ok(path.into()),
            false => Err(format!("{path:?} must be an absolute path")),
        })
    }

    pub fn map(&self, key: &str) -> BTreeMap<String, String> {
        let map = self.within(key);
        map.names().filter_map(|name| Some((name.to_owned(), map.get(name)?))).collect()
    }

    /// Such as `22,80,8500-8600`.
    fn ranges(&self, key: &str) -> Option<BTreeSet<u16>> {
        self.parsed(key, |text| {
            let mut all = BTreeSet::new();
            for item in items(text) {
                let (first, last) = item.split_once('-').unwrap_or((item, item));
                let range = first.trim().parse::<u16>().ok().zip(last.trim().parse().ok());
                let (first, last) =
                    range.filter(|(first, last)| first <= last).ok_or_else(|| {
                        format!(
                            "{item:?} is neither a number up to 65535 nor a range such as 8500-8600"
                        )
                    })?;
                all.extend(first..=last);
            }
            Ok(all)
        })
    }

    /// The addresses of servers, without those that ask a cloud for them.
    fn servers(&self, key: &str) -> Vec<String> {
        let mut addresses: Vec<String> = self.get(key).unwrap_or_default();
        if addresses.extract_if(.., |address| address.contains("provider=")).count() > 0 {
            let child = self.within(key);
            let message =
                "a `provider=` entry is ignored: herder does not implement cloud auto-join yet";
            child.report_secret(Diagnostic::warning(format!("{}: {message}", child.path)));
        }
        addresses.retain(|address| !address.is_empty());
        for address in &addresses {
            if let Err(problem) = split_port(address) {
                self.error(key, problem);
            }
        }
        addresses
    }
}

/// The parts of a list that is separated by commas.
pub(crate) fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

/// `host:port`, with `default` if `address` names no port.
pub fn with_port(address: &str, default: u16) -> Result<String, String> {
    let (host, port) = split_port(address)?;
    let port = port.unwrap_or(default);
    Ok(if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") })
}

/// A host, without the brackets of an IPv6 address, and its port if it has one.
pub(crate) fn split_port(address: &str) -> Result<(&str, Option<u16>), String> {
    let bare = |host: &'_ str| host.trim_matches(['[', ']']).parse::<Ipv6Addr>().is_ok();
    let (host, port) = match address.rsplit_once(':') {
        Some((host, port)) if host.ends_with(']') || !bare(address) => (host, Some(port.parse())),
        _ => (address, None),
    };
    let port = port.transpose().map_err(|_| format!("{address:?} is not HOST or HOST:PORT"))?;
    Ok((host.trim_matches(['[', ']']), port))
}

//! One file's settings, checked against the known keys, and the merging of several.

use std::collections::BTreeMap;

use herder_hcl::{Attribute, Block, Body, Diagnostic, Diagnostics, Item, Label, Span, Value};
use herder_model::Duration;

use crate::keys::{Kind, ROOT};
use crate::unsupported::refusal;

/// A block with its settings, or one setting. The default is an absent one.
#[derive(Clone, Debug, Default)]
pub(crate) struct Setting {
    /// Null for a block.
    pub value: Value,
    pub children: BTreeMap<String, Setting>,
    /// What was written for an opaque block.
    pub blocks: Vec<Block>,
    pub span: Span,
}

impl Setting {
    pub fn from_body(body: &Body, diagnostics: &mut Diagnostics) -> Self {
        let mut root = Self::default();
        Walk { diagnostics, tolerant: false }.body(&mut root, ROOT, "", body);
        root
    }

    /// Puts a later layer over this one.
    pub fn merge(&mut self, later: Self) {
        self.merge_as(ROOT, later);
    }

    fn merge_as(&mut self, kind: Kind, later: Self) {
        match kind {
            Kind::Block(_) | Kind::Named(_) => {
                if later.span != Span::default() {
                    self.span = later.span;
                }
                for (name, child) in later.children {
                    if let Some((_, kind)) = child_kind(kind, &name) {
                        self.children.entry(name).or_default().merge_as(kind, child);
                    }
                }
            }
            Kind::Appended => self.append(later.value, later.span),
            Kind::Always(_) | Kind::Opaque => *self = later,
            _ if later.is_empty() => {}
            _ => *self = later,
        }
    }

    fn append(&mut self, more: Value, span: Span) {
        match (&mut self.value, more) {
            (Value::List(earlier), Value::List(more)) => earlier.extend(more),
            (_, more) => self.value = more,
        }
        self.span = span;
    }

    /// Whether it asks for nothing: it holds only `""`, `0`, `false` or `[]`.
    pub fn is_empty(&self) -> bool {
        let zeros = [Value::Null, "".into(), 0.into(), false.into(), Value::List(Vec::new())];
        zeros.contains(&self.value)
            && self.blocks.is_empty()
            && self.children.values().all(Self::is_empty)
    }

    /// What is at a dotted path of known keys.
    pub fn at(&self, path: &str) -> Option<&Self> {
        path.split('.').try_fold(self, |setting, key| setting.children.get(key))
    }

    pub fn is_true(&self, path: &str) -> bool {
        self.at(path).is_some_and(|setting| setting.value == true.into())
    }
}

/// A key's proper spelling and its kind. As in Nomad, known keys match in any case.
pub(crate) fn child_kind(parent: Kind, name: &str) -> Option<(&str, Kind)> {
    match parent {
        Kind::Always(inner) => child_kind(*inner, name),
        Kind::Named(each) => Some((name, *each)),
        _ => parent.keys().find(|(key, _)| key.eq_ignore_ascii_case(name)),
    }
}

pub(crate) fn join(path: &str, key: &str) -> String {
    if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") }
}

fn plain(kind: Kind) -> Kind {
    if let Kind::Always(inner) = kind { *inner } else { kind }
}

struct Walk<'a> {
    diagnostics: &'a mut Diagnostics,
    /// Within labelled blocks, where Nomad passes over keys that it does not know.
    tolerant: bool,
}

impl Walk<'_> {
    fn body(&mut self, parent: &mut Setting, kind: Kind, path: &str, body: &Body) {
        for item in &body.items {
            let Some((key, child_kind)) = self.known(kind, path, item.name(), item.name_span())
            else {
                continue;
            };
            if matches!(item, Item::Attribute(attribute) if attribute.value.is_null()) {
                continue;
            }
            let (child, path) =
                (parent.children.entry(key.to_owned()).or_default(), join(path, key));
            child.span = item.name_span().clone();
            let inner = &mut Walk {
                diagnostics: self.diagnostics,
                tolerant: self.tolerant || matches!(kind, Kind::Named(_)),
            };
            match item {
                Item::Attribute(attribute) => inner.attribute(child, child_kind, &path, attribute),
                Item::Block(block) => inner.block(child, child_kind, &path, block),
            }
        }
    }

    fn known<'n>(
        &mut self,
        parent: Kind,
        path: &str,
        name: &'n str,
        span: &Span,
    ) -> Option<(&'n str, Kind)> {
        let found = child_kind(parent, name);
        if let Some(error) = refusal(&join(path, name)) {
            self.diagnostics.push(error.at(span));
        } else if found.is_none() {
            let place = if path.is_empty() { String::new() } else { format!(" in {path}") };
            let message = format!("unknown key {name:?}{place}");
            let error =
                Diagnostic::error(&message).suggest(name, plain(parent).keys().map(|(key, _)| key));
            let report = match error.help {
                None if self.tolerant => {
                    Diagnostic::warning(format!("{message}; it has no effect"))
                }
                None => match home_of(ROOT, "", name) {
                    Some(home) if home == name => {
                        error.help(format!("{name} belongs at the top level, outside any block"))
                    }
                    Some(home) => error.help(format!("did you mean {home}?")),
                    None => error,
                },
                Some(_) => error,
            };
            self.diagnostics.push(report.at(span));
        }
        found
    }

    fn block(&mut self, setting: &mut Setting, kind: Kind, path: &str, block: &Block) {
        match (plain(kind), block.labels.split_first()) {
            (Kind::Opaque, _) => setting.blocks.push(block.clone()),
            (Kind::Named(Kind::Block(_) | Kind::Always(Kind::Block(_))), None)
                if block.body.attributes().next().is_some() =>
            {
                let help = format!("write `{} \"NAME\" {{ ... }}`", block.name);
                self.diagnostics.push(
                    Diagnostic::error(format!("{path} needs a name"))
                        .at(&block.name_span)
                        .help(help),
                );
            }
            (Kind::Block(_) | Kind::Named(_), None) => self.body(setting, kind, path, &block.body),
            // `a "b" {}` is `a { b {} }`.
            (Kind::Block(_) | Kind::Named(_), Some((Label { text, span }, rest))) => {
                let (name, name_span) = (text.clone(), span.clone());
                let inner =
                    Block { name, name_span, labels: rest.to_vec(), body: block.body.clone() };
                self.body(
                    setting,
                    kind,
                    path,
                    &Body { items: vec![Item::Block(inner)], span: span.clone() },
                );
            }
            _ => {
                let error =
                    Diagnostic::error(format!("{path} is not a block")).at(&block.name_span);
                self.diagnostics.push(error.help(format!("write `{} = VALUE`", block.name)));
            }
        }
    }

    fn attribute(&mut self, setting: &mut Setting, kind: Kind, path: &str, attribute: &Attribute) {
        let span = attribute.value_span.clone();
        match convert(plain(kind), &attribute.value).and_then(|value| only_default(path, value)) {
            Ok(value) => setting.append(value, span),
            Err(problem) => {
                self.diagnostics.push(Diagnostic::error(format!("{path}: {problem}")).at(&span))
            }
        }
    }
}

/// Checked in each block, since merging would hide a second Consul or Vault behind the last name.
fn only_default(path: &str, value: Value) -> Result<Value, Box<dyn std::error::Error>> {
    let system = match path {
        "consul.name" => "Consul",
        "vault.name" => "Vault",
        _ => return Ok(value),
    };
    let name = value.to_text()?;
    if matches!(name.as_str(), "" | "default") {
        return Ok(value);
    }
    let problem = format!("herder works with one {system}, named \"default\", not {name:?}");
    Err(format!("{problem}; remove this block").into())
}

/// Where a key of this name belongs, for one that was put in the wrong block.
fn home_of(kind: Kind, path: &str, name: &str) -> Option<String> {
    let here = kind.keys().find(|&(key, _)| key == name).map(|(key, _)| join(path, key));
    let mut below =
        kind.keys().filter_map(|(key, kind)| home_of(plain(kind), &join(path, key), name));
    here.or_else(|| below.next().filter(|_| below.next().is_none()))
}

/// Brings the spellings that HCL1 allows to one. Durations and sizes are checked, and stay text.
fn convert(kind: Kind, value: &Value) -> Result<Value, Box<dyn std::error::Error>> {
    Ok(match kind {
        Kind::Flag => match value.to_text()?.to_lowercase().as_str() {
            "t" => true,
            "f" => false,
            other => Value::from(other).to_bool()?,
        }
        .into(),
        Kind::Integer => value.to_integer::<i128>()?.into(),
        Kind::Float => Value::Number(value.to_number()?),
        Kind::Text | Kind::Duration | Kind::Size => {
            let text = value.to_text()?;
            match kind {
                _ if text.is_empty() => {}
                Kind::Duration => drop(text.parse::<Duration>()?),
                Kind::Size => drop(bytes(&text).ok_or("expected a size such as \"10MB\"")?),
                _ => {}
            }
            text.into()
        }
        Kind::List | Kind::Appended => value
            .as_list()?
            .iter()
            .map(|each| each.to_text().map(Value::from))
            .collect::<Result<_, _>>()?,
        // How JSON writes no blocks.
        _ if *value == Value::List(Vec::new()) => Value::Null,
        _ => return Err(format!("expected a block, found {}", value.kind()).into()),
    })
}

/// `1500`, `1.5kB` or `2 MiB`.
pub fn bytes(text: &str) -> Option<u64> {
    let text = text.to_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = unit.trim_end().trim_end_matches('b');
    let (unit, base) = unit.strip_suffix('i').map_or((unit, 1000f64), |unit| (unit, 1024f64));
    let power = ["", "k", "m", "g", "t", "p"].iter().position(|&known| known == unit)?;
    let number = number.trim().parse::<f64>().ok().filter(|&number| number >= 0.0)?;
    Some((number * base.powi(power as i32)) as u64)
}

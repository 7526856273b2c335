//! From YAML's events to a value, with plain scalars read as Nomad reads them.

use std::collections::BTreeMap;
use std::str::Chars;

use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::TScalarStyle;

use crate::budget::{Exceeded, MAX_DEPTH, Size};
use crate::functions::{Result, invalid};
use crate::yaml_text::{is_null, truth};
use crate::{Number, Value};

pub(super) fn decode(text: &str) -> Result {
    let parser = Parser::new_from_str(text);
    let mut reader = Reader { parser, anchors: BTreeMap::new(), size: Size::default() };
    let document = reader.node(0)?.ok_or_else(|| invalid("the text holds no document"))?;
    if reader.node(0)?.is_some() {
        return Err(invalid("the text holds more than one document"));
    }
    Ok(document)
}

struct Reader<'a> {
    parser: Parser<Chars<'a>>,
    anchors: BTreeMap<usize, Value>,
    /// Aliases can multiply a small text, so size is counted on the way.
    size: Size,
}

impl Reader<'_> {
    /// The next value, or `None` at the end of a collection or of the text.
    fn node(&mut self, depth: usize) -> Result<Option<Value>> {
        if depth > MAX_DEPTH {
            return Err(Exceeded::Depth.into());
        }
        let (value, anchor) = loop {
            match self.parser.next_token().map_err(invalid)?.0 {
                Event::Nothing | Event::StreamStart | Event::DocumentStart | Event::DocumentEnd => {
                }
                Event::StreamEnd | Event::SequenceEnd | Event::MappingEnd => return Ok(None),
                Event::Alias(anchor) => {
                    let value = self
                        .anchors
                        .get(&anchor)
                        .ok_or_else(|| invalid("an alias refers to itself"))?;
                    self.size.add(value)?;
                    return Ok(Some(value.clone()));
                }
                Event::Scalar(text, style, anchor, tag) => {
                    let typed = tag.map_or(style == TScalarStyle::Plain, |tag| {
                        !matches!(tag.suffix.as_str(), "str" | "binary")
                    });
                    let value = if typed { plain(&text) } else { text.into() };
                    self.size.add(&value)?;
                    break (value, anchor);
                }
                Event::SequenceStart(anchor, _) => {
                    let elements = std::iter::from_fn(|| self.node(depth + 1).transpose());
                    break (elements.collect::<Result>()?, anchor);
                }
                Event::MappingStart(anchor, _) => break (self.mapping(depth + 1)?, anchor),
            }
        };
        if anchor != 0 {
            self.size.add(&value)?;
            self.anchors.insert(anchor, value.clone());
        }
        Ok(Some(value))
    }

    fn mapping(&mut self, depth: usize) -> Result {
        let mut entries = BTreeMap::new();
        while let Some(key) = self.node(depth)? {
            match (key.to_text()?, self.node(depth)?.unwrap_or_default()) {
                (key, Value::Map(merged)) if key == "<<" => entries.extend(merged),
                (key, value) => drop(entries.insert(key, value)),
            }
        }
        Ok(Value::Map(entries))
    }
}

fn plain(text: &str) -> Value {
    match truth(text) {
        Some(truth) => truth.into(),
        None if is_null(text) => Value::Null,
        None if text.len() == 10 && text.parse::<jiff::civil::Date>().is_ok() => {
            format!("{text}T00:00:00Z").into()
        }
        None => number(text).map_or_else(|| text.into(), Value::Number),
    }
}

fn number(text: &str) -> Option<Number> {
    let digits = (!text.starts_with('_')).then(|| text.replace('_', ""))?;
    let in_base = |(prefix, base)| i128::from_str_radix(digits.strip_prefix(prefix)?, base).ok();
    let whole = [("0x", 16), ("0o", 8)].into_iter().find_map(in_base);
    whole.map(Number::from).or_else(|| Number::parse(&digits))
}

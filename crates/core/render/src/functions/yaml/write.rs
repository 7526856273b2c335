//! YAML in the layout that Nomad gives it: block style, and quotes only where they are needed.

use herder_hcl::yaml_text::{INDENT, Lines, escaped, is_printable, suits_block};
use herder_template::Value;

use crate::Result;
use crate::budget::fits;

pub fn document(value: &Value) -> Result<String> {
    let mut writer = Writer::default();
    writer.node(value, 0).map(|()| writer.out.text)
}

#[derive(Default)]
struct Writer {
    out: Lines,
}

impl Writer {
    fn new_line(&mut self, indent: usize) -> Result<()> {
        self.out.new_line(indent);
        fits(self.out.text.len())
    }

    /// Starts where the cursor is; further lines start at `indent`.
    fn node(&mut self, value: &Value, indent: usize) -> Result<()> {
        match &*value.plain() {
            Value::Missing | Value::Nil => self.out.write("null"),
            Value::Float(number) if number.is_nan() => self.out.write(".nan"),
            Value::Float(number) if number.is_infinite() => {
                self.out.write(if *number < 0.0 { "-.inf" } else { ".inf" });
            }
            Value::Text(text) if suits_block(text) => self.block(text, indent.max(INDENT))?,
            Value::Text(text) => self.folded(&scalar(text), indent.max(INDENT))?,
            Value::List(list) if list.is_empty() => self.out.write("[]"),
            Value::Map(map) if map.is_empty() => self.out.write("{}"),
            Value::List(list) => {
                for (index, element) in list.iter().enumerate() {
                    if index > 0 {
                        self.new_line(indent)?;
                    }
                    self.out.write("- ");
                    self.node(element, indent + INDENT)?;
                }
            }
            Value::Map(map) => {
                let mut entries: Vec<_> = map.iter().collect();
                entries.sort_by_cached_key(|(key, _)| natural(key));
                for (index, (key, value)) in entries.into_iter().enumerate() {
                    if index > 0 {
                        self.new_line(indent)?;
                    }
                    self.entry(key, value, indent)?;
                }
            }
            other => self.out.write(&other.to_string()),
        }
        Ok(())
    }

    fn entry(&mut self, key: &str, value: &Value, indent: usize) -> Result<()> {
        self.out.write(&(scalar(key) + ":"));
        let below = match &*value.plain() {
            Value::List(list) if !list.is_empty() => indent,
            Value::Map(map) if !map.is_empty() => indent + INDENT,
            _ => {
                self.out.write(" ");
                return self.node(value, indent + INDENT);
            }
        };
        self.new_line(below)?;
        self.node(value, below)
    }

    fn block(&mut self, text: &str, indent: usize) -> Result<()> {
        let lines = text.split('\n').filter(|line| !line.is_empty()).count();
        fits(self.out.text.len() + lines * indent)?;
        self.out.block(text, indent);
        Ok(())
    }

    /// A reader turns a line break back into the one space that it replaces.
    fn folded(&mut self, scalar: &str, indent: usize) -> Result<()> {
        let mut before = None;
        for word in scalar.split(' ') {
            let is_inner = |word: &str| !matches!(word, "" | "'" | "\"");
            match before.replace(word) {
                Some(before) if self.out.is_past_width() && is_inner(before) && is_inner(word) => {
                    self.new_line(indent)?;
                }
                Some(_) => self.out.write(" "),
                None => {}
            }
            self.out.write(word);
        }
        Ok(())
    }
}

/// An order in which `a2` comes before `a10`, and letters after all else.
fn natural(key: &str) -> Vec<(u8, u128)> {
    let chars: Vec<_> = key.chars().collect();
    let runs = chars.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
    runs.map(|run| match run[0] {
        '0'..='9' => (1, String::from_iter(run).parse().unwrap_or(u128::MAX)),
        c => (if c.is_alphabetic() { 2 } else { 0 }, c.into()),
    })
    .collect()
}

fn scalar(text: &str) -> String {
    let is_clock = text.starts_with(|c: char| c.is_ascii_digit())
        && text.split_once(':').is_some_and(|(hours, rest)| {
            let is_sixtieth =
                |part: &str| part.len() <= 2 && part.parse().is_ok_and(|n: u8| n < 60);
            hours.parse::<u64>().is_ok() && rest.split(':').all(is_sixtieth)
        });
    let is_date = text.get(4..5) == Some("-")
        && (text.parse::<jiff::civil::DateTime>().is_ok()
            || text.parse::<jiff::Timestamp>().is_ok());
    if super::resolve(text).is_some() || is_clock || is_date || !text.chars().all(is_printable) {
        return format!("\"{}\"", text.chars().map(escaped).collect::<String>());
    }
    let spaced = format!("{text} ");
    let looks_like_syntax = text.starts_with(|c| " #,[]{}&*!|>'\"%@`".contains(c))
        || ["- ", "? ", "---", "..."].iter().any(|start| spaced.starts_with(start))
        || spaced.contains(": ")
        || text.contains(" #")
        || text.ends_with(' ');
    if looks_like_syntax { format!("'{}'", text.replace('\'', "''")) } else { text.to_owned() }
}

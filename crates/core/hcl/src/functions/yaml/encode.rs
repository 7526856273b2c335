//! YAML in exactly the layout that Nomad gives it, since a task holds the text and other bytes would
//! be another version of the job: block style, every string quoted unless it has several lines.

use crate::Value;
use crate::yaml_text::{self, INDENT, Lines, suits_block};

/// A longer key is written after `?`.
const MAX_SIMPLE_KEY: usize = 128;

pub(super) fn encode(value: &Value) -> String {
    let mut writer = Writer::default();
    writer.node(value, 0);
    writer.out.new_line(0);
    let unquoted = matches!(value, Value::Null | Value::Bool(_) | Value::Number(_));
    writer.out.text + if unquoted { "...\n" } else { "" }
}

#[derive(Default)]
struct Writer {
    out: Lines,
}

impl Writer {
    /// Starts where the cursor is; further lines start at `indent`.
    fn node(&mut self, value: &Value, indent: usize) {
        match value {
            Value::Null => self.out.write("null"),
            Value::Bool(truth) => self.out.write(&truth.to_string()),
            Value::Number(number) => self.out.write(&number.to_string()),
            Value::String(text) if suits_block(text) => self.out.block(text, indent.max(INDENT)),
            Value::String(text) => self.quoted(text, Some(indent.max(INDENT))),
            Value::List(elements) | Value::Set(elements) if elements.is_empty() => {
                self.out.write("[]")
            }
            Value::Map(entries) if entries.is_empty() => self.out.write("{}"),
            Value::List(elements) | Value::Set(elements) => {
                for (index, element) in elements.iter().enumerate() {
                    if index > 0 {
                        self.out.new_line(indent);
                    }
                    self.marked("- ", element, indent);
                }
            }
            Value::Map(entries) => {
                for (index, (key, value)) in entries.iter().enumerate() {
                    if index > 0 {
                        self.out.new_line(indent);
                    }
                    self.entry(key, value, indent);
                }
            }
        }
    }

    fn marked(&mut self, mark: &str, value: &Value, indent: usize) {
        self.out.write(mark);
        self.node(value, indent + INDENT);
    }

    fn entry(&mut self, key: &str, value: &Value, indent: usize) {
        if key.contains('\n') || key.len() > MAX_SIMPLE_KEY {
            self.marked("? ", &key.into(), indent);
            self.out.new_line(indent);
            return self.marked(": ", value, indent);
        }
        self.quoted(key, None);
        let below = match value {
            Value::List(elements) | Value::Set(elements) if !elements.is_empty() => indent,
            Value::Map(entries) if !entries.is_empty() => indent + INDENT,
            _ => return self.marked(": ", value, indent),
        };
        self.out.write(":");
        self.out.new_line(below);
        self.node(value, below);
    }

    fn quoted(&mut self, text: &str, fold_at: Option<usize>) {
        self.out.write("\"");
        for (at, c) in text.char_indices() {
            let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
            let inner_space =
                c == ' ' && !before.is_empty() && !before.ends_with(' ') && !after.is_empty();
            match fold_at {
                Some(indent) if inner_space && self.out.is_past_width() => {
                    self.out.new_line(indent);
                    self.out.write(if after.starts_with(' ') { "\\" } else { "" });
                }
                _ => self.out.write(&escaped(c)),
            }
        }
        self.out.write("\"");
    }
}

/// `yamlencode` also has letters for Unicode's line breaks.
fn escaped(c: char) -> String {
    match c {
        '\u{85}' => r"\N".to_owned(),
        '\u{2028}' => r"\L".to_owned(),
        '\u{2029}' => r"\P".to_owned(),
        _ => yaml_text::escaped(c),
    }
}

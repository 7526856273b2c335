//! Go's `text/template` language, with limits on the work that a template can cause.
//!
//! The caller supplies the data as a [`Value`], and any functions beyond Go's own: their names
//! when parsing, and their behaviour when rendering. Nothing here knows of jobs.

mod builtin;
pub mod float;
mod parse;
mod printf;
mod render;
mod value;

use std::collections::BTreeMap;

use gotmpl::parse::ListNode;

pub use self::value::{Binary, Object, Value};

/// Among [`Options::functions`], this name stands for a function that the caller need not supply:
/// it gives the text of a defined template, for a name and optional data.
pub const EXECUTE: &str = "executeTemplate";

/// A template that is free of syntax errors and of unknown functions and variables.
#[derive(Clone, Debug)]
pub struct Template {
    text: String,
    root: ListNode,
    defined: BTreeMap<String, ListNode>,
    /// Those of the caller's functions that it names, and the offset at which it first does.
    calls: BTreeMap<String, usize>,
    error_on_missing_key: bool,
    limits: Limits,
}

#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    /// An empty one stands for Go's own.
    pub delimiters: (&'a str, &'a str),
    /// The names of the caller's functions. One may replace a built-in function.
    pub functions: &'a [&'a str],
    /// Whether `.Key` is an error in a map without that key, rather than `<no value>`.
    pub error_on_missing_key: bool,
    pub limits: Limits,
}

impl Default for Options<'_> {
    fn default() -> Self {
        let limits = Limits { steps: 20_000_000, bytes: 64 << 20 };
        Self { delimiters: ("{{", "}}"), functions: &[], error_on_missing_key: false, limits }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// A step is one action, operand or turn of a loop, or some text that a function handles.
    pub steps: usize,
    /// The length of the output, and of any text that is built on the way.
    pub bytes: usize,
}

/// Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {message}")]
pub struct Error {
    pub line: usize,
    pub column: usize,
    pub message: String,
}

impl Error {
    fn at(text: &str, offset: usize, message: impl Into<String>) -> Self {
        let before = &text[..text.floor_char_boundary(offset)];
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        Self { line: before.matches('\n').count() + 1, column, message: message.into() }
    }
}

/// Runs one of [`Options::functions`], given its name and arguments. A piped value comes last.
pub type Call<'a> = dyn FnMut(&str, &[Value]) -> Result<Value, String> + 'a;

/// Go's `%q`.
pub fn quote(text: &str) -> String {
    printf::quote(text, '"', false)
}

/// Go's `fmt.Sprintf`, for a result of at most `limit` bytes.
pub fn sprintf(format: &str, arguments: &[Value], limit: usize) -> Result<Value, String> {
    builtin::call("printf", &[&[format.into()], arguments].concat(), limit)
}

impl Template {
    pub fn parse(text: &str, options: &Options<'_>) -> Result<Self, Error> {
        let parse::Parsed { root, defined, calls } = parse::parse(text, options)?;
        Ok(Self {
            text: text.to_owned(),
            root,
            defined,
            calls,
            error_on_missing_key: options.error_on_missing_key,
            limits: options.limits,
        })
    }

    /// What `object` has to say against the caller's functions that are named, in order of use.
    pub fn objections(&self, object: impl Fn(&str) -> Option<String>) -> Vec<Error> {
        let place = |(name, &at): (&String, _)| Some(Error::at(&self.text, at, object(name)?));
        let mut found: Vec<_> = self.calls.iter().filter_map(place).collect();
        found.sort_by_key(|error| (error.line, error.column));
        found
    }

    /// For a template that was parsed without functions of the caller's.
    pub fn render(&self, data: &Value) -> Result<String, Error> {
        self.render_with(data, &mut |_, _| Err("it is not available here".to_owned()))
    }

    pub fn render_with(&self, data: &Value, call: &mut Call<'_>) -> Result<String, Error> {
        let not_text = |_| Error::at(&self.text, 0, "the result is not UTF-8");
        String::from_utf8(self.render_bytes(data, call)?).map_err(not_text)
    }

    /// For a template that may print a [`Binary`].
    pub fn render_bytes(&self, data: &Value, call: &mut Call<'_>) -> Result<Vec<u8>, Error> {
        render::render(self, data, call)
    }
}

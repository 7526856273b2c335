//! HCL2 evaluation.

mod body;
mod expr;
mod locals;
mod syntax;
mod template;
mod traversal;
mod types;
mod variables;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use hcl_edit::Span as Spanned;
use hcl_edit::structure::Structure;

pub(crate) use self::types::unify;
pub use self::variables::set_by_environment;
use crate::budget::{Budget, Exceeded};
use crate::functions::Machine;
use crate::{Body, Diagnostic, Diagnostics, Host, Source, Span, Value};

/// What a file's `variable` blocks are set from. Of the three sources, a later one wins.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    /// Environment variables. Only those that start with `NOMAD_VAR_` are read.
    pub env: Vec<(String, String)>,
    /// `-var-file`: JSON if the name ends in `.json` or the text starts with `{`, and otherwise HCL.
    pub var_files: Vec<Source>,
    /// `-var name=value`
    pub vars: Vec<(String, String)>,
    /// Whether setting an undeclared variable is an error, rather than a warning.
    pub strict: bool,
    /// Where `file` and its kin look for relative paths: the directory of the source.
    pub base_dir: PathBuf,
}

/// Evaluates an HCL2 file. `variable`, `variables` and `locals` blocks are consumed, and `dynamic`
/// blocks expanded.
///
/// There is no body after a syntax error. After any other error there is one, with null in place of
/// each value that failed, so that the caller can add its own findings: check `diagnostics`.
pub fn evaluate(
    source: &Source,
    inputs: &Inputs,
    host: &dyn Host,
    diagnostics: &mut Diagnostics,
) -> Option<Body> {
    source.require_text().map_err(|error| diagnostics.push(error)).ok()?;
    let file = syntax::parse_body(source).map_err(|error| diagnostics.push(error)).ok()?;
    let budget = Budget::default();
    let machine = Machine { host, base_dir: &inputs.base_dir, budget: &budget };
    let mut evaluator = Evaluator::constant(source, &budget);

    let variables = variables::resolve(&mut evaluator, &file, inputs, diagnostics);
    let scope = Scope::EMPTY.with("var", &variables);
    evaluator.machine = Some(machine);
    variables::validate(&evaluator, &file, &scope, diagnostics);
    let locals = locals::resolve(&mut evaluator, &file, &scope, diagnostics);

    let consumed = |structure: &Structure| {
        let name = structure.as_block().map(|block| block.ident.as_str());
        matches!(name, Some("variable" | "variables" | "locals"))
    };
    let rest = file.iter().filter(|structure| !consumed(structure));
    let items = evaluator.items(rest, &scope.with("local", &locals), diagnostics);
    Some(Body { items, span: source.span(0..0) })
}

struct Evaluator<'a> {
    source: &'a Source,
    budget: &'a Budget,
    /// `None` where only constants are allowed.
    machine: Option<Machine<'a>>,
    /// References such as `var.x` whose own error has been reported.
    failed: BTreeSet<String>,
}

enum Failure {
    Error(Box<Diagnostic>),
    /// A limit was reached, which `try` must not hide.
    Limit(Exceeded),
    /// The consequence of an earlier error.
    Reported,
}

type Outcome<T> = Result<T, Failure>;

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Error(Box::new(diagnostic))
    }
}

impl From<Exceeded> for Failure {
    fn from(limit: Exceeded) -> Self {
        Self::Limit(limit)
    }
}

impl Failure {
    /// `span` is the place for a failure that has none of its own.
    fn report(self, span: &Span, diagnostics: &mut Diagnostics) {
        match self {
            Self::Error(error) => diagnostics.push(*error),
            Self::Limit(limit) => {
                let message = limit.to_string();
                if diagnostics.iter().all(|earlier| earlier.message != message) {
                    let help = "look for a loop or a repetition that grew further than was meant";
                    diagnostics.push(Diagnostic::error(message).at(span).help(help));
                }
            }
            Self::Reported => {}
        }
    }
}

impl<'a> Evaluator<'a> {
    fn constant(source: &'a Source, budget: &'a Budget) -> Self {
        Self { source, budget, machine: None, failed: BTreeSet::new() }
    }

    fn span(&self, node: &impl Spanned) -> Span {
        self.source.span(node.span().unwrap_or_default())
    }

    fn error(&self, node: &impl Spanned, message: impl fmt::Display) -> Diagnostic {
        Diagnostic::error(message.to_string()).at(&self.span(node))
    }

    /// What is evaluated again and again may be read from the source each time.
    fn pay_for_text(&self, node: &impl Spanned) -> Outcome<()> {
        self.budget.work(1)?;
        Ok(self.budget.scan(node.span().unwrap_or_default().len())?)
    }

    /// Copies a value if it is borrowed, and pays for that.
    fn own(&self, value: Cow<'_, Value>) -> Outcome<Value> {
        if let Cow::Borrowed(original) = value {
            self.budget.make(original)?;
        }
        Ok(value.into_owned())
    }
}

/// The names that an expression can see, innermost first.
#[derive(Clone, Copy)]
struct Scope<'a>(Option<(&'a str, &'a Value, &'a Scope<'a>)>);

impl<'a> Scope<'a> {
    const EMPTY: &'static Scope<'static> = &Scope(None);

    fn with(&'a self, name: &'a str, value: &'a Value) -> Self {
        Self(Some((name, value, self)))
    }

    fn get(&self, wanted: &str) -> Option<&'a Value> {
        let (name, value, outer) = self.0?;
        if name == wanted { Some(value) } else { outer.get(wanted) }
    }
}

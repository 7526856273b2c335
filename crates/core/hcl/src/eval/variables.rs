//! `variable` and `variables` blocks, and the inputs that set them.

use std::collections::{BTreeMap, BTreeSet};

use hcl_edit::structure as ast;

use super::types::Type;
use super::{Evaluator, Failure, Inputs, Outcome, Scope, syntax};
use crate::budget::Budget;
use crate::{Diagnostic, Diagnostics, Source, Span, Value};

const ENV_PREFIX: &str = "NOMAD_VAR_";

struct Variable {
    span: Span,
    /// `None` takes any value, and text from the command line as a string.
    wanted: Option<Type>,
    state: State,
}

enum State {
    Unset,
    Set(Value),
    Failed,
}

struct Variables<'a> {
    declared: BTreeMap<String, Variable>,
    strict: bool,
    budget: &'a Budget,
    diagnostics: &'a mut Diagnostics,
}

/// The value of `var`.
pub(super) fn resolve(
    evaluator: &mut Evaluator,
    file: &ast::Body,
    inputs: &Inputs,
    diagnostics: &mut Diagnostics,
) -> Value {
    let (strict, budget) = (inputs.strict, evaluator.budget);
    let mut variables = Variables { declared: BTreeMap::new(), strict, budget, diagnostics };
    for block in file.blocks() {
        match block.ident.as_str() {
            "variable" => variables.declare_block(evaluator, block),
            "variables" => variables.declare_each(evaluator, &block.body),
            _ => {}
        }
    }
    variables.apply(inputs);

    let mut values = BTreeMap::new();
    for (name, Variable { span, state, .. }) in variables.declared {
        if let State::Unset = state {
            let help = format!(
                "give it a default, or set it with -var {name}=VALUE, -var-file or {ENV_PREFIX}{name}"
            );
            let error = Diagnostic::error(format!("variable {name:?} has no value"));
            diagnostics.push(error.at(&span).help(help));
        }
        match state {
            State::Set(value) => drop(values.insert(name, value)),
            State::Unset | State::Failed => drop(evaluator.failed.insert(format!("var.{name}"))),
        }
    }
    Value::Map(values)
}

/// The variables of an HCL2 file that take their value from the environment, each with its text:
/// those that it declares, and that neither a file nor a flag sets.
pub fn set_by_environment(source: &Source, inputs: &Inputs) -> BTreeMap<String, String> {
    let given = inputs
        .env
        .iter()
        .filter_map(|(key, text)| Some((key.strip_prefix(ENV_PREFIX)?.to_owned(), text.clone())));
    let mut given: BTreeMap<_, _> = given.collect();
    if given.is_empty() {
        return given;
    }
    let keys =
        |body: &ast::Body| Vec::from_iter(body.attributes().map(|it| it.key.as_str().to_owned()));
    // What cannot be parsed is for `evaluate` to report.
    let file = syntax::parse_body(source).unwrap_or_default();
    let labels = file.get_blocks("variable").filter_map(|block| block.labels.first());
    let declared: BTreeSet<_> = labels
        .map(|label| label.as_str().to_owned())
        .chain(file.get_blocks("variables").flat_map(|block| keys(&block.body)))
        .collect();
    let in_files = inputs.var_files.iter().flat_map(|file| match is_json(file) {
        true => {
            crate::hcl1::json_attributes(file).into_iter().flatten().map(|it| it.name).collect()
        }
        false => keys(&syntax::parse_body(file).unwrap_or_default()),
    });
    let outranked: BTreeSet<_> =
        in_files.chain(inputs.vars.iter().map(|(name, _)| name.clone())).collect();
    given.retain(|name, _| declared.contains(name) && !outranked.contains(name));
    given
}

fn is_json(file: &Source) -> bool {
    file.name().ends_with(".json") || file.text().trim_start().starts_with('{')
}

/// Checks each `validation` block.
pub(super) fn validate(
    evaluator: &Evaluator,
    file: &ast::Body,
    scope: &Scope,
    diagnostics: &mut Diagnostics,
) {
    for variable in file.get_blocks("variable") {
        let name = variable.labels.first().map_or("", ast::BlockLabel::as_str);
        for rule in variable.body.get_blocks("validation") {
            evaluator.allow_only(&rule.body, &["condition", "error_message"], &[], diagnostics);
            if let Err(failure) = check(evaluator, name, rule, scope) {
                failure.report(&evaluator.span(rule), diagnostics);
            }
        }
    }
}

fn check(evaluator: &Evaluator, name: &str, rule: &ast::Block, scope: &Scope) -> Outcome<()> {
    let required = |key| {
        let missing = || evaluator.error(&rule.ident, format!("a validation block needs `{key}`"));
        rule.body.get_attribute(key).map(|found| &found.value).ok_or_else(missing)
    };
    let (condition, message) = (required("condition")?, required("error_message")?);
    if evaluator.converted(condition, scope, Value::to_bool)? {
        return Ok(());
    }
    let message = evaluator.converted(message, scope, Value::to_text)?;
    Err(evaluator
        .error(condition, format!("invalid value for variable {name:?}: {message}"))
        .into())
}

impl Variables<'_> {
    fn declare_block(&mut self, evaluator: &Evaluator, block: &ast::Block) {
        let [name] = block.labels.as_slice() else {
            let error = evaluator.error(&block.ident, "a variable block needs one label: its name");
            return self.diagnostics.push(error);
        };
        let keys = ["default", "description", "type"];
        evaluator.allow_only(&block.body, &keys, &["validation"], self.diagnostics);
        let wanted = block.body.get_attribute("type").map(|stated| {
            let wanted = evaluator.type_of(&stated.value);
            wanted.map_err(|error| self.diagnostics.push(error)).unwrap_or(Type::Any)
        });
        let default = block.body.get_attribute("default");
        self.declare(evaluator, name.as_str(), evaluator.span(name), wanted, default);
    }

    fn declare_each(&mut self, evaluator: &Evaluator, body: &ast::Body) {
        self.diagnostics.extend(only_attributes(evaluator, body));
        for each in body.attributes() {
            self.declare(evaluator, &each.key, evaluator.span(&each.key), None, Some(each));
        }
    }

    fn declare(
        &mut self,
        evaluator: &Evaluator,
        name: &str,
        span: Span,
        wanted: Option<Type>,
        default: Option<&ast::Attribute>,
    ) {
        if let Some(first) = self.declared.get(name) {
            if self.diagnostics.is_full() {
                return;
            }
            let error = Diagnostic::error(format!("variable {name:?} is declared twice")).at(&span);
            return self.diagnostics.push(error.help(format!("the first is at {}", first.span)));
        }
        let default = default.map(|default| {
            let value = evaluator.reporting(&default.value, Scope::EMPTY, self.diagnostics);
            (value, evaluator.span(&default.value))
        });
        let wanted = wanted.or_else(|| Type::implied_by(default.as_ref()?.0.as_ref()?));
        self.declared.insert(name.to_owned(), Variable { span, wanted, state: State::Unset });
        if let Some((value, span)) = default {
            self.set(name, value, &span);
        }
    }

    fn apply(&mut self, inputs: &Inputs) {
        for (key, text) in &inputs.env {
            let name =
                key.strip_prefix(ENV_PREFIX).filter(|name| self.declared.contains_key(*name));
            if let Some(name) = name {
                self.set_from_text(name, text, key);
            }
        }
        for file in inputs.var_files.iter().filter(|file| !file.text().trim().is_empty()) {
            let read = if is_json(file) { Self::read_json } else { Self::read_hcl };
            if let Err(error) = read(self, file) {
                self.diagnostics.push(error);
                // The file may well set them, so calling them unset would mislead.
                let unset =
                    self.declared.values_mut().filter(|each| matches!(each.state, State::Unset));
                unset.for_each(|variable| variable.state = State::Failed);
            }
        }
        for (name, text) in &inputs.vars {
            self.set_from_text(name, text, &format!("-var {name}"));
        }
    }

    fn read_hcl(&mut self, file: &Source) -> Result<(), Diagnostic> {
        let (body, evaluator) = (syntax::parse_body(file)?, Evaluator::constant(file, self.budget));
        self.diagnostics.extend(only_attributes(&evaluator, &body));
        for each in body.attributes() {
            let value = evaluator.reporting(&each.value, Scope::EMPTY, self.diagnostics);
            self.set(&each.key, value, &evaluator.span(&each.key));
        }
        Ok(())
    }

    fn read_json(&mut self, file: &Source) -> Result<(), Diagnostic> {
        for each in crate::hcl1::json_attributes(file)? {
            // In HCL's JSON syntax, this key is a comment.
            if each.name != "//" {
                self.set(&each.name, Some(each.value), &each.name_span);
            }
        }
        Ok(())
    }

    /// Text is a string, unless the variable wants a collection: then it is an HCL expression.
    fn set_from_text(&mut self, name: &str, text: &str, origin: &str) {
        let wanted = self.declared.get(name).and_then(|variable| variable.wanted.as_ref());
        let value = if wanted.is_none_or(Type::is_primitive) {
            Some(text.into())
        } else {
            let source = Source::from_text(origin, text);
            let value =
                syntax::parse_expression(&source).map_err(Failure::from).and_then(|parsed| {
                    Evaluator::constant(&source, self.budget).value(&parsed, Scope::EMPTY)
                });
            // The text is not shown, since it may be a secret.
            let hide = |error: Box<Diagnostic>| {
                let message = format!("{origin}: {}", error.message);
                Diagnostic::error(message).help("write it in HCL, such as [\"a\"] or {a = \"b\"}")
            };
            let report = |failure| match failure {
                Failure::Error(error) => self.diagnostics.push(hide(error)),
                other => other.report(&Span::default(), self.diagnostics),
            };
            value.map_err(report).ok()
        };
        let span = self.declared.get(name).map(|variable| variable.span.clone());
        self.set(name, value, &span.unwrap_or_default());
    }

    /// `None` stands for a value whose error has been reported.
    fn set(&mut self, name: &str, value: Option<Value>, span: &Span) {
        let Some(variable) = self.declared.get_mut(name) else {
            let message = format!("variable {name:?} is set but not declared");
            let report =
                if self.strict { Diagnostic::error(message) } else { Diagnostic::warning(message) };
            if !self.diagnostics.has_room_for(report.severity) {
                return;
            }
            let report =
                report.at(span).help(format!("add `variable {name:?} {{}}` to the job file"));
            return self
                .diagnostics
                .push(report.suggest(name, self.declared.keys().map(String::as_str)));
        };
        let wanted = variable.wanted.as_ref().unwrap_or(&Type::Any);
        variable.state = match value.map(|value| wanted.convert(value)) {
            Some(Ok(value)) => State::Set(value),
            Some(Err(problem)) => {
                let message = format!("invalid value for variable {name:?}: {problem}");
                self.diagnostics.push(Diagnostic::error(message).at(span));
                State::Failed
            }
            None => State::Failed,
        };
    }
}

/// An error for each block in a body that should hold only `name = value`.
pub(super) fn only_attributes(evaluator: &Evaluator, body: &ast::Body) -> Vec<Diagnostic> {
    let error = |block: &ast::Block| {
        let help = format!("write `{} = VALUE`", block.ident.as_str());
        evaluator.error(&block.ident, "a block is not allowed here").help(help)
    };
    body.blocks().map(error).collect()
}

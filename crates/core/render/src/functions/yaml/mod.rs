//! `parseYAML` and `toYAML`, by the rules of YAML 1.1.

mod read;
mod write;

use herder_hcl::yaml_text::{is_null, truth};
use herder_template::Value;

use super::Function;
use super::values::integer_literal;

pub(super) const FUNCTIONS: &[Function] = &[
    Function("parseYAML", 1..=1, |args| read::document(&args.text(0)?, args.budget())),
    Function("toYAML", 1..=1, |args| Ok(write::document(args.whole(0)?)?.trim().into())),
];

/// What a scalar without quotes stands for, if not for its text.
fn resolve(text: &str) -> Option<Value> {
    if let Some(truth) = truth(text) {
        return Some(truth.into());
    }
    Some(match text {
        _ if is_null(text) => Value::Missing,
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => f64::INFINITY.into(),
        "-.inf" | "-.Inf" | "-.INF" => f64::NEG_INFINITY.into(),
        ".nan" | ".NaN" | ".NAN" => f64::NAN.into(),
        _ if text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) => {
            let digits = text.replace('_', "");
            let float = || digits.parse().ok().filter(|number: &f64| number.is_finite());
            integer_literal(&digits).map(Value::Int).or_else(|| float().map(Value::Float))?
        }
        _ => return None,
    })
}

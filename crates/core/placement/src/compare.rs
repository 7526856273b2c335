//! One constraint, held against one node.

use std::borrow::Cow;
use std::cmp::Ordering;

use herder_model::NodeInfo;
use herder_model::job::{Operator, VersionRange};
use regex::Regex;

#[derive(Debug)]
pub(crate) struct Comparison {
    left: Operand,
    operator: Operator,
    right: Operand,
    /// Compiled once, when the right side is the same for every node.
    pattern: Option<Pattern>,
}

/// `${name}` is looked up on the node, and anything else stands for itself.
#[derive(Debug)]
pub(crate) enum Operand {
    Text(String),
    Lookup(String),
}

#[derive(Debug)]
enum Pattern {
    Regex(Regex),
    Versions(VersionRange),
}

impl Operand {
    pub(crate) fn new(text: &str) -> Self {
        match text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}')) {
            Some(name) => Self::Lookup(name.to_owned()),
            None => Self::Text(text.to_owned()),
        }
    }

    pub(crate) fn on<'a>(&'a self, node: &'a NodeInfo) -> Option<Cow<'a, str>> {
        match self {
            Self::Text(text) => Some(text.into()),
            Self::Lookup(name) => node.lookup(name),
        }
    }
}

impl Pattern {
    fn new(operator: Operator, text: &str) -> Option<Self> {
        match operator {
            Operator::Regexp => herder_model::pattern::regex(text).ok().map(Self::Regex),
            Operator::Version => VersionRange::lenient(text).ok().map(Self::Versions),
            Operator::Semver => VersionRange::semver(text).ok().map(Self::Versions),
            _ => None,
        }
    }

    fn matches(&self, text: &str) -> bool {
        match self {
            Self::Regex(regex) => regex.is_match(text),
            Self::Versions(range) => range.contains(text),
        }
    }
}

impl Comparison {
    pub(crate) fn new(left: &str, operator: Operator, right: &str) -> Self {
        let (left, right) = (Operand::new(left), Operand::new(right));
        let pattern = match &right {
            Operand::Text(text) => Pattern::new(operator, text),
            Operand::Lookup(_) => None,
        };
        Self { left, operator, right, pattern }
    }

    pub(crate) fn holds(&self, node: &NodeInfo) -> bool {
        self.holds_for(self.left.on(node).as_deref(), self.right.on(node).as_deref())
    }

    fn holds_for(&self, left: Option<&str>, right: Option<&str>) -> bool {
        let both = |test: &dyn Fn(&str, &str) -> bool| match (left, right) {
            (Some(left), Some(right)) => test(left, right),
            _ => false,
        };
        let ordered = |test: fn(Ordering) -> bool| both(&|l, r| order(l, r).is_some_and(test));
        match self.operator {
            Operator::Equal => both(&|left, right| left == right),
            Operator::NotEqual => left != right,
            Operator::Less => ordered(Ordering::is_lt),
            Operator::LessOrEqual => ordered(Ordering::is_le),
            Operator::Greater => ordered(Ordering::is_gt),
            Operator::GreaterOrEqual => ordered(Ordering::is_ge),
            Operator::Regexp | Operator::Version | Operator::Semver => {
                both(&|left, right| match &self.pattern {
                    Some(pattern) => pattern.matches(left),
                    None => Pattern::new(self.operator, right).is_some_and(|p| p.matches(left)),
                })
            }
            Operator::SetContains => both(&|l, r| items(r).all(|want| items(l).any(|x| x == want))),
            Operator::SetContainsAny => {
                both(&|l, r| items(r).any(|want| items(l).any(|x| x == want)))
            }
            Operator::IsSet => left.is_some(),
            Operator::IsNotSet => left.is_none(),
            // These depend on other allocations, and the search looks after them.
            Operator::DistinctHosts | Operator::DistinctProperty => true,
        }
    }
}

/// Whether a node whose attribute is `value` meets a constraint on it.
pub fn meets(value: &str, operator: Operator, wanted: &str) -> bool {
    Comparison::new(value, operator, wanted).holds_for(Some(value), Some(wanted))
}

/// By value if both are numbers, and otherwise by text.
fn order(left: &str, right: &str) -> Option<Ordering> {
    if let (Ok(left), Ok(right)) = (left.parse::<i64>(), right.parse::<i64>()) {
        return Some(left.cmp(&right));
    }
    match (left.parse::<f64>(), right.parse::<f64>()) {
        (Ok(left), Ok(right)) => left.partial_cmp(&right),
        _ => Some(left.cmp(right)),
    }
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim)
}

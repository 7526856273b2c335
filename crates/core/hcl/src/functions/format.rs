//! `format` and `formatlist`.

use herder_template::float::{general, scientific};
use unicode_segmentation::UnicodeSegmentation;

use super::encoding::to_json;
use super::{Args, Function, MANY, Result, invalid};
use crate::Value;
use crate::budget::{Size, all_fit, fits};

/// Rust's formatter panics at a precision far above this.
const MAX_PRECISION: usize = 1_000;

pub(super) const FUNCTIONS: &[Function] = &[
    Function("format", 1..=MANY, |args| format(&args.text(0)?, &args.values[1..])),
    Function("formatlist", 1..=MANY, formatlist),
];

fn formatlist(args: &Args) -> Result {
    let (template, values) = (args.text(0)?, &args.values[1..]);
    let mut lengths = values.iter().filter_map(|value| value.as_list().ok().map(<[_]>::len));
    let length = lengths.next().unwrap_or(1);
    if lengths.any(|other| other != length) {
        return Err(invalid("the lists differ in length"));
    }
    let mut size = Size::default();
    let row = |index: usize| {
        args.machine.budget.work(values.len() + template.len() / 8)?;
        let row: Vec<_> = values
            .iter()
            .map(|&value| value.as_list().map_or(value, |list| &list[index]))
            .collect();
        let text = format(&template, &row)?;
        size.add(&text)?;
        Ok(text)
    };
    (0..length).map(row).collect()
}

fn format(template: &str, values: &[&Value]) -> Result {
    let (mut output, mut rest) = (String::new(), template);
    let (mut next, mut used) = (0, 0);
    while let Some((text, tail)) = rest.split_once('%') {
        output.push_str(text);
        if let Some(tail) = tail.strip_prefix('%') {
            output.push('%');
            rest = tail;
            continue;
        }
        rest = tail;
        let verb = Verb::parse(&mut rest)
            .ok_or_else(|| invalid("a `%` has no verb; write `%%` for the sign itself"))?;
        next = verb.argument.unwrap_or(next + 1);
        used = used.max(next);
        let value = next.checked_sub(1).and_then(|index| values.get(index));
        let value =
            value.ok_or_else(|| invalid(format!("the format needs a value number {next}")))?;
        fits(output.len().saturating_add(verb.width))?;
        all_fit(&[value])?;
        output.push_str(&verb.apply(value)?);
    }
    if used < values.len() {
        return Err(invalid(format!("the format uses {used} of the {} values", values.len())));
    }
    Ok((output + rest).into())
}

/// `%[flags][width][.precision][[argument]]letter`
struct Verb<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    argument: Option<usize>,
    letter: char,
}

impl<'a> Verb<'a> {
    fn parse(rest: &mut &'a str) -> Option<Self> {
        fn take<'a>(rest: &mut &'a str, wanted: &str) -> &'a str {
            let taken;
            (taken, *rest) =
                rest.split_at(rest.find(|c| !wanted.contains(c)).unwrap_or(rest.len()));
            taken
        }
        let number = |rest: &mut &str| take(rest, "0123456789").parse::<usize>().ok();
        let flags = take(rest, "#0+- ");
        let width = number(rest).unwrap_or(0);
        let precision = (take(rest, ".") == ".").then(|| number(rest).unwrap_or(0));
        let argument = if take(rest, "[") == "[" {
            number(rest).filter(|_| take(rest, "]") == "]")
        } else {
            None
        };
        let letter = rest.chars().next().filter(char::is_ascii_alphabetic)?;
        *rest = &rest[1..];
        Some(Self { flags, width, precision, argument, letter })
    }

    fn apply(&self, value: &Value) -> Result<String> {
        let cut = |text: String| {
            text.graphemes(true).take(self.precision.unwrap_or(usize::MAX)).collect::<String>()
        };
        let plain = !self.flags.contains('#');
        let text = match (self.letter, value) {
            ('v', Value::String(text)) if plain => text.clone(),
            ('v', Value::Number(number)) if plain => general(number.as_f64(), None),
            ('v', other) => to_json(other),
            ('t', _) => return Ok(value.to_bool()?.to_string()),
            ('s', _) => cut(value.to_text()?),
            ('q', _) => to_json(&cut(value.to_text()?).into()),
            ('b' | 'd' | 'o' | 'x' | 'X', _) => return Ok(self.integer(value.to_integer()?)),
            ('e' | 'E' | 'f' | 'g' | 'G', _) => return Ok(self.float(value.to_number()?.as_f64())),
            (letter, _) => return Err(invalid(format!("there is no verb %{letter}"))),
        };
        Ok(self.pad("", &text))
    }

    fn digits(&self) -> Option<usize> {
        self.precision.map(|digits| digits.min(MAX_PRECISION))
    }

    fn integer(&self, whole: i128) -> String {
        let magnitude = whole.unsigned_abs();
        let (base, digits) = match self.letter {
            'b' => ("0b", format!("{magnitude:b}")),
            'o' => ("0", format!("{magnitude:o}")),
            'x' => ("0x", format!("{magnitude:x}")),
            'X' => ("0X", format!("{magnitude:X}")),
            _ => ("", magnitude.to_string()),
        };
        let prefix =
            format!("{}{}", self.sign(whole < 0), if self.flags.contains('#') { base } else { "" });
        self.pad(&prefix, &format!("{digits:0>least$}", least = self.digits().unwrap_or(0)))
    }

    fn float(&self, float: f64) -> String {
        let (magnitude, places) = (float.abs(), self.digits().unwrap_or(6));
        let digits = match self.letter {
            'f' => format!("{magnitude:.places$}"),
            'e' | 'E' => scientific(magnitude, places),
            _ => general(magnitude, self.digits()),
        };
        let digits = if self.letter.is_uppercase() { digits.to_uppercase() } else { digits };
        self.pad(self.sign(float < 0.0), &digits)
    }

    fn sign(&self, negative: bool) -> &'static str {
        if negative {
            "-"
        } else {
            ["+", " "].into_iter().find(|flag| self.flags.contains(flag)).unwrap_or("")
        }
    }

    fn pad(&self, prefix: &str, text: &str) -> String {
        let missing = self.width.saturating_sub(prefix.len() + text.graphemes(true).count());
        match (self.flags.contains('-'), self.flags.contains('0')) {
            (true, _) => format!("{prefix}{text}{}", " ".repeat(missing)),
            (_, true) => format!("{prefix}{}{text}", "0".repeat(missing)),
            _ => format!("{}{prefix}{text}", " ".repeat(missing)),
        }
    }
}

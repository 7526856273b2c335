//! Go's `fmt` verbs, with the marks that it leaves for a mistake, such as `%!d(string=x)`.

use std::fmt::{self, Write};

use crate::Value;
use crate::float::{general, scientific};

/// Go's bound on widths and precisions.
const MAX_WIDTH: usize = 1_000_000;

/// Rust's formatter takes no greater precision, and a float has no further digits but zeros.
const MAX_FLOAT_PRECISION: usize = 1_100;

/// What stands between a `%` and its verb.
#[derive(Clone, Copy, Default)]
struct Flags {
    left: bool,
    plus: bool,
    space: bool,
    zero: bool,
    sharp: bool,
    width: usize,
    precision: Option<usize>,
}

/// As `%v`.
pub fn plain(out: &mut dyn Write, value: &Value) -> fmt::Result {
    Flags::default().value(out, 'v', value)
}

pub fn format(out: &mut dyn Write, format: &str, arguments: &[Value]) -> fmt::Result {
    let mut scan = Scan { rest: format, arguments, next: 0, reordered: false };
    while let Some((text, rest)) = scan.rest.split_once('%') {
        out.write_str(text)?;
        scan.rest = rest;
        scan.directive(out)?;
    }
    out.write_str(scan.rest)?;
    let unused = arguments.get(scan.next..).filter(|unused| !unused.is_empty() && !scan.reordered);
    let Some(unused) = unused else { return Ok(()) };
    for (index, value) in unused.iter().enumerate() {
        out.write_str(if index == 0 { "%!(EXTRA " } else { ", " })?;
        typed(out, value)?;
    }
    out.write_char(')')
}

fn typed(out: &mut dyn Write, value: &Value) -> fmt::Result {
    match value {
        Value::Missing | Value::Nil => out.write_str("<nil>"),
        _ => write!(out, "{}={value}", value.type_name()),
    }
}

struct Scan<'a> {
    rest: &'a str,
    arguments: &'a [Value],
    next: usize,
    reordered: bool,
}

impl<'a> Scan<'a> {
    fn directive(&mut self, out: &mut dyn Write) -> fmt::Result {
        let given = self.take_while(|c| "-+ 0#".contains(c));
        let [left, plus, space, zero, sharp] =
            ['-', '+', ' ', '0', '#'].map(|flag| given.contains(flag));
        let mut flags = Flags { left, plus, space, zero, sharp, width: 0, precision: None };
        let mut in_range = self.jump();
        match self.amount() {
            Some(width) => (flags.left, flags.width) = (left || width < 0, width.unsigned_abs()),
            None => out.write_str("%!(BADWIDTH)")?,
        }
        if self.eat('.') {
            in_range &= self.jump();
            flags.precision = self.amount().and_then(|precision| precision.try_into().ok());
            if flags.precision.is_none() {
                out.write_str("%!(BADPREC)")?;
            }
        }
        in_range &= self.jump();
        let Some(verb) = self.rest.chars().next() else { return out.write_str("%!(NOVERB)") };
        self.eat(verb);
        match verb {
            '%' => out.write_char('%'),
            _ if !in_range => write!(out, "%!{verb}(BADINDEX)"),
            _ => match self.argument() {
                Some(value) => flags.value(out, verb, value),
                None => write!(out, "%!{verb}(MISSING)"),
            },
        }
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) =
            self.rest.split_at(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn eat(&mut self, wanted: char) -> bool {
        self.rest.strip_prefix(wanted).map(|rest| self.rest = rest).is_some()
    }

    fn argument(&mut self) -> Option<&'a Value> {
        self.arguments.get(self.next).inspect(|_| self.next += 1)
    }

    /// Reads `[n]`, if it is there, and says whether argument `n` exists.
    fn jump(&mut self) -> bool {
        if !self.eat('[') {
            return true;
        }
        self.reordered = true;
        let number = self.take_while(|c| c.is_ascii_digit()).parse::<usize>().ok();
        let index = number.and_then(|n| n.checked_sub(1)).filter(|&i| i < self.arguments.len());
        self.next = index.unwrap_or(self.next);
        self.eat(']') && index.is_some()
    }

    /// A width or precision: digits, none for 0, or `*` for the next argument.
    fn amount(&mut self) -> Option<isize> {
        let amount = if self.eat('*') {
            let Value::Int(amount) = *self.argument()? else { return None };
            amount.try_into().ok()?
        } else {
            match self.take_while(|c| c.is_ascii_digit()) {
                "" => 0,
                digits => digits.parse::<isize>().ok()?,
            }
        };
        (amount.unsigned_abs() <= MAX_WIDTH).then_some(amount)
    }
}

impl Flags {
    fn value(self, out: &mut dyn Write, verb: char, value: &Value) -> fmt::Result {
        match (value, verb) {
            (_, 'T') => self.pad(out, "", value.type_name()),
            (Value::Object(object), _) => {
                let text = object.text().filter(|_| "vsqxX".contains(verb));
                self.value(out, verb, &text.map_or_else(|| object.plain(), Value::from))
            }
            (Value::Missing | Value::Nil, 'v') => self.pad(out, "", "<nil>"),
            (Value::Bool(truth), 'v' | 't') => self.pad(out, "", &truth.to_string()),
            (Value::Int(number), 'v' | 'd' | 'b' | 'o' | 'O' | 'x' | 'X') => {
                self.integer(out, verb, *number)
            }
            (Value::Int(number), 'c' | 'q' | 'U') => self.character(out, verb, *number),
            (Value::Float(number), 'v' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G') => {
                self.float(out, verb, *number)
            }
            // JSON does not tell a whole float from an integer.
            (Value::Int(number), 'e' | 'E' | 'f' | 'F' | 'g' | 'G') => {
                self.float(out, verb, *number as f64)
            }
            (Value::Text(text), 'v' | 's' | 'q' | 'x' | 'X') => self.text(out, verb, text),
            (Value::List(list), _) => {
                self.collection(out, verb, "[", list.iter().map(|each| (None, each)))
            }
            (Value::Map(map), _) => self.collection(
                out,
                verb,
                "map[",
                map.iter().map(|(key, each)| (Some(key.as_str()), each)),
            ),
            _ => {
                write!(out, "%!{verb}(")?;
                typed(out, value)?;
                out.write_char(')')
            }
        }
    }

    fn collection<'a>(
        self,
        out: &mut dyn Write,
        verb: char,
        opening: &str,
        entries: impl Iterator<Item = (Option<&'a str>, &'a Value)>,
    ) -> fmt::Result {
        out.write_str(opening)?;
        for (index, (key, value)) in entries.enumerate() {
            if index > 0 {
                out.write_char(' ')?;
            }
            if let Some(key) = key {
                self.value(out, verb, &key.into())?;
                out.write_char(':')?;
            }
            self.value(out, verb, value)?;
        }
        out.write_char(']')
    }

    /// Zeros go between `prefix` and `body`, and spaces outside them.
    fn pad(self, out: &mut dyn Write, prefix: &str, body: &str) -> fmt::Result {
        let short = self.width.saturating_sub(prefix.len() + body.chars().count());
        match (self.left, self.zero) {
            (true, _) => write!(out, "{prefix}{body}{}", " ".repeat(short)),
            (false, true) => write!(out, "{prefix}{}{body}", "0".repeat(short)),
            (false, false) => write!(out, "{}{prefix}{body}", " ".repeat(short)),
        }
    }

    fn sign(self, negative: bool, verb: char) -> &'static str {
        match () {
            () if negative => "-",
            () if self.plus && verb != 'v' => "+",
            () if self.space => " ",
            () => "",
        }
    }

    fn integer(self, out: &mut dyn Write, verb: char, number: i128) -> fmt::Result {
        let size = number.unsigned_abs();
        let (base, digits) = match verb {
            'b' => ("0b", format!("{size:b}")),
            'o' => ("0", format!("{size:o}")),
            'O' => ("0o", format!("{size:o}")),
            'x' => ("0x", format!("{size:x}")),
            'X' => ("0X", format!("{size:X}")),
            _ => ("", size.to_string()),
        };
        let base = if self.sharp || verb == 'O' { base } else { "" };
        let zeros = "0".repeat(self.precision.unwrap_or(0).saturating_sub(digits.len()));
        let flags = Self { zero: self.zero && self.precision.is_none(), ..self };
        flags.pad(out, &format!("{}{base}", self.sign(number < 0, verb)), &(zeros + &digits))
    }

    fn character(self, out: &mut dyn Write, verb: char, number: i128) -> fmt::Result {
        let character = u32::try_from(number)
            .ok()
            .and_then(char::from_u32)
            .unwrap_or(char::REPLACEMENT_CHARACTER);
        let text = match verb {
            'c' => character.to_string(),
            'q' => quote(&character.to_string(), '\'', self.plus),
            _ if self.sharp => format!("U+{number:04X} '{character}'"),
            _ => format!("U+{number:04X}"),
        };
        self.pad(out, "", &text)
    }

    fn float(self, out: &mut dyn Write, verb: char, number: f64) -> fmt::Result {
        let size = number.abs();
        let precision = self.precision.map(|precision| precision.min(MAX_FLOAT_PRECISION));
        let text = match verb {
            _ if number.is_nan() => return self.pad(out, "", "NaN"),
            _ if number.is_infinite() => {
                return self.pad(out, if number < 0.0 { "-" } else { "+" }, "Inf");
            }
            'f' | 'F' => format!("{size:.*}", precision.unwrap_or(6)),
            'e' | 'E' => scientific(size, precision.unwrap_or(6)),
            _ => general(size, precision),
        };
        let text = if verb.is_uppercase() { text.to_uppercase() } else { text };
        self.pad(out, self.sign(number.is_sign_negative(), verb), &text)
    }

    fn text(self, out: &mut dyn Write, verb: char, whole: &str) -> fmt::Result {
        let cut = self.precision.and_then(|precision| whole.char_indices().nth(precision));
        let text = cut.map_or(whole, |(end, _)| &whole[..end]);
        let fits_backquotes = || !text.contains(|c: char| c == '`' || c.is_control() && c != '\t');
        match verb {
            'q' if self.sharp && fits_backquotes() => self.pad(out, "", &format!("`{text}`")),
            'q' => self.pad(out, "", &quote(text, '"', self.plus)),
            'v' if self.sharp => self.pad(out, "", &quote(text, '"', false)),
            'x' | 'X' => {
                let mut hex = String::new();
                for (index, byte) in
                    whole.bytes().take(self.precision.unwrap_or(usize::MAX)).enumerate()
                {
                    let gap = if self.space && index > 0 { " " } else { "" };
                    let base = if self.sharp && (self.space || index == 0) { "0x" } else { "" };
                    write!(hex, "{gap}{base}{byte:02x}")?;
                }
                self.pad(out, "", &if verb == 'X' { hex.to_uppercase() } else { hex })
            }
            _ if self.width == 0 => out.write_str(text),
            _ => self.pad(out, "", text),
        }
    }
}

/// As a Go literal.
pub fn quote(text: &str, mark: char, only_ascii: bool) -> String {
    let mut quoted = String::from(mark);
    for c in text.chars() {
        let prints =
            c == ' ' || !c.is_control() && !c.is_whitespace() && (c.is_ascii() || !only_ascii);
        match ("\x07\x08\t\n\x0b\x0c\r".find(c), u32::from(c)) {
            (Some(index), _) => quoted.extend(["\\", &"abtnvfr"[index..=index]]),
            _ if c == mark || c == '\\' => quoted.extend(['\\', c]),
            _ if prints => quoted.push(c),
            (_, code @ ..0x80) => quoted += &format!("\\x{code:02x}"),
            (_, code @ ..0x1_0000) => quoted += &format!("\\u{code:04x}"),
            (_, code) => quoted += &format!("\\U{code:08x}"),
        }
    }
    quoted.push(mark);
    quoted
}

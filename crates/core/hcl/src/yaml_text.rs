//! YAML's text, as far as HCL's functions and those of templates agree on it. They differ in their
//! numbers, quotes, keys, merges and limits, and each keeps those to itself.

pub const INDENT: usize = 2;
/// A string is folded at the first space past this column.
const WIDTH: usize = 80;

/// Whether a scalar without quotes stands for null.
pub fn is_null(text: &str) -> bool {
    matches!(text, "" | "~" | "null" | "Null" | "NULL")
}

/// The truth that a scalar without quotes stands for in YAML 1.1.
pub fn truth(text: &str) -> Option<bool> {
    match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            Some(true)
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            Some(false)
        }
        _ => None,
    }
}

/// A document that is being written.
#[derive(Default)]
pub struct Lines {
    pub text: String,
    column: usize,
}

impl Lines {
    pub fn write(&mut self, text: &str) {
        self.text.push_str(text);
        self.column += text.chars().count();
    }

    pub fn is_past_width(&self) -> bool {
        self.column > WIDTH
    }

    pub fn new_line(&mut self, indent: usize) {
        if self.column > 0 {
            self.end_line();
        }
        self.write(&" ".repeat(indent));
    }

    /// For a text that [`suits_block`].
    pub fn block(&mut self, text: &str, indent: usize) {
        self.write(&block_header(text));
        self.end_line();
        for line in text.split_terminator('\n') {
            if !line.is_empty() {
                self.new_line(indent);
                self.write(line);
            }
            self.end_line();
        }
    }

    fn end_line(&mut self) {
        self.text.push('\n');
        self.column = 0;
    }
}

pub fn is_printable(c: char) -> bool {
    matches!(c, ' '..='~' | '\u{a0}'..='\u{fffd}')
        && !matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}')
}

/// Whether the text is written as a literal block.
pub fn suits_block(text: &str) -> bool {
    text.contains('\n')
        && !text.ends_with(' ')
        && !text.contains(" \n")
        && text.chars().all(|c| c == '\n' || is_printable(c))
}

/// For a block that is indented by two.
fn block_header(text: &str) -> String {
    let start = if text.starts_with([' ', '\n']) { "|2" } else { "|" };
    let chomping = match text.strip_suffix('\n') {
        None => "-",
        Some(rest) if rest.is_empty() || rest.ends_with('\n') => "+",
        Some(_) => "",
    };
    [start, chomping].concat()
}

/// A character as it stands between double quotes.
pub fn escaped(c: char) -> String {
    let mut named = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\".chars().zip("0abtnvfre\"\\".chars());
    match (named.find(|&(special, _)| special == c), u32::from(c)) {
        (Some((_, letter)), _) => format!("\\{letter}"),
        _ if is_printable(c) => c.to_string(),
        (_, code @ ..=0xff) => format!("\\x{code:02X}"),
        (_, code @ ..=0xffff) => format!("\\u{code:04X}"),
        (_, code) => format!("\\U{code:08X}"),
    }
}

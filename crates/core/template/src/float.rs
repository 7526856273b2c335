//! Floats as Go's `%e` and `%g` write them, for `printf` and for HCL's `format`.
//!
//! The caller bounds the precision, since Rust's formatter panics at a very large one.

/// `%e`
pub fn scientific(number: f64, places: usize) -> String {
    with_go_exponent(&format!("{number:.places$e}"))
}

/// `%g`: with an exponent only if that is very small or large, and without trailing zeros.
pub fn general(number: f64, precision: Option<usize>) -> String {
    let digits = precision.map(|digits| digits.max(1));
    let rounded = digits.and_then(|digits| format!("{number:.*e}", digits - 1).parse().ok());
    let rounded: f64 = rounded.unwrap_or(number);
    let scientific = format!("{rounded:e}");
    let threshold = digits.map_or(6, |digits| digits as i32);
    match exponent(&scientific).1 {
        power if (-4..threshold).contains(&power) => rounded.to_string(),
        _ => with_go_exponent(&scientific),
    }
}

fn exponent(scientific: &str) -> (&str, i32) {
    let (digits, power) = scientific.split_once('e').unwrap_or((scientific, "0"));
    (digits, power.parse().unwrap_or(0))
}

/// From Rust's `1e3` to Go's `1e+03`.
fn with_go_exponent(scientific: &str) -> String {
    let (digits, power) = exponent(scientific);
    format!("{digits}e{power:+03}")
}

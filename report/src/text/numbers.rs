//! Formats numbers for display.

use instrcc_profile::model::Count;

/// The cell of a value that was not measured.
pub const UNMEASURED: &str = "-";

/// `1,234,567`.
pub fn format_thousands(number: u64) -> String {
    let digits = number.to_string();
    let mut text = String::new();
    for (i, digit) in digits.chars().enumerate() {
        if i > 0 && (digits.len() - i).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

pub fn format_count(count: Count) -> String {
    count.map_or_else(|| "?".into(), format_thousands)
}

pub fn format_optional_value<T>(value: Option<T>, format_value: impl FnOnce(T) -> String) -> String {
    value.map_or_else(|| UNMEASURED.into(), format_value)
}

/// Marks a value whose error is large. The mark is a prefix, so that the digits stay aligned.
pub fn mark_if_imprecise(is_imprecise: bool, value: String) -> String {
    if is_imprecise && value != UNMEASURED { format!("*{value}") } else { value }
}

pub fn get_inexact_suffix(is_inexact: bool) -> &'static str {
    if is_inexact { " (inexact)" } else { "" }
}

/// Three significant digits, or all of the whole part: `0.52`, `57.8`, `601,828`.
pub fn format_decimal(number: f64) -> String {
    if number < 9.995 {
        format!("{number:.2}")
    } else if number < 99.95 {
        format!("{number:.1}")
    } else {
        format_thousands(number.round() as u64)
    }
}

/// `9,500`, `12.3k`, `1.25G`.
pub fn format_compact_number(number: u64) -> String {
    let units = [(1e12, 'T'), (1e9, 'G'), (1e6, 'M'), (1e3, 'k')];
    match units.iter().find(|(size, _)| number as f64 >= size * 0.9995) {
        Some((size, unit)) if number >= 10_000 => {
            format!("{}{unit}", format_decimal(number as f64 / size))
        }
        _ => format_thousands(number),
    }
}

pub fn format_signed_number(difference: i128, format_value: fn(u64) -> String) -> String {
    let sign = ["-", "", "+"][(difference.signum() + 1) as usize];
    format!("{sign}{}", format_value(difference.unsigned_abs() as u64))
}

pub fn compute_percent<T: Into<u64>>(part: T, total: T) -> f64 {
    100.0 * part.into() as f64 / total.into().max(1) as f64
}

pub fn format_duration(nanoseconds: u64) -> String {
    let (size, unit) = match nanoseconds {
        ..1_000_000 => (1e3, "µs"),
        1_000_000..1_000_000_000 => (1e6, "ms"),
        _ => (1e9, "s"),
    };
    format!("{} {unit}", format_decimal(nanoseconds as f64 / size))
}

/// `1 thread`, `2 threads`, `2 processes`.
pub fn format_plural(number: u64, noun: &str) -> String {
    let suffix = match number {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{} {noun}{suffix}", format_thousands(number))
}

/// Only a branch that always has the same direction is shown as 0% or 100%.
pub fn format_probability(share: f64) -> String {
    match 100.0 * share {
        percent if percent > 0.0 && percent < 1.0 => "<1%".into(),
        percent if percent > 99.0 && percent < 100.0 => ">99%".into(),
        percent => format!("{percent:.0}%"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The page's tests check the same cases.
    #[test]
    fn matches_shared_number_formats() {
        let cases: serde_json::Value =
            serde_json::from_str(include_str!("../../web/tests/number_formats.json")).unwrap();
        let check_cases = |name: &str, format_value: fn(f64) -> String| {
            for case in cases[name].as_array().unwrap() {
                assert_eq!(format_value(case[0].as_f64().unwrap()), case[1], "{name}");
            }
        };
        check_cases("count", |value| format_thousands(value as u64));
        check_cases("compact", |value| format_compact_number(value as u64));
        check_cases("decimal", format_decimal);
        check_cases("duration", |value| format_duration(value as u64));
        check_cases("probability", format_probability);
    }

    #[test]
    fn formats_sign_of_difference() {
        assert_eq!([-1_000, 0, 7].map(|n| format_signed_number(n, format_thousands)), ["-1,000", "0", "+7"]);
    }
}

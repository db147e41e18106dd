//! Splits a line into fields, and parses numbers with a decimal point or a decimal comma.

/// The number of fields in a row without a score.
pub(super) const MIN_FIELD_COUNT: usize = 6;
/// Just below 2⁵³, up to which an `f64` represents every integer.
const MAX_INTEGER: f64 = 9e15;

/// Detects the separator and splits `line`. Removes quotes, padding and trailing empty fields.
pub(super) fn split_fields(line: &str) -> Vec<&str> {
    let trim_field = |text| str::trim_matches(text, |character: char| character == '"' || character.is_whitespace());
    let split_on = |separator: char| {
        let mut is_quoted = false;
        let is_separator = move |character: char| {
            is_quoted ^= character == '"';
            character == separator && !is_quoted
        };
        line.split(is_separator).map(trim_field).collect::<Vec<_>>()
    };
    let split_on_whitespace = || line.split_whitespace().map(trim_field).collect::<Vec<_>>();
    // The comma has the lowest precedence, because it may be a decimal separator. It is one if whitespace also splits
    // the line into a complete row.
    let mut fields = match [';', '\t', '|', ','].into_iter().find(|&separator| line.contains(separator)) {
        Some(',') if line.contains(' ') && count_numbers(&split_on_whitespace()) >= MIN_FIELD_COUNT => {
            split_on_whitespace()
        }
        Some(separator) => split_on(separator),
        None => split_on_whitespace(),
    };
    fields.truncate(fields.iter().rposition(|text| !text.is_empty()).map_or(0, |last_index| last_index + 1));
    fields
}

pub(super) fn count_numbers(fields: &[&str]) -> usize {
    fields.iter().filter_map(|text| parse_number(text)).count()
}

/// Parses a finite number. It may have a decimal comma or a Unicode minus sign.
pub(super) fn parse_number(text: &str) -> Option<f64> {
    let parse_localised = || text.replace(',', ".").replace('−', "-").parse().ok().filter(|_| !text.ends_with(','));
    text.parse().ok().or_else(parse_localised).filter(|value: &f64| value.is_finite())
}

/// Parses a non-negative integer, which may be in floating-point notation, such as NumPy's `1.000e+00`.
///
/// Both `1,000` and `1.000` could mean a thousand. Only the second is also a common way to write 1, so the first is
/// rejected.
pub(super) fn parse_integer(text: &str) -> Option<u64> {
    let has_thousands_separator = text.rsplit_once(',').is_some_and(|(_, digits)| digits.len() == 3);
    let value = parse_number(text)?;
    (!has_thousands_separator && value.fract() == 0.0 && (0.0..MAX_INTEGER).contains(&value)).then_some(value as u64)
}

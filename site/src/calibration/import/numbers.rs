//! Lists of numbers in calibration files.

use crate::calibration::error::ImportError;

/// Parses numbers that are separated by whitespace, commas, semicolons or square brackets.
pub(super) fn parse_numbers(text: &str) -> Result<Vec<f64>, ImportError> {
    text.split(|character: char| character.is_whitespace() || ",;[]".contains(character))
        .filter(|token| !token.is_empty())
        .map(|token| token.parse().map_err(|_| ImportError::InvalidNumber(token.to_owned())))
        .collect()
}

/// Splits row-major `values` into three rows. Returns `None` unless there are exactly 3 × `COLUMNS` values.
pub(super) fn reshape_to_rows<const COLUMNS: usize>(values: &[f64]) -> Option<[[f64; COLUMNS]; 3]> {
    let (rows, []) = values.as_chunks() else { return None };
    rows.try_into().ok()
}

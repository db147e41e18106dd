//! Encodes numbers, names and messages for the coordinator's outputs.

use axum::body::Bytes;
use serde::Serialize;

/// Rounds metres or seconds for output. No measurement is more precise than a millimetre or a millisecond.
pub fn round_to_thousandths(value: f64) -> f64 {
    // Adding zero turns -0 into 0.
    (value * 1e3).round() / 1e3 + 0.0
}

/// Prefixes `field` with `'` if a spreadsheet would evaluate it as a formula.
pub fn escape_csv_formula(field: &str) -> String {
    if field.starts_with(['=', '+', '-', '@']) { format!("'{field}") } else { field.to_owned() }
}

/// Encodes `name` for a file name or an MQTT topic: each byte outside `[A-Za-z0-9-]` becomes `_` and two hex digits.
pub fn encode_slug(name: &str) -> String {
    let encode_byte = |byte: u8| match byte {
        b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'-' => char::from(byte).to_string(),
        _ => format!("_{byte:02x}"),
    };
    name.bytes().map(encode_byte).collect()
}

pub fn serialise_json_line(message: &impl Serialize) -> Bytes {
    let mut line = serde_json::to_vec(message).expect("messages have only string keys");
    line.push(b'\n');
    line.into()
}

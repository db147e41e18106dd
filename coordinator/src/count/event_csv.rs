//! The CSV columns of an event. The caller prepends its own time columns.

use crossview_proto::coordinator::{EnumName, Event};

use crate::encoding::escape_csv_formula;

pub const EVENT_COLUMNS: [&str; 5] = ["kind", "name", "id", "direction", "dwell_s"];

pub fn format_event_fields(event: &Event) -> [String; EVENT_COLUMNS.len()] {
    [
        event.kind().to_lowercase_name().unwrap_or_default(),
        escape_csv_formula(&event.name),
        event.id.to_string(),
        event.direction().to_lowercase_name().unwrap_or_default(),
        event.dwell_s.map_or_default(|dwell_s| format!("{dwell_s:.3}")),
    ]
}

//! Range checks on node messages, which bound the memory that a node can consume and keep arithmetic finite.

use crossview_proto::coordinator::{Health, Row, Rows};
use crossview_types::PersonId;

pub const MAX_ROWS_PER_FRAME: usize = 2_000;
const MAX_CAMERA_NAME_COUNT: usize = 1_000;
const MAX_STRING_BYTES: usize = 300;
const MAX_DISTANCE_M: f64 = 1e8;
const MAX_SPEED_MPS: f32 = 100.0;

pub fn is_valid_health(health: &Health) -> bool {
    let mut camera_names = health.hears.iter().chain(health.disagreements.iter().map(|report| &report.camera));
    [health.steady_s, health.utc_s].iter().all(|time_s| time_s.is_finite())
        && health.hears.len().max(health.disagreements.len()) <= MAX_CAMERA_NAME_COUNT
        && health.disagreements.iter().all(|report| (0.0..MAX_DISTANCE_M).contains(&report.distance_m))
        && health.address.len() <= MAX_STRING_BYTES
        && camera_names.all(|name| name.len() <= MAX_STRING_BYTES)
}

pub fn is_valid_frame(frame: &Rows) -> bool {
    frame.time_s.is_finite() && frame.rows.len() <= MAX_ROWS_PER_FRAME && frame.rows.iter().all(is_valid_row)
}

fn is_valid_row(row: &Row) -> bool {
    row.id <= PersonId::MAX.0
        && [row.x, row.y, row.sigma_m.into()].iter().all(|value_m| value_m.abs() < MAX_DISTANCE_M)
        && [row.vx, row.vy].iter().all(|value_mps| value_mps.abs() < MAX_SPEED_MPS)
}

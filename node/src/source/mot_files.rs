//! Reads and validates the MOTChallenge files of a recording: `detections` and `first_boxes`.

use std::path::Path;

use crossview_site::{
    file::CameraEntry,
    mot::{self, MotRow},
};
use crossview_types::PersonId;

use super::error::SourceError;

/// Over a month at 30 fps. A larger value is probably a timestamp, and a replay would never reach it.
const MAX_FRAME_NUMBER: u64 = 100_000_000;

/// `image_scale` is the number of source pixels per calibration pixel.
pub fn read_detections(path: &Path, entry: &CameraEntry, image_scale: f64) -> Result<Vec<MotRow>, SourceError> {
    let rows = read_rows(path)?;
    entry
        .validate_detections(&rows, image_scale)
        .map_err(|cause| SourceError::ImplausibleDetections { path: path.to_owned(), cause })?;
    Ok(rows)
}

pub fn read_first_boxes(path: &Path) -> Result<Vec<MotRow>, SourceError> {
    let rows = read_rows(path)?;
    match rows.iter().find(|row| row.id.is_none_or(|id| PersonId(id) > PersonId::MAX)) {
        Some(row) => Err(SourceError::InvalidFirstBoxId { path: path.to_owned(), frame: row.frame }),
        None => Ok(rows),
    }
}

/// `rows` must be sorted by frame.
pub fn iter_frame_rows(rows: &[MotRow], frame_number: u64) -> impl Iterator<Item = &MotRow> {
    let start_index = rows.partition_point(|row| row.frame < frame_number);
    rows[start_index..].iter().take_while(move |row| row.frame == frame_number)
}

fn read_rows(path: &Path) -> Result<Vec<MotRow>, SourceError> {
    let rows = mot::read_rows(path)?;
    match rows.last() {
        Some(&MotRow { frame, .. }) if frame > MAX_FRAME_NUMBER => {
            Err(SourceError::FrameNumberTooLarge { path: path.to_owned(), frame, limit: MAX_FRAME_NUMBER })
        }
        _ => Ok(rows),
    }
}

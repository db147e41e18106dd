//! Resamples a camera's CSV file at arbitrary times.

use std::{
    iter::Peekable,
    path::{Path, PathBuf},
};

use crossview_coordinator::merge::NodeEstimate;
use crossview_geometry::select_median;
use crossview_proto::camera_csv::{self, CameraCsvRow, CameraCsvRows};
use fs_err::File;

use super::error::RunError;

/// For how many nominal frame intervals a frame's rows remain valid if the next frame is late.
const MAX_HOLD_INTERVALS: f64 = 4.0;
/// The frame rate is measured over at most this many rows from the start of the file.
const MAX_FPS_SAMPLE_ROW_COUNT: usize = 100_000;

pub(super) struct CameraCsvResampler {
    path: PathBuf,
    rows: Peekable<CameraCsvRows<File>>,
    frame_interval_s: f64,
    /// The rows of the latest frame, or none if that frame has expired.
    current_rows: Vec<CameraCsvRow>,
}

impl CameraCsvResampler {
    pub fn open(path: PathBuf, fps: f64) -> Result<Self, RunError> {
        let rows = camera_csv::parse_rows(File::open(&path)?).peekable();
        Ok(Self { path, rows, frame_interval_s: 1.0 / fps, current_rows: Vec::new() })
    }

    /// Returns the earliest time at which there may be rows, so that the caller can skip empty periods, or `None` at
    /// the end of the file. An invalid row counts as time 0, so that `advance_to_time` reaches and reports it.
    pub fn peek_earliest_time_s(&mut self) -> Option<f64> {
        let next_time_s = self.rows.peek().map(|row| row.as_ref().map_or(0.0, |row| row.time_s));
        self.current_rows.first().map(|row| row.time_s).or(next_time_s)
    }

    /// Makes the latest frame at or before `time_s` current, unless it has expired by then.
    pub fn advance_to_time(&mut self, time_s: f64) -> Result<(), RunError> {
        while let Some(row) = self.rows.next_if(|row| !row.as_ref().is_ok_and(|row| row.time_s > time_s)) {
            let row = row.map_err(|cause| RunError::CameraCsv { path: self.path.clone(), cause })?;
            if self
                .current_rows
                .first()
                .is_some_and(|current| (current.frame_number, current.time_s) != (row.frame_number, row.time_s))
            {
                self.current_rows.clear();
            }
            self.current_rows.push(row);
        }
        // A frame without tracks has no row, so the next frame is known to be late only if the next row belongs to it.
        let next_row = self.rows.peek().and_then(|row| row.as_ref().ok());
        let has_expired = |current: &CameraCsvRow| {
            let is_next_frame_pending = next_row.is_some_and(|next| next.frame_number == current.frame_number + 1);
            let hold_intervals = if is_next_frame_pending { MAX_HOLD_INTERVALS } else { 1.0 };
            time_s >= current.time_s + hold_intervals * self.frame_interval_s
        };
        if self.current_rows.first().is_some_and(has_expired) {
            self.current_rows.clear();
        }
        Ok(())
    }

    /// Extrapolates the current rows to `time_s` at constant velocity: p + v (`time_s` − t).
    pub fn extrapolate_estimates(&self, camera_index: usize, time_s: f64) -> impl Iterator<Item = NodeEstimate<usize>> {
        self.current_rows.iter().map(move |row| {
            let elapsed_s = time_s - row.time_s;
            NodeEstimate {
                camera: camera_index,
                id: row.id,
                position: [row.x + row.vx * elapsed_s, row.y + row.vy * elapsed_s].into(),
                velocity_mps: [row.vx, row.vy],
                sigma_m: row.sigma_m,
                update_source: row.update_source,
            }
        })
    }
}

/// Returns the median frame rate between consecutive rows, or `None` if the file has fewer than two frames.
pub(super) fn measure_fps(path: &Path) -> Option<f64> {
    let records = camera_csv::parse_rows(File::open(path).ok()?);
    let rows: Vec<CameraCsvRow> = records.map_while(Result::ok).take(MAX_FPS_SAMPLE_ROW_COUNT).collect();
    let mut rates_hz: Vec<_> = rows
        .array_windows()
        .filter(|[previous, next]| next.frame_number > previous.frame_number && next.time_s > previous.time_s)
        .map(|[previous, next]| (next.frame_number - previous.frame_number) as f64 / (next.time_s - previous.time_s))
        .collect();
    select_median(&mut rates_hz)
}

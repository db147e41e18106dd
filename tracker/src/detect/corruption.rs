//! Detects video that was corrupted in transmission, which decoders output without an error.
//!
//! A lost packet turns whole image rows into foreground in one frame, whereas people fill a row gradually.

use std::ops::Range;

use super::{foreground::ForegroundMask, grid::CellGrid};

/// A row is corrupted while its foreground fraction exceeds that of the last valid frame by more than this.
const MAX_FOREGROUND_INCREASE: f32 = 0.4;
/// Fewer corrupted rows than this are attributed to camera shake at a long horizontal edge.
const MIN_CORRUPTED_ROWS: usize = 3;
/// Corruption partly affects this many rows on each side of those that it fills.
const BAND_MARGIN_ROWS: usize = 3;
/// A band of more than this fraction of the rows invalidates the whole frame.
const MAX_BAND_FRACTION: f32 = 0.15;
/// Corruption ends at the next key frame. A change that lasts longer than this is part of the scene.
const MAX_CORRUPTION_DURATION_S: f32 = 4.0;
/// Corruption detection is disabled for this long, because a crowd that leaves its first-frame positions also fills
/// rows at once.
const WARM_UP_S: f32 = 1.0;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum FrameIntegrity {
    Valid,
    /// The indices of the corrupted cells, which are whole rows.
    CorruptedBand(Range<usize>),
    Corrupted,
    /// Over half of the rows still differ after `MAX_CORRUPTION_DURATION_S`: the camera moved or the scene changed.
    SceneChange,
}

#[derive(Debug, Default)]
pub(super) struct CorruptionDetector {
    /// The number of foreground cells in each row of the last valid frame.
    baseline_counts: Vec<u16>,
    current_counts: Vec<u16>,
    model_age_s: f32,
    corruption_duration_s: f32,
}

impl CorruptionDetector {
    pub fn classify_frame(&mut self, grid: &CellGrid, foreground_levels: &[u8], elapsed_s: f32) -> FrameIntegrity {
        let count_foreground =
            |row: &[u8]| row.iter().map(|&level| u16::from(level >= ForegroundMask::THRESHOLD)).sum::<u16>();
        self.current_counts.clear();
        self.current_counts.extend(foreground_levels.chunks_exact(grid.width).map(count_foreground));
        self.model_age_s += elapsed_s;
        let band = self.find_corrupted_rows(grid).filter(|_| self.model_age_s > WARM_UP_S);
        self.corruption_duration_s = if band.is_some() { self.corruption_duration_s + elapsed_s } else { 0.0 };
        match band {
            Some(rows) if self.corruption_duration_s <= MAX_CORRUPTION_DURATION_S => {
                match rows.len() as f32 > MAX_BAND_FRACTION * grid.height as f32 {
                    true => FrameIntegrity::Corrupted,
                    false => FrameIntegrity::CorruptedBand(rows.start * grid.width..rows.end * grid.width),
                }
            }
            Some(rows) if rows.len() > grid.height / 2 => FrameIntegrity::SceneChange,
            _ => {
                self.baseline_counts.clone_from(&self.current_counts);
                FrameIntegrity::Valid
            }
        }
    }

    fn find_corrupted_rows(&self, grid: &CellGrid) -> Option<Range<usize>> {
        let is_corrupted = |&row: &usize| {
            f32::from(self.current_counts[row].saturating_sub(self.baseline_counts[row]))
                > MAX_FOREGROUND_INCREASE * grid.width as f32
        };
        let mut rows = (0..self.baseline_counts.len()).filter(is_corrupted);
        let (first, last) = (rows.next()?, rows.skip(MIN_CORRUPTED_ROWS - 2).last()?);
        Some(first.saturating_sub(BAND_MARGIN_ROWS)..(last + 1 + BAND_MARGIN_ROWS).min(grid.height))
    }
}

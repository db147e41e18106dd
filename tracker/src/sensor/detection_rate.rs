//! The learned detection rate of each region of one camera's image.
//!
//! Static occluders, such as pillars and walls, are not in the calibration. Without this map, every miss behind one
//! would lower the existence probability of a person whom the other cameras detect.

use crossview_geometry::PixelBox;

const COLUMN_COUNT: usize = 16;
const ROW_COUNT: usize = 9;
/// The weight of the prior that a cell is unobstructed, in independent frames.
const PRIOR_FRAME_COUNT: f64 = 15.0;
/// Upper bound on a cell's total weight, in independent frames.
const MAX_FRAME_COUNT: f64 = 200.0;
/// A cell with this fraction of its expected detections counts as unobstructed, since detectors differ by that much.
const UNOBSTRUCTED_RATE: f64 = 0.7;

/// A grid over the image, indexed by the bottom centre of a box.
#[derive(Clone, Debug)]
pub(super) struct DetectionRateMap([DetectionCounts; COLUMN_COUNT * ROW_COUNT]);

#[derive(Clone, Copy, Debug)]
struct DetectionCounts {
    observed: f64,
    expected: f64,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct DetectionCellIndex(usize);

impl DetectionCellIndex {
    pub fn from_bounds(bounds: &PixelBox, image_bounds: &PixelBox) -> Self {
        let to_index = |fraction: f64, count: usize| ((fraction * count as f64) as usize).min(count - 1);
        let row = to_index(bounds.get_bottom() / image_bounds.height, ROW_COUNT);
        let column = to_index(bounds.get_centre().x / image_bounds.width, COLUMN_COUNT);
        Self(row * COLUMN_COUNT + column)
    }
}

impl Default for DetectionRateMap {
    fn default() -> Self {
        Self([DetectionCounts { observed: PRIOR_FRAME_COUNT, expected: PRIOR_FRAME_COUNT }; _])
    }
}

impl DetectionRateMap {
    /// From 0 in a cell with no detections to 1 in an unobstructed cell.
    pub fn get_relative_detection_rate(&self, cell_index: DetectionCellIndex) -> f64 {
        let DetectionCounts { observed, expected } = self.0[cell_index.0];
        (observed / expected / UNOBSTRUCTED_RATE).min(1.0)
    }

    /// Counts one target, for which the detection probability without this map is `nominal_probability`.
    pub fn update_cell(
        &mut self,
        cell_index: DetectionCellIndex,
        nominal_probability: f64,
        is_detected: bool,
        weight: f64,
    ) {
        let counts = &mut self.0[cell_index.0];
        let decay = (MAX_FRAME_COUNT / counts.expected).min(1.0);
        counts.observed = counts.observed * decay + weight * f64::from(is_detected);
        counts.expected = counts.expected * decay + weight * nominal_probability;
    }
}

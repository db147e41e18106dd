//! Estimates the ratio of measured to calibrated person height, as a function of image position.
//!
//! A homography determines the ground plane but only approximates the vertical scale, so that is measured from people
//! who are isolated in the image.

use crossview_geometry::select_median;
use nalgebra::{Matrix3, Vector3};

use super::{foreground::ForegroundMask, grid::CellWindow, silhouette::Silhouette};
use crate::lanes::approximate_exp;

/// The image is divided into regions of bounded weight, so that a position where people wait cannot dominate the fit.
const REGIONS_PER_AXIS: usize = 6;
/// The length of each region's ring buffer. Its median rejects groups that were measured as one person.
const MAX_REGION_OBSERVATIONS: usize = 24;
/// The ridge penalties on the intercept and the x and y slopes: the calibration's weight, in observations.
const RIDGE_PENALTIES: [f32; 3] = [6.0, 1.0, 1.0];
/// Bounds the ratio and its reciprocal. No calibration is wrong by this factor, so such observations are outliers.
const MAX_FACTOR: f32 = 1.7;
/// A row is part of a body if it has this width of foreground within `BODY_HALF_WIDTH_M` of the body's axis.
const MIN_ROW_WIDTH_M: f32 = 0.07;
const BODY_HALF_WIDTH_M: f32 = 0.4;
/// A person is isolated if the foreground in a margin this wide around the body is under `MAX_CLUTTER_FRACTION` of the
/// silhouette's maximum gain.
const CLEARANCE_M: f32 = 0.2;
const MAX_CLUTTER_FRACTION: f32 = 0.06;

/// The coefficients β of ln(measured height / calibrated height) = β · (1, x, y), where the foot position (x, y) is
/// normalised to [−1, 1] over the image.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct HeightCorrection(Vector3<f32>);

impl HeightCorrection {
    pub fn compute_factor(&self, [x, y]: [f32; 2]) -> f32 {
        let log_factor = self.0.dot(&Vector3::new(1.0, x.clamp(-1.0, 1.0), y.clamp(-1.0, 1.0)));
        approximate_exp(log_factor).clamp(1.0 / MAX_FACTOR, MAX_FACTOR)
    }

    /// Returns ∂ ln(factor) / ∂y.
    pub fn get_vertical_gradient(&self) -> f32 {
        self.0.z
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Region {
    log_factors: [f32; MAX_REGION_OBSERVATIONS],
    observation_count: usize,
}

#[derive(Debug, Default)]
pub(super) struct HeightCorrectionEstimator {
    regions: [[Region; REGIONS_PER_AXIS]; REGIONS_PER_AXIS],
}

impl HeightCorrectionEstimator {
    /// Records `factor`, the measured / calibrated height of a person at the normalised `foot_position`.
    pub fn add_observation(&mut self, foot_position: [f32; 2], factor: f32) {
        if (1.0 / MAX_FACTOR..MAX_FACTOR).contains(&factor) {
            let [column, row] = foot_position.map(|coordinate| {
                (((coordinate + 1.0) / 2.0 * REGIONS_PER_AXIS as f32) as usize).min(REGIONS_PER_AXIS - 1)
            });
            let region = &mut self.regions[row][column];
            region.log_factors[region.observation_count % MAX_REGION_OBSERVATIONS] = factor.ln();
            region.observation_count += 1;
        }
    }

    /// Weighted ridge regression: β = (diag(`RIDGE_PENALTIES`) + Σ n t tᵀ)⁻¹ Σ n m t, over regions with centre
    /// t = (1, x, y), n observations and median log factor m.
    pub fn fit_correction(&self) -> HeightCorrection {
        let (mut normal_matrix, mut right_hand_side) =
            (Matrix3::from_diagonal(&RIDGE_PENALTIES.into()), Vector3::zeros());
        let compute_centre = |index: usize| (2 * index + 1) as f32 / REGIONS_PER_AXIS as f32 - 1.0;
        for (index, mut region) in self.regions.as_flattened().iter().copied().enumerate() {
            let count = region.observation_count.min(MAX_REGION_OBSERVATIONS);
            let Some(median) = select_median(&mut region.log_factors[..count]) else { continue };
            let regressors =
                Vector3::new(1.0, compute_centre(index % REGIONS_PER_AXIS), compute_centre(index / REGIONS_PER_AXIS));
            normal_matrix += count as f32 * regressors * regressors.transpose();
            right_hand_side += count as f32 * median * regressors;
        }
        HeightCorrection(normal_matrix.try_inverse().unwrap_or_default() * right_hand_side)
    }
}

/// Returns the top and bottom of the foreground at `silhouette`, if it is isolated and clear of the image border.
pub(super) fn measure_isolated_extent(silhouette: &Silhouette, foreground: &ForegroundMask) -> Option<[f32; 2]> {
    let grid = foreground.grid;
    let sum_foreground = |window: CellWindow| {
        let levels = grid.iter_row_spans(window).flat_map(|span| &foreground.levels[span]);
        levels.map(|&level| u32::from(level)).sum::<u32>() as f32 / 255.0
    };
    let get_column_range = |half_width_m: f32| {
        [
            silhouette.centre_x - half_width_m * silhouette.cells_per_metre,
            silhouette.centre_x + half_width_m * silhouette.cells_per_metre,
        ]
    };
    let (body_columns, padded_columns) =
        (get_column_range(BODY_HALF_WIDTH_M), get_column_range(BODY_HALF_WIDTH_M + CLEARANCE_M));
    let is_empty = |&row: &usize| {
        sum_foreground(grid.get_window(body_columns, [row as f32, row as f32 + 1.0]))
            < MIN_ROW_WIDTH_M * silhouette.cells_per_metre
    };
    let centre_row = (((silhouette.top + silhouette.bottom) / 2.0) as usize).min(grid.height);
    let extent =
        [(0..centre_row).rev().find(is_empty)? + 1, (centre_row..grid.height).find(is_empty)?].map(|row| row as f32);

    let clearance = CLEARANCE_M * silhouette.cells_per_metre;
    let clutter = sum_foreground(grid.get_window(padded_columns, [extent[0] - clearance, extent[1] + clearance]))
        - sum_foreground(grid.get_window(body_columns, extent));
    let is_inside = padded_columns[0] > 0.0 && padded_columns[1] < grid.width as f32;
    (is_inside && clutter < MAX_CLUTTER_FRACTION * silhouette.compute_max_gain()).then_some(extent)
}

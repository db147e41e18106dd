//! Mean shift on the confidence maps, which gives the state estimate ν of equation 10.
//!
//! Started from the prediction, mean shift converges on the nearest local mode, such as one leg or an adjacent person.
//! So a silhouette kernel is first evaluated at every candidate, and mean shift starts from the best one.
//!
//! A candidate is (x, h, y), in cells: the column offset x, the row offset y of the feet, and the head residual h, for
//! which the head's row offset is `head_motion_ratio` × y + h. Its log-posterior is
//!
//! ```text
//! L = κ Σ (1 − occlusion) (confidence − c₀ − c₁ × farther_target × foreground)
//!     − ½ (x / σx)² − ½ (y / σy)² − ½ (h / σh)²
//! ```
//!
//! where the sum is over the cells of the candidate's silhouette.

use std::{array, mem, ops::Range};

use multiversion::multiversion;

use super::{
    grid::{
        BAND_COUNT, BAND_EDGES, BAND_HALF_WIDTHS, BODY_ROWS, ConfidenceMaps, GRID_COLUMNS, GRID_ROWS, GridPlane,
        HEAD_ROW, get_band_rows,
    },
    patch::FeaturePatch,
};
use crate::lanes::approximate_exp;

/// The search radius in cells: about half a metre horizontally, and the limit of the grid vertically.
const MAX_COLUMN_OFFSET: usize = 9;
const MAX_ROW_OFFSET: usize = 6;
/// The largest head residual, in rows.
const MAX_HEAD_RESIDUAL: usize = 2;
const COLUMN_OFFSET_COUNT: usize = 2 * MAX_COLUMN_OFFSET + 1;
const ROW_OFFSET_COUNT: usize = 2 * MAX_ROW_OFFSET + 1;
const HEAD_RESIDUAL_COUNT: usize = 2 * MAX_HEAD_RESIDUAL + 1;
/// `COLUMN_OFFSET_COUNT`, rounded up to a whole number of SIMD vectors.
const PADDED_COLUMN_COUNT: usize = 24;

/// c₀: the confidence at which a cell does not change the log-posterior.
const NEUTRAL_CONFIDENCE: f32 = 0.18;
/// c₁: the increase in c₀ where a farther target also explains the foreground.
const FARTHER_TARGET_PENALTY: f32 = 0.25;
/// κ: the log-likelihood per unit of one cell's confidence. It is small because adjacent cells have correlated errors.
const CELL_LOG_LIKELIHOOD: f32 = 0.13;
/// σh, in rows. Gait moves the head vertically, and a stride extends the box downwards.
const HEAD_RESIDUAL_SIGMA: f32 = 0.5;
/// The radius of mean shift's flat kernel, in cells.
const BANDWIDTH: f32 = 3.0;
const MAX_ITERATIONS: usize = 5;
/// Mean shift has converged when a step in (x, y) is shorter than this, in cells.
const CONVERGENCE_TOLERANCE: f32 = 0.25;

/// A Gaussian prior on the offset of the feet, centred on the grid.
#[derive(Clone, Copy, Debug)]
pub struct SearchPrior {
    /// σx and σy, in cells.
    pub sigma: [f32; 2],
    /// The head's vertical image motion per unit of the feet's: 1 for a very high camera, 0 for one at head height.
    pub head_motion_ratio: f32,
}

/// The mode of the posterior. Offsets are in cells, relative to a target at the centre of the grid.
#[derive(Clone, Copy, Debug, Default)]
pub struct MeanShiftMode {
    pub column_offset: f32,
    pub head_row_offset: f32,
    pub feet_row_offset: f32,
    /// The fraction of the silhouette that is inside the image and unoccluded.
    pub visible_fraction: f32,
    /// ζ (section IV-F): Σ (1 − occlusion) × confidence / Σ (1 − occlusion), over the silhouette.
    pub confidence: f32,
}

/// The rows that `band` can cover within the search radius.
pub fn get_search_rows(band: usize) -> Range<usize> {
    let (rows, radius) = (get_band_rows(band), MAX_ROW_OFFSET + usize::from(band < 2));
    rows.start - radius..rows.end + radius
}

/// The working memory of a search.
#[derive(Clone, Debug)]
pub struct MeanShiftSearch {
    /// The data term of L without κ, summed over all preceding rows. Indexed by band, row and column offset.
    cumulative_sums: [[[f32; PADDED_COLUMN_COUNT]; GRID_ROWS + 2]; BAND_COUNT],
    /// L, indexed by y, h and x.
    log_posterior: [[[f32; PADDED_COLUMN_COUNT]; HEAD_RESIDUAL_COUNT]; ROW_OFFSET_COUNT],
}

impl Default for MeanShiftSearch {
    fn default() -> Self {
        Self { cumulative_sums: [[[0.0; _]; _]; _], log_posterior: [[[0.0; _]; _]; _] }
    }
}

impl MeanShiftSearch {
    pub fn find_mode(
        &mut self,
        confidence_maps: &ConfidenceMaps,
        patch: &FeaturePatch,
        prior: &SearchPrior,
    ) -> MeanShiftMode {
        let peak = compute_log_posterior(self, confidence_maps, patch, prior);
        let [x_index, h_index, y_index] = self.run_mean_shift(peak);
        let (column_offset, feet_row_offset) = (x_index - MAX_COLUMN_OFFSET as f32, y_index - MAX_ROW_OFFSET as f32);
        let head_row_offset = prior.head_motion_ratio * feet_row_offset + h_index - MAX_HEAD_RESIDUAL as f32;
        evaluate_mode(
            confidence_maps,
            patch,
            MeanShiftMode { column_offset, head_row_offset, feet_row_offset, ..MeanShiftMode::default() },
        )
    }

    /// Starts at the candidate whose log-posterior is `peak`, and returns the mode as fractional indices of (x, h, y).
    ///
    /// Each step is m ← Σ wᵢ pᵢ / Σ wᵢ, with wᵢ = exp(Lᵢ − `peak`). The sums are over the candidates pᵢ whose x and y
    /// are both within `BANDWIDTH` of m.
    fn run_mean_shift(&self, peak: f32) -> [f32; 3] {
        let peak_index =
            self.log_posterior.as_flattened().as_flattened().iter().position(|&value| value == peak).unwrap_or(0);
        let mut mode = [
            peak_index % PADDED_COLUMN_COUNT,
            peak_index / PADDED_COLUMN_COUNT % HEAD_RESIDUAL_COUNT,
            peak_index / PADDED_COLUMN_COUNT / HEAD_RESIDUAL_COUNT,
        ]
        .map(|index| index as f32);
        let get_window = |centre: f32, count: usize| {
            (centre - BANDWIDTH).ceil() as usize..((centre + BANDWIDTH) as usize + 1).min(count)
        };
        for _ in 0..MAX_ITERATIONS {
            let (mut weight_sum, mut moment) = (0.0, [0.0; 3]);
            for y_index in get_window(mode[2], ROW_OFFSET_COUNT) {
                for (h_index, values) in self.log_posterior[y_index].iter().enumerate() {
                    for x_index in get_window(mode[0], COLUMN_OFFSET_COUNT) {
                        let weight = approximate_exp(values[x_index] - peak);
                        weight_sum += weight;
                        moment
                            .iter_mut()
                            .zip([x_index, h_index, y_index])
                            .for_each(|(sum, index)| *sum += weight * index as f32);
                    }
                }
            }
            let previous = mem::replace(&mut mode, moment.map(|sum| sum / weight_sum));
            if (previous[0] - mode[0]).hypot(previous[2] - mode[2]) < CONVERGENCE_TOLERANCE {
                break;
            }
        }
        mode
    }
}

/// Returns `mode` with its `visible_fraction` and `confidence` set.
fn evaluate_mode(confidence_maps: &ConfidenceMaps, patch: &FeaturePatch, mode: MeanShiftMode) -> MeanShiftMode {
    let centre_column = (GRID_COLUMNS as f32 / 2.0 + mode.column_offset).round() as usize;
    let edges = compute_band_edges(mode.head_row_offset, mode.feet_row_offset).map(|edge| edge.round() as usize);
    let (mut area, mut visible_area, mut confidence) = (0, 0.0, 0.0);
    for (band, half_width) in BAND_HALF_WIDTHS.into_iter().enumerate() {
        for row in edges[band].max(get_search_rows(band).start)..edges[band + 1].min(get_search_rows(band).end) {
            for cell in row * GRID_COLUMNS + centre_column - half_width..row * GRID_COLUMNS + centre_column + half_width
            {
                area += 1;
                visible_area += 1.0 - patch.occlusion_mask[cell];
                confidence += (1.0 - patch.occlusion_mask[cell]) * confidence_maps[band][cell];
            }
        }
    }
    MeanShiftMode {
        visible_fraction: visible_area / area as f32,
        confidence: confidence / visible_area.max(1.0),
        ..mode
    }
}

/// The fractional rows of the band boundaries, for the given row offsets of the head and feet.
#[inline(always)]
fn compute_band_edges(head_row_offset: f32, feet_row_offset: f32) -> [f32; BAND_COUNT + 1] {
    let scale = 1.0 + (feet_row_offset - head_row_offset) / BODY_ROWS as f32;
    BAND_EDGES.map(|edge| (HEAD_ROW as f32 + head_row_offset + edge as f32 * scale).clamp(0.0, GRID_ROWS as f32))
}

/// Computes the log-posterior L of every candidate, and returns its maximum.
#[multiversion(targets("x86_64+avx2"))]
fn compute_log_posterior(
    search: &mut MeanShiftSearch,
    confidence_maps: &ConfidenceMaps,
    patch: &FeaturePatch,
    prior: &SearchPrior,
) -> f32 {
    for band in 0..BAND_COUNT {
        compute_cumulative_sums(&mut search.cumulative_sums[band], band, &confidence_maps[band], patch);
    }
    let compute_penalty = |offset: f32, sigma: f32| 0.5 * (offset / sigma) * (offset / sigma);
    let column_penalties: [f32; PADDED_COLUMN_COUNT] = array::from_fn(|lane| match lane {
        ..COLUMN_OFFSET_COUNT => compute_penalty(lane as f32 - MAX_COLUMN_OFFSET as f32, prior.sigma[0]),
        _ => f32::INFINITY,
    });
    let mut peaks = [f32::MIN; PADDED_COLUMN_COUNT];
    for (y_index, residual_rows) in search.log_posterior.iter_mut().enumerate() {
        let feet_row_offset = y_index as f32 - MAX_ROW_OFFSET as f32;
        for (h_index, log_posterior) in residual_rows.iter_mut().enumerate() {
            let head_residual = h_index as f32 - MAX_HEAD_RESIDUAL as f32;
            let edges = compute_band_edges(prior.head_motion_ratio * feet_row_offset + head_residual, feet_row_offset);
            let row_penalty =
                compute_penalty(feet_row_offset, prior.sigma[1]) + compute_penalty(head_residual, HEAD_RESIDUAL_SIGMA);
            let mut values = column_penalties.map(|column_penalty| -column_penalty - row_penalty);
            for (band, cumulative_sums) in search.cumulative_sums.iter().enumerate() {
                for (edge, sign) in [(edges[band], -CELL_LOG_LIKELIHOOD), (edges[band + 1], CELL_LOG_LIKELIHOOD)] {
                    let (row, fraction) = (edge as usize, edge.fract());
                    for ((value, above), below) in
                        values.iter_mut().zip(&cumulative_sums[row]).zip(&cumulative_sums[row + 1])
                    {
                        *value += sign * (above + fraction * (below - above));
                    }
                }
            }
            peaks.iter_mut().zip(values).for_each(|(peak, value)| *peak = peak.max(value));
            *log_posterior = values;
        }
    }
    peaks.into_iter().fold(f32::MIN, f32::max)
}

/// Computes one band's cumulative sums, so that its data term for any row range is the difference of two of them.
#[inline(always)]
fn compute_cumulative_sums(
    cumulative_sums: &mut [[f32; PADDED_COLUMN_COUNT]; GRID_ROWS + 2],
    band: usize,
    confidence: &GridPlane,
    patch: &FeaturePatch,
) {
    let (mut running_sums, mut cell_scores) = ([0.0; PADDED_COLUMN_COUNT], [0.0; GRID_COLUMNS + 8]);
    for (row, sum) in cumulative_sums.iter_mut().enumerate() {
        *sum = running_sums;
        if !get_search_rows(band).contains(&row) {
            continue;
        }
        for (cell_score, cell) in cell_scores.iter_mut().zip(row * GRID_COLUMNS..(row + 1) * GRID_COLUMNS) {
            let neutral =
                NEUTRAL_CONFIDENCE + FARTHER_TARGET_PENALTY * patch.farther_target_mask[cell] * patch.foreground[cell];
            *cell_score = (1.0 - patch.occlusion_mask[cell]) * (confidence[cell] - neutral);
        }
        let first_column = GRID_COLUMNS / 2 - MAX_COLUMN_OFFSET - BAND_HALF_WIDTHS[band];
        for column in first_column..first_column + 2 * BAND_HALF_WIDTHS[band] {
            running_sums
                .iter_mut()
                .zip(&cell_scores[column..][..PADDED_COLUMN_COUNT])
                .for_each(|(sum, cell_score)| *sum += cell_score);
        }
    }
}

#[cfg(test)]
mod tests {
    use crossview_geometry::PixelBox;

    use super::{super::grid::SamplingGrid, *};

    const WIDE_PRIOR: SearchPrior = SearchPrior { sigma: [8.0; 2], head_motion_ratio: 1.0 };

    fn build_grid(left: f64, top: f64) -> SamplingGrid {
        SamplingGrid { body_bounds: PixelBox { left, top, width: 12.0, height: 32.0 }, shear: 0.0 }
    }

    /// Searches confidence maps that contain `silhouettes`, each with the given confidence.
    fn search_silhouettes(silhouettes: &[(SamplingGrid, f32)], patch: &FeaturePatch) -> MeanShiftMode {
        let mut confidence_maps = [[0.0; _]; _];
        for plane in &mut confidence_maps {
            silhouettes.iter().for_each(|(other, confidence)| {
                build_grid(0.0, 0.0).rasterise_silhouette(plane, other, 0.0, *confidence)
            });
        }
        MeanShiftSearch::default().find_mode(&confidence_maps, patch, &WIDE_PRIOR)
    }

    #[test]
    fn mode_has_sub_cell_accuracy() {
        for (dx, dy) in [(0.0, 0.0), (6.5, -4.0), (-7.3, 3.0)] {
            let mode = search_silhouettes(&[(build_grid(dx, dy), 1.0)], &FeaturePatch::default());
            let errors =
                [mode.column_offset - dx as f32, mode.head_row_offset - dy as f32, mode.feet_row_offset - dy as f32];
            assert!(errors.iter().all(|error| error.abs() < 0.6), "{mode:?}");
            assert!(mode.confidence > 0.9 && mode.visible_fraction == 1.0, "{mode:?}");
        }
    }

    #[test]
    fn stronger_mode_is_preferred_to_nearer_one() {
        let mode =
            search_silhouettes(&[(build_grid(-3.0, 0.0), 0.4), (build_grid(8.0, 0.0), 1.0)], &FeaturePatch::default());
        assert!((mode.column_offset - 8.0).abs() < 0.5, "{mode:?}");
    }

    #[test]
    fn occluder_does_not_attract_mode() {
        let mut patch = FeaturePatch::default();
        build_grid(0.0, 0.0).rasterise_silhouette(&mut patch.occlusion_mask, &build_grid(-3.0, 0.0), 0.0, 1.0);
        let mode = search_silhouettes(&[(build_grid(-3.0, 0.0), 1.0), (build_grid(3.0, 0.0), 0.8)], &patch);
        assert!((mode.column_offset - 3.0).abs() < 1.0 && (0.5..0.85).contains(&mode.visible_fraction), "{mode:?}");
    }
}

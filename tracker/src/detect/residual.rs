//! The foreground that the current silhouettes leave unexplained, and the score of a further silhouette against it.
//!
//! With f a cell's foreground level / 255 and c its coverage / `FULL_COVERAGE`, summed over a silhouette's rectangles:
//!
//! ```text
//! gain             = Σ (foreground_gain R − background_cost B)
//! max_visible_gain = Σ foreground_gain (R + B)
//! R = Σ f max(1 − c, 0),   B = Σ (1 − f),   over the rectangle's cells
//! ```

use std::ops::Range;

use multiversion::multiversion;
use wide::f32x4;

use super::{
    foreground::ForegroundMask,
    grid::{CellGrid, CellWindow},
    silhouette::{Silhouette, SilhouetteRectangle},
};

/// The fixed-point coverage at which a cell is fully explained.
const FULL_COVERAGE: i16 = 16;

/// Both values are weighted areas, in cells.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct SilhouetteScore {
    pub gain: f32,
    /// The gain if every unoccluded cell inside the image were foreground.
    pub max_visible_gain: f32,
}

#[derive(Debug, Default)]
pub(super) struct ResidualForeground {
    grid: CellGrid,
    /// For each cell, `FULL_COVERAGE` × the total `foreground_gain` of the rectangles that cover it.
    coverage: Vec<i16>,
    window: CellWindow,
    /// The integral image (summed-area table) of `[R, B]` over `window`, scaled by 255 × `FULL_COVERAGE`.
    integral_image: Vec<[f32; 2]>,
    /// Scratch space for `find_residual_windows`.
    column_counts: Vec<u8>,
    /// Scratch space for `accumulate_integral_image`.
    packed_row: Vec<u64>,
}

impl ResidualForeground {
    pub fn reset(&mut self, grid: CellGrid) {
        self.grid = grid;
        self.coverage.clear();
        self.coverage.resize(grid.get_cell_count(), 0);
    }

    /// Marks the cells under `silhouette` as explained.
    pub fn add_silhouette(&mut self, silhouette: &Silhouette) {
        self.add_coverage(silhouette, 1);
    }

    pub fn remove_silhouette(&mut self, silhouette: &Silhouette) {
        self.add_coverage(silhouette, -1);
    }

    fn add_coverage(&mut self, silhouette: &Silhouette, sign: i16) {
        for SilhouetteRectangle { columns, rows, foreground_gain, .. } in silhouette.iter_rectangles() {
            let increment = sign * (foreground_gain * f32::from(FULL_COVERAGE)).round() as i16;
            for span in self.grid.iter_row_spans(self.grid.get_window(columns.map(f32::round), rows.map(f32::round))) {
                self.coverage[span].iter_mut().for_each(|coverage| *coverage += increment);
            }
        }
    }

    /// Finds the blocks in which at least half of the cells are foreground with no coverage, merges those whose columns
    /// overlap or adjoin, and writes their bounding rectangles to `windows` from left to right.
    pub fn find_residual_windows(&mut self, foreground: &ForegroundMask, windows: &mut Vec<CellWindow>) {
        const BLOCK_SIZE: usize = 4;
        let width = self.grid.width;
        windows.clear();
        let bands = foreground.levels.chunks(BLOCK_SIZE * width).zip(self.coverage.chunks(BLOCK_SIZE * width));
        for (top, (levels, coverage)) in (0..).step_by(BLOCK_SIZE).zip(bands) {
            self.column_counts.clear();
            self.column_counts.resize(width, 0);
            for (levels, coverage) in levels.chunks(width).zip(coverage.chunks(width)) {
                for ((count, &level), &coverage) in self.column_counts.iter_mut().zip(levels).zip(coverage) {
                    *count += u8::from((level >= ForegroundMask::THRESHOLD) & (coverage == 0));
                }
            }
            let blocks = (0..).step_by(BLOCK_SIZE).zip(self.column_counts.as_chunks::<BLOCK_SIZE>().0);
            let dense_blocks =
                blocks.filter(|(_, block)| usize::from(block.iter().sum::<u8>()) >= BLOCK_SIZE * BLOCK_SIZE / 2);
            windows.extend(
                dense_blocks
                    .map(|(left, _)| CellWindow { columns: left..left + BLOCK_SIZE, rows: top..top + BLOCK_SIZE }),
            );
        }
        windows.sort_unstable_by_key(|block| block.columns.start);
        windows.dedup_by(|block, previous| {
            let is_adjacent = block.columns.start <= previous.columns.end;
            if is_adjacent {
                *previous = previous.compute_union(block);
            }
            is_adjacent
        });
    }

    /// Prepares `score_silhouette` and `has_residual_foreground` for silhouettes in `window`, at the current coverage.
    pub fn build_integral_image(&mut self, foreground: &ForegroundMask, window: CellWindow) {
        let stride = window.columns.len() + 1;
        self.integral_image.resize(stride * (window.rows.len() + 1), [0.0; 2]);
        self.integral_image[..stride].fill([0.0; 2]);
        accumulate_integral_image(
            self.grid.iter_row_spans(window.clone()),
            &foreground.levels,
            &self.coverage,
            &mut self.packed_row,
            &mut self.integral_image,
        );
        self.window = window;
    }

    pub fn score_silhouette(&self, silhouette: &Silhouette) -> SilhouetteScore {
        if self.window.columns.is_empty() || self.window.rows.is_empty() {
            return SilhouetteScore::default();
        }
        let CellWindow { columns, rows } = &self.window;
        let to_lanes = |x: usize, y: usize| f32x4::from_array([x, x, y, y].map(|cells| cells as i32 as f32));
        let (origin, size) = (to_lanes(columns.start, rows.start), to_lanes(columns.len(), rows.len()));
        let mut score = SilhouetteScore::default();
        for SilhouetteRectangle { columns: [left, right], rows: [top, bottom], foreground_gain, background_cost } in
            silhouette.iter_rectangles()
        {
            let edges = (f32x4::from_array([left, right, top, bottom]) - origin).max(f32x4::ZERO).fast_min(size);
            let [residual, background] =
                self.sum_rectangle(edges, size).map(|sum| sum / (255.0 * f32::from(FULL_COVERAGE)));
            score = SilhouetteScore {
                gain: score.gain + foreground_gain * residual - background_cost * background,
                max_visible_gain: score.max_visible_gain + foreground_gain * (residual + background),
            };
        }
        score
    }

    /// A cheap test that rejects most candidates: whether more than `MIN_RESIDUAL_FRACTION` of a strip along the axis
    /// of `silhouette` is unexplained foreground.
    pub fn has_residual_foreground(&self, silhouette: &Silhouette) -> bool {
        const HALF_WIDTH_M: f32 = 0.2;
        const MIN_RESIDUAL_FRACTION: f32 = 0.25;
        let CellWindow { columns, rows } = &self.window;
        let to_index =
            |coordinate: f32, span: &Range<usize>| (coordinate as usize).clamp(span.start, span.end) - span.start;
        let half_width = HALF_WIDTH_M * silhouette.cells_per_metre;
        let (left, right) = (
            to_index(silhouette.centre_x - half_width, columns),
            to_index(silhouette.centre_x + half_width + 1.0, columns),
        );
        let (top, bottom) = (to_index(silhouette.top, rows), to_index(silhouette.bottom, rows));
        let get_sum = |column: usize, row: usize| self.integral_image[row * (columns.len() + 1) + column][0];
        let residual = get_sum(right, bottom) - get_sum(left, bottom) - get_sum(right, top) + get_sum(left, top);
        residual
            > MIN_RESIDUAL_FRACTION * 255.0 * f32::from(FULL_COVERAGE) * ((right - left) * (bottom - top)).max(1) as f32
    }

    /// Returns the scaled `[R, B]` within `edges` (left, right, top, bottom, relative to the window), by bilinear
    /// interpolation of the integral image.
    #[inline(always)]
    fn sum_rectangle(&self, edges: f32x4, size: f32x4) -> [f32; 2] {
        let cells = edges.fast_min(size - f32x4::ONE).fast_trunc_int();
        let [left, right, top, bottom] = cells.to_array().map(|cell| cell as u32 as usize);
        let [left_fraction, right_fraction, top_fraction, bottom_fraction] = (edges - cells.round_float()).to_array();
        let stride = self.window.columns.len() + 1;
        // The lanes are R and B at the top edge, then R and B at the bottom edge.
        let interpolate_columns = |row_offset: usize, column: usize, fraction: f32| {
            let get_column_pair = |row: usize| {
                *self.integral_image[(row + row_offset) * stride + column..]
                    .first_chunk()
                    .expect("the edges are clamped to the window")
            };
            let ([[r0, b0], [r1, b1]], [[r2, b2], [r3, b3]]) = (get_column_pair(top), get_column_pair(bottom));
            let (this_column, next_column) = (f32x4::from_array([r0, b0, r2, b2]), f32x4::from_array([r1, b1, r3, b3]));
            this_column + (next_column - this_column) * fraction
        };
        let row_fractions = f32x4::from_array([top_fraction, top_fraction, bottom_fraction, bottom_fraction]);
        let this_row = interpolate_columns(0, right, right_fraction) - interpolate_columns(0, left, left_fraction);
        let next_row = interpolate_columns(1, right, right_fraction) - interpolate_columns(1, left, left_fraction);
        let [top_residual, top_background, bottom_residual, bottom_background] =
            (this_row * (f32x4::ONE - row_fractions) + next_row * row_fractions).to_array();
        [bottom_residual - top_residual, bottom_background - top_background]
    }
}

/// Fills `integral_image` from its second row on. `packed_row` holds R in the low 32 bits and B in the high 32 bits, so
/// both prefix sums take one addition.
#[multiversion(targets("x86_64+avx2"))]
fn accumulate_integral_image(
    spans: impl Iterator<Item = Range<usize>>,
    levels: &[u8],
    coverage: &[i16],
    packed_row: &mut Vec<u64>,
    integral_image: &mut [[f32; 2]],
) {
    for (index, span) in spans.enumerate() {
        let stride = span.len() + 1;
        packed_row.resize(stride, 0);
        for ((packed, &level), &coverage) in packed_row[1..].iter_mut().zip(&levels[span.clone()]).zip(&coverage[span])
        {
            let residual = u32::from(level) * (FULL_COVERAGE - coverage).max(0) as u32;
            *packed = u64::from(residual) | u64::from(u32::from(255 - level) * FULL_COVERAGE as u32) << 32;
        }
        let mut prefix_sum = 0;
        for packed in packed_row.iter_mut() {
            prefix_sum += *packed;
            *packed = prefix_sum;
        }
        let (row_above, row) = integral_image[index * stride..].split_at_mut(stride);
        for ((sum, above), &packed) in row.iter_mut().zip(row_above).zip(packed_row.iter()) {
            *sum = [above[0] + packed as i32 as f32, above[1] + (packed >> 32) as i32 as f32];
        }
    }
}

//! Compensates for exposure, white balance, lamps and clouds by scaling the background to match each image.
//!
//! For the background B and image I, in cell x and channel c, with k = `RATIO_OFFSET`:
//!
//! ```text
//! B'(x, c) = clamp((B(x, c) + k) g(c) h(x) − k, 0, 255)
//! g(c)     = median over background cells of (I(x, c) + k) / (B(x, c) + k)
//! ```
//!
//! g is the global gain, and the local gain h is interpolated bilinearly between tiles. Both are measured around people
//! and also applied behind them, so a person who stands for minutes is compared with the floor as it is lit now.

use crossview_geometry::select_median;
use multiversion::multiversion;
use nalgebra::Vector3;

use super::grid::{BgrPlanes, CellGrid, compute_brightness, get_cell_colour};

/// Illumination is assumed to vary smoothly from one tile to the next.
const TILE_SIZE_CELLS: usize = 12;
/// The subsampling stride for a tile's gain, in cells along each axis.
const TILE_SAMPLE_STRIDE: usize = 4;
/// The subsampling stride for the global gain.
const GLOBAL_SAMPLE_STRIDE: usize = 11;
/// A cell that deviates from the global gain by more than this fraction shows an object, and is excluded from its tile.
const MAX_LOCAL_DEVIATION: f32 = 0.15;
/// A global gain further than this from 1 means that a lamp was switched. That lights each part of the scene
/// differently, so `MAX_LOCAL_DEVIATION` does not apply.
const LIGHT_SWITCH_THRESHOLD: f32 = 0.2;
/// The sensor clips intensities above this, so they carry no information on the gain.
const SATURATION_LEVEL: f32 = 250.0;
/// Added to the numerator and denominator of each ratio, to avoid division by zero in black cells.
const RATIO_OFFSET: f32 = 1.0;
/// The weight of each adjacent tile in a tile's gain, relative to its own.
const NEIGHBOUR_WEIGHT: f32 = 0.05;
/// Regularises each tile's gain towards 1 with the weight of one mid-grey cell, so that one outlier cannot dominate it.
const PRIOR_WEIGHT: f32 = 120.0;

/// The total brightness of a tile's sampled background cells.
#[derive(Clone, Copy, Debug, Default)]
struct TileSums {
    /// In the image.
    observed: f32,
    /// In the background, scaled by the global gain.
    expected: f32,
}

#[derive(Debug, Default)]
pub(super) struct IlluminationModel {
    grid: CellGrid,
    tile_column_count: usize,
    tiles: Vec<TileSums>,
    /// h after horizontal interpolation: one row per row of tiles, and one column per column of cells.
    local_gains: Vec<f32>,
    scratch: Vec<f32>,
}

impl IlluminationModel {
    pub fn new(grid: CellGrid) -> Self {
        let [tile_column_count, tile_row_count] = [grid.width, grid.height].map(|size| size.div_ceil(TILE_SIZE_CELLS));
        let tiles = vec![TileSums::default(); tile_column_count * tile_row_count];
        Self {
            grid,
            tile_column_count,
            tiles,
            local_gains: vec![1.0; tile_row_count * grid.width],
            scratch: Vec::new(),
        }
    }

    /// Writes `background` under the illumination of `image` to `compensated`. The gains are measured in the cells for
    /// which `is_background` is true.
    pub fn compensate_illumination(
        &mut self,
        background: &BgrPlanes,
        image: &BgrPlanes,
        is_background: impl Fn(usize) -> bool,
        compensated: &mut BgrPlanes,
    ) {
        let global_gains =
            [0, 1, 2].map(|channel| self.estimate_global_gain(&background[channel], &image[channel], &is_background));
        self.accumulate_tile_sums(background, image, global_gains, &is_background);
        self.update_local_gains();
        for (channel, plane) in compensated.iter_mut().enumerate() {
            apply_gains(
                &self.grid,
                global_gains[channel],
                &self.local_gains,
                &background[channel],
                &image[channel],
                plane,
            );
        }
    }

    fn estimate_global_gain(
        &mut self,
        background: &[f32],
        image: &[f32],
        is_background: impl Fn(usize) -> bool,
    ) -> f32 {
        let is_usable = |&cell: &usize| is_background(cell) && background[cell].max(image[cell]) < SATURATION_LEVEL;
        let cells = self.grid.iter_subsampled_cells(GLOBAL_SAMPLE_STRIDE).map(|(_, _, cell)| cell).filter(is_usable);
        self.scratch.clear();
        self.scratch.extend(cells.map(|cell| (image[cell] + RATIO_OFFSET) / (background[cell] + RATIO_OFFSET)));
        select_median(&mut self.scratch).unwrap_or(1.0)
    }

    fn accumulate_tile_sums(
        &mut self,
        background: &BgrPlanes,
        image: &BgrPlanes,
        global_gains: [f32; 3],
        is_background: impl Fn(usize) -> bool,
    ) {
        let is_light_switch = (compute_brightness(global_gains) - 1.0).abs() > LIGHT_SWITCH_THRESHOLD;
        let tolerance = if is_light_switch { f32::INFINITY } else { MAX_LOCAL_DEVIATION };
        self.tiles.fill(TileSums::default());
        for (column, row, cell) in
            self.grid.iter_subsampled_cells(TILE_SAMPLE_STRIDE).filter(|&(_, _, cell)| is_background(cell))
        {
            let observed: Vector3<f32> = Vector3::from(get_cell_colour(image, cell)).add_scalar(RATIO_OFFSET);
            let unscaled: Vector3<f32> = Vector3::from(get_cell_colour(background, cell)).add_scalar(RATIO_OFFSET);
            let expected: Vector3<f32> = unscaled.component_mul(&Vector3::from(global_gains));
            let is_inlier = |channel: usize| {
                let (observed, expected) = (observed[channel], expected[channel]);
                ((observed - expected).abs() < tolerance * expected)
                    & (observed < SATURATION_LEVEL)
                    & (expected < SATURATION_LEVEL)
            };
            if is_inlier(0) & is_inlier(1) & is_inlier(2) {
                let tile = &mut self.tiles[row / TILE_SIZE_CELLS * self.tile_column_count + column / TILE_SIZE_CELLS];
                tile.observed += observed.mean();
                tile.expected += expected.mean();
            }
        }
    }

    /// h(tile) = (`PRIOR_WEIGHT` + Σ w observed) / (`PRIOR_WEIGHT` + Σ w expected) over the 3 × 3 tiles around it.
    /// A tile that people occlude therefore takes its neighbours' gain, or only the global gain.
    fn update_local_gains(&mut self) {
        let (column_count, row_count) = (self.tile_column_count, self.tiles.len() / self.tile_column_count);
        let get_neighbourhood = |index: usize, count: usize| index.saturating_sub(1)..(index + 2).min(count);
        for (row, gains) in self.local_gains.chunks_exact_mut(self.grid.width).enumerate() {
            self.scratch.clear();
            self.scratch.extend((0..column_count).map(|column| {
                let (mut observed, mut expected) = (PRIOR_WEIGHT, PRIOR_WEIGHT);
                for y in get_neighbourhood(row, row_count) {
                    for x in get_neighbourhood(column, column_count) {
                        let weight = if (x, y) == (column, row) { 1.0 } else { NEIGHBOUR_WEIGHT };
                        observed += weight * self.tiles[y * column_count + x].observed;
                        expected += weight * self.tiles[y * column_count + x].expected;
                    }
                }
                observed / expected
            }));
            for (column, gain) in gains.iter_mut().enumerate() {
                let (left, right, fraction) = find_enclosing_tiles(column, column_count);
                *gain = self.scratch[left] + fraction * (self.scratch[right] - self.scratch[left]);
            }
        }
    }
}

/// Along one axis, returns the two tiles whose centres enclose `cell`, and the interpolation weight of the second.
#[inline(always)]
fn find_enclosing_tiles(cell: usize, tile_count: usize) -> (usize, usize, f32) {
    let offset = cell.saturating_sub(TILE_SIZE_CELLS / 2);
    let first_tile = offset / TILE_SIZE_CELLS;
    (first_tile, (first_tile + 1).min(tile_count - 1), (offset % TILE_SIZE_CELLS) as f32 / TILE_SIZE_CELLS as f32)
}

/// Computes B' for one channel, interpolating `local_gains` vertically.
#[multiversion(targets = "simd")]
fn apply_gains(
    grid: &CellGrid,
    global_gain: f32,
    local_gains: &[f32],
    background: &[f32],
    image: &[f32],
    compensated: &mut [f32],
) {
    for (row, span) in grid.iter_row_spans(grid.get_full_window()).enumerate() {
        let (above, below, fraction) = find_enclosing_tiles(row, local_gains.len() / grid.width);
        let width = span.len();
        let (above, below) = (&local_gains[above * width..][..width], &local_gains[below * width..][..width]);
        let (background, image) = (&background[span.start..][..width], &image[span.start..][..width]);
        for (column, output) in compensated[span.start..][..width].iter_mut().enumerate() {
            let (unscaled, observed) = (background[column], image[column]);
            let gain = global_gain * (above[column] + fraction * (below[column] - above[column]));
            let scaled = ((unscaled + RATIO_OFFSET) * gain - RATIO_OFFSET).clamp(0.0, 255.0);
            // A saturated cell's true intensity may be far higher, so any value above `scaled` is consistent with it.
            *output = if (unscaled > SATURATION_LEVEL) & (observed > scaled) { observed } else { scaled };
        }
    }
}

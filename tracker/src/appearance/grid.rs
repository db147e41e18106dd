//! The sampling grid around a target. It scales with the target, so the cost is independent of the image resolution.

use std::ops::Range;

use crossview_geometry::{Pixel, PixelBox};

use crate::report::Sample;

pub const GRID_COLUMNS: usize = 32;
pub const GRID_ROWS: usize = 48;
pub const GRID_CELL_COUNT: usize = GRID_COLUMNS * GRID_ROWS;
/// The size of the target's box, which is centred in the grid.
pub const BODY_COLUMNS: usize = 12;
pub const BODY_ROWS: usize = 32;
pub const HEAD_ROW: usize = (GRID_ROWS - BODY_ROWS) / 2;

pub const BAND_COUNT: usize = Sample::BAND_COUNT as usize;
/// The boundaries of the head, torso, thigh and shin bands, in rows from the top of the head.
pub const BAND_EDGES: [usize; BAND_COUNT + 1] = [0, 5, 16, 24, BODY_ROWS];
pub const TORSO_BAND: usize = 1;
/// The silhouette's half-width in each band, in columns.
pub const BAND_HALF_WIDTHS: [usize; BAND_COUNT] = [2, 5, 4, 4];

/// One value per cell, in row-major order.
pub type GridPlane = [f32; GRID_CELL_COUNT];
/// For each band, the confidence that each cell shows that part of the target.
pub type ConfidenceMaps = [GridPlane; BAND_COUNT];

/// The rows of `band`, for a target at the centre of the grid.
pub fn get_band_rows(band: usize) -> Range<usize> {
    HEAD_ROW + BAND_EDGES[band]..HEAD_ROW + BAND_EDGES[band + 1]
}

/// The silhouette cells of `band`, for a target at the centre of the grid.
pub fn iter_band_cells(band: usize) -> impl Iterator<Item = usize> {
    let columns = GRID_COLUMNS / 2 - BAND_HALF_WIDTHS[band]..GRID_COLUMNS / 2 + BAND_HALF_WIDTHS[band];
    get_band_rows(band).flat_map(move |row| columns.clone().map(move |column| row * GRID_COLUMNS + column))
}

/// A target's whole-body box in calibrated pixels, which defines the grid around it.
#[derive(Clone, Copy, Debug, Default)]
pub struct SamplingGrid {
    pub body_bounds: PixelBox,
    /// The body axis's dx/dy. In a tilted camera's image, vertical lines diverge from the centre.
    pub shear: f64,
}

impl SamplingGrid {
    /// The width and height of a cell, in pixels.
    pub fn get_cell_size(&self) -> [f64; 2] {
        [self.body_bounds.width / BODY_COLUMNS as f64, self.body_bounds.height / BODY_ROWS as f64]
    }

    /// The centre of the first cell of `row`.
    pub fn get_row_start(&self, row: usize) -> Pixel {
        let ([width, height], centre) = (self.get_cell_size(), self.body_bounds.get_centre());
        let dy = (row as f64 + 0.5 - GRID_ROWS as f64 / 2.0) * height;
        Pixel { x: centre.x + (0.5 - GRID_COLUMNS as f64 / 2.0) * width + self.shear * dy, y: centre.y + dy }
    }

    /// The bounds of the whole grid, ignoring shear.
    pub fn get_extent(&self) -> PixelBox {
        let [width, height] = self.get_cell_size();
        PixelBox::from_centre(self.body_bounds.get_centre(), width * GRID_COLUMNS as f64, height * GRID_ROWS as f64)
    }

    /// Sets each cell of `mask` to max(cell, `opacity` × coverage), where the coverage is the fraction of the cell
    /// inside the silhouette of `other`. The silhouette is widened on each side by `margin` of its own columns.
    pub fn rasterise_silhouette(&self, mask: &mut GridPlane, other: &Self, margin: f32, opacity: f32) {
        let ([width, _], [other_width, other_height]) = (self.get_cell_size(), other.get_cell_size());
        let (centre, width_ratio) = (other.body_bounds.get_centre(), (other_width / width) as f32);
        for (row, cells) in mask.as_chunks_mut::<GRID_COLUMNS>().0.iter_mut().enumerate() {
            let start = self.get_row_start(row);
            let body_row = (start.y - other.body_bounds.top) / other_height;
            if !(0.0..BODY_ROWS as f64).contains(&body_row) {
                continue;
            }
            let band = BAND_EDGES[1..].partition_point(|&edge| edge as f64 <= body_row);
            let centre_column = ((centre.x + other.shear * (start.y - centre.y) - start.x) / width) as f32;
            let half_width = (BAND_HALF_WIDTHS[band] as f32 + margin) * width_ratio + 0.5;
            for (column, cell) in cells.iter_mut().enumerate() {
                *cell = cell.max(opacity * (half_width - (column as f32 - centre_column).abs()).min(1.0));
            }
        }
    }
}

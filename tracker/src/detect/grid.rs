//! The coarse grid of cells that the detector works on, which makes its cost independent of the camera's resolution.

use std::ops::Range;

use crossview_geometry::PixelBox;
use multiversion::multiversion;

use crate::frame::ImageView;

/// About 256 by 192, at which the smallest tracked person is about eight cells tall.
const TARGET_CELL_COUNT: f64 = 45_000.0;
/// Averaging more pixel rows per cell than this costs time and removes little more noise.
const MAX_SAMPLED_ROWS: usize = 3;

/// The blue, green and red planes, with one value from 0 to 255 per cell.
pub(super) type BgrPlanes = [Vec<f32>; 3];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct CellGrid {
    pub width: usize,
    pub height: usize,
    /// The side length of a cell in pixels of the input image.
    downsampling_factor: usize,
    /// The width and height of a cell in calibrated pixels.
    pub cell_size_px: [f64; 2],
}

/// A rectangle of cells within the grid.
#[derive(Clone, Debug, Default)]
pub(super) struct CellWindow {
    pub columns: Range<usize>,
    pub rows: Range<usize>,
}

impl CellWindow {
    pub fn compute_union(&self, other: &Self) -> Self {
        let merge_ranges = |a: &Range<usize>, b: &Range<usize>| a.start.min(b.start)..a.end.max(b.end);
        Self { columns: merge_ranges(&self.columns, &other.columns), rows: merge_ranges(&self.rows, &other.rows) }
    }
}

impl CellGrid {
    pub fn from_image(image: ImageView, [calibrated_width, calibrated_height]: [u32; 2]) -> Self {
        let ImageView { width, height, .. } = image;
        let downsampling_factor =
            (((width * height) as f64 / TARGET_CELL_COUNT).sqrt().round() as usize).min(width).min(height).max(1);
        let compute_cell_size =
            |calibrated: u32, actual: usize| downsampling_factor as f64 * f64::from(calibrated) / actual as f64;
        let cell_size_px = [compute_cell_size(calibrated_width, width), compute_cell_size(calibrated_height, height)];
        Self {
            width: width / downsampling_factor,
            height: height / downsampling_factor,
            downsampling_factor,
            cell_size_px,
        }
    }

    pub fn get_cell_count(&self) -> usize {
        self.width * self.height
    }

    pub fn allocate_planes(&self) -> BgrPlanes {
        std::array::from_fn(|_| vec![0.0; self.get_cell_count()])
    }

    pub fn get_full_window(&self) -> CellWindow {
        CellWindow { columns: 0..self.width, rows: 0..self.height }
    }

    /// Returns the cells that intersect a rectangle in cell coordinates.
    pub fn get_window(&self, [left, right]: [f32; 2], [top, bottom]: [f32; 2]) -> CellWindow {
        let to_range = |min: f32, max: f32, limit: usize| {
            let end = (max.ceil() as usize).min(limit);
            (min as usize).min(end)..end
        };
        CellWindow { columns: to_range(left, right, self.width), rows: to_range(top, bottom, self.height) }
    }

    /// Returns the cells that intersect `bounds`, which is in calibrated pixels.
    pub fn get_window_for_box(&self, bounds: &PixelBox) -> CellWindow {
        let [cell_width_px, cell_height_px] = self.cell_size_px;
        self.get_window(
            [bounds.left, bounds.get_right()].map(|x| (x / cell_width_px) as f32),
            [bounds.top, bounds.get_bottom()].map(|y| (y / cell_height_px) as f32),
        )
    }

    /// Yields the column, row and index of every `stride`-th cell along each axis.
    pub fn iter_subsampled_cells(&self, stride: usize) -> impl Iterator<Item = (usize, usize, usize)> + use<> {
        let Self { width, height, .. } = *self;
        let iter_indices = move |length: usize| (stride / 2..length).step_by(stride);
        iter_indices(height)
            .flat_map(move |row| iter_indices(width).map(move |column| (column, row, row * width + column)))
    }

    /// Yields the 4-connected neighbours of `cell`.
    #[inline]
    pub fn iter_neighbours(&self, cell: usize) -> impl Iterator<Item = usize> + use<> {
        let (column, cell_count) = (cell % self.width, self.get_cell_count());
        let left = if column > 0 { cell - 1 } else { cell_count };
        let right = if column + 1 < self.width { cell + 1 } else { cell_count };
        [left, right, cell.wrapping_sub(self.width), cell + self.width]
            .into_iter()
            .filter(move |&neighbour| neighbour < cell_count)
    }

    /// Yields the index range in a plane of each of a window's rows.
    pub fn iter_row_spans(
        &self,
        CellWindow { columns, rows }: CellWindow,
    ) -> impl Iterator<Item = Range<usize>> + use<> {
        let width = self.width;
        rows.map(move |row| row * width + columns.start..row * width + columns.end)
    }
}

/// Writes the mean colour of each cell of `image` to `planes`. `sums` is scratch space.
#[multiversion(targets = "simd")]
pub(super) fn downsample_image(image: ImageView, grid: &CellGrid, sums: &mut Vec<u16>, planes: &mut BgrPlanes) {
    let (stride, tap_count) = (3 * image.width, grid.downsampling_factor.min(MAX_SAMPLED_ROWS));
    let scale = 1.0 / (tap_count * grid.downsampling_factor) as f32;
    sums.resize(stride, 0);
    for (row, span) in grid.iter_row_spans(grid.get_full_window()).enumerate() {
        sums.fill(0);
        for tap in 0..tap_count {
            let image_row = row * grid.downsampling_factor + (2 * tap + 1) * grid.downsampling_factor / (2 * tap_count);
            for (sum, &value) in sums.iter_mut().zip(&image.bgr[image_row * stride..][..stride]) {
                *sum += u16::from(value);
            }
        }
        let output_row = planes.each_mut().map(|plane| &mut plane[span.clone()]);
        let pixels = sums.as_chunks().0;
        // A constant factor lets the compiler unroll and vectorise the sum.
        match grid.downsampling_factor {
            2 => average_horizontally(pixels, 2, scale, output_row),
            3 => average_horizontally(pixels, 3, scale, output_row),
            5 => average_horizontally(pixels, 5, scale, output_row),
            7 => average_horizontally(pixels, 7, scale, output_row),
            downsampling_factor => average_horizontally(pixels, downsampling_factor, scale, output_row),
        }
    }
}

#[inline(always)]
fn average_horizontally(
    pixels: &[[u16; 3]],
    downsampling_factor: usize,
    scale: f32,
    [blue, green, red]: [&mut [f32]; 3],
) {
    for (((cell, blue), green), red) in pixels.chunks_exact(downsampling_factor).zip(blue).zip(green).zip(red) {
        let compute_mean =
            |channel: usize| cell.iter().map(|pixel| i32::from(pixel[channel])).sum::<i32>() as f32 * scale;
        (*blue, *green, *red) = (compute_mean(0), compute_mean(1), compute_mean(2));
    }
}

#[inline(always)]
pub(super) fn get_cell_colour(planes: &BgrPlanes, cell: usize) -> [f32; 3] {
    [planes[0][cell], planes[1][cell], planes[2][cell]]
}

#[inline(always)]
pub(super) fn compute_brightness([blue, green, red]: [f32; 3]) -> f32 {
    (blue + green + red) * (1.0 / 3.0)
}

//! Bounding boxes of the foreground's connected components, for a camera that is not calibrated yet.

use crossview_geometry::PixelBox;

use super::{background::BackgroundModel, foreground::ForegroundMask, grid::CellGrid};
use crate::frame::ImageView;

/// Cells up to this many rows apart are connected, because a belt or a collar may match the background.
const MAX_ROW_DISTANCE: usize = 2;
/// A shorter blob is too small to measure.
const MIN_HEIGHT_CELLS: usize = 8;
/// The height / width of one person's box. A lower ratio is a group or a vehicle.
const ASPECT_RATIO_RANGE: std::ops::Range<f64> = 1.3..6.0;
/// A blob's outer columns are trimmed as shadow or noise if their cell count is under this fraction of the maximum.
const MIN_COLUMN_FRACTION: f64 = 0.2;

/// Detects people who are separate from others in the image. Some of its boxes are groups or fragments.
#[derive(Debug, Default)]
pub struct BlobDetector {
    background: BackgroundModel,
    foreground: ForegroundMask,
}

impl BlobDetector {
    /// Updates the background model with `image`, and returns boxes in the pixel coordinates of `image_size`.
    pub fn detect_blobs(&mut self, image: ImageView, image_size: [u32; 2], elapsed_s: f64) -> Vec<PixelBox> {
        let grid = CellGrid::from_image(image, image_size);
        if grid.get_cell_count() == 0 {
            return Vec::new();
        }
        if grid != self.foreground.grid {
            (self.background, self.foreground.grid) = (BackgroundModel::new(grid, image), grid);
        }
        self.background.subtract_background(image, elapsed_s as f32, &[], &mut self.foreground);
        let mut boxes = Vec::new();
        for start in 0..grid.get_cell_count() {
            if self.foreground.levels[start] >= ForegroundMask::THRESHOLD {
                boxes.extend(compute_bounding_box(&self.take_blob(start), &grid));
            }
        }
        boxes
    }

    /// Flood-fills from the cell `start`, clears the visited cells, and returns each foreground cell's column and row.
    fn take_blob(&mut self, start: usize) -> Vec<[usize; 2]> {
        let ForegroundMask { grid, levels, .. } = &mut self.foreground;
        levels[start] = 0;
        let (mut blob, mut next_index) = (vec![[start % grid.width, start / grid.width]], 0);
        while let Some(&[column, row]) = blob.get(next_index) {
            next_index += 1;
            for row in row.saturating_sub(MAX_ROW_DISTANCE)..grid.height.min(row + MAX_ROW_DISTANCE + 1) {
                for column in column.saturating_sub(1)..grid.width.min(column + 2) {
                    if std::mem::take(&mut levels[row * grid.width + column]) >= ForegroundMask::THRESHOLD {
                        blob.push([column, row]);
                    }
                }
            }
        }
        blob
    }
}

/// Returns `None` unless `blob` has a person's shape. A cast shadow is low and to one side of the body, so the columns
/// are trimmed first, and the rows are measured within the remaining columns.
fn compute_bounding_box(blob: &[[usize; 2]], grid: &CellGrid) -> Option<PixelBox> {
    if blob.len() < MIN_HEIGHT_CELLS {
        return None;
    }
    let mut column_counts = vec![0; grid.width];
    blob.iter().for_each(|&[column, _]| column_counts[column] += 1);
    let min_count = MIN_COLUMN_FRACTION * f64::from(*column_counts.iter().max()?);
    let is_body_column = |&count: &u32| f64::from(count) >= min_count;
    let columns = column_counts.iter().position(is_body_column)?..column_counts.iter().rposition(is_body_column)? + 1;
    let iter_rows = || blob.iter().filter(|[column, _]| columns.contains(column)).map(|&[_, row]| row);
    let rows = iter_rows().min()?..iter_rows().max()? + 1;
    let [cell_width_px, cell_height_px] = grid.cell_size_px;
    let (left, top) = (columns.start as f64 * cell_width_px, rows.start as f64 * cell_height_px);
    let bounds =
        PixelBox { left, top, width: columns.len() as f64 * cell_width_px, height: rows.len() as f64 * cell_height_px };
    (rows.len() >= MIN_HEIGHT_CELLS && ASPECT_RATIO_RANGE.contains(&(bounds.height / bounds.width))).then_some(bounds)
}

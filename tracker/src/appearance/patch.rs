//! The image and masks around one target, resampled onto its grid.

use std::array;

use crossview_geometry::{Pixel, PixelBox};
use multiversion::multiversion;

use super::{
    features::FeatureMaps,
    grid::{GRID_CELL_COUNT, GRID_COLUMNS, GRID_ROWS, GridPlane, SamplingGrid},
};
use crate::{detect::ForegroundMask, frame::ImageView};

#[derive(Clone, Debug)]
pub struct FeaturePatch {
    pub features: FeatureMaps,
    pub foreground: GridPlane,
    /// 1 outside the image and behind nearer targets, where a cell carries no information about the target.
    pub occlusion_mask: GridPlane,
    /// 1 on the silhouettes of farther targets, which may explain the foreground there.
    pub farther_target_mask: GridPlane,
    bgr: [GridPlane; 3],
}

impl Default for FeaturePatch {
    fn default() -> Self {
        let zeros = [0.0; GRID_CELL_COUNT];
        Self {
            features: FeatureMaps::default(),
            foreground: zeros,
            occlusion_mask: zeros,
            farther_target_mask: zeros,
            bgr: [zeros; 3],
        }
    }
}

impl FeaturePatch {
    /// Samples the foreground and resets the other masks, so that only cells outside the image are occluded.
    /// `image_bounds` is in calibrated pixels.
    pub fn compute_masks(&mut self, foreground_mask: &ForegroundMask, image_bounds: PixelBox, grid: &SamplingGrid) {
        let [width, _] = grid.get_cell_size();
        let rows =
            self.foreground.as_chunks_mut().0.iter_mut().zip(self.occlusion_mask.as_chunks_mut::<GRID_COLUMNS>().0);
        for (row, (foreground, occlusion)) in rows.enumerate() {
            let start = grid.get_row_start(row);
            let to_column = |x: f64| ((x - start.x) / width).ceil().clamp(0.0, GRID_COLUMNS as f64) as usize;
            let visible_columns = if (0.0..image_bounds.height).contains(&start.y) {
                to_column(0.0)..to_column(image_bounds.width)
            } else {
                0..0
            };
            (*foreground, *occlusion) = ([0.0; GRID_COLUMNS], [1.0; GRID_COLUMNS]);
            occlusion[visible_columns.clone()].fill(0.0);
            let first = Pixel { x: start.x + visible_columns.start as f64 * width, ..start };
            foreground_mask.sample_row(first, width, &mut foreground[visible_columns]);
        }
        self.farther_target_mask.fill(0.0);
    }

    pub fn compute_features(&mut self, image: ImageView, image_bounds: PixelBox, grid: &SamplingGrid) {
        resample_image(image, image_bounds, grid, &mut self.bgr);
        self.features.compute_planes(&self.bgr);
    }
}

/// Each cell is the mean of two pixels on its diagonal.
#[multiversion(targets("x86_64+avx2"))]
fn resample_image(image: ImageView, image_bounds: PixelBox, grid: &SamplingGrid, bgr: &mut [GridPlane; 3]) {
    let (scale_x, scale_y) = (image.width as f64 / image_bounds.width, image.height as f64 / image_bounds.height);
    let [width, height] = grid.get_cell_size();
    let tap_offsets: [i32; 2 * GRID_COLUMNS] = array::from_fn(|tap| (tap as f64 / 2.0 * width * scale_x + 0.5) as i32);
    let pixels = image.bgr.as_chunks::<3>().0;
    for row in 0..GRID_ROWS {
        let start = grid.get_row_start(row);
        let left = ((start.x - width / 4.0) * scale_x) as i32;
        let mut columns = tap_offsets;
        columns.iter_mut().for_each(|column| *column = left.wrapping_add(*column).max(0).min(image.width as i32 - 1));
        let [upper, lower] = [-0.25, 0.25].map(|row_offset| {
            let y = (((start.y + row_offset * height) * scale_y) as usize).min(image.height - 1);
            &pixels[y * image.width..][..image.width]
        });
        // Each channel has 16 bits of a `u64`, so that one addition sums all three.
        let pack_channels =
            |[blue, green, red]: [u8; 3]| u64::from(blue) | u64::from(green) << 16 | u64::from(red) << 32;
        let mut sums = [0; GRID_COLUMNS];
        for (sum, &[first, second]) in sums.iter_mut().zip(columns.as_chunks::<2>().0) {
            *sum = pack_channels(upper[first as usize]) + pack_channels(lower[second as usize]);
        }
        for (channel, plane) in bgr.iter_mut().enumerate() {
            let unpack_mean = |sum: &u64| f32::from((sum >> (16 * channel)) as u16) / 2.0;
            plane[row * GRID_COLUMNS..].iter_mut().zip(&sums).for_each(|(level, sum)| *level = unpack_mean(sum));
        }
    }
}

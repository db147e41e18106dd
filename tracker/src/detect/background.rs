//! The background model: a running average of each cell's colour.
//!
//! Each frame goes through downsampling, illumination compensation, noise estimation, classification, corruption
//! detection, ghost removal and the background update, in that order.

use crossview_geometry::{PixelBox, select_median};

use super::{
    cell_states::{self, CellStates, ImageNoise},
    corruption::{CorruptionDetector, FrameIntegrity},
    foreground::ForegroundMask,
    ghosts::Ghosts,
    grid::{self, BgrPlanes, CellGrid, compute_brightness, get_cell_colour},
    illumination::IlluminationModel,
};
use crate::{frame::ImageView, prediction::PredictedTarget};

/// The quantisation noise of 8-bit video, in intensity levels.
const MIN_NOISE_SIGMA: f32 = 0.4;
/// The subsampling stride of the noise estimate, in cells along each axis.
const NOISE_SAMPLE_STRIDE: usize = 11;
/// The factor by which σ may grow per frame at constant brightness. Faster growth is corruption, not noise.
const MAX_NOISE_GROWTH: f32 = 3.0;
/// The padding on each side of a tracked region, as a fraction of the target's box width.
const TRACKED_REGION_MARGIN: f64 = 0.2;

#[derive(Debug, Default)]
pub(super) struct BackgroundModel {
    grid: CellGrid,
    background: BgrPlanes,
    /// `background` under the current frame's illumination. It replaces `background` unless the frame is corrupted.
    compensated_background: BgrPlanes,
    image: BgrPlanes,
    previous_image: BgrPlanes,
    pub cells: CellStates,
    /// The estimate from the last frame that updated the background.
    previous_noise: Option<ImageNoise>,
    illumination: IlluminationModel,
    ghosts: Ghosts,
    corruption_detector: CorruptionDetector,
    /// Scratch space for downsampling.
    row_sums: Vec<u16>,
    /// Scratch space for `estimate_noise`.
    noise_samples: [Vec<f32>; 3],
}

impl BackgroundModel {
    /// Takes `first_image` as the background, including any people in it. Ghost removal clears them once they move.
    pub fn new(grid: CellGrid, first_image: ImageView) -> Self {
        let (mut image, mut row_sums) = (grid.allocate_planes(), Vec::new());
        grid::downsample_image(first_image, &grid, &mut row_sums, &mut image);
        Self {
            grid,
            background: image.clone(),
            compensated_background: grid.allocate_planes(),
            previous_image: grid.allocate_planes(),
            image,
            cells: CellStates::new(grid.get_cell_count()),
            illumination: IlluminationModel::new(grid),
            row_sums,
            ..Self::default()
        }
    }

    /// Writes the mask of `image` to `foreground`, and updates the model from the uncorrupted part of `image`.
    pub fn subtract_background(
        &mut self,
        image: ImageView,
        elapsed_s: f32,
        targets: &[PredictedTarget],
        foreground: &mut ForegroundMask,
    ) {
        let grid = self.grid;
        std::mem::swap(&mut self.image, &mut self.previous_image);
        grid::downsample_image(image, &grid, &mut self.row_sums, &mut self.image);
        let tracked_windows = targets.iter().map(|target| grid.get_window_for_box(&pad_box(&target.bounds)));
        self.cells.mask_tracked_regions(&grid, tracked_windows);
        self.illumination.compensate_illumination(
            &self.background,
            &self.image,
            |cell| self.cells.is_background(cell),
            &mut self.compensated_background,
        );
        let noise = self.estimate_noise();
        cell_states::classify_cells(
            &self.image,
            &self.previous_image,
            &self.compensated_background,
            noise,
            elapsed_s,
            &mut self.cells,
        );

        let integrity = self.corruption_detector.classify_frame(&grid, &self.cells.foreground_levels, elapsed_s);
        foreground.is_corrupted = matches!(integrity, FrameIntegrity::Corrupted | FrameIntegrity::SceneChange);
        match integrity {
            FrameIntegrity::Valid => self.update_model(noise, elapsed_s),
            FrameIntegrity::CorruptedBand(band) => {
                // Marking the band as moving foreground excludes it from the update.
                self.cells.foreground_levels[band.clone()].fill(u8::MAX);
                self.cells.static_duration_s[band.clone()].fill(0.0);
                self.update_model(noise, elapsed_s);
                self.cells.foreground_levels[band].fill(0);
            }
            FrameIntegrity::Corrupted => self.cells.foreground_levels.fill(0),
            FrameIntegrity::SceneChange => *self = Self::new(grid, image),
        }
        foreground.levels.clone_from(&self.cells.foreground_levels);
    }

    fn update_model(&mut self, noise: ImageNoise, elapsed_s: f32) {
        // The first frame equals the background, so its noise estimate is invalid.
        self.previous_noise = self.cells.background_age_s.iter().any(|&age_s| age_s > 0.0).then_some(noise);
        std::mem::swap(&mut self.background, &mut self.compensated_background);
        self.ghosts.remove_ghosts(&self.grid, &self.image, &mut self.background, &mut self.cells, elapsed_s);
        cell_states::update_background(&self.image, elapsed_s, &mut self.background, &mut self.cells);
    }

    /// Estimates σ_b = 1.48 median |Δb| and σ_c = √(median Δc²) over the background cells, with Δb and Δc² from
    /// `compute_colour_distortion`. It runs on every frame, because a camera's gain and noise jump with the lighting.
    fn estimate_noise(&mut self) -> ImageNoise {
        /// σ / median |x| for a zero-mean normal variable x.
        const MAD_TO_SIGMA: f32 = 1.48;
        self.noise_samples.iter_mut().for_each(Vec::clear);
        for (_, _, cell) in
            self.grid.iter_subsampled_cells(NOISE_SAMPLE_STRIDE).filter(|&(_, _, cell)| self.cells.is_background(cell))
        {
            let background = get_cell_colour(&self.compensated_background, cell);
            let (brightness_difference, colour_distortion_squared) =
                cell_states::compute_colour_distortion(get_cell_colour(&self.image, cell), background);
            let values = [brightness_difference.abs(), colour_distortion_squared, compute_brightness(background)];
            for (samples, value) in self.noise_samples.iter_mut().zip(values) {
                samples.push(value);
            }
        }
        let [brightness_deviation, colour_distortion_squared, scene_brightness] =
            self.noise_samples.each_mut().map(|samples| select_median(samples).unwrap_or(0.0));
        let brightness_sigma = (MAD_TO_SIGMA * brightness_deviation).max(MIN_NOISE_SIGMA);
        let colour_sigma = colour_distortion_squared.sqrt().max(MIN_NOISE_SIGMA);
        let Some(previous) = self.previous_noise else {
            return ImageNoise { brightness_sigma, colour_sigma, scene_brightness };
        };
        let max_growth = MAX_NOISE_GROWTH * ((scene_brightness + 1.0) / (previous.scene_brightness + 1.0)).max(1.0);
        ImageNoise {
            brightness_sigma: brightness_sigma.min(max_growth * previous.brightness_sigma),
            colour_sigma: colour_sigma.min(max_growth * previous.colour_sigma),
            scene_brightness,
        }
    }
}

fn pad_box(bounds: &PixelBox) -> PixelBox {
    let padding = 2.0 * TRACKED_REGION_MARGIN * bounds.width;
    PixelBox::from_centre(bounds.get_centre(), bounds.width + padding, bounds.height + padding)
}

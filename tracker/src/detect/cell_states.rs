//! The per-cell state of the background model, and the vectorised loops that classify and update every cell.

use multiversion::multiversion;

use super::{
    foreground::ForegroundMask,
    grid::{BgrPlanes, CellGrid, CellWindow, compute_brightness},
};
use crate::lanes::round_to_u32;

/// The deviation, in standard deviations of the noise, at which foreground and background are equally likely.
const THRESHOLD_SIGMAS: f32 = 3.5;
/// The relative change in brightness that occurs without an object: soft shadows, reflections, uncompensated lighting.
const BRIGHTNESS_TOLERANCE: f32 = 0.14;
/// The relative change in colour from those causes, which is much smaller.
const COLOUR_TOLERANCE: f32 = 0.06;
/// The tolerances are relative to a blend of the cell's and the scene's brightness, because glare and compression
/// artefacts spread into dark cells. This is the scene's weight.
const SCENE_BRIGHTNESS_WEIGHT: f32 = 0.35;
/// A shadow may have appeared or disappeared if the darker of image and background has more than this fraction of the
/// other's brightness, and Δc² is under `MAX_SHADOW_COLOUR_DISTORTION` × T_c².
const MIN_SHADOW_BRIGHTNESS_RATIO: f32 = 0.5;
const MAX_SHADOW_COLOUR_DISTORTION: f32 = 3.0;
/// Grey clothes also pass the shadow test, so such a cell stays foreground, with its confidence capped just above 0.5.
const MAX_SHADOW_CONFIDENCE: f32 = 0.55;
/// The time constant of a background cell's running average. A person's sharp edge changes a cell faster than this.
/// A cloud does not, so it is absorbed even though it dims sunlit cells and not the shaded ones beside them.
const BACKGROUND_TIME_CONSTANT_S: f32 = 0.4;
/// The time constant in a tracked region, where a cell may show clothes of nearly the background's colour.
const TRACKED_TIME_CONSTANT_S: f32 = 0.6;
/// The time constant of a cell's variance, which models dynamic backgrounds: leaves, flags, screens, camera shake.
const VARIANCE_TIME_CONSTANT_S: f32 = 20.0;
/// Untracked foreground is absorbed into the background after being static for this long.
const UNTRACKED_ABSORPTION_TIME_S: f32 = 8.0;
/// Foreground in a tracked region is absorbed after this long without any motion in the region.
const TRACKED_ABSORPTION_TIME_S: f32 = 600.0;
/// `background_age_s` saturates at this value, at which a cell's background is fully reliable.
pub(super) const MAX_BACKGROUND_AGE_S: f32 = 15.0;
/// A foreground cell is static once it has been unchanged for this long.
pub(super) const MIN_STATIC_DURATION_S: f32 = 0.12;
/// A window has motion if more than this fraction of its foreground cells are not static.
const MIN_MOVING_FRACTION: f32 = 0.06;

/// The state of each cell apart from its colour, as a structure of arrays.
#[derive(Debug, Default)]
pub(super) struct CellStates {
    /// The running mean of Δb² outside tracked regions.
    variance: Vec<f32>,
    /// How long the cell has been foreground without changing.
    pub static_duration_s: Vec<f32>,
    /// Rises from 0 while the cell is unchanged foreground. At 1 the cell is absorbed into the background.
    absorption_progress: Vec<f32>,
    /// The time for which the cell has matched its background since that was last replaced, up to
    /// `MAX_BACKGROUND_AGE_S`.
    pub background_age_s: Vec<f32>,
    /// Non-zero within the padded box of a predicted target.
    tracked_mask: Vec<u8>,
    /// The foreground confidence, from 0 to 255.
    pub foreground_levels: Vec<u8>,
}

/// The noise of one frame, and the median brightness of its background, in intensity levels.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ImageNoise {
    pub brightness_sigma: f32,
    pub colour_sigma: f32,
    pub scene_brightness: f32,
}

impl CellStates {
    pub fn new(cell_count: usize) -> Self {
        Self {
            variance: vec![0.0; cell_count],
            static_duration_s: vec![0.0; cell_count],
            absorption_progress: vec![0.0; cell_count],
            background_age_s: vec![0.0; cell_count],
            tracked_mask: vec![0; cell_count],
            foreground_levels: vec![0; cell_count],
        }
    }

    /// Returns the latest classification of `cell`.
    pub fn is_background(&self, cell: usize) -> bool {
        self.foreground_levels[cell] < ForegroundMask::THRESHOLD
    }

    /// Returns whether the foreground in `window` is moving. Motion at its edges is enough.
    pub fn has_motion(&self, grid: &CellGrid, window: CellWindow) -> bool {
        let (mut foreground_count, mut moving_count) = (0_u32, 0_u32);
        for span in grid.iter_row_spans(window) {
            for (&level, &duration_s) in self.foreground_levels[span.clone()].iter().zip(&self.static_duration_s[span])
            {
                foreground_count += u32::from(level >= ForegroundMask::THRESHOLD);
                moving_count += u32::from((level >= ForegroundMask::THRESHOLD) & (duration_s < MIN_STATIC_DURATION_S));
            }
        }
        moving_count as f32 > MIN_MOVING_FRACTION * foreground_count as f32
    }

    /// Marks `windows` as tracked, and restarts absorption in each that has motion. A person who moves occasionally is
    /// therefore never absorbed.
    pub fn mask_tracked_regions(&mut self, grid: &CellGrid, windows: impl Iterator<Item = CellWindow>) {
        self.tracked_mask.fill(0);
        for window in windows {
            let has_motion = self.has_motion(grid, window.clone());
            for span in grid.iter_row_spans(window) {
                self.tracked_mask[span.clone()].fill(1);
                if has_motion {
                    self.absorption_progress[span].fill(0.0);
                }
            }
        }
    }
}

/// Returns the brightness difference Δb and the squared colour distortion Δc², which is the change that a uniform gain
/// does not explain. For an `observed` colour I and a `background` colour B, with b the mean over the channels:
///
/// ```text
/// Δb  = b(I) − b(B)
/// Δc² = |(I + k) − g (B + k)|²,   g = (b(I) + k) / (b(B) + k)
/// ```
#[inline(always)]
pub(super) fn compute_colour_distortion(observed: [f32; 3], background: [f32; 3]) -> (f32, f32) {
    /// k, which regularises g where the background is black and its colour is only noise.
    const OFFSET: f32 = 8.0;
    let gain = (compute_brightness(observed) + OFFSET) / (compute_brightness(background) + OFFSET);
    let square_residual = |channel: usize| (observed[channel] + OFFSET - gain * (background[channel] + OFFSET)).powi(2);
    (
        compute_brightness(observed) - compute_brightness(background),
        square_residual(0) + square_residual(1) + square_residual(2),
    )
}

/// Sets each cell's foreground level and static duration. With v the cell's variance, σ_b and σ_c from `noise`, and L
/// the blend of the cell's and the scene's brightness:
///
/// ```text
/// T_b²  = THRESHOLD_SIGMAS² max(v, σ_b²) + (BRIGHTNESS_TOLERANCE L)²
/// T_c²  = THRESHOLD_SIGMAS² max(v, σ_c²) + (COLOUR_TOLERANCE L)²
/// d²    = Δb² / T_b² + Δc² / T_c²
/// level = 255 clamp(d² − ½, 0, 1)
/// ```
///
/// The level crosses `ForegroundMask::THRESHOLD` at d² = 1. A possible shadow is capped at `MAX_SHADOW_CONFIDENCE`.
#[multiversion(targets = "simd")]
pub(super) fn classify_cells(
    image: &BgrPlanes,
    previous_image: &BgrPlanes,
    background: &BgrPlanes,
    noise: ImageNoise,
    elapsed_s: f32,
    cells: &mut CellStates,
) {
    // Slicing every array to `cell_count` lets the compiler remove the bounds checks.
    let cell_count = cells.foreground_levels.len();
    let [image, previous_image, background] =
        [image, previous_image, background].map(|planes| planes.each_ref().map(|plane| &plane[..cell_count]));
    let variance = &cells.variance[..cell_count];
    let static_duration_s = &mut cells.static_duration_s[..cell_count];
    let levels = &mut cells.foreground_levels[..cell_count];
    for cell in 0..cell_count {
        let get_colour = |planes: [&[f32]; 3]| [planes[0][cell], planes[1][cell], planes[2][cell]];
        let (observed, previous, expected) = (get_colour(image), get_colour(previous_image), get_colour(background));
        let (observed_brightness, expected_brightness) = (compute_brightness(observed), compute_brightness(expected));
        let blended_brightness =
            expected_brightness + SCENE_BRIGHTNESS_WEIGHT * (noise.scene_brightness - expected_brightness);
        let brightness_threshold_squared = THRESHOLD_SIGMAS.powi(2)
            * variance[cell].max(noise.brightness_sigma.powi(2))
            + (BRIGHTNESS_TOLERANCE * blended_brightness).powi(2);
        let colour_threshold_squared = THRESHOLD_SIGMAS.powi(2) * variance[cell].max(noise.colour_sigma.powi(2))
            + (COLOUR_TOLERANCE * blended_brightness).powi(2);
        let (brightness_difference, colour_distortion_squared) = compute_colour_distortion(observed, expected);
        let distance_squared = brightness_difference * brightness_difference / brightness_threshold_squared
            + colour_distortion_squared / colour_threshold_squared;
        let may_be_shadow = (expected_brightness > MIN_SHADOW_BRIGHTNESS_RATIO * observed_brightness)
            & (observed_brightness > MIN_SHADOW_BRIGHTNESS_RATIO * expected_brightness)
            & (colour_distortion_squared < MAX_SHADOW_COLOUR_DISTORTION * colour_threshold_squared);
        let max_confidence = if may_be_shadow { MAX_SHADOW_CONFIDENCE } else { 1.0 };
        levels[cell] = round_to_u32(255.0 * (distance_squared - 0.5).min(max_confidence).max(0.0)) as u8;
        let is_unchanged = (observed_brightness - compute_brightness(previous)).powi(2) < brightness_threshold_squared;
        static_duration_s[cell] =
            if is_unchanged & (distance_squared >= 1.0) { static_duration_s[cell] + elapsed_s } else { 0.0 };
    }
}

/// Updates each cell's background B and variance v from its colour I in `image`:
///
/// ```text
/// B ← B + α (I − B)
/// v ← v + β (clamp(Δb², MIN_VARIANCE, 4 v + MAX_EXTRA_DEVIATION²) − v)
/// ```
///
/// Each rate is 1 − exp(−`elapsed_s` / τ) for its time constant τ. However, α is 0 in foreground and 1 on absorption,
/// and β is 0 in tracked regions and in unchanged foreground.
#[multiversion(targets = "simd")]
pub(super) fn update_background(image: &BgrPlanes, elapsed_s: f32, background: &mut BgrPlanes, cells: &mut CellStates) {
    /// Limits the effect of one outlier on the variance. In intensity levels.
    const MAX_EXTRA_DEVIATION: f32 = 4.0;
    /// Keeps the variance of a saturated cell from decaying into subnormal numbers, which are slow.
    const MIN_VARIANCE: f32 = 0.01;
    let cell_count = cells.foreground_levels.len();
    let [untracked_rate, tracked_rate, variance_rate] =
        [BACKGROUND_TIME_CONSTANT_S, TRACKED_TIME_CONSTANT_S, VARIANCE_TIME_CONSTANT_S]
            .map(|time_constant_s| 1.0 - (-elapsed_s / time_constant_s).exp());
    let image = image.each_ref().map(|plane| &plane[..cell_count]);
    let [blue, green, red] = background.each_mut().map(|plane| &mut plane[..cell_count]);
    let (variance, static_duration_s) = (&mut cells.variance[..cell_count], &cells.static_duration_s[..cell_count]);
    let (levels, tracked_mask) = (&cells.foreground_levels[..cell_count], &cells.tracked_mask[..cell_count]);
    let ages_s = &mut cells.background_age_s[..cell_count];
    let absorption = &mut cells.absorption_progress[..cell_count];
    for cell in 0..cell_count {
        let (rate, absorption_step, variance_rate) = match tracked_mask[cell] {
            0 => (untracked_rate, elapsed_s / UNTRACKED_ABSORPTION_TIME_S, variance_rate),
            _ => (tracked_rate, elapsed_s / TRACKED_ABSORPTION_TIME_S, 0.0),
        };
        let is_background = levels[cell] < ForegroundMask::THRESHOLD;
        let (rate, age_s) = if is_background { (rate, ages_s[cell] + elapsed_s) } else { (0.0, ages_s[cell]) };
        absorption[cell] = if static_duration_s[cell] > 0.0 { absorption[cell] + absorption_step } else { 0.0 };
        let (rate, age_s) = if absorption[cell] >= 1.0 { (1.0, 0.0) } else { (rate, age_s) };
        ages_s[cell] = age_s.min(MAX_BACKGROUND_AGE_S);
        let difference = [image[0][cell] - blue[cell], image[1][cell] - green[cell], image[2][cell] - red[cell]];
        blue[cell] += rate * difference[0];
        green[cell] += rate * difference[1];
        red[cell] += rate * difference[2];
        let deviation_squared = compute_brightness(difference)
            .powi(2)
            .max(MIN_VARIANCE)
            .min(4.0 * variance[cell] + MAX_EXTRA_DEVIATION * MAX_EXTRA_DEVIATION);
        // A static object is not noise. Learning it as variance would raise the threshold for the next person.
        let variance_rate = if static_duration_s[cell] > 0.0 { 0.0 } else { variance_rate };
        variance[cell] += variance_rate * (deviation_squared - variance[cell]);
    }
}

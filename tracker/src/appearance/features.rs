//! The features of each cell (section IV-A): histograms of oriented gradients (HOG), normalised colour and brightness.
//!
//! The global model's 36-bin block is the 9-bin histograms of four surrounding cells, so both models read the same 13
//! planes.

use std::{array, f32::consts::PI, ops::Range};

use multiversion::multiversion;

use super::grid::{GRID_CELL_COUNT, GRID_COLUMNS, GridPlane};
use crate::report::Sample;

const BIN_COUNT: usize = 9;
const BLOCK_BIN_COUNT: usize = 4 * BIN_COUNT;
const PLANE_COUNT: usize = BIN_COUNT + 4;

/// Features are ordered so that each model's are contiguous: the block's bins, colour, then the cell's own bins.
pub const FEATURE_COUNT: usize = Sample::FEATURE_COUNT + BIN_COUNT;
pub const GLOBAL_FEATURES: Range<usize> = 0..Sample::FEATURE_COUNT;
pub const LOCAL_FEATURES: Range<usize> = BLOCK_BIN_COUNT..FEATURE_COUNT;
/// Normalised blue, green and red, then brightness.
pub const COLOUR_FEATURES: Range<usize> = BLOCK_BIN_COUNT..Sample::FEATURE_COUNT;

/// Padding before and after a plane, so that each neighbouring cell is at a fixed offset. Rows wrap around, which
/// affects only the outermost columns, outside the search area.
const PADDING: usize = 3 * GRID_COLUMNS;
/// The offsets of the four cells whose histograms form a cell's block.
const BLOCK_OFFSETS: [isize; 4] = [-2 * ROW_STRIDE - 2, -2 * ROW_STRIDE + 2, 2 * ROW_STRIDE - 2, 2 * ROW_STRIDE + 2];
const ROW_STRIDE: isize = GRID_COLUMNS as isize;
/// Added to each channel before normalisation, since the chromaticity of a dark pixel is mostly noise.
const DARK_LEVEL: f32 = 12.0;
/// Maps chromaticities from 1/12 to 7/12 onto 0 to 255.
const COLOUR_GAIN: f32 = 510.0;
/// Regularises the histogram's normalisation, so that noise on a uniform surface is not amplified into texture.
const HISTOGRAM_REGULARISER: f32 = 200.0;

/// One cell's features, quantised.
pub type FeatureVector = [u8; FEATURE_COUNT];

#[derive(Clone, Debug)]
#[repr(align(64))]
struct PaddedPlane([f32; GRID_CELL_COUNT + 2 * PADDING]);

impl PaddedPlane {
    const ZERO: Self = Self([0.0; _]);

    #[inline(always)]
    fn get_shifted_cells(&self, offset: isize) -> &[f32] {
        &self.0[PADDING.wrapping_add_signed(offset)..][..GRID_CELL_COUNT]
    }

    #[inline(always)]
    fn get_cells_mut(&mut self) -> &mut [f32] {
        &mut self.0[PADDING..][..GRID_CELL_COUNT]
    }

    /// Sets each cell to the sum of the five values of `source` at offsets −2 × `stride` to 2 × `stride`.
    #[inline(always)]
    fn apply_box_filter(&mut self, source: &Self, stride: isize) {
        let [a, b, c, d, e] = [-2, -1, 0, 1, 2].map(|tap| source.get_shifted_cells(tap * stride));
        let sums = self.get_cells_mut();
        for cell in 0..GRID_CELL_COUNT {
            sums[cell] = a[cell] + b[cell] + c[cell] + d[cell] + e[cell];
        }
    }
}

/// Every feature of every cell, from 0 to 255.
#[derive(Clone, Debug)]
pub struct FeatureMaps {
    planes: Vec<PaddedPlane>,
    scratch: Vec<PaddedPlane>,
}

impl Default for FeatureMaps {
    fn default() -> Self {
        Self { planes: vec![PaddedPlane::ZERO; PLANE_COUNT], scratch: vec![PaddedPlane::ZERO; 5] }
    }
}

impl FeatureMaps {
    pub fn compute_planes(&mut self, bgr: &[GridPlane; 3]) {
        let (histograms, colours) = self.planes.split_at_mut(BIN_COUNT);
        compute_colour_planes(bgr, colours);
        compute_hog_planes(&colours[3], histograms, &mut self.scratch);
    }

    #[inline(always)]
    pub fn get_plane(&self, feature: usize) -> &[f32] {
        match feature {
            ..BLOCK_BIN_COUNT => self.planes[feature % BIN_COUNT].get_shifted_cells(BLOCK_OFFSETS[feature / BIN_COUNT]),
            BLOCK_BIN_COUNT..Sample::FEATURE_COUNT => {
                self.planes[feature - BLOCK_BIN_COUNT + BIN_COUNT].get_shifted_cells(0)
            }
            _ => self.planes[feature - Sample::FEATURE_COUNT].get_shifted_cells(0),
        }
    }

    pub fn get_colour(&self, cell: usize) -> [f32; 4] {
        array::from_fn(|channel| self.get_plane(COLOUR_FEATURES.start + channel)[cell])
    }

    pub fn get_feature_vector(&self, cell: usize) -> FeatureVector {
        array::from_fn(|feature| (self.get_plane(feature)[cell] + 0.5) as u8)
    }
}

/// Computes the colour planes. For each channel c of B, G and R, with d = `DARK_LEVEL`:
///
/// ```text
/// colour     = clamp(COLOUR_GAIN × ((c + d) / (B + G + R + 3d) − 1/12), 0, 255)
/// brightness = √(255 (B + G + R) / 3)
/// ```
#[multiversion(targets("x86_64+avx2"))]
fn compute_colour_planes(bgr: &[GridPlane; 3], colours: &mut [PaddedPlane]) {
    let [blue, green, red, brightness] = colours else { unreachable!("there are four colour planes") };
    let (blue, green, red, brightness) =
        (blue.get_cells_mut(), green.get_cells_mut(), red.get_cells_mut(), brightness.get_cells_mut());
    for cell in 0..GRID_CELL_COUNT {
        let sum = bgr[0][cell] + bgr[1][cell] + bgr[2][cell];
        let gain = COLOUR_GAIN / (sum + 3.0 * DARK_LEVEL);
        let normalise_channel = |level: f32| ((level + DARK_LEVEL) * gain - COLOUR_GAIN / 12.0).clamp(0.0, 255.0);
        (blue[cell], green[cell], red[cell]) =
            (normalise_channel(bgr[0][cell]), normalise_channel(bgr[1][cell]), normalise_channel(bgr[2][cell]));
        // The square root expands the dark range, where most clothing lies.
        brightness[cell] = (sum * (255.0 / 3.0)).sqrt();
    }
}

/// Computes the HOG planes. A gradient g (central differences) votes for each unsigned orientation uₖ = (cos kπ/9,
/// sin kπ/9) within one bin of its own. The votes are summed over 5 × 5 cells and L1-normalised:
///
/// ```text
/// vₖ = max(|g · uₖ| − ‖g‖ cos(π/9), 0)
/// sₖ = Σ vₖ over 5 × 5 cells
/// hₖ = 255 sₖ / (Σⱼ sⱼ + ε),    ε = HISTOGRAM_REGULARISER × (1 − cos(π/9))
/// ```
#[multiversion(targets("x86_64+avx2"))]
fn compute_hog_planes(brightness: &PaddedPlane, histograms: &mut [PaddedPlane], scratch: &mut [PaddedPlane]) {
    let [gradient_x, gradient_y, vote_threshold, votes, row_sums] = scratch else {
        unreachable!("there are five scratch planes")
    };
    let (gradient_x, gradient_y, vote_threshold) =
        (gradient_x.get_cells_mut(), gradient_y.get_cells_mut(), vote_threshold.get_cells_mut());
    let [left, right, above, below] =
        [-1, 1, -ROW_STRIDE, ROW_STRIDE].map(|offset| brightness.get_shifted_cells(offset));
    let bin_cosine = (PI / BIN_COUNT as f32).cos();
    for cell in GRID_COLUMNS..GRID_CELL_COUNT - GRID_COLUMNS {
        (gradient_x[cell], gradient_y[cell]) = (right[cell] - left[cell], below[cell] - above[cell]);
        vote_threshold[cell] =
            bin_cosine * (gradient_x[cell] * gradient_x[cell] + gradient_y[cell] * gradient_y[cell]).sqrt();
    }
    let mut totals = [HISTOGRAM_REGULARISER * (1.0 - bin_cosine); GRID_CELL_COUNT];
    for (bin, histogram) in histograms.iter_mut().enumerate() {
        let (sine, cosine) = (bin as f32 * PI / BIN_COUNT as f32).sin_cos();
        for (cell, vote) in votes.get_cells_mut().iter_mut().enumerate() {
            *vote = ((gradient_x[cell] * cosine + gradient_y[cell] * sine).abs() - vote_threshold[cell]).max(0.0);
        }
        row_sums.apply_box_filter(votes, 1);
        histogram.apply_box_filter(row_sums, ROW_STRIDE);
        totals.iter_mut().zip(histogram.get_shifted_cells(0)).for_each(|(total, sum)| *total += sum);
    }
    totals.iter_mut().for_each(|total| *total = 255.0 / *total);
    for histogram in histograms {
        histogram.get_cells_mut().iter_mut().zip(&totals).for_each(|(sum, gain)| *sum *= gain);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CENTRE_CELL: usize = 24 * GRID_COLUMNS + 16;

    fn compute_features(get_bgr: impl Fn(f32, f32) -> [f32; 3]) -> FeatureMaps {
        let build_plane = |channel| {
            array::from_fn(|cell| get_bgr((cell % GRID_COLUMNS) as f32, (cell / GRID_COLUMNS) as f32)[channel])
        };
        let mut features = FeatureMaps::default();
        features.compute_planes(&array::from_fn(build_plane));
        features
    }

    #[test]
    fn linear_ramp_fills_only_its_orientation_bin() {
        for bin in 0..BIN_COUNT {
            let (sine, cosine) = (bin as f32 * 20.0).to_radians().sin_cos();
            let get_bgr = |x: f32, y: f32| [(120.0 + 9.0 * ((x - 16.0) * cosine + (y - 24.0) * sine)).max(0.0); 3];
            let example = compute_features(get_bgr).get_feature_vector(CENTRE_CELL);
            for (other_bin, &value) in example[Sample::FEATURE_COUNT..].iter().enumerate() {
                assert!(if other_bin == bin { value > 150 } else { value < 5 }, "bin {bin}: {example:?}");
            }
        }
    }

    #[test]
    fn block_bins_equal_histograms_of_four_surrounding_cells() {
        let features = compute_features(|x, y| [128.0 + 100.0 * (x * y * 0.1).sin(); 3]);
        for (corner, cell) in
            [22 * GRID_COLUMNS + 14, 22 * GRID_COLUMNS + 18, 26 * GRID_COLUMNS + 14, 26 * GRID_COLUMNS + 18]
                .iter()
                .enumerate()
        {
            assert_eq!(
                features.get_feature_vector(CENTRE_CELL)[corner * BIN_COUNT..][..BIN_COUNT],
                features.get_feature_vector(*cell)[Sample::FEATURE_COUNT..]
            );
        }
    }

    #[test]
    fn illumination_changes_brightness_but_not_chromaticity() {
        let [lit, shaded] = [[68.0, 108.0, 188.0], [28.0, 48.0, 88.0]]
            .map(|bgr| compute_features(|_, _| bgr).get_feature_vector(CENTRE_CELL));
        // The chromaticities are 0.2, 0.3 and 0.5.
        for (actual, expected) in lit[COLOUR_FEATURES].iter().zip([59.5, 110.5, 212.5, 175.9]) {
            assert!((f32::from(*actual) - expected).abs() < 0.6, "{:?}", &lit[COLOUR_FEATURES]);
        }
        assert_eq!(lit[COLOUR_FEATURES][..3], shaded[COLOUR_FEATURES][..3]);
        assert!(shaded[COLOUR_FEATURES][3] < lit[COLOUR_FEATURES][3]);
    }
}

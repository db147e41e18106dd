//! The 60-dimensional colour descriptor for re-identification, and its distance metric.

use std::array;

use nalgebra::{SMatrix, SVector};

use super::{features::COLOUR_FEATURES, grid::BAND_COUNT};

const CHANNEL_COUNT: usize = 3;
/// The tails are excluded: among a neighbour's 12 positives per band, they are outliers from the adjacent band.
const QUANTILES: [f32; 5] = [0.25, 0.375, 0.5, 0.625, 0.74];
const BAND_DIMENSION: usize = CHANNEL_COUNT * QUANTILES.len();
const DIMENSION: usize = BAND_COUNT * BAND_DIMENSION;
/// A band with fewer samples than the minimum is omitted. Samples beyond the maximum are ignored.
const MIN_SAMPLE_COUNT: usize = 5;
const MAX_SAMPLE_COUNT: usize = 72;
/// The prior standard deviations of log-brightness and of the colour differences between observations of one person.
const BRIGHTNESS_SIGMA: f32 = 0.2;
const COLOUR_SIGMA: f32 = 12.0;
/// Added to the intensity before the logarithm, since differences between dark pixels are mostly noise.
const DARK_LEVEL: f32 = 12.0;

/// The weight of that prior, and the maximum effective size of the covariance estimate, in observations.
const PRIOR_OBSERVATION_COUNT: f32 = 20.0;
const MAX_OBSERVATION_COUNT: f32 = 5_000.0;
/// Added to the covariance's diagonal, since appearance varies more between visits than within one.
const COVARIANCE_REGULARISER: f32 = 0.15;
const OBSERVATIONS_PER_WHITENING_UPDATE: usize = 32;

pub type DescriptorVector = SVector<f32, DIMENSION>;

/// For each height band, five quantiles each of log-brightness, red − green and blue − green.
#[derive(Clone, Copy, Debug)]
pub struct ColourDescriptor {
    values: DescriptorVector,
    /// The number of observations that each band is the mean of.
    observation_counts: [f32; BAND_COUNT],
}

impl Default for ColourDescriptor {
    fn default() -> Self {
        Self { values: DescriptorVector::zeros(), observation_counts: [0.0; BAND_COUNT] }
    }
}

impl ColourDescriptor {
    /// Sets `band` from the colour features of one observation's positive samples.
    pub fn set_band(
        &mut self,
        band: usize,
        colours: impl Iterator<Item = [f32; COLOUR_FEATURES.end - COLOUR_FEATURES.start]>,
    ) {
        let (mut channels, mut count) = ([[0; MAX_SAMPLE_COUNT]; CHANNEL_COUNT], 0);
        for [blue, green, red, brightness] in colours.take(MAX_SAMPLE_COUNT) {
            channels
                .iter_mut()
                .zip([brightness, red - green, blue - green])
                .for_each(|(channel, value)| channel[count] = value as i16);
            count += 1;
        }
        if count < MIN_SAMPLE_COUNT {
            return;
        }
        channels.iter_mut().for_each(|channel| channel[..count].sort_unstable());
        for index in 0..BAND_DIMENSION {
            let (channel, quantile) = (index / QUANTILES.len(), QUANTILES[index % QUANTILES.len()]);
            let value = f32::from(channels[channel][(quantile * count as f32) as usize]);
            self.values[band * BAND_DIMENSION + index] = match channel {
                // Squaring recovers the intensity. In its logarithm, an exposure change is a constant offset.
                0 => (value * value / 255.0 + DARK_LEVEL).ln() / BRIGHTNESS_SIGMA,
                _ => value / COLOUR_SIGMA,
            };
        }
        self.observation_counts[band] = 1.0;
    }

    /// The largest observation count of any band.
    pub fn get_observation_count(&self) -> f32 {
        self.observation_counts.into_iter().fold(0.0, f32::max)
    }

    /// Adds `other` as one observation: mean += (other − mean) / n, with n capped at `max_count`.
    pub fn update_running_mean(&mut self, other: &Self, max_count: f32) {
        for band in (0..BAND_COUNT).filter(|&band| other.observation_counts[band] > 0.0) {
            self.observation_counts[band] = (self.observation_counts[band] + 1.0).min(max_count);
            for index in band * BAND_DIMENSION..(band + 1) * BAND_DIMENSION {
                self.values[index] += (other.values[index] - self.values[index]) / self.observation_counts[band];
            }
        }
    }

    pub fn apply_offset(&self, offset: &DescriptorVector) -> Self {
        Self { values: self.values + offset, ..*self }
    }

    /// Returns `self` − `other`, with 0 in the bands that either lacks.
    pub fn compute_difference(&self, other: &Self) -> DescriptorVector {
        let is_common = self.find_common_bands(other);
        DescriptorVector::from_fn(|index, _| {
            if is_common[index / BAND_DIMENSION] { self.values[index] - other.values[index] } else { 0.0 }
        })
    }

    fn find_common_bands(&self, other: &Self) -> [bool; BAND_COUNT] {
        array::from_fn(|band| self.observation_counts[band] > 0.0 && other.observation_counts[band] > 0.0)
    }
}

/// A Mahalanobis distance with the within-person covariance of the descriptors in this camera's view. It discounts
/// variation from illumination and pose.
#[derive(Debug)]
pub struct MahalanobisMetric {
    covariance: SMatrix<f32, DIMENSION, DIMENSION>,
    whitening: SMatrix<f32, DIMENSION, DIMENSION>,
    observation_count: usize,
}

impl Default for MahalanobisMetric {
    fn default() -> Self {
        Self { covariance: SMatrix::identity(), whitening: SMatrix::identity(), observation_count: 0 }
    }
}

impl MahalanobisMetric {
    pub fn update_covariance(&mut self, observation: &ColourDescriptor, mean: &ColourDescriptor) {
        self.observation_count += 1;
        let rate = 1.0 / (self.observation_count as f32 + PRIOR_OBSERVATION_COUNT).min(MAX_OBSERVATION_COUNT);
        let residual = observation.compute_difference(mean);
        self.covariance.ger(rate, &residual, &residual, 1.0 - rate);
        if self.observation_count.is_multiple_of(OBSERVATIONS_PER_WHITENING_UPDATE)
            && let Some(factor) = (self.covariance + SMatrix::identity() * COVARIANCE_REGULARISER).cholesky()
        {
            self.whitening = factor.l_dirty().solve_lower_triangular_unchecked(&SMatrix::identity());
        }
    }

    /// Returns ‖L⁻¹ (a − b)‖ / √n, where L Lᵀ is the regularised covariance and n is the dimension of the common bands.
    /// It is infinite unless more than half of the bands are common.
    pub fn compute_distance(&self, a: &ColourDescriptor, b: &ColourDescriptor) -> f32 {
        match a.find_common_bands(b).into_iter().filter(|&is_common| is_common).count() {
            band_count if 2 * band_count > BAND_COUNT => {
                (self.whitening * a.compute_difference(b)).norm() / ((band_count * BAND_DIMENSION) as f32).sqrt()
            }
            _ => f32::INFINITY,
        }
    }
}

//! Statistics of how well one camera agrees with the others.

use std::sync::Arc;

/// A running mean starts as if it had this many independent samples of zero.
const PRIOR_SAMPLE_COUNT: f64 = 30.0;
/// Upper bound on a running mean's total weight, in independent samples.
const MAX_SAMPLE_COUNT: f64 = 1_000.0;

/// How one camera's boxes compare with those of the other cameras.
#[derive(Clone, Debug, PartialEq)]
pub struct SensorDiagnostics {
    pub camera_name: Arc<str>,
    /// The mean of a person's position from this camera minus their position from the other cameras.
    pub offset_m: [f64; 2],
    /// The fraction of its high-score boxes, at positions that other cameras see, that no other camera confirms.
    pub unmatched_fraction: f64,
    /// The mean distance between the position from its box alone and the fused position.
    pub mean_residual_m: f64,
    /// Whether it is far worse than the other cameras, which suggests an error in its calibration or its clock.
    pub is_outlier: bool,
}

/// The accumulators of [`SensorDiagnostics`].
#[derive(Clone, Debug, Default)]
pub(super) struct AgreementStatistics {
    pub offset_m: [RunningMean; 2],
    pub unmatched_fraction: RunningMean,
    pub residual_m: RunningMean,
}

/// A weighted mean that starts at zero, and forgets exponentially once its weight reaches `MAX_SAMPLE_COUNT`.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct RunningMean {
    mean: f64,
    total_weight: f64,
}

impl RunningMean {
    pub fn get_mean(&self) -> f64 {
        self.mean
    }

    pub fn add_sample(&mut self, value: f64, weight: f64) {
        self.total_weight = (self.total_weight + weight).min(MAX_SAMPLE_COUNT);
        self.mean += (value - self.mean) * weight / (PRIOR_SAMPLE_COUNT + self.total_weight);
    }
}

//! The clutter model: the density λ of false detections, as a function of the detection score.

/// ln λ at a score of 1.
const MIN_LOG_CLUTTER_DENSITY: f64 = -2.9;
/// The increase of ln λ as the score falls from 1 to 0.
const LOG_CLUTTER_DENSITY_SLOPE: f64 = 7.0;

/// ln λ = −2.9 + 7 (1 − `score`). λ is a density over the four edges of a box, in metres, as the likelihood is.
pub(crate) fn compute_log_clutter_density(score: f64) -> f64 {
    MIN_LOG_CLUTTER_DENSITY + LOG_CLUTTER_DENSITY_SLOPE * (1.0 - score)
}

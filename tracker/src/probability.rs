//! Scalar functions of probabilities, log-odds and the normal distribution.

use std::f32::consts::TAU;

/// σ(L) = 1 / (1 + exp(−L)), the inverse of L = ln(p / (1 − p)).
pub(crate) fn compute_logistic(log_odds: f64) -> f64 {
    1.0 / (1.0 + (-log_odds).exp())
}

/// ln(1 + exp(L)), in a form that does not overflow.
pub(crate) fn compute_softplus(log_odds: f64) -> f64 {
    log_odds.max(0.0) + (-log_odds.abs()).exp().ln_1p()
}

/// N(`residual`; 0, `variance`), in single precision. The exponent is clamped at −80 to avoid subnormal results.
pub(crate) fn compute_normal_density(residual: f64, variance: f64) -> f64 {
    let precision = (1.0 / variance) as f32;
    f64::from((-0.5 * (residual * residual) as f32 * precision).max(-80.0).exp() * (precision / TAU).sqrt())
}

/// Φ(z) ≈ σ(1.7 z), the standard normal distribution function with an absolute error below 0.01.
pub(crate) fn approximate_normal_cdf(z_score: f64) -> f64 {
    if z_score > 4.0 { 1.0 } else { f64::from(1.0 / (1.0 + (-1.7 * z_score as f32).exp())) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn normal_cdf_matches_the_numerical_integral_of_the_density() {
        const STEP: f64 = 0.001;
        let mut integral = 0.0;
        for index in -8_000..8_000 {
            let z_score = f64::from(index) * STEP;
            assert!((approximate_normal_cdf(z_score) - integral).abs() < 0.01, "z = {z_score}");
            integral += STEP * compute_normal_density(z_score + STEP / 2.0, 1.0);
        }
        assert!((integral - 1.0).abs() < 1e-5, "{integral}");
    }
}

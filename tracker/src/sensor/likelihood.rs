//! The measurement likelihood p(z | x) of one box edge, and the robust Kalman update that goes with it.
//!
//! The product over all edges of all cameras replaces the multi-camera likelihood of equation 17.

use super::{edge::Edge, observation::Observation};
use crate::{
    filter::kalman::GaussianState,
    probability::{approximate_normal_cdf, compute_normal_density},
};

/// T: the greatest length of a body that can be outside the image while the person is still detected.
const MAX_TRUNCATED_HEIGHT_M: f64 = 1.5;
/// H: the greatest height up to which a body can be occluded while the person is still detected.
pub(crate) const MAX_OCCLUDED_HEIGHT_M: f64 = 1.2;
/// The probability that a box omits the legs at a visibility of 1, and its increase as the visibility falls to 0.
const LEG_OCCLUSION_PROBABILITY: f64 = 0.02;
const LEG_OCCLUSION_PROBABILITY_SLOPE: f64 = 0.5;
/// ε: the fraction of edges that are outliers.
const OUTLIER_FRACTION: f64 = 0.03;
/// κ: the variance of an outlier, as a multiple of R.
const OUTLIER_VARIANCE_FACTOR: f64 = 9.0;
/// Above this ratio of inlier density to outlier density, the Kalman update uses R unchanged.
const MIN_INLIER_ODDS: f64 = 20.0;
/// Keeps the log-likelihood finite.
const MIN_LIKELIHOOD: f64 = 1e-30;

/// Updates `state` with one `edge` of `observation`, and returns the likelihood of that edge.
///
/// With the residual ν, the noise variance R and σ² = hᵀPh + R:
///
/// ```text
/// centre, top, width:  p = (1 − ε) N(ν; 0, σ²) + ε N(ν; 0, hᵀPh + κR)
/// bottom:              (1 − q) p + q Φ(ν / σ) Φ((H − ν) / σ) / H
/// truncated edge:      Φ(d / σ + 1) Φ((T − d) / σ)
/// ```
///
/// q is the probability that the legs are occluded, which depends on `visibility`. d is the distance by which the
/// predicted body extends beyond the truncated edge. A truncated width has a likelihood of 1.
#[inline(always)]
pub(crate) fn update_with_edge(
    state: &mut GaussianState,
    observation: &Observation,
    edge: Edge,
    visibility: f64,
) -> f64 {
    let (measurement, is_truncated) = (&observation.edges[edge as usize], observation.is_edge_truncated(edge));
    if is_truncated && edge == Edge::Width {
        return 1.0;
    }
    let innovation = state.compute_innovation(measurement);
    let (residual, variance) = (innovation.residual, measurement.variance);
    let sigma = (innovation.predicted_variance + variance).sqrt();
    if is_truncated {
        // The body continues past the image border, so the edge is only a bound.
        let overhang_m = if edge == Edge::Top { -residual } else { residual };
        if overhang_m < 0.0 {
            state.apply_innovation(&innovation, variance);
        }
        return approximate_normal_cdf(overhang_m / sigma + 1.0)
            * approximate_normal_cdf((MAX_TRUNCATED_HEIGHT_M - overhang_m) / sigma)
            + MIN_LIKELIHOOD;
    }

    let inlier_density =
        (1.0 - OUTLIER_FRACTION) * compute_normal_density(residual, innovation.predicted_variance + variance);
    let outlier_density = OUTLIER_FRACTION
        * compute_normal_density(residual, innovation.predicted_variance + OUTLIER_VARIANCE_FACTOR * variance)
        + MIN_LIKELIHOOD;
    let (mut unoccluded_density, mut occluded_density) = (inlier_density + outlier_density, 0.0);
    if edge == Edge::Bottom {
        let occlusion_probability = LEG_OCCLUSION_PROBABILITY + LEG_OCCLUSION_PROBABILITY_SLOPE * (1.0 - visibility);
        unoccluded_density *= 1.0 - occlusion_probability;
        occluded_density = occlusion_probability / MAX_OCCLUDED_HEIGHT_M
            * approximate_normal_cdf(residual / sigma)
            * approximate_normal_cdf((MAX_OCCLUDED_HEIGHT_M - residual) / sigma);
    }
    if unoccluded_density > occluded_density {
        // The effective precision is the mean of the two components' precisions, weighted by their densities.
        let effective_variance = if inlier_density > MIN_INLIER_ODDS * outlier_density {
            variance
        } else {
            variance * (inlier_density + outlier_density) / (inlier_density + outlier_density / OUTLIER_VARIANCE_FACTOR)
        };
        state.apply_innovation(&innovation, effective_variance);
    }
    unoccluded_density + occluded_density
}

#[cfg(test)]
mod tests {
    use crossview_geometry::GroundPoint;

    use super::*;
    use crate::{
        filter::{kalman::ScalarMeasurement, motion_model::StateVector},
        fixtures::{build_camera, measure_person},
        sensor::model::SensorModel,
    };

    /// Applies `edge` as a measurement of x with hᵀPh = 0.0064 and R = 0.0036, so that σ = 0.1. The person is at
    /// `distance_m` from the camera. Returns the likelihood and the posterior mean of x, whose prior mean is 0.
    fn apply_edge(edge: Edge, residual: f64, visibility: f64, distance_m: f64) -> (f64, f64) {
        let sensor = SensorModel::new(&build_camera(1));
        let mut observation = Observation::new(measure_person(0.0, distance_m), &sensor, 0.0).unwrap();
        observation.edges[edge as usize] =
            ScalarMeasurement { measurement_row: StateVector::x(), value: residual, variance: 0.0036 };
        let mut state = GaussianState::from_position(GroundPoint { x: 0.0, y: distance_m }, 0.08);
        (update_with_edge(&mut state, &observation, edge, visibility), state.mean.x)
    }

    #[test]
    fn inlier_has_the_hand_computed_likelihood_and_kalman_gain() {
        let (likelihood, x) = apply_edge(Edge::Centre, 0.1, 1.0, 10.0);
        // 0.97 N(0.1; 0, 0.01) + 0.03 N(0.1; 0, 0.0388)
        assert!((likelihood - (0.97 * 2.419_707 + 0.03 * 1.780_44)).abs() < 1e-5, "{likelihood}");
        assert!((x - 0.64 * 0.1).abs() < 1e-12, "{x}");
    }

    #[test]
    fn outlier_is_applied_with_nine_times_the_variance() {
        let (_, x) = apply_edge(Edge::Centre, 1.0, 1.0, 10.0);
        assert!((x - 0.0064 / 0.0388).abs() < 1e-6, "{x}");
    }

    #[test]
    fn likelihood_integrates_to_one() {
        const STEP_M: f64 = 0.02;
        for edge in Edge::ALL {
            for visibility in [0.0, 1.0] {
                let integral: f64 = (-100..150)
                    .map(|index| STEP_M * apply_edge(edge, f64::from(index) * STEP_M, visibility, 10.0).0)
                    .sum();
                assert!((integral - 1.0).abs() < 1e-3, "{edge:?} at visibility {visibility}: {integral}");
            }
        }
    }

    #[test]
    fn occluded_legs_have_a_uniform_likelihood_and_leave_the_state_unchanged() {
        let (likelihood, x) = apply_edge(Edge::Bottom, 0.7, 0.0, 10.0);
        assert!((likelihood - 0.52 / 1.2).abs() < 1e-3, "{likelihood}");
        assert_eq!(x, 0.0);
    }

    #[test]
    fn truncated_edge_updates_the_state_only_if_the_bound_is_violated() {
        assert_eq!(apply_edge(Edge::Bottom, 0.7, 1.0, 6.0), (1.0, 0.0));
        let (likelihood, x) = apply_edge(Edge::Bottom, -0.1, 1.0, 6.0);
        assert!((likelihood - 0.5).abs() < 1e-6, "{likelihood}");
        assert!((x + 0.064).abs() < 1e-12, "{x}");
    }
}

//! The bias and noise of one camera's box edges, learned from their residuals against the other cameras.

use super::edge::Edge;
use crate::filter::kalman::{GaussianState, ScalarMeasurement};

/// The initial noise of a detector's edges, indexed by [`Edge`].
const INITIAL_SIGMAS_M: [f64; 4] = [0.13, 0.09, 0.1, 0.055];
const MIN_SIGMA_M: f64 = 0.04;
const MAX_SIGMA_M: f64 = 0.5;
/// The weight of the initial values, in boxes.
const PRIOR_BOX_COUNT: f64 = 100.0;
/// The time constant of exponential forgetting, in seconds of one person in view.
const FORGETTING_TIME_S: f64 = 200.0;
/// Shrinks each bias towards zero, so that the biases of all cameras cannot drift together.
const BIAS_SHRINKAGE: f64 = 0.05;
/// Inflates the learned variance, because errors are correlated over several frames.
const VARIANCE_INFLATION: f64 = 1.25;
/// Residuals are clipped at this many standard deviations. Larger ones are misassociations or occluded legs.
const MAX_RESIDUAL_SIGMAS: f64 = 2.5;
/// Lower bound on 1 − hᵀPh / R, the fraction of the fused estimate of an edge that comes from other measurements.
const MIN_LEAVE_ONE_OUT_FRACTION: f64 = 0.2;

#[derive(Clone, Debug)]
pub(super) struct BiasAndNoiseModel {
    bias_m: [f64; 4],
    variance: [f64; 4],
    box_count: f64,
}

impl Default for BiasAndNoiseModel {
    fn default() -> Self {
        Self { bias_m: [0.0; 4], variance: INITIAL_SIGMAS_M.map(|sigma| sigma * sigma), box_count: PRIOR_BOX_COUNT }
    }
}

impl BiasAndNoiseModel {
    pub fn get_bias_m(&self, edge: Edge) -> f64 {
        self.bias_m[edge as usize]
    }

    pub fn get_variance(&self, edge: Edge) -> f64 {
        self.variance[edge as usize]
    }

    /// Learns from the `edges` of one box. `fused_state` is the posterior given all boxes, including this one.
    ///
    /// ```text
    /// e = ν / (1 − hᵀPh / R)      the leave-one-out residual
    /// S = R / (1 − hᵀPh / R)      its variance
    /// bias     ← bias + rate (e R / S − BIAS_SHRINKAGE bias)
    /// variance ← variance (1 + rate (VARIANCE_INFLATION e² / S − 1))
    /// ```
    pub fn update_from_residuals(
        &mut self,
        edges: &[ScalarMeasurement; 4],
        fused_state: &GaussianState,
        interval_s: f64,
    ) {
        self.box_count += 1.0;
        let rate = (interval_s / FORGETTING_TIME_S).max(1.0 / self.box_count);
        for (index, edge) in edges.iter().enumerate() {
            let innovation = fused_state.compute_innovation(edge);
            let scale = 1.0 / (1.0 - innovation.predicted_variance / edge.variance).max(MIN_LEAVE_ONE_OUT_FRACTION);
            let (residual, residual_variance) = (scale * innovation.residual, scale * edge.variance);
            let max_residual = MAX_RESIDUAL_SIGMAS * residual_variance.sqrt();
            if index == Edge::Bottom as usize && residual > max_residual {
                continue;
            }
            let residual = residual.clamp(-max_residual, max_residual);
            self.bias_m[index] +=
                rate * (residual * edge.variance / residual_variance - BIAS_SHRINKAGE * self.bias_m[index]);
            let variance = self.variance[index]
                * (1.0 + rate * (VARIANCE_INFLATION * residual * residual / residual_variance - 1.0));
            self.variance[index] = variance.clamp(MIN_SIGMA_M.powi(2), MAX_SIGMA_M.powi(2));
        }
    }
}

#[cfg(test)]
mod tests {
    use crossview_geometry::GroundPoint;

    use super::*;

    #[test]
    fn update_matches_the_residuals_of_refits_without_each_edge() {
        let edges = [([1.0, 0.0, 0.0], 0.1), ([0.0, 0.2, 0.5], 0.8), ([0.6, 0.8, 0.0], -0.05), ([0.0, 1.0, 0.0], 0.07)]
            .map(|(normal, value)| ScalarMeasurement::from_delayed_plane(normal, value, 0.01, 0.0));
        let fit_state = |excluded_edge: Option<Edge>| {
            let mut state = GaussianState::from_position(GroundPoint { x: 0.0, y: 0.0 }, 0.1);
            for edge in Edge::ALL.into_iter().filter(|&edge| Some(edge) != excluded_edge) {
                state.apply_innovation(&state.compute_innovation(&edges[edge as usize]), 0.01);
            }
            state
        };
        let mut model = BiasAndNoiseModel::default();
        model.update_from_residuals(&edges, &fit_state(None), 0.1);

        // The first box is averaged with the prior's 100.
        let rate = 1.0 / 101.0;
        for edge in Edge::ALL {
            let innovation = fit_state(Some(edge)).compute_innovation(&edges[edge as usize]);
            let (residual, residual_variance) = (innovation.residual, innovation.predicted_variance + 0.01);
            let expected_bias_m = rate * residual * 0.01 / residual_variance;
            let expected_variance = INITIAL_SIGMAS_M[edge as usize].powi(2)
                * (1.0 - rate + rate * 1.25 * residual.powi(2) / residual_variance);
            assert!((model.get_bias_m(edge) - expected_bias_m).abs() < 1e-12, "{edge:?}: {model:?}");
            assert!((model.get_variance(edge) - expected_variance).abs() < 1e-12, "{edge:?}: {model:?}");
        }
    }
}

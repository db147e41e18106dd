//! Data association between one camera's measurements and the tracks.

use std::f64::consts::TAU;

use crossview_eval::score::solve_max_weight_matching;
use nalgebra::{Matrix2, Vector2};

/// The squared Mahalanobis distance that contains 99.9% of true measurements (χ² with two degrees of freedom).
const GATE_THRESHOLD: f64 = 13.8;
const DETECTION_PROBABILITY: f64 = 0.9;
const BELIEF_PROPAGATION_ITERATIONS: usize = 8;

pub struct PredictedMeasurement {
    /// Hx.
    pub position: Vector2<f64>,
    /// S⁻¹, the inverse of the innovation covariance.
    pub precision: Matrix2<f64>,
}

impl PredictedMeasurement {
    /// d² = (z − Hx)ᵀ S⁻¹ (z − Hx).
    fn compute_squared_mahalanobis(&self, measurement: &Vector2<f64>) -> f64 {
        let residual = measurement - self.position;
        residual.dot(&(self.precision * residual))
    }

    /// Returns the index of each measurement in the gate, and its ratio ψ = Pd N(z; Hx, S) / ((1 − Pd) λ).
    fn compute_likelihood_ratios(&self, measurements: &[Vector2<f64>], clutter_per_m2: f64) -> Vec<(usize, f64)> {
        let peak_density = self.precision.determinant().sqrt() / TAU;
        let scale = peak_density * DETECTION_PROBABILITY / (1.0 - DETECTION_PROBABILITY) / clutter_per_m2;
        measurements
            .iter()
            .map(|measurement| self.compute_squared_mahalanobis(measurement))
            .enumerate()
            .filter(|(_, squared_distance)| *squared_distance < GATE_THRESHOLD)
            .map(|(index, squared_distance)| (index, scale * (-squared_distance / 2.0).exp()))
            .collect()
    }
}

/// For each track, the index and the association probability β of each candidate measurement.
pub type AssociationWeights = Vec<Vec<(usize, f64)>>;

/// Global nearest neighbour association, by the Hungarian method. A track that the camera cannot see has no prediction.
pub fn associate_nearest_neighbours(
    predictions: &[Option<PredictedMeasurement>],
    measurements: &[Vector2<f64>],
) -> AssociationWeights {
    compute_hard_assignment(predictions.len(), measurements.len(), |track_index, index| {
        let prediction = predictions[track_index].as_ref();
        prediction
            .map_or(0.0, |prediction| GATE_THRESHOLD - prediction.compute_squared_mahalanobis(&measurements[index]))
    })
}

/// Assigns each track the measurement that is nearest to its person's true position, within 1 m.
pub fn associate_by_ground_truth(true_positions: &[Vector2<f64>], measurements: &[Vector2<f64>]) -> AssociationWeights {
    compute_hard_assignment(true_positions.len(), measurements.len(), |track_index, index| {
        1.0 - (true_positions[track_index] - measurements[index]).norm()
    })
}

/// Approximates JPDA's marginal probabilities by loopy belief propagation. For one track they are exactly PDA's.
///
/// For track i and measurement j, with likelihood ratio ψᵢⱼ and all messages ν initially 1:
///
/// ```text
/// μᵢⱼ = ψᵢⱼ / (1 + Σ_{k≠j} ψᵢₖ νᵢₖ)    from track to measurement
/// νᵢⱼ = 1 / (1 + Σ_{k≠i} μₖⱼ)          from measurement to track
/// βᵢⱼ = ψᵢⱼ νᵢⱼ / (1 + Σₖ ψᵢₖ νᵢₖ)
/// ```
pub fn associate_jpda(
    predictions: &[Option<PredictedMeasurement>],
    measurements: &[Vector2<f64>],
    clutter_per_m2: f64,
) -> AssociationWeights {
    let compute_ratios =
        |prediction: &PredictedMeasurement| prediction.compute_likelihood_ratios(measurements, clutter_per_m2);
    let ratios: Vec<_> =
        predictions.iter().map(|prediction| prediction.as_ref().map_or_default(compute_ratios)).collect();
    // Holds ψν between iterations, and μ between the two halves of an iteration.
    let mut messages = ratios.clone();
    for _ in 0..BELIEF_PROPAGATION_ITERATIONS {
        let mut measurement_sums = vec![1.0; measurements.len()];
        for (track_ratios, track_messages) in ratios.iter().zip(&mut messages) {
            let normaliser = compute_normaliser(track_messages);
            for (&(index, ratio), (_, message)) in track_ratios.iter().zip(track_messages) {
                *message = ratio / (normaliser - *message);
                measurement_sums[index] += *message;
            }
        }
        for (&(index, ratio), (_, message)) in ratios.iter().flatten().zip(messages.iter_mut().flatten()) {
            *message = ratio / (measurement_sums[index] - *message);
        }
    }
    let normalise_weights = |weights: Vec<(usize, f64)>| {
        let normaliser = compute_normaliser(&weights);
        weights.into_iter().map(|(index, weight)| (index, weight / normaliser)).collect()
    };
    messages.into_iter().map(normalise_weights).collect()
}

/// The sum of `weights`, plus 1 for the hypothesis that the track was not detected.
fn compute_normaliser(weights: &[(usize, f64)]) -> f64 {
    1.0 + weights.iter().map(|(_, weight)| weight).sum::<f64>()
}

/// Gives β = 1 to each pair of the maximum-weight matching.
fn compute_hard_assignment(
    track_count: usize,
    measurement_count: usize,
    compute_weight: impl FnMut(usize, usize) -> f64,
) -> AssociationWeights {
    let mut weights = vec![Vec::new(); track_count];
    for (track_index, index) in solve_max_weight_matching(track_count, measurement_count, compute_weight) {
        weights[track_index].push((index, 1.0));
    }
    weights
}

#[test]
fn jpda_with_two_tracks_and_one_measurement_matches_enumeration() {
    let create_prediction =
        |x| Some(PredictedMeasurement { position: Vector2::new(x, 0.0), precision: Matrix2::identity() });
    let weights = associate_jpda(&[create_prediction(0.0), create_prediction(1.0)], &[Vector2::zeros()], 0.1);
    let [near_ratio, far_ratio] = [1.0, (-0.5_f64).exp()].map(|likelihood| likelihood * 9.0 / TAU / 0.1);
    assert!((weights[0][0].1 - near_ratio / (1.0 + near_ratio + far_ratio)).abs() < 1e-9);
    assert!((weights[1][0].1 - far_ratio / (1.0 + near_ratio + far_ratio)).abs() < 1e-9);
}

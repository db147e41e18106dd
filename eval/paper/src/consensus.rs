//! The consensus filters' update of one target across the camera network.
//!
//! The state x is the position and the velocity on the floor, with covariance P and information matrix J = P⁻¹. A
//! measurement z is a position, so H = [I 0], with noise covariance R. βⱼ is the probability that measurement j is the
//! target's, and β₀ = 1 − Σ βⱼ.

use nalgebra::{DMatrix, Matrix2, Matrix2x4, Matrix4, Matrix4x2, Vector2, Vector4};

/// Enough for convergence. The methods' papers use from 5 to 20.
const CONSENSUS_ROUND_COUNT: u32 = 50;
/// The consensus step size ε is this divided by the maximum node degree.
const STEP_SIZE_FACTOR: f64 = 0.65;

/// One node's estimate of one target.
#[derive(Clone, Copy)]
pub struct GaussianState {
    pub mean: Vector4<f64>,
    pub covariance: Matrix4<f64>,
}

impl GaussianState {
    /// The constant-velocity model with white acceleration of spectral density q: x ← Fx and P ← FPFᵀ + Q, where on
    /// each axis F = [1 Δt; 0 1] and Q = q [Δt³/3 Δt²/2; Δt²/2 Δt].
    pub fn predict_state(&mut self, elapsed_s: f64, process_noise_density: f64) {
        let expand_to_both_axes = |per_axis: Matrix2<f64>| per_axis.kronecker(&Matrix2::identity());
        let transition: Matrix4<f64> = expand_to_both_axes(Matrix2::new(1.0, elapsed_s, 0.0, 1.0));
        let unit_noise =
            expand_to_both_axes(Matrix2::new(elapsed_s.powi(2) / 3.0, elapsed_s / 2.0, elapsed_s / 2.0, 1.0));
        self.mean = transition * self.mean;
        self.covariance =
            transition * self.covariance * transition.transpose() + unit_noise * process_noise_density * elapsed_s;
    }

    pub fn get_position_covariance(&self) -> Matrix2<f64> {
        self.covariance.fixed_view::<2, 2>(0, 0).into()
    }

    fn compute_information_matrix(&self) -> Matrix4<f64> {
        self.covariance.try_inverse().unwrap_or_default()
    }
}

/// One node's measurements of one target, combined by their association probabilities. The default is no measurement.
#[derive(Clone, Copy, Default)]
pub struct CombinedMeasurement {
    /// 1 − β₀.
    association_probability: f64,
    /// U = HᵀR⁻¹H.
    information_matrix: Matrix4<f64>,
    /// u = HᵀR⁻¹ Σ βⱼzⱼ.
    information_vector: Vector4<f64>,
    /// S = HPHᵀ + R.
    innovation_covariance: Matrix2<f64>,
    /// K = PHᵀS⁻¹.
    kalman_gain: Matrix4x2<f64>,
    /// T = Σ βⱼrⱼrⱼᵀ − rrᵀ, where rⱼ = zⱼ − Hx and r = Σ βⱼrⱼ.
    innovation_spread: Matrix2<f64>,
}

impl CombinedMeasurement {
    /// `measurements` yields each zⱼ with its βⱼ.
    pub fn new(
        prior: &GaussianState,
        noise_covariance: Matrix2<f64>,
        measurements: impl Iterator<Item = (Vector2<f64>, f64)>,
    ) -> Self {
        let (mut association_probability, mut mean_residual, mut second_moment) =
            (0.0, Vector2::zeros(), Matrix2::zeros());
        for (position, weight) in measurements {
            let residual = position - prior.mean.xy();
            association_probability += weight;
            mean_residual += residual * weight;
            second_moment += residual * residual.transpose() * weight;
        }
        if association_probability == 0.0 {
            return Self::default();
        }
        let measurement_matrix = Matrix2x4::<f64>::identity();
        let innovation_covariance = prior.get_position_covariance() + noise_covariance;
        let to_information = measurement_matrix.transpose() * noise_covariance.try_inverse().unwrap_or_default();
        Self {
            association_probability,
            information_matrix: to_information * measurement_matrix,
            information_vector: to_information * (mean_residual + prior.mean.xy() * association_probability),
            innovation_covariance,
            kalman_gain: prior.covariance
                * measurement_matrix.transpose()
                * innovation_covariance.try_inverse().unwrap_or_default(),
            innovation_spread: second_moment - mean_residual * mean_residual.transpose(),
        }
    }

    /// MTIC's G = −JK (C⁻¹ + KᵀJK)⁻¹ KᵀJ, where C = T − (1 − β₀) S: the information that the measurements add, reduced
    /// by the uncertainty of their association.
    fn compute_information_gain(&self, prior_information: &Matrix4<f64>) -> Matrix4<f64> {
        let correction = self.innovation_spread - self.innovation_covariance * self.association_probability;
        let weighted_gain = prior_information * self.kalman_gain;
        // (C⁻¹ + KᵀJK)⁻¹ = C (I + KᵀJKC)⁻¹, and the second form allows a singular C.
        let inverse = (Matrix2::identity() + self.kalman_gain.transpose() * weighted_gain * correction)
            .try_inverse()
            .unwrap_or_default();
        -weighted_gain * correction * inverse * weighted_gain.transpose()
    }
}

pub struct ConsensusNetwork {
    /// The adjacency list of each node.
    neighbours: Vec<Vec<usize>>,
    /// ε.
    step_size: f64,
    /// (I − εL)ⁿ for the graph Laplacian L and n = `CONSENSUS_ROUND_COUNT`. Row i holds the weight of each node's
    /// initial value in node i's final value.
    consensus_weights: DMatrix<f64>,
}

impl ConsensusNetwork {
    pub fn new(neighbours: Vec<Vec<usize>>) -> Self {
        let step_size = STEP_SIZE_FACTOR / neighbours.iter().map(Vec::len).max().unwrap_or(0).max(1) as f64;
        let round_weights = DMatrix::from_fn(neighbours.len(), neighbours.len(), |node, other| {
            let self_weight = 1.0 - step_size * neighbours[node].len() as f64;
            if node == other { self_weight } else { step_size * f64::from(neighbours[node].contains(&other)) }
        });
        Self { consensus_weights: round_weights.pow(CONSENSUS_ROUND_COUNT), neighbours, step_size }
    }

    /// Kamal, Farrell and Roy-Chowdhury's MTIC, which is their ICF if every β is 0 or 1. Each of the N nodes computes
    ///
    /// ```text
    /// v = u + (J/N + β₀U) x,   V = J/N + U,   W = J/N + G,
    /// ```
    ///
    /// averages these by consensus, and sets x ← V⁻¹v and P ← (NW)⁻¹.
    pub fn apply_information_consensus(&self, states: &mut [GaussianState], measurements: &[CombinedMeasurement]) {
        let node_count = states.len() as f64;
        let compute_local_terms = |(state, measurement): (&GaussianState, &CombinedMeasurement)| {
            let prior_information = state.compute_information_matrix();
            let scaled_prior = prior_information / node_count;
            let miss_probability = 1.0 - measurement.association_probability;
            (
                measurement.information_vector
                    + (scaled_prior + measurement.information_matrix * miss_probability) * state.mean,
                scaled_prior + measurement.information_matrix,
                scaled_prior + measurement.compute_information_gain(&prior_information),
            )
        };
        let local_terms: Vec<_> = states.iter().zip(measurements).map(compute_local_terms).collect();
        for (state, weights) in states.iter_mut().zip(self.consensus_weights.row_iter()) {
            let (mut vector, mut matrix, mut information) = (Vector4::zeros(), Matrix4::zeros(), Matrix4::zeros());
            for ((local_vector, local_matrix, local_information), &weight) in local_terms.iter().zip(weights.iter()) {
                vector += local_vector * weight;
                matrix += local_matrix * weight;
                information += local_information * weight;
            }
            state.mean = matrix.cholesky().map_or(state.mean, |factor| factor.solve(&vector));
            // Association uncertainty at many nodes can make W indefinite. The prior covariance is then retained.
            state.covariance =
                (information * node_count).cholesky().map_or(state.covariance, |factor| factor.inverse());
        }
    }

    /// Sandell and Olfati-Saber's JPDA-KCF, with one exchange per frame. With sums over a node and its neighbours k:
    ///
    /// ```text
    /// M = (J + Σ Uₖ)⁻¹
    /// P ← β₀P + (1 − β₀) M + KTKᵀ
    /// x ← x + M Σ (uₖ − (1 − β₀ₖ) Uₖx) + ε P Σ (xₖ − x) / (1 + ‖P‖)    with the updated P
    /// ```
    pub fn apply_kalman_consensus(&self, states: &mut [GaussianState], measurements: &[CombinedMeasurement]) {
        let priors = states.to_vec();
        for (node, state) in states.iter_mut().enumerate() {
            let (prior, local) = (priors[node], measurements[node]);
            let mut information = prior.compute_information_matrix();
            let (mut innovation, mut disagreement) = (Vector4::zeros(), Vector4::zeros());
            for &other in self.neighbours[node].iter().chain([&node]) {
                let measurement = &measurements[other];
                information += measurement.information_matrix;
                innovation += measurement.information_vector
                    - measurement.information_matrix * prior.mean * measurement.association_probability;
                disagreement += priors[other].mean - prior.mean;
            }
            let fused_covariance = information.try_inverse().unwrap_or_default();
            let covariance = prior.covariance * (1.0 - local.association_probability)
                + fused_covariance * local.association_probability
                + local.kalman_gain * local.innovation_spread * local.kalman_gain.transpose();
            let mean = prior.mean
                + fused_covariance * innovation
                + covariance * disagreement * self.step_size / (1.0 + covariance.norm());
            *state = GaussianState { mean, covariance };
        }
    }
}

#[test]
fn with_known_associations_both_filters_equal_a_centralised_kalman_filter() {
    let mut prior = GaussianState { mean: Vector4::new(1.0, 2.0, 0.5, 0.0), covariance: Matrix4::identity() };
    prior.predict_state(0.5, 0.3);
    let noise_covariance = Matrix2::new(0.2, 0.05, 0.05, 0.1);
    let positions = [Vector2::new(1.5, 2.2), Vector2::new(1.0, 1.7)];
    let mut expected = prior;
    for position in positions {
        let innovation_covariance = expected.get_position_covariance() + noise_covariance;
        let gain = expected.covariance.fixed_columns::<2>(0) * innovation_covariance.try_inverse().unwrap();
        expected.mean += gain * (position - expected.mean.xy());
        expected.covariance -= gain * expected.covariance.fixed_rows::<2>(0);
    }
    let [first, second] =
        positions.map(|position| CombinedMeasurement::new(&prior, noise_covariance, [(position, 1.0)].into_iter()));
    let network = ConsensusNetwork::new(vec![vec![1, 2], vec![0, 2], vec![0, 1]]);
    for apply_consensus in [ConsensusNetwork::apply_information_consensus, ConsensusNetwork::apply_kalman_consensus] {
        let mut states = [prior; 3];
        apply_consensus(&network, &mut states, &[first, second, CombinedMeasurement::default()]);
        assert!((states[0].mean - expected.mean).norm() < 1e-9);
        assert!((states[0].covariance - expected.covariance).norm() < 1e-9);
    }
}

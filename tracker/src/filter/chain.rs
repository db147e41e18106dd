//! A Metropolis-Hastings chain (equations 14 and 15) whose target density is a Gaussian times a likelihood factor.
//!
//! The paper proposes from the motion model, and most proposals are rejected. The motion and measurement models are
//! Gaussian here, so the proposal is made reversible with respect to their product (preconditioned Crank-Nicolson).
//! They then cancel from the acceptance ratio, and only the likelihood factor is evaluated. The chain needs no burn-in,
//! so it is split into short parallel chains, one per SIMD lane.

use nalgebra::{SMatrix, SVector};
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use crate::lanes::{LANE_COUNT, Lanes, build_lanes};

/// ρ in the proposal x* = ρ x + √(1 − ρ²) L ε, with ε ~ N(0, I). An interaction's effect decays by ρ per accepted step.
const AUTOCORRELATION: f32 = 0.6;

/// Each lane's state minus the Gaussian's mean.
pub(super) type StateOffsets<const N: usize> = [Lanes; N];

/// The random numbers of one step.
#[derive(Clone, Copy, Debug)]
pub(super) struct RandomVariates<const N: usize> {
    noise: StateOffsets<N>,
    pub uniform: Lanes,
}

impl<const N: usize> RandomVariates<N> {
    /// Pairs of lanes are antithetic, so a constant likelihood factor adds no sampling error to the mean.
    pub fn new(rng: &mut impl Rng) -> Self {
        let scale = (1.0 - AUTOCORRELATION * AUTOCORRELATION).sqrt();
        let mut sample_pairs = |sign: f32, sample: fn(&mut dyn Rng) -> f32| {
            let samples: [f32; LANE_COUNT / 2] = std::array::from_fn(|_| sample(rng));
            build_lanes(|lane| samples[lane / 2] * if lane % 2 == 0 { 1.0 } else { sign })
        };
        let noise =
            std::array::from_fn(|_| sample_pairs(-1.0, |rng| rng.sample(StandardNormal)).map(|value| scale * value));
        Self { noise, uniform: sample_pairs(1.0, |rng| rng.random()) }
    }
}

pub(super) struct MarkovChain<const N: usize> {
    /// L, the Cholesky factor of the Gaussian's covariance.
    cholesky_factor: SMatrix<f32, N, N>,
    pub state: StateOffsets<N>,
    pub likelihood_factor: Lanes,
    sum: StateOffsets<N>,
    step_count: u32,
}

impl<const N: usize> MarkovChain<N> {
    /// Starts at the Gaussian's mean. `likelihood_factor` is the factor's value there.
    #[inline(always)]
    pub fn new(cholesky_factor: SMatrix<f64, N, N>, likelihood_factor: Lanes) -> Self {
        Self {
            cholesky_factor: cholesky_factor.cast(),
            state: [[0.0; LANE_COUNT]; N],
            likelihood_factor,
            sum: [[0.0; LANE_COUNT]; N],
            step_count: 0,
        }
    }

    #[inline(always)]
    pub fn propose_state(&self, variates: &RandomVariates<N>) -> StateOffsets<N> {
        let mut proposal = multiply_matrix_vector(&self.cholesky_factor, &variates.noise);
        for (proposal, state) in proposal.iter_mut().zip(&self.state) {
            *proposal = build_lanes(|lane| proposal[lane] + AUTOCORRELATION * state[lane]);
        }
        proposal
    }

    /// Accepts `proposal` in each lane where `acceptance_ratio` > `variates.uniform`, then records every lane's state.
    #[inline(always)]
    pub fn accept_or_reject(
        &mut self,
        proposal: &StateOffsets<N>,
        likelihood_factor: &Lanes,
        acceptance_ratio: &Lanes,
        variates: &RandomVariates<N>,
    ) {
        let acceptance_margin = build_lanes(|lane| acceptance_ratio[lane] - variates.uniform[lane]);
        self.likelihood_factor = select_lanes(&acceptance_margin, likelihood_factor, &self.likelihood_factor);
        for ((state, sum), proposal) in self.state.iter_mut().zip(&mut self.sum).zip(proposal) {
            *state = select_lanes(&acceptance_margin, proposal, state);
            *sum = build_lanes(|lane| sum[lane] + state[lane]);
        }
        self.step_count += 1;
    }

    /// Equation 15 for a proposal from `propose_state`: f(x*) / f(x), where f(x*) is `likelihood_factor`.
    #[inline(always)]
    pub fn compute_acceptance_ratio(&self, likelihood_factor: &Lanes) -> Lanes {
        build_lanes(|lane| likelihood_factor[lane] / self.likelihood_factor[lane])
    }

    /// Returns the sample mean minus the Gaussian's mean.
    pub fn compute_sample_mean(&self) -> SVector<f64, N> {
        SVector::from(self.sum.map(|sums| f64::from(sums.iter().sum::<f32>())))
            / (f64::from(self.step_count) * LANE_COUNT as f64)
    }
}

/// Returns `if_positive` in the lanes where `condition` > 0, and `otherwise` in the rest.
#[inline(always)]
pub(super) fn select_lanes(condition: &Lanes, if_positive: &Lanes, otherwise: &Lanes) -> Lanes {
    build_lanes(|lane| {
        let (if_positive, otherwise) = (if_positive[lane], otherwise[lane]);
        if condition[lane] > 0.0 { if_positive } else { otherwise }
    })
}

#[inline(always)]
pub(super) fn multiply_matrix_vector<const R: usize, const C: usize>(
    matrix: &SMatrix<f32, R, C>,
    vector: &StateOffsets<C>,
) -> StateOffsets<R> {
    let mut product = [[0.0; LANE_COUNT]; R];
    for (column, values) in matrix.data.0.iter().zip(vector) {
        for (sum, weight) in product.iter_mut().zip(column) {
            *sum = build_lanes(|lane| sum[lane] + weight * values[lane]);
        }
    }
    product
}

#[cfg(test)]
mod tests {
    use nalgebra::{Matrix2, Vector2};
    use rand::SeedableRng;
    use rand_pcg::Pcg64Mcg;

    use super::*;

    #[test]
    fn sample_moments_match_an_analytic_gaussian_posterior() {
        let prior = Matrix2::new(2.0, 0.8, 0.8, 1.0);
        let (measurement, noise_covariance) = (Vector2::new(1.5, 1.0), Matrix2::new(1.5, 0.0, 0.0, 3.0));
        let precision = noise_covariance.try_inverse().unwrap();
        let covariance = (prior.try_inverse().unwrap() + precision).try_inverse().unwrap();
        let mean = covariance * precision * measurement;

        let get_state =
            |states: &StateOffsets<2>, lane: usize| Vector2::new(states[0][lane], states[1][lane]).cast::<f64>();
        let evaluate_density = |error: Vector2<f64>| (-0.5 * error.dot(&(precision * error))).exp() as f32;
        let evaluate_likelihood =
            |states: &StateOffsets<2>| build_lanes(|lane| evaluate_density(get_state(states, lane) - measurement));
        let mut chain = MarkovChain::new(prior.cholesky().unwrap().l(), evaluate_likelihood(&[[0.0; LANE_COUNT]; 2]));
        let (rng, mut sample_covariance, step_count) = (&mut Pcg64Mcg::seed_from_u64(1), Matrix2::zeros(), 20_000);
        for _ in 0..step_count {
            let variates = RandomVariates::new(rng);
            let proposal = chain.propose_state(&variates);
            let likelihood_factor = evaluate_likelihood(&proposal);
            chain.accept_or_reject(
                &proposal,
                &likelihood_factor,
                &chain.compute_acceptance_ratio(&likelihood_factor),
                &variates,
            );
            let errors = (0..LANE_COUNT).map(|lane| get_state(&chain.state, lane) - mean);
            sample_covariance +=
                errors.map(|error| error * error.transpose()).sum::<Matrix2<f64>>() / (step_count * LANE_COUNT) as f64;
        }
        assert!((chain.compute_sample_mean() - mean).amax() < 0.02, "{} {mean}", chain.compute_sample_mean());
        assert!((sample_covariance - covariance).amax() < 0.03, "{sample_covariance} {covariance}");
    }
}

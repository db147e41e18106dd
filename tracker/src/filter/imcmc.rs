//! Interacting Markov chain Monte Carlo (algorithm 1): each target has a global chain on the floor and a local chain in
//! the image.

use std::ops::Range;

use crossview_geometry::{CameraModel, PixelBox, compute_expected_box};
use multiversion::multiversion;
use nalgebra::{Matrix4, Matrix4x3, Matrix5};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::{
    chain::{MarkovChain, RandomVariates, StateOffsets, multiply_matrix_vector, select_lanes},
    kalman::GaussianState,
    local::{BoxState, LocalFilter, Repulsion, extend_truncated_box, to_box_state},
    motion_model::{StateVector, extract_height_m, extract_position},
    scene_prior::{ScenePrior, VelocityPrior},
};
use crate::{
    arena::Arena,
    config::TrackerConfig,
    lanes::{LANE_COUNT, Lanes, build_lanes},
    prediction::{PredictedTarget, TrackKey, find_target},
};

/// γ in algorithm 1.
const INTERACTION_RATE: f32 = 0.1;
/// The correlation time of a velocity. The exponents of the scene prior sum to one over this time.
const VELOCITY_CORRELATION_TIME_S: f64 = 2.0;
/// Random variates cost more than the steps that use them. The variates of this many chains are therefore drawn once,
/// and each frame starts at a random index in that pool.
const POOL_CHAIN_COUNT: usize = 8;

/// The random variates of one step of both chains.
struct StepVariates {
    global: RandomVariates<5>,
    local: RandomVariates<4>,
    /// Positive in the lanes where the local chain proposes the global chain's state.
    interaction_mask: Lanes,
}

pub(crate) struct Imcmc {
    camera: CameraModel,
    use_local_filter: bool,
    use_interaction: bool,
    rng: Pcg64Mcg,
    variate_pool: Vec<StepVariates>,
    /// This frame's steps in `variate_pool`. All targets share them, and so do nodes in lockstep, whose estimates
    /// therefore agree more often.
    step_range: Range<usize>,
    /// The global chain's samples of (x, y, height) for the current target.
    global_samples: Vec<StateOffsets<3>>,
}

/// The state of both filters of one target.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FilterState {
    /// Position, height and velocity on the floor.
    pub global: GaussianState,
    /// The bounding box in this camera's image, if there is one.
    pub local: Option<LocalFilter>,
}

/// The inputs that all targets of one frame share.
pub(crate) struct ImcmcFrame<'a> {
    pub targets: &'a [PredictedTarget],
    pub scene_prior: &'a ScenePrior,
    pub elapsed_s: f64,
    pub arena: &'a Arena,
}

/// The distribution that one target's local chain samples from.
struct LocalPosterior<'a> {
    /// The product of the motion model and the measurement.
    gaussian: LocalFilter,
    repulsion: Repulsion<'a>,
    measured: LocalFilter,
    visibility: f32,
    /// The projection of the global chain's mean.
    global: LocalFilter,
    /// The derivative of that box with respect to (x, y, height).
    jacobian: Matrix4x3<f32>,
    /// The box of a global sample with zero offset.
    origin: BoxState,
}

impl Imcmc {
    pub fn new(camera: &CameraModel, config: &TrackerConfig, seed: u64) -> Self {
        let (mut rng, step_count) = (Pcg64Mcg::seed_from_u64(seed), config.chain_samples.div_ceil(LANE_COUNT));
        let interaction_rate = if config.interaction { INTERACTION_RATE } else { 0.0 };
        let draw_variates = |_| StepVariates {
            global: RandomVariates::new(&mut rng),
            local: RandomVariates::new(&mut rng),
            interaction_mask: build_lanes(|_| interaction_rate - rng.random::<f32>()),
        };
        Self {
            camera: camera.clone(),
            use_local_filter: config.local_filter,
            use_interaction: config.interaction,
            variate_pool: (0..POOL_CHAIN_COUNT * step_count).map(draw_variates).collect(),
            rng,
            step_range: 0..step_count,
            global_samples: vec![[[0.0; LANE_COUNT]; 3]; step_count],
        }
    }

    /// Selects the random variates of a frame. Call it once per frame, before [`Self::estimate_state`].
    pub fn select_frame_variates(&mut self) {
        let first_index = self.rng.random_range(0..=self.variate_pool.len() - self.step_range.len());
        self.step_range = first_index..first_index + self.step_range.len();
    }

    /// Moves `state.global` to the global chain's sample mean, and `state.local` to the local chain's.
    pub fn estimate_state(
        &mut self,
        key: TrackKey,
        state: &mut FilterState,
        measured_box: Option<PixelBox>,
        frame: &ImcmcFrame,
    ) {
        let exponent = (frame.elapsed_s / VELOCITY_CORRELATION_TIME_S).min(1.0);
        let velocity_prior = frame.scene_prior.compute_velocity_prior(state.global.get_position(), exponent);
        let steps = &self.variate_pool[self.step_range.clone()];
        let global_shift = run_global_chain(&state.global, &velocity_prior, steps, &mut self.global_samples);
        state.global.mean += global_shift;
        state.local = self.update_local_filter(key, state, measured_box, &global_shift, frame);
    }

    /// Returns `None` if the target has no box in this image. `state.global` already includes `global_shift`.
    fn update_local_filter(
        &self,
        key: TrackKey,
        state: &FilterState,
        measured_box: Option<PixelBox>,
        global_shift: &StateVector,
        &ImcmcFrame { targets, elapsed_s, arena, .. }: &ImcmcFrame,
    ) -> Option<LocalFilter> {
        let visibility = find_target(targets, key).map_or(1.0, |target| target.visibility);
        let Some(projected) = self.project_state(&state.global.mean) else {
            return measured_box.map(|bounds| LocalFilter::new(to_box_state(&bounds), visibility));
        };
        let global = LocalFilter::new(projected, 1.0);
        // Section IV-F: an occluded target's local filter only interacts, and so has the global chain's mean.
        if measured_box.is_none() && self.use_interaction {
            return Some(global);
        }
        let jacobian = self.compute_projection_jacobian(&state.global.mean, &projected);
        let displacement = jacobian * (state.global.get_velocity() * elapsed_s).push(0.0);
        let predicted =
            state.local.filter(|_| self.use_local_filter).map(|filter| filter.predict_state(displacement, elapsed_s));
        let Some(measured_box) = measured_box else { return predicted.or(Some(global)) };
        let extended_box = extend_truncated_box(&measured_box, &global.get_bounds(), &self.camera.get_image_bounds());
        let measured = LocalFilter::new(to_box_state(&extended_box), visibility);
        if !self.use_local_filter {
            return Some(measured);
        }
        let gaussian = predicted.map_or(measured, |predicted| predicted.multiply_gaussian(&measured));
        let other_targets = targets.iter().filter(|other| other.is_confirmed && other.key != key);
        let posterior = LocalPosterior {
            gaussian,
            repulsion: Repulsion::new(&gaussian.mean, other_targets.map(|other| other.bounds.get_centre()), arena),
            measured,
            visibility: visibility as f32,
            global,
            jacobian: jacobian.cast(),
            origin: projected - jacobian * global_shift.xyz(),
        };
        let steps = &self.variate_pool[self.step_range.clone()];
        let mean = gaussian.mean + run_local_chain(&posterior, steps, &self.global_samples);
        Some(LocalFilter { mean, ..gaussian })
    }

    fn project_state(&self, state: &StateVector) -> Option<BoxState> {
        compute_expected_box(&self.camera, extract_position(state), extract_height_m(state))
            .map(|bounds| to_box_state(&bounds))
    }

    /// By forward differences. The samples span a few centimetres, and over that distance the projection is linear.
    fn compute_projection_jacobian(&self, state: &StateVector, projected: &BoxState) -> Matrix4x3<f64> {
        const STEP_M: f64 = 0.05;
        let compute_column =
            |axis| Some((self.project_state(&(state + StateVector::ith(axis, STEP_M)))? - projected) / STEP_M);
        Matrix4x3::from_columns(&[0, 1, 2].map(|axis| compute_column(axis).unwrap_or_default()))
    }
}

/// Samples equation 16, and returns the sample mean minus `state.mean`. `state` already includes the motion model and
/// every camera's measurement.
#[multiversion(targets("x86_64+avx2"))]
fn run_global_chain(
    state: &GaussianState,
    velocity_prior: &VelocityPrior,
    steps: &[StepVariates],
    samples: &mut [StateOffsets<3>],
) -> StateVector {
    let cholesky_factor = state.covariance.cholesky().map_or_else(Matrix5::zeros, |cholesky| cholesky.unpack());
    let velocity = state.get_velocity().cast();
    let initial_factor = velocity_prior.evaluate_density(velocity, &[0.0; LANE_COUNT], &[0.0; LANE_COUNT]);
    let mut chain = MarkovChain::new(cholesky_factor, initial_factor);
    for (StepVariates { global: variates, .. }, sample) in steps.iter().zip(samples) {
        let proposal @ [.., vx_offsets, vy_offsets] = chain.propose_state(variates);
        let likelihood_factor = velocity_prior.evaluate_density(velocity, &vx_offsets, &vy_offsets);
        let acceptance_ratio = chain.compute_acceptance_ratio(&likelihood_factor);
        chain.accept_or_reject(&proposal, &likelihood_factor, &acceptance_ratio, variates);
        sample.copy_from_slice(&chain.state[..3]);
    }
    chain.compute_sample_mean()
}

/// Samples equation 12, and returns the sample mean minus `posterior.gaussian.mean`.
#[multiversion(targets("x86_64+avx2"))]
fn run_local_chain(posterior: &LocalPosterior, steps: &[StepVariates], global_samples: &[StateOffsets<3>]) -> BoxState {
    let LocalPosterior { gaussian, repulsion, visibility, jacobian, .. } = posterior;
    let measured = posterior.measured.to_centred_likelihood(&gaussian.mean);
    let global = posterior.global.to_centred_likelihood(&gaussian.mean);
    let origin = (posterior.origin - gaussian.mean).cast::<f32>();
    let cholesky_factor = Matrix4::from_diagonal(&gaussian.variance.map(f64::sqrt));
    let mut chain = MarkovChain::new(cholesky_factor, repulsion.evaluate_states(&[[0.0; LANE_COUNT]; 4]));
    for (StepVariates { local: variates, interaction_mask, .. }, global_sample) in steps.iter().zip(global_samples) {
        let mut proposal = chain.propose_state(variates);
        for ((component, global_offsets), origin) in
            proposal.iter_mut().zip(multiply_matrix_vector(jacobian, global_sample)).zip(&origin)
        {
            *component = select_lanes(interaction_mask, &build_lanes(|lane| origin + global_offsets[lane]), component);
        }
        let local_likelihood = measured.evaluate_states(&chain.state);
        let global_likelihood = global.evaluate_states(&proposal);
        let likelihood_factor = repulsion.evaluate_states(&proposal);
        // Equation 18: α = p_g / (p_g + p_l). Each likelihood is a Gaussian with a peak of one, so they share a scale.
        let interaction_ratio = build_lanes(|lane| {
            global_likelihood[lane]
                / (global_likelihood[lane] + visibility * local_likelihood[lane] * chain.likelihood_factor[lane])
        });
        let acceptance_ratio =
            select_lanes(interaction_mask, &interaction_ratio, &chain.compute_acceptance_ratio(&likelihood_factor));
        chain.accept_or_reject(&proposal, &likelihood_factor, &acceptance_ratio, variates);
    }
    chain.compute_sample_mean()
}

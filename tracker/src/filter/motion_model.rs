//! The state vector and its motion model: damped constant velocity with white-noise acceleration.
//!
//! The paper's model is Brownian. Without a velocity, ids switch whenever two people cross.

use crossview_geometry::GroundPoint;
use nalgebra::{Matrix5, Vector2, Vector5};

/// (x, y, height, vx, vy), in metres and metres per second.
pub(crate) type StateVector = Vector5<f64>;
pub(super) const HEIGHT_INDEX: usize = 2;
pub(super) const VELOCITY_INDEX: usize = 3;
/// The state indices of the position and the velocity along each floor axis.
const AXIS_INDICES: [(usize, usize); 2] = [(0, VELOCITY_INDEX), (1, VELOCITY_INDEX + 1)];

/// Prior standard deviation of the velocity along each axis, for a mixture of standing and walking people.
pub(crate) const SPEED_SIGMA_MPS: f64 = 0.7;
/// τ: the time constant of the velocity's decay.
const VELOCITY_TIME_CONSTANT_S: f64 = 8.0;
/// q_v, in m²/s³: process noise from turns.
const VELOCITY_NOISE_DENSITY: f64 = 0.17;
/// q_p, in m²/s: process noise from the sway of each step.
const POSITION_NOISE_DENSITY: f64 = 0.025;
/// q_h, in m²/s: process noise from changes of posture.
const HEIGHT_NOISE_DENSITY: f64 = 0.0003;
/// s₀: the process noise of a stationary person, as a fraction of that of a walking person.
const STATIONARY_NOISE_SCALE: f64 = 0.5;
/// v₀: the speed at which the process noise is halfway between those two.
const NOISE_MIDPOINT_SPEED_MPS: f64 = 0.3;

/// The transition matrix F for Δt = `elapsed_s`. The height is constant, and along each floor axis
///
/// ```text
/// F = [1  τ (1 − d)]    d = exp(−Δt / τ)
///     [0  d        ]
/// ```
pub(super) fn build_transition_matrix(elapsed_s: f64) -> Matrix5<f64> {
    let decay = (-elapsed_s / VELOCITY_TIME_CONSTANT_S).exp();
    let mut transition = Matrix5::identity();
    for (position_index, velocity_index) in AXIS_INDICES {
        transition[(position_index, velocity_index)] = VELOCITY_TIME_CONSTANT_S * (1.0 - decay);
        transition[(velocity_index, velocity_index)] = decay;
    }
    transition
}

/// The process noise covariance Q for Δt = `elapsed_s`. The height's variance is s q_h Δt, and along each floor axis
///
/// ```text
/// Q = s [q_p Δt + q_v Δt³/3   q_v Δt²/2]    s = s₀ + (1 − s₀) |v|² / (|v|² + v₀²)
///       [q_v Δt²/2            q_v Δt   ]
/// ```
pub(super) fn build_process_noise(elapsed_s: f64, velocity: Vector2<f64>) -> Matrix5<f64> {
    let mut noise = Matrix5::zeros();
    for (position_index, velocity_index) in AXIS_INDICES {
        noise[(position_index, position_index)] = compute_position_noise_variance(elapsed_s);
        noise[(position_index, velocity_index)] = VELOCITY_NOISE_DENSITY * elapsed_s.powi(2) / 2.0;
        noise[(velocity_index, position_index)] = noise[(position_index, velocity_index)];
        noise[(velocity_index, velocity_index)] = VELOCITY_NOISE_DENSITY * elapsed_s;
    }
    noise[(HEIGHT_INDEX, HEIGHT_INDEX)] = HEIGHT_NOISE_DENSITY * elapsed_s;
    let speed_squared = velocity.norm_squared();
    let scale = STATIONARY_NOISE_SCALE
        + (1.0 - STATIONARY_NOISE_SCALE) * speed_squared / (speed_squared + NOISE_MIDPOINT_SPEED_MPS.powi(2));
    noise * scale
}

/// q_p Δt + q_v Δt³/3: the variance, along one axis, of a walking person's position about its extrapolated value.
pub(super) fn compute_position_noise_variance(elapsed_s: f64) -> f64 {
    POSITION_NOISE_DENSITY * elapsed_s + VELOCITY_NOISE_DENSITY * elapsed_s.powi(3) / 3.0
}

pub(super) fn extract_position(state: &StateVector) -> GroundPoint {
    GroundPoint { x: state[0], y: state[1] }
}

pub(super) fn extract_height_m(state: &StateVector) -> f64 {
    state[HEIGHT_INDEX]
}

pub(super) fn extract_velocity(state: &StateVector) -> Vector2<f64> {
    state.fixed_rows::<2>(VELOCITY_INDEX).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn transition_matrix_matches_euler_integration_of_the_damped_velocity() {
        let initial = StateVector::new(1.0, 2.0, 1.7, 1.2, -0.4);
        let (mut expected, step_s) = (initial, 1e-5);
        for _ in 0..200_000 {
            expected +=
                step_s * StateVector::new(expected[3], expected[4], 0.0, -expected[3] / 8.0, -expected[4] / 8.0);
        }
        assert!((build_transition_matrix(2.0) * initial - expected).amax() < 1e-5);
    }

    /// Q = ∫ F(t) Qc F(t)ᵀ dt, where F(t) is the transition matrix without damping.
    #[test]
    fn process_noise_matches_the_integral_of_the_continuous_noise() {
        let noise_density = Matrix5::from_diagonal(&StateVector::new(0.025, 0.025, 0.0003, 0.17, 0.17));
        let (mut integral, step_s) = (Matrix5::zeros(), 0.001);
        for index in 0..500 {
            let mut transition = Matrix5::identity();
            transition[(0, 3)] = (f64::from(index) + 0.5) * step_s;
            transition[(1, 4)] = transition[(0, 3)];
            integral += transition * noise_density * transition.transpose() * step_s;
        }
        for (speed_mps, scale) in [(0.0, 0.5), (0.3, 0.75), (0.9, 0.95)] {
            let noise = build_process_noise(0.5, Vector2::new(0.0, speed_mps));
            assert!((noise - scale * integral).amax() < 1e-7, "{speed_mps} m/s: {noise}");
        }
    }
}

//! The Kalman filter over one person's position, height and velocity.
//!
//! Measurements are scalar and are applied in sequence, so no matrix is inverted.

use crossview_geometry::{GroundPoint, PERSON_HEIGHT_M};
use nalgebra::{Matrix2, Matrix3, Matrix3x5, Matrix5, Vector2, Vector3};

use super::motion_model::{
    HEIGHT_INDEX, SPEED_SIGMA_MPS, StateVector, VELOCITY_INDEX, build_process_noise, build_transition_matrix,
    compute_position_noise_variance, extract_height_m, extract_position, extract_velocity,
};

/// Prior standard deviation of the height: the spread of adults, plus an error in the calibration's vertical scale.
const HEIGHT_SIGMA_M: f64 = 0.2;

/// N(x, P).
#[derive(Clone, Copy, Debug)]
pub(crate) struct GaussianState {
    pub mean: StateVector,
    pub covariance: Matrix5<f64>,
}

/// The linear measurement z = h·x + w, with noise w ~ N(0, R).
#[derive(Clone, Copy, Debug)]
pub(crate) struct ScalarMeasurement {
    /// h.
    pub measurement_row: StateVector,
    /// z.
    pub value: f64,
    /// R.
    pub variance: f64,
}

/// The difference between a measurement and its prediction from a state.
pub(crate) struct Innovation {
    /// ν = z − h·x.
    pub residual: f64,
    /// hᵀPh, which excludes the measurement noise R.
    pub predicted_variance: f64,
    /// Ph.
    cross_covariance: StateVector,
}

impl GaussianState {
    /// The prior of a person near `position`, with a standard deviation of `sigma_m` along each floor axis.
    pub fn from_position(position: GroundPoint, sigma_m: f64) -> Self {
        let sigmas = StateVector::new(sigma_m, sigma_m, HEIGHT_SIGMA_M, SPEED_SIGMA_MPS, SPEED_SIGMA_MPS);
        Self {
            mean: StateVector::new(position.x, position.y, PERSON_HEIGHT_M, 0.0, 0.0),
            covariance: Matrix5::from_diagonal(&sigmas.component_mul(&sigmas)),
        }
    }

    pub fn with_velocity(mut self, mean: Vector2<f64>, covariance: Matrix2<f64>) -> Self {
        self.mean.fixed_rows_mut::<2>(VELOCITY_INDEX).copy_from(&mean);
        self.covariance.fixed_view_mut::<2, 2>(VELOCITY_INDEX, VELOCITY_INDEX).copy_from(&covariance);
        self
    }

    pub fn get_position(&self) -> GroundPoint {
        extract_position(&self.mean)
    }

    pub fn get_height_m(&self) -> f64 {
        extract_height_m(&self.mean)
    }

    pub fn get_velocity(&self) -> Vector2<f64> {
        extract_velocity(&self.mean)
    }

    /// The sum over both floor axes.
    pub fn get_position_variance(&self) -> f64 {
        self.covariance.fixed_view::<2, 2>(0, 0).trace()
    }

    pub fn get_height_variance(&self) -> f64 {
        self.covariance[(HEIGHT_INDEX, HEIGHT_INDEX)]
    }

    /// The sum over both floor axes.
    pub fn get_velocity_variance(&self) -> f64 {
        self.covariance.fixed_view::<2, 2>(VELOCITY_INDEX, VELOCITY_INDEX).trace()
    }

    /// The mean and covariance of (x, y, height) `age_s` seconds earlier, at constant velocity.
    pub fn retrodict_position_and_height(&self, age_s: f64) -> (Vector3<f64>, Matrix3<f64>) {
        let mut transition = Matrix3x5::identity();
        (transition[(0, VELOCITY_INDEX)], transition[(1, VELOCITY_INDEX + 1)]) = (-age_s, -age_s);
        (transition * self.mean, transition * self.covariance * transition.transpose())
    }

    /// The Kalman prediction: x ← F x, P ← F P Fᵀ + Q.
    pub fn predict_state(&mut self, elapsed_s: f64) {
        let transition = build_transition_matrix(elapsed_s);
        let process_noise = build_process_noise(elapsed_s, self.get_velocity());
        self.mean = transition * self.mean;
        self.covariance = transition * self.covariance * transition.transpose() + process_noise;
    }

    #[inline(always)]
    pub fn compute_innovation(&self, measurement: &ScalarMeasurement) -> Innovation {
        let cross_covariance = self.covariance * measurement.measurement_row;
        Innovation {
            residual: measurement.value - measurement.measurement_row.dot(&self.mean),
            predicted_variance: measurement.measurement_row.dot(&cross_covariance),
            cross_covariance,
        }
    }

    /// The Kalman update, with R = `noise_variance`: K = Ph / (hᵀPh + R), x ← x + K ν, P ← P − K (Ph)ᵀ.
    #[inline(always)]
    pub fn apply_innovation(&mut self, innovation: &Innovation, noise_variance: f64) {
        let gain = innovation.cross_covariance * (innovation.predicted_variance + noise_variance).recip();
        self.mean += gain * innovation.residual;
        self.covariance -= gain * innovation.cross_covariance.transpose();
    }
}

impl ScalarMeasurement {
    /// The measurement `normal` · (x, y, height) = `value`, taken `age_s` seconds before the state's time.
    ///
    /// The position then was (x − `age_s` vx, y − `age_s` vy). The process noise since then is added to `variance`.
    pub fn from_delayed_plane(normal: [f64; 3], value: f64, variance: f64, age_s: f64) -> Self {
        let [x, y, height] = normal;
        Self {
            measurement_row: StateVector::new(x, y, height, -age_s * x, -age_s * y),
            value,
            variance: variance + (x * x + y * y) * compute_position_noise_variance(age_s),
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_pcg::Pcg32;

    use super::*;

    const POSITION: GroundPoint = GroundPoint { x: 2.0, y: 3.0 };

    #[test]
    fn prediction_matches_hand_computed_values() {
        let mut state =
            GaussianState::from_position(POSITION, 0.5).with_velocity(Vector2::new(0.9, 0.0), Matrix2::identity());
        state.predict_state(1.0);
        // Over 1 s at 0.9 m/s: d = exp(−1/8), the displacement per unit velocity is 8 (1 − d), and s = 0.95.
        let (decay, displacement, scale) = (0.882_496_9, 0.940_024_8, 0.95);
        assert!((state.mean - StateVector::new(2.0 + 0.9 * displacement, 3.0, 1.75, 0.9 * decay, 0.0)).amax() < 1e-6);
        for (index, expected) in [
            ((0, 0), 0.25 + displacement * displacement + scale * (0.025 + 0.17 / 3.0)),
            ((0, 3), displacement * decay + scale * 0.085),
            ((4, 4), decay * decay + scale * 0.17),
            ((2, 2), 0.04 + scale * 0.0003),
            ((0, 1), 0.0),
        ] {
            assert!((state.covariance[index] - expected).abs() < 1e-6, "{index:?}: {}", state.covariance);
        }
    }

    #[test]
    fn sequential_scalar_updates_match_a_dense_kalman_update() {
        let mut rng = Pcg32::seed_from_u64(1);
        for _ in 0..100 {
            let mut draw_uniform = |_, _| rng.random_range(-1.0..1.0);
            let factor = Matrix5::<f64>::from_fn(&mut draw_uniform);
            let mean = StateVector::from_fn(&mut draw_uniform);
            let covariance = factor * factor.transpose() + 0.01 * Matrix5::identity();
            let measurement_matrix = Matrix3x5::<f64>::from_fn(&mut draw_uniform);
            let (values, variances) = (Vector3::from_fn(&mut draw_uniform), Vector3::new(0.01, 0.3, 2.0));

            let innovation_covariance: Matrix3<f64> =
                measurement_matrix * covariance * measurement_matrix.transpose() + Matrix3::from_diagonal(&variances);
            let gain = covariance * measurement_matrix.transpose() * innovation_covariance.try_inverse().unwrap();
            let expected_mean = mean + gain * (values - measurement_matrix * mean);
            let expected_covariance = (Matrix5::identity() - gain * measurement_matrix) * covariance;

            let mut state = GaussianState { mean, covariance };
            for (index, row) in measurement_matrix.row_iter().enumerate() {
                let (value, variance) = (values[index], variances[index]);
                let measurement = ScalarMeasurement { measurement_row: row.transpose(), value, variance };
                state.apply_innovation(&state.compute_innovation(&measurement), variance);
            }
            assert!((state.mean - expected_mean).amax() < 1e-9);
            assert!((state.covariance - expected_covariance).amax() < 1e-9);
        }
    }

    #[test]
    fn delayed_measurement_is_compared_with_the_earlier_position() {
        let state =
            GaussianState::from_position(POSITION, 0.5).with_velocity(Vector2::new(1.0, -2.0), Matrix2::identity());
        let (mean, covariance) = state.retrodict_position_and_height(0.5);
        assert_eq!(mean, Vector3::new(1.5, 4.0, 1.75));
        assert_eq!(covariance[(1, 1)], 0.5);

        let measurement = ScalarMeasurement::from_delayed_plane([0.0, 1.0, 0.0], 4.25, 0.01, 0.5);
        let innovation = state.compute_innovation(&measurement);
        assert_eq!((innovation.residual, innovation.predicted_variance), (0.25, 0.5));
        assert!((measurement.variance - (0.01 + 0.0125 + 0.17 / 24.0)).abs() < 1e-12);
    }
}

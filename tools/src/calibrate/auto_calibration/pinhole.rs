//! The parametric camera model that auto-calibration fits.

use std::{
    f64::consts::{FRAC_PI_2, PI},
    iter,
};

use crossview_site::Calibration;
use nalgebra::{Rotation3, SVector, UnitQuaternion, Vector2, Vector3};

use super::body::{BodyProjection, BoxEdges};

pub(super) const PARAMETER_COUNT: usize = 11;

/// The parameter vector θ, where W is the image width:
///
/// | Index | Parameter |
/// |---|---|
/// | 0 to 2 | Camera centre C = (x, y, height), in metres |
/// | 3 to 5 | Yaw, tilt and roll, in radians |
/// | 6 | ln(fx / W) |
/// | 7 | ln(fy / fx) |
/// | 8, 9 | Offset of the principal point from the image centre, divided by W |
/// | 10 | OpenCV's k4. Unlike k1, it models a wide-angle lens without folding the image |
pub(super) type CameraParameters = SVector<f64, PARAMETER_COUNT>;

/// Standard deviations of the zero-mean Gaussian prior on θ. Trajectories alone seldom determine the intrinsics.
pub(super) const PRIOR_SIGMAS: [f64; PARAMETER_COUNT] = {
    const FLAT: f64 = f64::INFINITY;
    [FLAT, FLAT, FLAT, FLAT, FLAT, FLAT, 0.7, 0.03, 0.08, 0.08, 0.2]
};

#[derive(Clone, Debug)]
pub(super) struct PinholeCamera {
    pub parameters: CameraParameters,
    image_size: [u32; 2],
    /// World to camera: R = Rz(roll) Rx(π/2 + tilt) Rz(−yaw).
    rotation: Rotation3<f64>,
    focal_length_px: Vector2<f64>,
    principal_point: Vector2<f64>,
}

impl PinholeCamera {
    /// Creates a camera with square pixels, a central principal point and no distortion.
    ///
    /// `angles` are yaw, tilt and roll. If all are zero, the optical axis is the y axis. `relative_focal_length` is in
    /// image widths.
    pub fn new(image_size: [u32; 2], centre: Vector3<f64>, angles: [f64; 3], relative_focal_length: f64) -> Self {
        let values = centre.iter().copied().chain(angles).chain([relative_focal_length.ln()]);
        Self::from_parameters(image_size, CameraParameters::from_iterator(values.chain(iter::repeat(0.0))))
    }

    fn from_parameters(image_size: [u32; 2], parameters: CameraParameters) -> Self {
        let [_, _, _, yaw, tilt, roll, log_focal_length, log_aspect_ratio, offset_x, offset_y, _] = parameters.into();
        let size_px = Vector2::from(image_size.map(f64::from));
        let rotate_x = |angle| Rotation3::from_axis_angle(&Vector3::x_axis(), angle);
        let rotate_z = |angle| Rotation3::from_axis_angle(&Vector3::z_axis(), angle);
        Self {
            parameters,
            image_size,
            rotation: rotate_z(roll) * rotate_x(FRAC_PI_2 + tilt) * rotate_z(-yaw),
            focal_length_px: size_px.x
                * Vector2::new(log_focal_length.exp(), (log_focal_length + log_aspect_ratio).exp()),
            principal_point: size_px / 2.0 + size_px.x * Vector2::new(offset_x, offset_y),
        }
    }

    pub fn apply_step(&self, step: CameraParameters) -> Self {
        Self::from_parameters(self.image_size, self.parameters + step)
    }

    /// Returns the world direction Rᵀ ((x − cx) / fx, (y − cy) / fy, 1) of a pixel, ignoring distortion.
    pub fn back_project_pixel(&self, x: f64, y: f64) -> Vector3<f64> {
        let normalised_point = (Vector2::new(x, y) - self.principal_point).component_div(&self.focal_length_px);
        self.rotation.inverse_transform_vector(&normalised_point.push(1.0))
    }

    /// Returns the ground position of the bottom centre of a box relative to the camera, or `None` above the horizon.
    ///
    /// For the pixel's direction d, the position is (dx, dy) × height / −dz.
    pub fn back_project_feet(&self, edges: &BoxEdges) -> Option<Vector2<f64>> {
        let ray = self.back_project_pixel(edges.get_centre_x(), edges.get_bottom());
        (ray.z < 0.0).then(|| ray.xy() * self.get_centre().z / -ray.z)
    }

    /// Converts to OpenCV's parameters, for a site whose ground axes have the given handedness.
    pub fn to_calibration(&self, is_right_handed: bool) -> Calibration {
        // Negating y alone is a reflection. Negating y and z is a rotation, and `CameraModel` restores the sign of z.
        let axis_flip = Rotation3::from_axis_angle(&Vector3::x_axis(), if is_right_handed { 0.0 } else { PI });
        let round_with_scale = |value: f64, scale: f64| (value * scale).round() / scale;
        let ([fx, fy], [cx, cy]) = (self.focal_length_px.into(), self.principal_point.into());
        let camera_matrix = [[fx, 0.0, cx], [0.0, fy, cy], [0.0, 0.0, 1.0]];
        Calibration {
            image_size: self.image_size,
            camera_matrix: Some(camera_matrix.map(|row| row.map(|value| round_with_scale(value, 100.0)))),
            distortion: Some(vec![0.0, 0.0, 0.0, 0.0, 0.0, round_with_scale(self.get_k4(), 1e4), 0.0, 0.0]),
            // Not rounded: far from the origin, a small rotation error causes a large position error.
            rvec: Some(UnitQuaternion::from(self.rotation * axis_flip).scaled_axis().into()),
            // t = −R C
            tvec: Some((self.rotation * -self.get_centre()).map(|value| round_with_scale(value, 1e9)).into()),
            ..Calibration::default()
        }
    }

    fn get_centre(&self) -> Vector3<f64> {
        self.parameters.xyz()
    }

    fn get_k4(&self) -> f64 {
        self.parameters[PARAMETER_COUNT - 1]
    }
}

impl BodyProjection for PinholeCamera {
    fn get_ground_position(&self) -> Vector2<f64> {
        self.parameters.xy()
    }

    /// p = R (X − C), n = (px, py) / pz, pixel = diag(fx, fy) n / (1 + k4 ‖n‖²) + (cx, cy).
    fn project_point(&self, point: Vector3<f64>) -> Option<Vector2<f64>> {
        let camera_point = self.rotation * (point - self.get_centre());
        let normalised_point = camera_point.xy() / camera_point.z;
        let distortion = self.get_k4() * normalised_point.norm_squared();
        (camera_point.z > 0.0 && distortion.abs() < 1.0).then(|| {
            (normalised_point / (1.0 + distortion)).component_mul(&self.focal_length_px) + self.principal_point
        })
    }
}

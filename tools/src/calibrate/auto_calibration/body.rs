//! The measurement model: maps a standing person to the edges of their bounding box, and back.
//!
//! Positions in this module are right-handed. For a left-handed site, y is negated.

use crossview_geometry::{
    CameraModel, GroundPoint, HEAD_OFFSET_M, PERSON_HEIGHT_M, Pixel, PixelBox, TOE_OFFSET_M,
    find_truncated_detection_edges, offset_from_camera,
};
use nalgebra::{Matrix3, Vector2, Vector3};

/// Standard deviations of a box's centre x, top and bottom, as fractions of its height.
const EDGE_SIGMA_FRACTIONS: [f64; 3] = [0.04, 0.03, 0.035];
const FINITE_DIFFERENCE_STEP_M: f64 = 1e-4;
const NEWTON_ITERATION_COUNT: usize = 4;
/// Newton's method has converged if the norm of the edge residual is below this.
const MAX_EDGE_RESIDUAL_PX: f64 = 1.0;

/// b = (x, y, height), in metres.
pub(super) type BodyParameters = Vector3<f64>;

/// z = (centre x, top, bottom), in pixels. The width is omitted because it varies with the gait.
#[derive(Clone, Copy, Debug)]
pub(super) struct BoxEdges(pub Vector3<f64>);

impl BoxEdges {
    /// Returns `None` if the image border clips the box, or if the box is less than one pixel high.
    pub fn from_unclipped_box(bounds: &PixelBox, image_size: [u32; 2]) -> Option<Self> {
        let is_truncated = find_truncated_detection_edges(bounds, image_size.map(f64::from)).contains(&true);
        (!is_truncated && bounds.height >= 1.0)
            .then(|| Self(Vector3::new(bounds.get_centre().x, bounds.top, bounds.get_bottom())))
    }

    pub fn get_centre_x(self) -> f64 {
        self.0.x
    }

    pub fn get_top(self) -> f64 {
        self.0.y
    }

    pub fn get_bottom(self) -> f64 {
        self.0.z
    }

    /// Returns the measurement covariance diag((σᵢ × box height)² + 1 px²).
    pub fn compute_covariance(self) -> Matrix3<f64> {
        let height_px = self.get_bottom() - self.get_top();
        let variances = EDGE_SIGMA_FRACTIONS.map(|fraction| (fraction * height_px).powi(2) + 1.0);
        Matrix3::from_diagonal(&variances.into())
    }
}

pub(super) trait BodyProjection {
    /// Returns the ground position below the camera.
    fn get_ground_position(&self) -> Vector2<f64>;

    fn project_point(&self, point: Vector3<f64>) -> Option<Vector2<f64>>;

    /// The measurement function z = h(b).
    ///
    /// With u the horizontal unit vector from the camera to the person, the bottom edge is the projection of
    /// (x, y) − `TOE_OFFSET_M` u on the ground, and the top edge that of (x, y) + `HEAD_OFFSET_M` u at their height.
    fn project_edges(&self, body: BodyParameters) -> Option<Vector3<f64>> {
        let camera_position = GroundPoint::from(<[f64; 2]>::from(self.get_ground_position()));
        let project_offset = |offset_m, height_m| {
            let GroundPoint { x, y } = offset_from_camera(camera_position, [body.x, body.y].into(), offset_m);
            self.project_point(Vector3::new(x, y, height_m))
        };
        let toe_pixel = project_offset(-TOE_OFFSET_M, 0.0)?;
        let head_pixel = project_offset(HEAD_OFFSET_M, body.z)?;
        Some(Vector3::new((toe_pixel.x + head_pixel.x) / 2.0, head_pixel.y, toe_pixel.y))
    }

    /// Returns h(b) and the Jacobian ∂h/∂b, by forward differences.
    fn project_edges_with_jacobian(&self, body: BodyParameters) -> Option<(Vector3<f64>, Matrix3<f64>)> {
        let edges = self.project_edges(body)?;
        let compute_column = |axis: usize| {
            let perturbed_edges = self.project_edges(body + Vector3::ith(axis, FINITE_DIFFERENCE_STEP_M))?;
            Some((perturbed_edges - edges) / FINITE_DIFFERENCE_STEP_M)
        };
        Some((edges, Matrix3::from_columns(&[compute_column(0)?, compute_column(1)?, compute_column(2)?])))
    }
}

impl BodyProjection for CameraModel {
    fn get_ground_position(&self) -> Vector2<f64> {
        convert_handedness(self.get_ground_position(), self.is_right_handed())
    }

    fn project_point(&self, point: Vector3<f64>) -> Option<Vector2<f64>> {
        let position = convert_handedness([point.x, point.y].into(), self.is_right_handed());
        self.project_point([position.x, position.y].into(), point.z).map(|pixel| Vector2::new(pixel.x, pixel.y))
    }
}

/// Converts between site coordinates and right-handed coordinates, in either direction.
fn convert_handedness(position: GroundPoint, is_site_right_handed: bool) -> Vector2<f64> {
    Vector2::new(position.x, if is_site_right_handed { position.y } else { -position.y })
}

/// A person's position and height, as measured by a calibrated camera.
#[derive(Clone, Copy, Debug)]
pub(super) struct BodyEstimate {
    pub body: BodyParameters,
    pub covariance: Matrix3<f64>,
    /// The weight of this observation in the Hough transform and in the fit.
    pub weight: f64,
}

impl BodyEstimate {
    /// Solves h(b) = z by Newton's method: b ← b + J⁻¹ (z − h(b)). Returns `None` if it does not converge.
    ///
    /// The covariance is J⁻¹ cov(z) J⁻ᵀ.
    pub fn from_edges(camera: &CameraModel, edges: BoxEdges) -> Option<Self> {
        let toe_position = camera.back_project_pixel(Pixel { x: edges.get_centre_x(), y: edges.get_bottom() })?;
        let mut body = convert_handedness(toe_position, camera.is_right_handed()).push(PERSON_HEIGHT_M);
        let mut inverse_jacobian = Matrix3::zeros();
        for _ in 0..NEWTON_ITERATION_COUNT {
            let (predicted_edges, jacobian) = camera.project_edges_with_jacobian(body)?;
            inverse_jacobian = jacobian.try_inverse()?;
            body += inverse_jacobian * (edges.0 - predicted_edges);
        }
        let covariance = inverse_jacobian * edges.compute_covariance() * inverse_jacobian.transpose();
        let residual_px = (camera.project_edges(body)? - edges.0).norm();
        (residual_px < MAX_EDGE_RESIDUAL_PX).then_some(Self { body, covariance, weight: 1.0 })
    }

    pub fn get_position(&self) -> Vector2<f64> {
        self.body.xy()
    }

    /// Returns the position in site coordinates.
    pub fn to_ground_point(self, is_site_right_handed: bool) -> GroundPoint {
        <[f64; 2]>::from(convert_handedness([self.body.x, self.body.y].into(), is_site_right_handed)).into()
    }
}

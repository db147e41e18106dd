//! OpenCV's lens distortion model, restricted to the domain in which it is invertible.
//!
//! In normalised image coordinates x = (u − cx) / fx and y = (v − cy) / fy, with r² = x² + y²:
//!
//! ```text
//! g(r²) = (1 + k₁r² + k₂r⁴ + k₃r⁶) / (1 + k₄r² + k₅r⁴ + k₆r⁶)      radial factor
//! x′ = x g(r²) + 2p₁xy + p₂(r² + 2x²) + s₁r² + s₂r⁴                p: tangential terms
//! y′ = y g(r²) + p₁(r² + 2y²) + 2p₂xy + s₃r² + s₄r⁴                s: thin-prism terms
//! ```

use nalgebra::{Matrix2, Matrix3, Vector2};

use crate::primitives::{Pixel, UndistortedPixel};

/// tan 80°: no lens that this model can describe has a larger half field of view.
const MAX_NORMALISED_RADIUS: f64 = 5.7;
/// The resolution of the search for the end of the monotonic range.
const RADIUS_STEP: f64 = 0.005;
const MAX_NEWTON_ITERATIONS: usize = 40;
/// Upper bound on the length of a Newton step, in normalised coordinates.
const MAX_NEWTON_STEP: f64 = 0.25;
/// The residual, in normalised coordinates, below which Newton's method has converged.
const NEWTON_TOLERANCE: f64 = 1e-9;
/// The step of the forward differences that approximate the Jacobian.
const FINITE_DIFFERENCE_STEP: f64 = 1e-7;

#[derive(Clone, Debug, PartialEq)]
pub struct LensDistortion {
    focal_length_px: Vector2<f64>,
    principal_point: Vector2<f64>,
    coefficients: [f64; 12],
    /// The radius up to which r g(r²) increases. Beyond it, points outside the field of view would map into the image.
    max_valid_radius: f64,
}

impl LensDistortion {
    /// `coefficients` are in OpenCV's order: k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4.
    pub fn new(camera_matrix: &Matrix3<f64>, coefficients: [f64; 12]) -> Self {
        let focal_length_px = Vector2::new(camera_matrix.m11, camera_matrix.m22);
        let principal_point = Vector2::new(camera_matrix.m13, camera_matrix.m23);
        let mut distortion = Self { focal_length_px, principal_point, coefficients, max_valid_radius: 0.0 };
        let distort_radius = |radius: f64| radius * distortion.compute_radial_factor(radius * radius);
        let mut radius = 0.0;
        while radius < MAX_NORMALISED_RADIUS && distort_radius(radius + RADIUS_STEP) > distort_radius(radius) {
            radius += RADIUS_STEP;
        }
        distortion.max_valid_radius = radius;
        distortion
    }

    /// Returns `None` outside the invertible domain.
    pub fn distort_pixel(&self, pixel: UndistortedPixel) -> Option<Pixel> {
        let point = self.normalise_pixel(pixel.x, pixel.y);
        (point.norm() <= self.max_valid_radius).then(|| {
            let (x, y) = self.denormalise_point(self.distort_point(point));
            Pixel { x, y }
        })
    }

    /// As [`Self::distort_pixel`], but extrapolates linearly along the radius outside the invertible domain.
    pub fn distort_pixel_extrapolated(&self, pixel: UndistortedPixel) -> Pixel {
        let point = self.normalise_pixel(pixel.x, pixel.y);
        let scale = (point.norm() / self.max_valid_radius).max(1.0);
        let (x, y) = self.denormalise_point(self.distort_point(point / scale) * scale);
        Pixel { x, y }
    }

    /// Inverts the distortion D by Newton's method, p ← p + J⁻¹ (p′ − D(p)), and returns `None` unless it converges.
    ///
    /// OpenCV's fixed-point iteration diverges without an error near the image corners under strong distortion.
    pub fn undistort_pixel(&self, pixel: Pixel) -> Option<UndistortedPixel> {
        let target = self.normalise_pixel(pixel.x, pixel.y);
        let mut estimate = target.cap_magnitude(0.9 * self.max_valid_radius);
        for _ in 0..MAX_NEWTON_ITERATIONS {
            let distorted = self.distort_point(estimate);
            if (target - distorted).norm() < NEWTON_TOLERANCE {
                let (x, y) = self.denormalise_point(estimate);
                return Some(UndistortedPixel { x, y });
            }
            let jacobian_columns = [Vector2::x(), Vector2::y()].map(|axis| {
                (self.distort_point(estimate + axis * FINITE_DIFFERENCE_STEP) - distorted) / FINITE_DIFFERENCE_STEP
            });
            let step = Matrix2::from_columns(&jacobian_columns).try_inverse()? * (target - distorted);
            estimate =
                (estimate + step.cap_magnitude(MAX_NEWTON_STEP)).cap_magnitude(self.max_valid_radius - RADIUS_STEP);
        }
        None
    }

    /// g(r²), for `r2` = r².
    fn compute_radial_factor(&self, r2: f64) -> f64 {
        let [k1, k2, _, _, k3, k4, k5, k6, ..] = self.coefficients;
        (1.0 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1.0 + r2 * (k4 + r2 * (k5 + r2 * k6)))
    }

    /// Maps (x, y) to (x′, y′), in normalised coordinates.
    fn distort_point(&self, point: Vector2<f64>) -> Vector2<f64> {
        let [_, _, p1, p2, .., s1, s2, s3, s4] = self.coefficients;
        let (x, y, r2) = (point.x, point.y, point.norm_squared());
        point * self.compute_radial_factor(r2)
            + Vector2::new(
                2.0 * p1 * x * y + p2 * (r2 + 2.0 * x * x) + r2 * (s1 + r2 * s2),
                p1 * (r2 + 2.0 * y * y) + 2.0 * p2 * x * y + r2 * (s3 + r2 * s4),
            )
    }

    fn normalise_pixel(&self, x: f64, y: f64) -> Vector2<f64> {
        (Vector2::new(x, y) - self.principal_point).component_div(&self.focal_length_px)
    }

    fn denormalise_point(&self, point: Vector2<f64>) -> (f64, f64) {
        let pixel = point.component_mul(&self.focal_length_px) + self.principal_point;
        (pixel.x, pixel.y)
    }
}

//! Fits a homography to control points, and extends a homography to a projection matrix.
//!
//! A homography H here maps a ground position to an undistorted pixel: w (u, v, 1)ᵀ = H (x, y, 1)ᵀ. The projective
//! depth w is proportional to the point's depth.

use crossview_geometry::invert_matrix;
use nalgebra::{Matrix3, Matrix3x4, SMatrix, SVector, Vector2};

use super::schema::ControlPoint;

/// Ends the eigendecomposition if a value is not finite.
const MAX_EIGEN_ITERATIONS: usize = 1000;
/// An eigenvalue below this fraction of the largest counts as zero.
const NULL_SPACE_TOLERANCE: f64 = 1e-9;

/// The least-squares homography, with the sign that gives the first point a positive depth. Returns `None` if `points`
/// do not determine it, for example if they are collinear.
pub(super) fn fit_homography(points: &[ControlPoint]) -> Option<Matrix3<f64>> {
    // The algebraic residual is w times the reprojection error. The noise is in pixels, so a second fit weights by 1/w.
    let initial = solve_weighted_dlt(points, |_| 1.0)?;
    let refined =
        solve_weighted_dlt(points, |point| 1.0 / compute_projective_depth(&initial, point)).unwrap_or(initial);
    Some(refined * compute_projective_depth(&refined, points.first()?).signum())
}

pub(super) fn compute_projective_depth(homography: &Matrix3<f64>, point: &ControlPoint) -> f64 {
    (homography * Vector2::from(point.ground).push(1.0)).z
}

/// The distance from the point's pixel to the projection of its ground position.
pub(super) fn compute_reprojection_error_px(homography: &Matrix3<f64>, point: &ControlPoint) -> f64 {
    let projected = homography * Vector2::from(point.ground).push(1.0);
    (projected.xy() / projected.z - Vector2::from(point.pixel)).norm()
}

/// The reprojection error of each point under the homography fitted to all of them.
pub(super) fn compute_reprojection_errors_px(points: &[ControlPoint]) -> Option<Vec<f64>> {
    let homography = fit_homography(points)?;
    Some(points.iter().map(|point| compute_reprojection_error_px(&homography, point)).collect())
}

/// The normalised direct linear transform (DLT).
///
/// In normalised coordinates, a point with the homogeneous ground position g and the pixel (u, v) adds two rows to A,
/// each multiplied by the point's weight:
///
/// ```text
/// [ gᵀ  0ᵀ  −u gᵀ ]
/// [ 0ᵀ  gᵀ  −v gᵀ ]
/// ```
///
/// The row-major entries h of the homography minimise ‖A h‖ subject to ‖h‖ = 1, so h is the eigenvector of AᵀA with the
/// smallest eigenvalue. Returns `None` if the null space has more than one dimension or the solution is singular.
fn solve_weighted_dlt(points: &[ControlPoint], compute_weight: impl Fn(&ControlPoint) -> f64) -> Option<Matrix3<f64>> {
    let pixel_normalisation = compute_normalisation(points.iter().map(|point| point.pixel.into()))?;
    let ground_normalisation = compute_normalisation(points.iter().map(|point| point.ground.into()))?;
    let mut normal_matrix = SMatrix::<f64, 9, 9>::zeros();
    for point in points {
        let ground = compute_weight(point) * ground_normalisation * Vector2::from(point.ground).push(1.0);
        let pixel = pixel_normalisation * Vector2::from(point.pixel).push(1.0);
        for axis in 0..2 {
            let mut row = SVector::<f64, 9>::zeros();
            row.fixed_rows_mut::<3>(3 * axis).copy_from(&ground);
            row.fixed_rows_mut::<3>(6).copy_from(&(-pixel[axis] * ground));
            normal_matrix += row * row.transpose();
        }
    }
    let eigen = normal_matrix.try_symmetric_eigen(f64::EPSILON, MAX_EIGEN_ITERATIONS)?;
    let nullity =
        eigen.eigenvalues.iter().filter(|&&value| value < NULL_SPACE_TOLERANCE * eigen.eigenvalues.max()).count();
    let solution = Matrix3::from_row_slice(eigen.eigenvectors.column(eigen.eigenvalues.imin()).as_slice());
    (nullity <= 1 && invert_matrix(&solution).is_some())
        .then_some(pixel_normalisation.try_inverse()? * solution * ground_normalisation)
}

/// The similarity transform that moves the centroid of `points` to the origin, and scales their mean distance from it
/// to 1. Returns `None` if all points coincide.
fn compute_normalisation(points: impl ExactSizeIterator<Item = Vector2<f64>> + Clone) -> Option<Matrix3<f64>> {
    let point_count = points.len() as f64;
    let centroid = points.clone().sum::<Vector2<f64>>() / point_count;
    let mean_distance = points.map(|point| (point - centroid).norm()).sum::<f64>() / point_count;
    (mean_distance > 0.0).then(|| Matrix3::new_scaling(1.0 / mean_distance) * Matrix3::new_translation(&-centroid))
}

/// A projection matrix that equals `homography` on the ground plane, and takes its vertical scale from the camera
/// matrix K. K is estimated if it is `None`.
///
/// ```text
/// [r₁ r₂ t] = K⁻¹ H
/// r₃ = √(‖r₁‖ ‖r₂‖) (r₁ × r₂) / ‖r₁ × r₂‖
/// P = K [r₁ r₂ r₃ t]
/// ```
pub(super) fn extend_to_projection(
    homography: &Matrix3<f64>,
    image_size: [u32; 2],
    camera_matrix: Option<Matrix3<f64>>,
) -> Matrix3x4<f64> {
    let camera_matrix = camera_matrix.unwrap_or_else(|| estimate_camera_matrix(homography, image_size));
    let pose = camera_matrix.try_inverse().unwrap_or_default() * homography;
    let (r1, r2) = (pose.column(0).into_owned(), pose.column(1).into_owned());
    let r3 = r1.cross(&r2).normalize() * (r1.norm() * r2.norm()).sqrt();
    camera_matrix * Matrix3x4::from_columns(&[r1, r2, r3, pose.column(2).into_owned()])
}

/// Estimates K, assuming square pixels and a principal point at the image centre.
///
/// Let a and b be the first two columns of H, with the pixel origin at the image centre. The ground axes K⁻¹a and K⁻¹b
/// are perpendicular and of equal length, which gives two equations in the focal length f:
///
/// ```text
/// c / f² + d = 0     c = (2 (a₁b₁ + a₂b₂), a₁² + a₂² − b₁² − b₂²)     d = (2 a₃b₃, a₃² − b₃²)
/// ```
///
/// The least-squares solution for 1/f² gives f² = −‖c‖² / (c · d).
fn estimate_camera_matrix(homography: &Matrix3<f64>, [width, height]: [u32; 2]) -> Matrix3<f64> {
    let principal_point = Vector2::new(f64::from(width), f64::from(height)) / 2.0;
    let centred_homography = Matrix3::new_translation(&-principal_point) * homography;
    let (a, b) = (centred_homography.column(0), centred_homography.column(1));
    let lateral_terms = Vector2::new(2.0 * a.xy().dot(&b.xy()), a.xy().norm_squared() - b.xy().norm_squared());
    let depth_terms = Vector2::new(2.0 * a.z * b.z, a.z * a.z - b.z * b.z);
    let estimate_px = (-lateral_terms.norm_squared() / lateral_terms.dot(&depth_terms)).sqrt();
    // f is unobservable for a camera that points straight down. The fallback f = width is a 53° field of view.
    let width = f64::from(width);
    let focal_length_px = if (0.15 * width..20.0 * width).contains(&estimate_px) { estimate_px } else { width };
    Matrix3::new_translation(&principal_point) * Matrix3::new_scaling(focal_length_px)
}

//! Validates control points and diagnoses common input errors in them. Errors number the points from 1.

use crossview_geometry::select_median;
use nalgebra::{Matrix2, Matrix3, Vector2};

use super::{
    homography::{
        compute_projective_depth, compute_reprojection_error_px, compute_reprojection_errors_px, fit_homography,
    },
    schema::ControlPoint,
};

/// A homography has eight degrees of freedom, and each point constrains two.
pub const MIN_CONTROL_POINT_COUNT: usize = 4;
const MAX_POINT_COUNT: usize = 200;
/// A point whose distance from the median position exceeds this multiple of the median distance is in another unit.
const GROUND_OUTLIER_RATIO: f64 = 50.0;
/// Points are collinear up to this ratio of minor to major standard deviation. A 2 × 60 m corridor has 0.03.
const COLLINEARITY_THRESHOLD: f64 = 0.012;
/// The RMS error, as a fraction of the image diagonal, that click noise and the distortion of a normal lens explain.
const EXPECTED_ERROR_FRACTION: f64 = 0.005;
/// The same for a wide-angle lens. A fit with a larger error is rejected even if no single input error explains it.
const MAX_ERROR_FRACTION: f64 = 0.03;
/// The factor by which a candidate correction must reduce the RMS error to be reported.
const MIN_ERROR_REDUCTION: f64 = 5.0;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ControlPointError {
    #[error("there are {0} points; expected {MIN_CONTROL_POINT_COUNT} to {MAX_POINT_COUNT}")]
    InvalidCount(usize),
    #[error(
        "point {point_number} is at pixel {pixel:?}, outside the {}×{} image; \
         check image_size, and that pixel and ground are not swapped",
        image_size[0], image_size[1]
    )]
    OutsideImage { point_number: usize, pixel: [f64; 2], image_size: [u32; 2] },
    #[error("point {0} is outside the range of the distortion model; use a point nearer the image centre")]
    OutsideDistortionDomain(usize),
    #[error(
        "point {point_number}, at {ground:?}, is far from all other points; \
         check that it is not in millimetres or centimetres"
    )]
    GroundOutlier { point_number: usize, ground: [f64; 2] },
    #[error(
        "points {} are collinear; add points off that line, so that there are four of which no three are collinear",
        format_point_numbers(.0)
    )]
    Collinear(Vec<usize>),
    #[error("points {} appear to be swapped; exchange their ground positions", format_point_pairs(.0))]
    Swapped(Vec<[usize; 2]>),
    #[error("point {0} appears to have its ground x and y swapped")]
    AxesSwapped(usize),
    #[error(
        "point {point_number} is {error_px:.0} px from the position that the other points predict; \
         check its pixel and its ground position"
    )]
    ReprojectionOutlier { point_number: usize, error_px: f64 },
    #[error(
        "no homography fits the points, and point {0} has the largest reprojection error; \
         check for swapped or mistyped points, and specify camera_matrix and distortion for a wide-angle lens"
    )]
    NoFit(usize),
}

fn format_point_numbers(point_numbers: &[usize]) -> String {
    point_numbers.iter().map(usize::to_string).collect::<Vec<_>>().join(", ")
}

fn format_point_pairs(pairs: &[[usize; 2]]) -> String {
    pairs.iter().map(|[first, second]| format!("{first} and {second}")).collect::<Vec<_>>().join(", or ")
}

/// Checks the number of points, and that their pixels are in the image.
pub(super) fn validate_control_points(points: &[ControlPoint], image_size: [u32; 2]) -> Result<(), ControlPointError> {
    (MIN_CONTROL_POINT_COUNT..=MAX_POINT_COUNT)
        .contains(&points.len())
        .ok_or(ControlPointError::InvalidCount(points.len()))?;
    // The margin of 5% admits points that were computed from a camera model and are slightly outside its image.
    let is_outside_image =
        |point: &ControlPoint| (0..2).any(|axis| (point.pixel[axis] / f64::from(image_size[axis]) - 0.5).abs() > 0.55);
    match points.iter().position(is_outside_image) {
        Some(index) => {
            Err(ControlPointError::OutsideImage { point_number: index + 1, pixel: points[index].pixel, image_size })
        }
        None => Ok(()),
    }
}

/// Fits the homography from the ground plane to the image, with all `points` at positive depths. If the fit is poor,
/// the error names the most likely input error.
pub(super) fn fit_validated_homography(
    points: &[ControlPoint],
    [width, height]: [u32; 2],
) -> Result<Matrix3<f64>, ControlPointError> {
    if let Some(error) = find_ground_outlier(points).or_else(|| find_collinear_points(points)) {
        return Err(error);
    }
    let diagonal_px = f64::from(width).hypot(f64::from(height));
    let rms_error_px = compute_rms_error_px(points);
    if rms_error_px > EXPECTED_ERROR_FRACTION * diagonal_px {
        // A correction must give a small absolute error as well as a relative improvement.
        let tolerance_px = 2.0 * EXPECTED_ERROR_FRACTION * diagonal_px;
        let target_error_px = (rms_error_px / MIN_ERROR_REDUCTION).min(tolerance_px);
        let diagnosis = find_swapped_points(points, target_error_px)
            .or_else(|| find_swapped_axes(points, target_error_px))
            .or_else(|| find_reprojection_outlier(points, target_error_px).filter(|_| rms_error_px > tolerance_px));
        if let Some(error) = diagnosis {
            return Err(error);
        }
    }
    fit_homography(points).filter(|_| rms_error_px <= MAX_ERROR_FRACTION * diagonal_px).ok_or_else(|| {
        let errors_px = compute_reprojection_errors_px(points).unwrap_or_default();
        let max_error_index = (0..errors_px.len()).max_by(|&i, &j| errors_px[i].total_cmp(&errors_px[j]));
        ControlPointError::NoFit(max_error_index.unwrap_or(0) + 1)
    })
}

/// The RMS reprojection error √(Σ eᵢ² / max(n − 4, 1)), which discounts the four points that any homography fits
/// exactly. It is infinite if the fit puts a point behind the camera, the only sign of a swap among four points.
fn compute_rms_error_px(points: &[ControlPoint]) -> f64 {
    let has_positive_depths =
        |homography: &Matrix3<f64>| points.iter().all(|point| compute_projective_depth(homography, point) > 0.0);
    fit_homography(points).filter(has_positive_depths).map_or(f64::INFINITY, |homography| {
        let sum_of_squares: f64 =
            points.iter().map(|point| compute_reprojection_error_px(&homography, point).powi(2)).sum();
        (sum_of_squares / (points.len() as f64 - MIN_CONTROL_POINT_COUNT as f64).max(1.0)).sqrt()
    })
}

fn find_ground_outlier(points: &[ControlPoint]) -> Option<ControlPointError> {
    let compute_median =
        |axis: usize| select_median(&mut Vec::from_iter(points.iter().map(|point| point.ground[axis])));
    let median_position = Vector2::new(compute_median(0)?, compute_median(1)?);
    let distances: Vec<f64> =
        points.iter().map(|point| (Vector2::from(point.ground) - median_position).norm()).collect();
    let median_distance =
        select_median(&mut Vec::from_iter(distances.iter().copied().filter(|&distance| distance > 0.0)))?;
    let index = distances.iter().position(|&distance| distance > GROUND_OUTLIER_RATIO * median_distance)?;
    Some(ControlPointError::GroundOutlier { point_number: index + 1, ground: points[index].ground })
}

/// A homography needs four points of which no three are collinear. They exist unless all points, or all but one, are
/// collinear.
fn find_collinear_points(points: &[ControlPoint]) -> Option<ControlPointError> {
    let are_collinear = |positions: Vec<Vector2<f64>>, threshold: f64| {
        let mean = positions.iter().sum::<Vector2<f64>>() / positions.len() as f64;
        let scatter: Matrix2<f64> =
            positions.iter().map(|position| (position - mean) * (position - mean).transpose()).sum();
        let eigenvalues = scatter.symmetric_eigenvalues();
        eigenvalues.min() <= threshold.powi(2) * eigenvalues.max()
    };
    // The first iteration excludes no point.
    (0..=points.len()).rev().find_map(|excluded_index| {
        let iter_indices = || (0..points.len()).filter(move |&index| index != excluded_index);
        let ground_positions = iter_indices().map(|index| points[index].ground.into()).collect();
        let pixels = iter_indices().map(|index| points[index].pixel.into()).collect();
        // A low camera foreshortens the ground plane, so the threshold for pixels is lower.
        (are_collinear(ground_positions, COLLINEARITY_THRESHOLD) || are_collinear(pixels, COLLINEARITY_THRESHOLD / 3.0))
            .then(|| ControlPointError::Collinear(iter_indices().map(|index| index + 1).collect()))
    })
}

/// Finds every pair for which exchanging the ground positions reduces the RMS error to below `target_error_px`.
fn find_swapped_points(points: &[ControlPoint], target_error_px: f64) -> Option<ControlPointError> {
    let swap_corrects_fit = |&[i, j]: &[usize; 2]| {
        let mut corrected = points.to_vec();
        (corrected[i].ground, corrected[j].ground) = (points[j].ground, points[i].ground);
        compute_rms_error_px(&corrected) < target_error_px
    };
    let index_pairs = (0..points.len()).flat_map(|i| (i + 1..points.len()).map(move |j| [i, j]));
    let swapped_pairs: Vec<[usize; 2]> =
        index_pairs.filter(swap_corrects_fit).map(|pair| pair.map(|index| index + 1)).collect();
    (!swapped_pairs.is_empty()).then_some(ControlPointError::Swapped(swapped_pairs))
}

/// Finds the first point for which exchanging ground x and y reduces the RMS error to below `target_error_px`.
fn find_swapped_axes(points: &[ControlPoint], target_error_px: f64) -> Option<ControlPointError> {
    let swap_corrects_fit = |&index: &usize| {
        let mut corrected = points.to_vec();
        corrected[index].ground.reverse();
        compute_rms_error_px(&corrected) < target_error_px
    };
    let index = (0..points.len()).find(swap_corrects_fit).filter(|_| points.len() > MIN_CONTROL_POINT_COUNT)?;
    Some(ControlPointError::AxesSwapped(index + 1))
}

/// Finds the point whose exclusion minimises the RMS error, if that error is below `target_error_px`. Any four points
/// fit exactly, so this leave-one-out test needs at least six.
fn find_reprojection_outlier(points: &[ControlPoint], target_error_px: f64) -> Option<ControlPointError> {
    let exclude_point = |index: usize| [&points[..index], &points[index + 1..]].concat();
    let (index, _) = (0..points.len())
        .map(|index| (index, compute_rms_error_px(&exclude_point(index))))
        .min_by(|a, b| a.1.total_cmp(&b.1))
        .filter(|&(_, rms_error_px)| points.len() > 5 && rms_error_px < target_error_px)?;
    let error_px = compute_reprojection_error_px(&fit_homography(&exclude_point(index))?, &points[index]);
    Some(ControlPointError::ReprojectionOutlier { point_number: index + 1, error_px })
}

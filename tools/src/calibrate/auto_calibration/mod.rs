//! Calibrates a target camera from detections of people whom a calibrated reference camera also sees.
//!
//! The correspondences between the two cameras' detections are unknown. Estimation has three stages:
//!
//! 1. For each candidate focal length, the box sizes give the camera's tilt, roll and height (`initial_estimate`).
//! 2. A Hough transform gives its yaw and ground position in the reference frame (`hough`).
//! 3. Data association alternates with Gauss-Newton steps on all parameters (`fit`).

mod body;
mod fit;
mod frame_pair;
mod ground_grid;
mod hough;
mod initial_estimate;
mod pinhole;
#[cfg(test)]
mod tests;

use crossview_geometry::{CameraModel, select_median, select_quantile};
use crossview_site::Calibration;
use nalgebra::{Matrix2, Vector2};

pub use self::frame_pair::FrameDetections;
use self::{
    body::BodyEstimate,
    fit::CameraFit,
    frame_pair::{FramePair, create_mismatched_pairs, pair_frames},
    ground_grid::{CELL_SIZE_M, count_positions_by_cell},
    initial_estimate::estimate_initial_cameras,
};

/// Minimum number of ground grid cells that must contain a person.
const MIN_CELL_COUNT: usize = 25;
/// Minimum extent of the positions along their minor axis. Collinear positions leave the rotation about their line
/// and the scale across it undetermined.
const MIN_TRAJECTORY_WIDTH_M: f64 = 1.0;
/// Minimum ratio of the fit's score to its score on mismatched frame pairs.
const MIN_SCORE_RATIO: f64 = 2.0;
/// Minimum fraction of the possible correspondences that the fit must find.
const MIN_MATCH_FRACTION: f64 = 0.35;
/// The cameras are unsynchronised if a time offset of this magnitude increases the score.
const TEST_TIME_OFFSET_S: f64 = 0.5;
/// Initial position error of the fit that is refined under [`TEST_TIME_OFFSET_S`].
const TIME_OFFSET_POSITION_SIGMA_M: f64 = 0.5;

#[derive(Debug)]
pub struct AutoCalibrationResult {
    pub calibration: Calibration,
    /// Number of detections with a correspondence in the reference camera.
    pub match_count: usize,
    /// Area of the ground grid cells that contain a correspondence.
    pub covered_area_m2: f64,
    /// Median distance between the two cameras' positions for the same person.
    pub median_residual_m: f64,
}

impl AutoCalibrationResult {
    /// Accurately calibrated, synchronised cameras have a median residual of about 0.2 m.
    pub const RESIDUAL_WARNING_THRESHOLD_M: f64 = 0.35;

    /// Returns whether the residual suggests a miscalibrated reference camera or unsynchronised cameras.
    pub fn has_high_residual(&self) -> bool {
        self.median_residual_m > Self::RESIDUAL_WARNING_THRESHOLD_M
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum AutoCalibrationError {
    #[error(
        "insufficient coverage: both cameras saw an unclipped person in only {0} floor cells of {CELL_SIZE_M} m, \
         and {MIN_CELL_COUNT} are required; walk through the whole area where the views overlap"
    )]
    InsufficientCoverage(usize),
    #[error(
        "the trajectories are collinear: their width is {0:.1} m, and {MIN_TRAJECTORY_WIDTH_M} m is required; \
         also walk across that line"
    )]
    CollinearTrajectories(f64),
    #[error(
        "no camera model fits the detections; the views must overlap, be synchronised and show whole people from \
         the side, and more trajectories may be needed"
    )]
    NoMatch,
    #[error(
        "the two cameras appear to be unsynchronised; their recordings must start at the same time, and each fps \
         must be correct"
    )]
    Unsynchronised,
}

/// Estimates the calibration of the target camera. Both frame slices must be sorted by time.
pub fn estimate_calibration(
    reference_model: &CameraModel,
    reference_frames: &[FrameDetections],
    target_image_size: [u32; 2],
    target_frames: &[FrameDetections],
) -> Result<AutoCalibrationResult, AutoCalibrationError> {
    let pair_with_offset =
        |offset_s| pair_frames(reference_model, reference_frames, target_image_size, target_frames, offset_s);
    let frame_pairs = pair_with_offset(0.0);
    validate_coverage(frame_pairs.iter().flat_map(|pair| &pair.reference_people))?;
    let best_fit = estimate_initial_cameras(&frame_pairs, target_image_size)
        .into_iter()
        .map(|initial| CameraFit::refine_camera(initial.camera, &frame_pairs, initial.position_sigma_m))
        .max_by(|a, b| a.score.total_cmp(&b.score))
        .ok_or(AutoCalibrationError::NoMatch)?;

    let calibration = best_fit.camera.to_calibration(reference_model.is_right_handed());
    let target_model = calibration.build_camera_model().map_err(|_| AutoCalibrationError::NoMatch)?;
    let match_count = best_fit.correspondences.len();
    let baseline_score = CameraFit::from_camera(best_fit.camera.clone(), &create_mismatched_pairs(&frame_pairs)).score;
    let possible_match_count = count_possible_matches(reference_model, &target_model, &frame_pairs);
    if best_fit.score < MIN_SCORE_RATIO * baseline_score
        || (match_count as f64) < MIN_MATCH_FRACTION * possible_match_count as f64
    {
        return Err(AutoCalibrationError::NoMatch);
    }
    let cell_count = validate_coverage(best_fit.correspondences.iter().map(|correspondence| &correspondence.person))?;

    let increases_score = |offset_s| {
        let offset_pairs = pair_with_offset(offset_s);
        CameraFit::refine_camera(best_fit.camera.clone(), &offset_pairs, TIME_OFFSET_POSITION_SIGMA_M).score
            > best_fit.score
    };
    if increases_score(TEST_TIME_OFFSET_S) || increases_score(-TEST_TIME_OFFSET_S) {
        return Err(AutoCalibrationError::Unsynchronised);
    }
    Ok(AutoCalibrationResult {
        calibration,
        match_count,
        covered_area_m2: cell_count as f64 * CELL_SIZE_M * CELL_SIZE_M,
        median_residual_m: compute_median_residual_m(&best_fit, &target_model).ok_or(AutoCalibrationError::NoMatch)?,
    })
}

/// Checks that the positions of `people` constrain the ground plane, and returns the number of cells that they cover.
///
/// The width is the range from the 8th to the 92nd percentile of vᵀp, where v is the eigenvector with the smallest
/// eigenvalue of the scatter matrix Σ (p − p̄)(p − p̄)ᵀ.
fn validate_coverage<'a>(people: impl Iterator<Item = &'a BodyEstimate>) -> Result<usize, AutoCalibrationError> {
    let positions: Vec<Vector2<f64>> = people.map(BodyEstimate::get_position).collect();
    let cell_count = count_positions_by_cell(positions.iter().copied()).len();
    let mean = positions.iter().sum::<Vector2<f64>>() / positions.len().max(1) as f64;
    let scatter: Matrix2<f64> =
        positions.iter().map(|position| (position - mean) * (position - mean).transpose()).sum();
    let eigen = scatter.symmetric_eigen();
    let minor_axis = eigen.eigenvectors.column(eigen.eigenvalues.imin());
    let mut offsets_m: Vec<f64> = positions.iter().map(|position| minor_axis.dot(position)).collect();
    let width_m = select_quantile(&mut offsets_m, 0.92)
        .zip(select_quantile(&mut offsets_m, 0.08))
        .map_or(0.0, |(upper_m, lower_m)| upper_m - lower_m);
    match (cell_count, width_m) {
        (..MIN_CELL_COUNT, _) => Err(AutoCalibrationError::InsufficientCoverage(cell_count)),
        (_, ..MIN_TRAJECTORY_WIDTH_M) => Err(AutoCalibrationError::CollinearTrajectories(width_m)),
        _ => Ok(cell_count),
    }
}

/// Sums, over `frame_pairs`, the smaller of the two cameras' person counts in the area that both cover.
fn count_possible_matches(
    reference_model: &CameraModel,
    target_model: &CameraModel,
    frame_pairs: &[FramePair],
) -> usize {
    let coverages = [reference_model.compute_coverage(), target_model.compute_coverage()];
    let is_in_overlap = |person: &BodyEstimate| {
        let position = person.to_ground_point(reference_model.is_right_handed());
        coverages.iter().all(|coverage| coverage.get_floor_polygon().contains(position))
    };
    let count_in_pair = |pair: &FramePair| {
        let target_people = pair.target_boxes.iter().filter_map(|&edges| BodyEstimate::from_edges(target_model, edges));
        let reference_count = pair.reference_people.iter().copied().filter(is_in_overlap).count();
        reference_count.min(target_people.filter(is_in_overlap).count())
    };
    frame_pairs.iter().map(count_in_pair).sum()
}

fn compute_median_residual_m(fit: &CameraFit, target_model: &CameraModel) -> Option<f64> {
    let residuals_m = fit.correspondences.iter().filter_map(|correspondence| {
        let target_position = BodyEstimate::from_edges(target_model, correspondence.edges)?.get_position();
        Some((target_position - correspondence.person.get_position()).norm())
    });
    select_median(&mut residuals_m.collect::<Vec<_>>())
}

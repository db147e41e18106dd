//! Initial camera estimates, which need no correspondences.

use crossview_geometry::{PERSON_HEIGHT_M, select_median};
use nalgebra::{Vector2, Vector3};

use super::{
    body::BoxEdges,
    frame_pair::{FramePair, create_mismatched_pairs},
    hough::HoughAccumulator,
    pinhole::PinholeCamera,
};

/// Candidate focal lengths in image widths, for horizontal fields of view from 110° to 20°.
const RELATIVE_FOCAL_LENGTHS: [f64; 7] = [0.35, 0.5, 0.7, 1.0, 1.4, 2.0, 2.8];
/// The boxes are subsampled to at most this number for the search over tilt and roll.
const MAX_BOX_COUNT: usize = 300;
/// Truncation threshold τ on a box's log height error. A box beyond it is an outlier and scores zero.
const MAX_LOG_HEIGHT_ERROR: f64 = 0.2;
/// Number of estimates that are returned, over all focal lengths.
const MAX_ESTIMATE_COUNT: usize = 8;

pub(super) struct InitialEstimate {
    pub camera: PinholeCamera,
    /// Expected error of the ground positions that `camera` gives.
    pub position_sigma_m: f64,
    vote_total: f64,
}

/// The part of a camera's pose that box sizes determine.
struct GroundPlanePose {
    height_m: f64,
    tilt: f64,
    roll: f64,
}

/// Returns the estimates with the most Hough votes, in descending order.
pub(super) fn estimate_initial_cameras(frame_pairs: &[FramePair], image_size: [u32; 2]) -> Vec<InitialEstimate> {
    let all_boxes: Vec<BoxEdges> = frame_pairs.iter().flat_map(|pair| pair.target_boxes.iter().copied()).collect();
    let stride = all_boxes.len().div_ceil(MAX_BOX_COUNT).max(1);
    let boxes: Vec<BoxEdges> = all_boxes.into_iter().step_by(stride).collect();
    let mismatched_pairs = create_mismatched_pairs(frame_pairs);
    let mut estimates = Vec::new();
    for relative_focal_length in RELATIVE_FOCAL_LENGTHS {
        let Some(pose) = estimate_ground_plane_pose(&boxes, image_size, relative_focal_length) else { continue };
        let create_camera = |position: Vector2<f64>, yaw| {
            let angles = [yaw, pose.tilt, pose.roll];
            PinholeCamera::new(image_size, position.push(pose.height_m), angles, relative_focal_length)
        };
        let camera_at_origin = create_camera(Vector2::zeros(), 0.0);
        let Some(accumulator) = HoughAccumulator::new(&camera_at_origin, frame_pairs, &mismatched_pairs) else {
            continue;
        };
        estimates.extend(accumulator.find_peaks().into_iter().map(|peak| InitialEstimate {
            camera: create_camera(peak.camera_position, peak.yaw),
            position_sigma_m: 2.0 * accumulator.cell_size_m,
            vote_total: peak.vote_total,
        }));
    }
    estimates.sort_by(|a, b| b.vote_total.total_cmp(&a.vote_total));
    estimates.truncate(MAX_ESTIMATE_COUNT);
    estimates
}

/// Searches a grid for the tilt and roll under which the boxes imply the most consistent person height.
///
/// For a camera at unit height, a box with head ray d and ground position g implies the height h = 1 + gy dz / dy.
/// With m the median of ln h, the score is Σ max(0, τ − |ln h − m|), and the camera's height is `PERSON_HEIGHT_M` / eᵐ.
fn estimate_ground_plane_pose(
    boxes: &[BoxEdges],
    image_size: [u32; 2],
    relative_focal_length: f64,
) -> Option<GroundPlanePose> {
    let score_angles = |tilt: f64, roll: f64| {
        let camera = PinholeCamera::new(image_size, Vector3::z(), [0.0, tilt, roll], relative_focal_length);
        let compute_log_height = |edges: &BoxEdges| {
            let head_ray = camera.back_project_pixel(edges.get_centre_x(), edges.get_top());
            let log_height = (1.0 + head_ray.z / head_ray.y * camera.back_project_feet(edges)?.y).ln();
            log_height.is_finite().then_some(log_height)
        };
        let mut log_heights: Vec<f64> = boxes.iter().filter_map(compute_log_height).collect();
        let median = select_median(&mut log_heights)?;
        let score: f64 =
            log_heights.iter().map(|log_height| (MAX_LOG_HEIGHT_ERROR - (log_height - median).abs()).max(0.0)).sum();
        Some((score, GroundPlanePose { height_m: PERSON_HEIGHT_M / median.exp(), tilt, roll }))
    };
    (-5..70)
        .flat_map(|tilt_deg| (-15..=15).step_by(3).map(move |roll_deg| (f64::from(tilt_deg), f64::from(roll_deg))))
        .filter_map(|(tilt_deg, roll_deg)| score_angles(tilt_deg.to_radians(), roll_deg.to_radians()))
        .max_by(|(score_a, _), (score_b, _)| score_a.total_cmp(score_b))
        .map(|(_, pose)| pose)
}

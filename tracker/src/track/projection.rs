//! The tracks in this camera's image: as predicted targets for detection and appearance, and as output estimates.

use crossview_geometry::{CameraModel, compute_expected_box};

use super::state::Track;
use crate::{
    arena::{Arena, CollectIn, List},
    filter::kalman::GaussianState,
    first_box::FirstBoxWidthScale,
    frame::TrackEstimate,
    prediction::PredictedTarget,
    sensor::occlusion::{Occluders, ProjectedTarget, compute_occlusion_weight},
};

/// The tracks that project into the image of `camera`, in order of key.
pub(crate) fn compute_predicted_targets<'a>(
    tracks: &[Track],
    camera: &CameraModel,
    now_s: f64,
    arena: &'a Arena,
) -> List<'a, PredictedTarget> {
    let project_track = |track: &Track| {
        ProjectedTarget::new(camera, track.get_state(), 0.0, compute_occlusion_weight(track.get_existence_log_odds()))
    };
    let projections: List<_> = tracks.iter().map(project_track).collect_in(arena);
    let occluders = Occluders::from_targets(&projections, arena);
    let build_target = |(track, projection): (&Track, &Option<ProjectedTarget>)| {
        let (projection, state, label) = (projection.as_ref()?, track.get_state(), track.get_label());
        Some(PredictedTarget {
            key: track.get_key(),
            id: label.id,
            allocated_s: label.allocated_s,
            bounds: compute_expected_box(camera, state.get_position(), state.get_height_m())?,
            sigma_px: compute_centre_sigma_px(camera, state, projection),
            position: state.get_position(),
            depth_m: projection.depth_m,
            visibility: occluders.compute_visibility(projection),
            is_confirmed: track.is_confirmed(),
            initiation: track.get_initiation(),
            time_since_update_s: track.get_time_since_update_s(now_s),
        })
    };
    tracks.iter().zip(&projections).filter_map(build_target).collect_in(arena)
}

/// √(J P Jᵀ) for each image axis i, where P is the position's covariance. At the pixel coordinate u the Jacobian is
/// J = (Mᵢ − u M₂) / depth, where Mᵢ is row i of the projection matrix's x and y columns.
fn compute_centre_sigma_px(camera: &CameraModel, state: &GaussianState, projection: &ProjectedTarget) -> [f64; 2] {
    let floor_columns = camera.get_projection_matrix().fixed_view::<3, 2>(0, 0);
    let centre = projection.bounds.get_centre();
    [(0, centre.x), (1, centre.y)].map(|(axis, coordinate)| {
        let jacobian = (floor_columns.row(axis) - coordinate * floor_columns.row(2)) / projection.depth_m;
        (jacobian * state.covariance.fixed_view::<2, 2>(0, 0)).dot(&jacobian).sqrt()
    })
}

/// The output for an active `track`, or `None` if it has no box in the image of `camera`.
pub(crate) fn build_estimate(
    track: &Track,
    camera: &CameraModel,
    width_scale: &FirstBoxWidthScale,
) -> Option<TrackEstimate> {
    let (image_bounds, initiation, state) = (camera.get_image_bounds(), track.get_initiation(), track.get_state());
    let filtered_box = track.get_filtered_box();
    if initiation.is_output_suppressed(filtered_box, &image_bounds) {
        return None;
    }
    let bounds = filtered_box
        .and_then(|bounds| width_scale.scale_box(initiation, bounds).compute_intersection(&image_bounds))
        .or_else(|| track.get_measured_box()?.compute_intersection(&image_bounds))?;
    Some(TrackEstimate {
        id: track.get_id(),
        update_source: track.get_update_source(),
        bounds,
        position: state.get_position(),
        velocity_mps: state.get_velocity().into(),
        sigma_m: (state.get_position_variance() / 2.0).sqrt(),
    })
}

//! The body model: the bounding box of a person at a given position.

use crate::{
    camera_model::CameraModel,
    primitives::{GroundPoint, PixelBox},
};

/// Distance from a person's vertical axis to the toes nearer the camera, which set the bottom edge of a box.
pub const TOE_OFFSET_M: f64 = 0.2;
/// Distance from a person's vertical axis to the far side of the head, which sets the top edge of a box.
pub const HEAD_OFFSET_M: f64 = 0.11;

/// Moves `position` p by `offset_m` d along the ray from the camera's ground position c:
/// p + d (p − c) / max(‖p − c‖, `TOE_OFFSET_M`). The bound makes the offset vanish directly below the camera.
#[inline]
pub fn offset_from_camera(camera_position: GroundPoint, position: GroundPoint, offset_m: f64) -> GroundPoint {
    let fraction = offset_m / position.compute_distance(camera_position).max(TOE_OFFSET_M);
    GroundPoint {
        x: position.x + fraction * (position.x - camera_position.x),
        y: position.y + fraction * (position.y - camera_position.y),
    }
}

/// The expected box of a person at `position`: [`CameraModel::project_person_box`], extended vertically to the toes and
/// the far side of the head.
pub fn compute_expected_box(camera: &CameraModel, position: GroundPoint, height_m: f64) -> Option<PixelBox> {
    let axis_box = camera.project_person_box(position, height_m)?;
    let offset_radially = |offset_m| offset_from_camera(camera.get_ground_position(), position, offset_m);
    let head = camera.project_point(offset_radially(HEAD_OFFSET_M), height_m);
    let top = head.map_or(axis_box.top, |head| head.y.min(axis_box.top));
    let toes = camera.project_point(offset_radially(-TOE_OFFSET_M), 0.0);
    let bottom = toes.map_or(axis_box.get_bottom(), |toes| toes.y.max(axis_box.get_bottom()));
    Some(PixelBox { top, height: bottom - top, ..axis_box })
}

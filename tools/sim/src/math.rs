//! Vector types and interpolation.

use crossview_geometry::GroundPoint;

pub type Vec2 = nalgebra::Vector2<f64>;
pub type Vec3 = nalgebra::Vector3<f64>;
/// Red, green and blue.
pub type Colour = [u8; 3];

pub fn to_ground_point(position: Vec2) -> GroundPoint {
    [position.x, position.y].into()
}

/// 3t² − 2t³, where t is `value` mapped from `start..end` to 0..1 and clamped.
pub fn smoothstep(start: f64, end: f64, value: f64) -> f64 {
    let t = ((value - start) / (end - start)).clamp(0.0, 1.0);
    t * t * (3.0 - 2.0 * t)
}

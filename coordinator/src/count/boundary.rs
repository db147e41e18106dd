//! The distance to a counting line or a zone edge, and the hysteresis applied to it.

use crossview_geometry::GroundPoint;

/// The distance past a boundary that confirms a crossing: more than a track's jitter, and about half a stride.
pub const HYSTERESIS_M: f64 = 0.3;

/// d = |p − (a + t (b − a))| with t = clamp((p − a) · (b − a) / |b − a|², 0, 1), for the segment from a to b.
pub fn compute_distance_to_segment(point: GroundPoint, (start, end): (GroundPoint, GroundPoint)) -> f64 {
    let (dx, dy) = (end.x - start.x, end.y - start.y);
    let fraction = ((point.x - start.x) * dx + (point.y - start.y) * dy) / (dx * dx + dy * dy).max(f64::MIN_POSITIVE);
    let fraction = fraction.clamp(0.0, 1.0);
    point.compute_distance(GroundPoint { x: start.x + fraction * dx, y: start.y + fraction * dy })
}

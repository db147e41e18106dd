//! Occlusion of targets by nearer targets in one camera's image.

use crossview_geometry::{CameraModel, PixelBox};

use crate::{
    arena::{Arena, List},
    filter::kalman::GaussianState,
    lanes::{LANE_COUNT, Lanes, build_lanes},
    probability::compute_logistic,
};

/// An occluder must be nearer than its target by this much, so that people side by side do not occlude each other.
const MIN_DEPTH_DIFFERENCE_M: f64 = 0.1;

/// A target's projection into one camera's image.
pub(crate) struct ProjectedTarget {
    pub bounds: PixelBox,
    pub depth_m: f64,
    /// The opacity of `bounds`, from 0 to 1.
    occlusion_weight: f64,
}

impl ProjectedTarget {
    /// Projects the position that `state` had `age_s` seconds earlier. Returns `None` if it is outside the image.
    pub fn new(camera: &CameraModel, state: &GaussianState, age_s: f64, occlusion_weight: f64) -> Option<Self> {
        let (mut position, displacement) = (state.get_position(), state.get_velocity() * age_s);
        position.x -= displacement.x;
        position.y -= displacement.y;
        let bounds = camera.project_person_box(position, state.get_height_m())?;
        bounds.compute_intersection(&camera.get_image_bounds())?;
        Some(Self { bounds, depth_m: camera.compute_depth_m(position, state.get_height_m() / 2.0), occlusion_weight })
    }
}

/// The existence probability if it is above 0.5, and otherwise 0.
pub(crate) fn compute_occlusion_weight(existence_log_odds: f64) -> f64 {
    if existence_log_odds > 0.0 { compute_logistic(existence_log_odds) } else { 0.0 }
}

/// The targets in one image that can occlude others, one per SIMD lane.
pub(crate) struct Occluders<'a>(List<'a, OccluderBlock>);

#[derive(Clone, Copy, Default)]
struct OccluderBlock {
    /// Left, top, right and bottom.
    corners: [Lanes; 4],
    depths_m: Lanes,
    weights: Lanes,
}

impl<'a> Occluders<'a> {
    pub fn from_targets(targets: &[Option<ProjectedTarget>], arena: &'a Arena) -> Self {
        let mut blocks = List::with_capacity_in(targets.len().div_ceil(LANE_COUNT), arena);
        for (index, target) in targets.iter().flatten().filter(|target| target.occlusion_weight > 0.0).enumerate() {
            blocks.resize(index / LANE_COUNT + 1, OccluderBlock::default());
            let (block, lane) = (&mut blocks[index / LANE_COUNT], index % LANE_COUNT);
            for (lanes, coordinate) in block.corners.iter_mut().zip(to_corner_coordinates(&target.bounds)) {
                lanes[lane] = coordinate;
            }
            (block.depths_m[lane], block.weights[lane]) = (target.depth_m as f32, target.occlusion_weight as f32);
        }
        Self(blocks)
    }

    /// The unoccluded fraction of `target`: ∏ (1 − weight × intersection area / target area) over the nearer occluders.
    pub fn compute_visibility(&self, target: &ProjectedTarget) -> f64 {
        let [left, top, right, bottom] = to_corner_coordinates(&target.bounds);
        let max_depth_m = (target.depth_m - MIN_DEPTH_DIFFERENCE_M) as f32;
        let inverse_area = target.bounds.compute_area().recip() as f32;
        let compute_overlap = |[min, max]: [f32; 2], start: f32, end: f32| (max.min(end) - min.max(start)).max(0.0);
        let mut visibilities = [1.0; LANE_COUNT];
        for OccluderBlock { corners: [lefts, tops, rights, bottoms], depths_m, weights } in &self.0 {
            visibilities = build_lanes(|lane| {
                let area = compute_overlap([left, right], lefts[lane], rights[lane])
                    * compute_overlap([top, bottom], tops[lane], bottoms[lane]);
                let occluded_fraction = weights[lane] * area * inverse_area;
                visibilities[lane] * if depths_m[lane] < max_depth_m { 1.0 - occluded_fraction } else { 1.0 }
            });
        }
        f64::from(visibilities.iter().product::<f32>()).max(0.0)
    }
}

fn to_corner_coordinates(bounds: &PixelBox) -> [f32; 4] {
    [bounds.left, bounds.top, bounds.get_right(), bounds.get_bottom()].map(|coordinate| coordinate as f32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn visibility_is_the_product_over_nearer_occluders() {
        let build_target = |left, depth_m, occlusion_weight| ProjectedTarget {
            bounds: PixelBox { left, top: 0.0, width: 40.0, height: 100.0 },
            depth_m,
            occlusion_weight,
        };
        // One full block of farther targets, then one alongside and two nearer ones.
        let mut targets = vec![(0.0, 12.0, 1.0); LANE_COUNT];
        targets.extend([(0.0, 9.95, 1.0), (20.0, 8.0, 1.0), (-30.0, 9.0, 0.8)]);
        let targets =
            Vec::from_iter(targets.iter().map(|&(left, depth, weight)| Some(build_target(left, depth, weight))));
        let visibility =
            Occluders::from_targets(&targets, &Arena::new()).compute_visibility(&build_target(0.0, 10.0, 1.0));
        assert!((visibility - (1.0 - 0.5) * (1.0 - 0.8 * 0.25)).abs() < 1e-6, "{visibility}");
    }
}

//! Gating: cheap distance tests that exclude most pairs of target and box before the full likelihood is evaluated.

use multiversion::multiversion;
use nalgebra::{Matrix3, Vector3};

use crate::{
    arena::{Arena, List},
    filter::kalman::GaussianState,
    lanes::{LANE_COUNT, Lanes, build_lanes},
    sensor::{edge::Edge, likelihood::MAX_OCCLUDED_HEIGHT_M, observation::Observation},
};

/// The maximum number of boxes that pass one target's gate.
pub(super) const MAX_GATED_CANDIDATES: usize = 3;
/// Nearly every true pair of target and box has a smaller gating distance than this.
pub(super) const NARROW_GATE_DISTANCE: f32 = 18.0;
/// k: a box never passes the gate if its centre's residual has ν² > k² (tr P + 2R), where P is the covariance of the
/// target's position and R is the variance of the box's centre.
const CENTRE_GATE_FACTOR: f32 = 5.0;
/// The cap on the distance of a bottom edge that occluded legs can explain: two standard deviations, squared.
const OCCLUDED_LEGS_DISTANCE: f32 = 4.0;
const GATED_EDGES: [Edge; 3] = [Edge::Centre, Edge::Bottom, Edge::Top];

/// The boxes of one scan, one per SIMD lane.
///
/// The gating distance is Σ ν² / (hᵀPh + R) over `GATED_EDGES`: the squared Mahalanobis distance, without the
/// correlations between edges. A truncated edge counts 0. A bottom edge that occluded legs can explain, with
/// 0 ≤ ν < `MAX_OCCLUDED_HEIGHT_M`, counts at most `OCCLUDED_LEGS_DISTANCE`.
pub(super) struct MeasurementGate<'a> {
    blocks: List<'a, [EdgeLanes; 3]>,
    observation_count: usize,
    /// Positions are relative to this point, because the site's origin may be too distant for `f32` precision.
    origin: Vector3<f64>,
    age_s: f64,
}

/// One edge of each box in a block, as a linear measurement of (x, y, height).
#[derive(Clone, Copy, Default)]
struct EdgeLanes {
    normal: [Lanes; 3],
    value: Lanes,
    variance: Lanes,
    /// 0 for an edge that the image border truncates, and otherwise 1.
    weight: Lanes,
}

/// A target's (x, y, height) at the scan's capture time, relative to the gate's origin.
struct GatedTarget {
    mean: Vector3<f32>,
    covariance: Matrix3<f32>,
    position_variance: f32,
}

impl<'a> MeasurementGate<'a> {
    /// `age_s` is the age of the scan that `observations` belong to.
    pub fn new<'b>(observations: impl ExactSizeIterator<Item = &'b Observation>, age_s: f64, arena: &'a Arena) -> Self {
        let mut observations = observations.peekable();
        let observation_count = observations.len();
        let mut blocks = bumpalo::vec![in arena; [EdgeLanes::default(); 3]; observation_count.div_ceil(LANE_COUNT)];
        let origin = observations
            .peek()
            .map_or_else(Vector3::zeros, |first| Vector3::new(first.position.x, first.position.y, 0.0));
        for (index, observation) in observations.enumerate() {
            for (lanes, edge) in blocks[index / LANE_COUNT].iter_mut().zip(GATED_EDGES) {
                let (measurement, lane) = (&observation.edges[edge as usize], index % LANE_COUNT);
                (0..3).for_each(|axis| lanes.normal[axis][lane] = measurement.measurement_row[axis] as f32);
                lanes.value[lane] = (measurement.value - measurement.measurement_row.xyz().dot(&origin)) as f32;
                lanes.variance[lane] = measurement.variance as f32;
                lanes.weight[lane] = f32::from(!observation.is_edge_truncated(edge));
            }
        }
        Self { blocks, observation_count, origin, age_s }
    }

    /// The indices of the observations nearest to `state`, nearest first, with a gating distance below `max_distance`.
    pub fn apply_gating(&self, state: &GaussianState, max_distance: f32) -> impl Iterator<Item = usize> + use<> {
        let (mean, covariance) = state.retrodict_position_and_height(self.age_s);
        let target = GatedTarget {
            mean: (mean - self.origin).cast(),
            covariance: covariance.cast(),
            position_variance: state.get_position_variance() as f32,
        };
        let nearest = find_nearest_observations(&self.blocks, self.observation_count, &target, max_distance);
        nearest.into_iter().filter_map(|(_, index)| index)
    }
}

/// Returns pairs of gating distance and observation index, in ascending order of distance.
#[multiversion(targets("x86_64+avx2"))]
fn find_nearest_observations(
    blocks: &[[EdgeLanes; 3]],
    observation_count: usize,
    target: &GatedTarget,
    max_distance: f32,
) -> [(f32, Option<usize>); MAX_GATED_CANDIDATES] {
    let mut nearest = [(max_distance, None); MAX_GATED_CANDIDATES];
    for (first_index, [centre, bottom, top]) in (0..).step_by(LANE_COUNT).zip(blocks) {
        let centre_residuals = centre.compute_residuals(target);
        let bottom_residuals = bottom.compute_residuals(target);
        let top_residuals = top.compute_residuals(target);
        let centre_distances = centre.compute_distances(&centre_residuals, target);
        let bottom_distances = bottom.compute_distances(&bottom_residuals, target);
        let top_distances = top.compute_distances(&top_residuals, target);
        let distances = build_lanes(|lane| {
            let has_occluded_legs = (bottom_residuals[lane] >= 0.0)
                & (bottom_residuals[lane] < MAX_OCCLUDED_HEIGHT_M as f32)
                & (bottom_distances[lane] > OCCLUDED_LEGS_DISTANCE);
            let bottom_distance = if has_occluded_legs { OCCLUDED_LEGS_DISTANCE } else { bottom_distances[lane] };
            let distance = centre_distances[lane] + bottom_distance + top_distances[lane];
            let max_squared_residual =
                CENTRE_GATE_FACTOR * CENTRE_GATE_FACTOR * (target.position_variance + 2.0 * centre.variance[lane]);
            if centre_residuals[lane] * centre_residuals[lane] > max_squared_residual {
                f32::INFINITY
            } else {
                distance
            }
        });
        for (index, distance) in (first_index..observation_count).zip(distances) {
            if distance < nearest[MAX_GATED_CANDIDATES - 1].0 {
                let rank = nearest.iter().filter(|(other_distance, _)| *other_distance <= distance).count();
                (rank + 1..MAX_GATED_CANDIDATES).rev().for_each(|later| nearest[later] = nearest[later - 1]);
                nearest[rank] = (distance, Some(index));
            }
        }
    }
    nearest
}

impl EdgeLanes {
    /// ν = z − h·x.
    #[inline(always)]
    fn compute_residuals(&self, GatedTarget { mean, .. }: &GatedTarget) -> Lanes {
        let [x, y, z] = &self.normal;
        build_lanes(|lane| self.value[lane] - x[lane] * mean.x - y[lane] * mean.y - z[lane] * mean.z)
    }

    /// ν² / (hᵀPh + R), or 0 for a truncated edge.
    #[inline(always)]
    fn compute_distances(&self, residuals: &Lanes, GatedTarget { covariance, .. }: &GatedTarget) -> Lanes {
        build_lanes(|lane| {
            let (x, y, z) = (self.normal[0][lane], self.normal[1][lane], self.normal[2][lane]);
            let predicted_variance = x * (x * covariance.m11 + 2.0 * (y * covariance.m12 + z * covariance.m13))
                + y * (y * covariance.m22 + 2.0 * z * covariance.m23)
                + z * z * covariance.m33;
            self.weight[lane] * residuals[lane] * residuals[lane] / (predicted_variance + self.variance[lane])
        })
    }
}

/// Gating of a fused group of boxes against a predicted track, on the floor: |x₁ − x₂|² < 6 (tr P₁ + tr P₂) + 0.3 m².
pub(super) fn is_within_position_gate(first: &GaussianState, second: &GaussianState) -> bool {
    const VARIANCE_FACTOR: f64 = 6.0;
    const MARGIN_M2: f64 = 0.3;
    first.get_position().compute_distance(second.get_position()).powi(2)
        < VARIANCE_FACTOR * (first.get_position_variance() + second.get_position_variance()) + MARGIN_M2
}

#[cfg(test)]
mod tests {
    use crossview_geometry::GroundPoint;
    use nalgebra::{Matrix2, Vector2};
    use rand::{RngExt, SeedableRng};
    use rand_pcg::Pcg32;

    use super::*;
    use crate::{
        filter::kalman::ScalarMeasurement,
        fixtures::{build_camera, measure_person},
        sensor::model::SensorModel,
    };

    /// The gating distance in double precision, from the Kalman filter's innovations over the full state.
    fn compute_reference_distance(state: &GaussianState, observation: &Observation) -> f64 {
        let compute_edge_distance = |edge: Edge| {
            let measurement = &observation.edges[edge as usize];
            let innovation = state.compute_innovation(measurement);
            let squared_residual = innovation.residual.powi(2);
            let distance = squared_residual / (innovation.predicted_variance + measurement.variance);
            match edge {
                _ if observation.is_edge_truncated(edge) => 0.0,
                Edge::Centre
                    if squared_residual > 25.0 * (state.get_position_variance() + 2.0 * measurement.variance) =>
                {
                    f64::INFINITY
                }
                Edge::Bottom if (0.0..1.2).contains(&innovation.residual) => distance.min(4.0),
                _ => distance,
            }
        };
        [Edge::Centre, Edge::Top, Edge::Bottom].map(compute_edge_distance).iter().sum()
    }

    #[test]
    fn gating_selects_the_same_observations_as_brute_force() {
        let (mut rng, sensor) = (Pcg32::seed_from_u64(1), SensorModel::new(&build_camera(1)));
        let mut result_size_counts = [0; MAX_GATED_CANDIDATES + 1];
        for trial in 0..400 {
            let (age_s, max_distance) = ([0.0, 0.3][trial % 2], [NARROW_GATE_DISTANCE, f32::INFINITY][trial / 2 % 2]);
            let observations = Vec::from_iter((0..trial % 50).filter_map(|_| {
                let measurement = measure_person(rng.random_range(-4.0..4.0), rng.random_range(6.0..16.0));
                Observation::new(measurement, &sensor, age_s)
            }));
            let position = GroundPoint { x: rng.random_range(-4.0..4.0), y: rng.random_range(6.0..16.0) };
            let mut state = GaussianState::from_position(position, 0.1)
                .with_velocity(Vector2::new(1.0, 0.5), 0.1 * Matrix2::identity());
            state.predict_state(0.3);
            state.apply_innovation(&state.compute_innovation(&build_correlating_measurement(&state)), 0.02);

            let compute_distance = |index: usize| compute_reference_distance(&state, &observations[index]);
            let mut expected = Vec::from_iter(
                (0..observations.len()).filter(|&index| compute_distance(index) < f64::from(max_distance)),
            );
            expected.sort_by(|&a, &b| compute_distance(a).total_cmp(&compute_distance(b)));
            expected.truncate(MAX_GATED_CANDIDATES);

            let arena = Arena::new();
            let gate = MeasurementGate::new(observations.iter(), age_s, &arena);
            assert_eq!(Vec::from_iter(gate.apply_gating(&state, max_distance)), expected, "trial {trial}");
            result_size_counts[expected.len()] += 1;
        }
        assert!(result_size_counts.iter().all(|&count| count > 10), "{result_size_counts:?}");
    }

    /// A measurement with no residual that correlates x, y and the height.
    fn build_correlating_measurement(state: &GaussianState) -> ScalarMeasurement {
        let value = state.mean.xyz().dot(&Vector3::new(0.6, 0.5, 0.4));
        ScalarMeasurement::from_delayed_plane([0.6, 0.5, 0.4], value, 0.02, 0.0)
    }

    #[test]
    fn position_gate_has_the_hand_computed_radius() {
        // √(6 × (0.5 + 0.5) + 0.3) = 2.51 m.
        let build_state = |x| GaussianState::from_position(GroundPoint { x, y: 0.0 }, 0.5);
        assert!(is_within_position_gate(&build_state(0.0), &build_state(2.5)));
        assert!(!is_within_position_gate(&build_state(0.0), &build_state(2.52)));
    }
}

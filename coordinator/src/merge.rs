//! Merges the nodes' estimates for one instant into one track per id.
//!
//! No data association is needed, because the nodes have already agreed on the ids.

use crossview_geometry::GroundPoint;
use crossview_types::UpdateSource;

/// Lower bound on `sigma_m`, which keeps the inverse-variance weights finite.
const MIN_SIGMA_M: f64 = 1e-3;

/// One node's estimate of one track. `C` is the caller's camera identifier, such as a name or an index.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NodeEstimate<C> {
    pub camera: C,
    pub id: u64,
    pub position: GroundPoint,
    pub velocity_mps: [f64; 2],
    /// The standard deviation of `position`.
    pub sigma_m: f64,
    pub update_source: UpdateSource,
}

/// The site-wide estimate of one track.
#[derive(Clone, Debug, PartialEq)]
pub struct MergedTrack<C> {
    pub id: u64,
    pub position: GroundPoint,
    pub velocity_mps: [f64; 2],
    /// The cameras that observe the track, sorted. Empty while it is only predicted.
    pub cameras: Vec<C>,
}

/// Returns one track per id, in ascending order: the weighted mean of its observed estimates or, if there are none,
/// of its predicted ones.
///
/// Estimates updated only by a neighbour's measurement are ignored, because that neighbour reports the track itself.
pub fn merge_estimates<C: Clone + Ord>(estimates: impl IntoIterator<Item = NodeEstimate<C>>) -> Vec<MergedTrack<C>> {
    let mut estimates: Vec<_> =
        estimates.into_iter().filter(|estimate| estimate.update_source != UpdateSource::SeenByNeighbour).collect();
    // `Seen` sorts before `Predicted`. The fixed summation order makes a replay bit-for-bit reproducible.
    estimates.sort_unstable_by(|a, b| (a.id, a.update_source, &a.camera).cmp(&(b.id, b.update_source, &b.camera)));
    let merge_best_source = |group: &[NodeEstimate<C>]| {
        let best_source = group[0].update_source;
        compute_weighted_mean(&group[..group.partition_point(|estimate| estimate.update_source == best_source)])
    };
    estimates.chunk_by(|a, b| a.id == b.id).map(merge_best_source).collect()
}

/// x = Σ wᵢ xᵢ / Σ wᵢ with wᵢ = 1 / σᵢ², for both position and velocity. `estimates` must not be empty.
fn compute_weighted_mean<C: Clone>(estimates: &[NodeEstimate<C>]) -> MergedTrack<C> {
    let compute_weight = |estimate: &NodeEstimate<C>| estimate.sigma_m.max(MIN_SIGMA_M).powi(-2);
    let total_weight: f64 = estimates.iter().map(compute_weight).sum();
    let compute_mean = |get_component: fn(&NodeEstimate<C>) -> f64| {
        estimates.iter().map(|estimate| compute_weight(estimate) / total_weight * get_component(estimate)).sum()
    };
    MergedTrack {
        id: estimates[0].id,
        position: GroundPoint {
            x: compute_mean(|estimate| estimate.position.x),
            y: compute_mean(|estimate| estimate.position.y),
        },
        velocity_mps: [
            compute_mean(|estimate| estimate.velocity_mps[0]),
            compute_mean(|estimate| estimate.velocity_mps[1]),
        ],
        cameras: estimates
            .iter()
            .filter(|estimate| estimate.update_source == UpdateSource::Seen)
            .map(|estimate| estimate.camera.clone())
            .collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::{UpdateSource::*, *};

    fn build_estimate(camera: &str, id: u64, x: f64, sigma_m: f64, update_source: UpdateSource) -> NodeEstimate<&str> {
        NodeEstimate { camera, id, position: [x, 0.0].into(), velocity_mps: [0.0, x], sigma_m, update_source }
    }

    #[test]
    fn observed_estimates_are_weighted_by_inverse_variance_and_override_predictions() {
        let tracks = merge_estimates([
            build_estimate("b", 7, 5.0, 2.0, Seen),
            build_estimate("c", 7, 90.0, 0.1, Predicted),
            build_estimate("a", 7, 0.0, 1.0, Seen),
        ]);
        let cameras = vec!["a", "b"];
        assert_eq!(tracks, [MergedTrack { id: 7, position: [1.0, 0.0].into(), velocity_mps: [0.0, 1.0], cameras }]);
    }

    #[test]
    fn unobserved_track_is_the_mean_of_its_predictions() {
        let tracks =
            merge_estimates([build_estimate("a", 7, 1.0, 0.0, Predicted), build_estimate("b", 7, 3.0, 0.0, Predicted)]);
        assert_eq!((tracks[0].position.x, tracks[0].cameras.len()), (2.0, 0));
    }

    #[test]
    fn neighbour_only_estimates_are_dropped_and_tracks_are_sorted_by_id() {
        let estimates = [
            build_estimate("a", 9, 0.0, 1.0, Seen),
            build_estimate("a", 5, 0.0, 1.0, SeenByNeighbour),
            build_estimate("a", 2, 0.0, 1.0, Seen),
        ];
        assert_eq!(merge_estimates(estimates).iter().map(|track| track.id).collect::<Vec<_>>(), [2, 9]);
    }
}

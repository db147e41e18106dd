//! Identifies a camera whose positions are inconsistent with those of the other cameras.

use crate::encoding::round_to_thousandths;

/// Returns the mean reported residual of a camera, if at least half of the reporting nodes flag it as an outlier.
///
/// `residuals_m` has one item for the camera's own node and for each neighbour: `None` if that node does not flag the
/// camera. The vote is needed because the node of a miscalibrated camera may flag the correct ones.
pub fn compute_disagreement_m(residuals_m: impl Iterator<Item = Option<f64>>) -> Option<f64> {
    let residuals_m: Vec<_> = residuals_m.collect();
    let flagged_m: Vec<f64> = residuals_m.iter().flatten().copied().collect();
    (!flagged_m.is_empty() && 2 * flagged_m.len() >= residuals_m.len())
        .then(|| round_to_thousandths(flagged_m.iter().sum::<f64>() / flagged_m.len() as f64))
}

pub fn format_disagreement_warning(camera_name: &str, distance_m: f64) -> String {
    format!("{camera_name} disagrees with the other cameras by {distance_m:.1} m: check its calibration and timing.")
}

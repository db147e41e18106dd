//! The detection probability Pd: the probability that one camera gives a box for one target.

use super::{
    detection_rate::DetectionCellIndex,
    model::SensorModel,
    occlusion::{Occluders, ProjectedTarget},
};

/// Pd of a target that is fully visible.
const VISIBLE_DETECTION_PROBABILITY: f64 = 0.97;
/// Pd of a target whose box is fully occluded by other targets.
const OCCLUDED_DETECTION_PROBABILITY: f64 = 0.43;
/// The same for a camera with video. Its boxes come from mean shift, which needs part of the person to be visible.
const OCCLUDED_VIDEO_DETECTION_PROBABILITY: f64 = 0.25;
/// Pd of a target outside the image, and the lower bound for all targets.
const MIN_DETECTION_PROBABILITY: f64 = 0.01;
/// Pd rises linearly from zero to its full value between these fractions of the box inside the image.
const MIN_FRACTION_IN_IMAGE: f64 = 0.25;
const SATURATION_FRACTION_IN_IMAGE: f64 = 0.85;

/// The detection probability of one target in one camera, with the terms that it was computed from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Detectability {
    pub detection_probability: f64,
    /// The detection probability without the camera's learned detection rate.
    pub nominal_detection_probability: f64,
    /// The fraction of the target that no nearer target occludes.
    pub visibility: f64,
    pub(super) cell_index: DetectionCellIndex,
}

impl Detectability {
    /// 1 − Pd.
    pub fn get_miss_probability(&self) -> f64 {
        1.0 - self.detection_probability
    }
}

/// `target` is `None` if it is outside the image.
///
/// ```text
/// nominal Pd = ramp(fraction inside the image) × (Pd_occluded + (Pd_visible − Pd_occluded) × visibility)
/// Pd = max(nominal Pd × learned relative detection rate, MIN_DETECTION_PROBABILITY)
/// ```
pub(crate) fn compute_detection_probability(
    sensor: &SensorModel,
    target: Option<&ProjectedTarget>,
    occluders: &Occluders,
) -> Detectability {
    let Some(target) = target else {
        return Detectability {
            detection_probability: MIN_DETECTION_PROBABILITY,
            nominal_detection_probability: 0.0,
            visibility: 1.0,
            cell_index: DetectionCellIndex::default(),
        };
    };
    let image_bounds = sensor.camera_model.get_image_bounds();
    let visibility = occluders.compute_visibility(target);
    let cell_index = DetectionCellIndex::from_bounds(&target.bounds, &image_bounds);
    let ramp = (target.bounds.compute_fraction_inside(&image_bounds) - MIN_FRACTION_IN_IMAGE)
        / (SATURATION_FRACTION_IN_IMAGE - MIN_FRACTION_IN_IMAGE);
    let occluded_probability =
        if sensor.has_video { OCCLUDED_VIDEO_DETECTION_PROBABILITY } else { OCCLUDED_DETECTION_PROBABILITY };
    let nominal_detection_probability = ramp.clamp(0.0, 1.0)
        * (occluded_probability + (VISIBLE_DETECTION_PROBABILITY - occluded_probability) * visibility);
    let relative_rate = sensor.detection_rates.get_relative_detection_rate(cell_index);
    let detection_probability = (nominal_detection_probability * relative_rate).max(MIN_DETECTION_PROBABILITY);
    Detectability { detection_probability, nominal_detection_probability, visibility, cell_index }
}

#[cfg(test)]
mod tests {
    use crossview_geometry::GroundPoint;

    use super::*;
    use crate::{arena::Arena, filter::kalman::GaussianState, fixtures::build_camera};

    /// The detectability of a target at (`x`, 10 m), with no occluders.
    fn compute_detectability(sensor: &SensorModel, x: f64) -> Detectability {
        let state = GaussianState::from_position(GroundPoint { x, y: 10.0 }, 0.1);
        let target = ProjectedTarget::new(&sensor.camera_model, &state, 0.0, 1.0);
        compute_detection_probability(sensor, target.as_ref(), &Occluders::from_targets(&[], &Arena::new()))
    }

    #[test]
    fn detection_probability_falls_across_the_image_border() {
        let sensor = SensorModel::new(&build_camera(1));
        // The border is at x = 10 m × 640 / 800 = 8 m, where half of the box is inside the image.
        for (x, expected) in [(0.0, 0.97), (8.0, 0.97 * 0.25 / 0.6), (8.2, 0.01), (20.0, 0.01)] {
            let actual = compute_detectability(&sensor, x).detection_probability;
            assert!((actual - expected).abs() < 1e-9, "x = {x}: {actual}");
        }
    }

    #[test]
    fn misses_lower_the_detection_probability_in_their_cell_only() {
        let mut sensor = SensorModel::new(&build_camera(1));
        let cell_index = compute_detectability(&sensor, 0.5).cell_index;
        (0..60).for_each(|_| sensor.detection_rates.update_cell(cell_index, 1.0, false, 1.0));
        // The prior's 15 detections, of 15 + 60 expected.
        assert!((compute_detectability(&sensor, 0.5).detection_probability - 0.97 * 0.2 / 0.7).abs() < 1e-9);
        assert!((compute_detectability(&sensor, 4.0).detection_probability - 0.97).abs() < 1e-9);
    }
}

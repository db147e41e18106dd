//! First-box mode: a camera with no detector follows only the people whose first boxes and ids a user supplies.
//!
//! This module holds the mode's rules for cameras and their boxes. Its rules for tracks are the methods of
//! [`Initiation`].

use crossview_geometry::{CameraModel, PERSON_HEIGHT_M, PERSON_WIDTH_M, PixelBox};
use crossview_types::PersonId;

use crate::{
    filter::kalman::GaussianState,
    id::Label,
    initiation_rules::Initiation,
    report::Measurement,
    sensor::{
        model::SensorModel,
        observation::Observation,
        occlusion::ProjectedTarget,
        scan::{PreparedScan, ScanAssociation},
    },
};

/// The standard deviation of a person's position about the position computed from their first box.
const INITIAL_SIGMA_M: f64 = 0.5;
/// A track whose IoU with a new first box of the same id is lower than this has diverged, and is reset.
const MIN_CONSISTENT_IOU: f64 = 0.1;
/// The smoothing factor of the width scale. A single box is a poor estimate, because the width varies with the stride.
const WIDTH_SMOOTHING_FACTOR: f64 = 0.2;
/// A label must be this much newer than the track's to indicate a new first box. Less could be clock error.
const CLOCK_TOLERANCE_S: f64 = 0.05;
/// Added to the log-likelihood ratio of a box that has the hypothesis's id, and subtracted for any other id.
const LABEL_LOG_LIKELIHOOD_RATIO: f64 = 12.0;

/// The mean width of the user's first boxes in this camera, as a multiple of `PERSON_WIDTH_M`.
pub(crate) struct FirstBoxWidthScale(f64);

impl Default for FirstBoxWidthScale {
    fn default() -> Self {
        Self(1.0)
    }
}

impl FirstBoxWidthScale {
    /// Ignores a `first_box` that the image border truncates.
    pub fn add_sample(&mut self, first_box: &Observation, camera: &CameraModel) {
        if first_box.is_untruncated() {
            let depth_m = camera.compute_depth_m(first_box.position, PERSON_HEIGHT_M / 2.0);
            let width_m = first_box.measurement.bounds.width * depth_m / camera.get_focal_length_px();
            self.0 += WIDTH_SMOOTHING_FACTOR * (width_m / PERSON_WIDTH_M - self.0);
        }
    }

    /// Scales the output box of a first-box track to the width at which the user draws boxes.
    pub fn scale_box(&self, initiation: Initiation, bounds: PixelBox) -> PixelBox {
        let scale = match initiation {
            Initiation::Automatic => 1.0,
            Initiation::FirstBox => self.0,
        };
        PixelBox::from_centre(bounds.get_centre(), scale * bounds.width, bounds.height)
    }
}

/// Whether `sensor` is in first-box mode.
pub(crate) fn is_first_box_sensor(sensor: &SensorModel) -> bool {
    !sensor.has_detector
}

/// Whether `association` proves that its target exists, as any box from a first-box camera does.
pub(crate) fn proves_existence(scan: &PreparedScan, association: &ScanAssociation) -> bool {
    association.observation_index.is_some() && is_first_box_sensor(&scan.sensor)
}

/// The label's term in the log-likelihood ratio of a box from a first-box camera.
pub(crate) fn compute_label_log_likelihood_ratio(hypothesis_id: Option<PersonId>, box_id: PersonId) -> f64 {
    if hypothesis_id.is_none_or(|id| id == box_id) { LABEL_LOG_LIKELIHOOD_RATIO } else { -LABEL_LOG_LIKELIHOOD_RATIO }
}

/// The id of the first of the associated boxes that comes from a first-box camera.
pub(crate) fn find_first_box_id(scans: &[PreparedScan], associations: &[ScanAssociation]) -> Option<PersonId> {
    scans
        .iter()
        .zip(associations)
        .filter(|(scan, _)| is_first_box_sensor(&scan.sensor))
        .find_map(|(scan, association)| Some(scan.get_observation(association)?.measurement.id))
}

/// Whether a `measurement` from a first-box camera initiates its track, or initiates it again.
///
/// It does if it was re-identified, if no first-box track has its id (`track_label` is `None`), or if its label is
/// newer than the track's, which means that the sender was given another first box.
pub(crate) fn requires_initiation(measurement: &Measurement, track_label: Option<Label>) -> bool {
    measurement.is_reidentified
        || track_label.is_none_or(|label| measurement.allocated_s > label.allocated_s + CLOCK_TOLERANCE_S)
}

pub(crate) fn build_initial_state(first_box: &Observation) -> GaussianState {
    GaussianState::from_position(first_box.position, INITIAL_SIGMA_M)
}

/// Whether the projection of `state` overlaps `first_box` enough for the track to keep its state.
pub(crate) fn is_state_consistent(state: &GaussianState, first_box: &Observation, camera: &CameraModel) -> bool {
    ProjectedTarget::new(camera, state, 0.0, 1.0)
        .and_then(|target| target.bounds.compute_intersection(&camera.get_image_bounds()))
        .is_some_and(|bounds| bounds.compute_iou(&first_box.measurement.bounds) >= MIN_CONSISTENT_IOU)
}

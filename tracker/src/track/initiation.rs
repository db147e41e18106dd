//! Track initiation: from the birth hypotheses of data association, or from a user's first boxes.

use crossview_geometry::{CameraModel, PixelBox};
use crossview_types::PersonId;

use super::{list::TrackList, state::Track};
use crate::{
    associate::hypothesis::Hypothesis,
    first_box::{self, FirstBoxWidthScale},
    prediction::{AssociatedDetection, TrackKey},
    report::Measurement,
    sensor::{model::SensorModel, observation::Observation, scan::PreparedScan},
};

/// Initiates a tentative track with the prior of the birth `hypothesis`.
///
/// Returns `None` if its id is the exclusive id of an existing track.
pub(super) fn initiate_track<'a>(
    tracks: &'a mut TrackList,
    hypothesis: &Hypothesis,
    now_s: f64,
) -> Option<&'a mut Track> {
    let is_duplicate = hypothesis
        .id
        .is_some_and(|id| tracks.iter().any(|track| track.get_initiation().has_exclusive_id() && track.get_id() == id));
    (!is_duplicate).then(|| tracks.add_track(hypothesis.prior, now_s))
}

/// Initiates the track of a first box in this node's own camera, `sensor`, and adds the box to `width_scale`. Returns
/// `None` for a box that no standing person can produce.
pub(crate) fn initiate_track_from_first_box(
    tracks: &mut TrackList,
    width_scale: &mut FirstBoxWidthScale,
    sensor: &SensorModel,
    (id, bounds): (PersonId, PixelBox),
    now_s: f64,
) -> Option<AssociatedDetection> {
    let measurement = Measurement { id, allocated_s: now_s, bounds, score: 1.0, is_reidentified: false };
    let observation = Observation::new(measurement, sensor, 0.0)?;
    width_scale.add_sample(&observation, &sensor.camera_model);
    let track_key = initiate_or_reset_track(tracks, &observation, &sensor.camera_model, now_s);
    Some(AssociatedDetection { track_key: Some(track_key), bounds, score: 1.0 })
}

/// Initiates the tracks of the first boxes that the neighbours were given, and of the people whom a first-box camera
/// has just re-identified.
pub(crate) fn initiate_tracks_from_first_box_scans(tracks: &mut TrackList, scans: &[PreparedScan], now_s: f64) {
    for scan in scans.iter().filter(|scan| first_box::is_first_box_sensor(&scan.sensor)) {
        for observation in &scan.observations {
            let track_label = tracks.find_first_box_track(observation.measurement.id).map(Track::get_label);
            if first_box::requires_initiation(&observation.measurement, track_label) {
                initiate_or_reset_track(tracks, observation, &scan.sensor.camera_model, now_s);
            }
        }
    }
}

/// Reuses the track that has the id of `observation`, if any, and resets its filters if they disagree with the box.
fn initiate_or_reset_track(
    tracks: &mut TrackList,
    observation: &Observation,
    camera: &CameraModel,
    now_s: f64,
) -> TrackKey {
    let (label, initial_state) = (observation.measurement.get_label(), first_box::build_initial_state(observation));
    let track = match tracks.iter().position(|track| track.get_id() == label.id) {
        Some(index) => &mut tracks[index],
        None => tracks.add_track(initial_state, now_s),
    };
    if !first_box::is_state_consistent(track.get_state(), observation, camera) {
        track.reset_filters(initial_state);
    }
    track.confirm_from_first_box(label);
    track.get_key()
}

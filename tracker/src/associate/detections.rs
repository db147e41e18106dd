//! Association of this camera's detections with the tracks, before the neighbours' scans of the frame are available.

use crossview_types::PersonId;

use super::{associator::associate_single_scan, hypothesis::Hypothesis};
use crate::{
    arena::{CollectIn, List},
    frame::Detection,
    prediction::{AssociatedDetection, TrackKey},
    report::Measurement,
    sensor::{
        model::SensorModel,
        scan::{PreparedScan, Scan},
    },
};

/// The id of a detection that has no label yet. No track has it.
const UNLABELLED_ID: PersonId = PersonId(u64::MAX);

/// Returns the geometrically valid `detections`, each with the key of its track, if any. `track_keys` and
/// `track_hypotheses` are in the same order.
pub(crate) fn associate_detections<'a>(
    detections: &[Detection],
    sensor: &SensorModel,
    track_keys: impl Iterator<Item = TrackKey>,
    track_hypotheses: List<'a, Hypothesis<'a>>,
) -> List<'a, AssociatedDetection> {
    let arena = track_hypotheses.bump();
    let to_measurement = |&Detection { bounds, score }| Measurement {
        id: UNLABELLED_ID,
        allocated_s: 0.0,
        bounds,
        score,
        is_reidentified: false,
    };
    let measurements: List<_> = detections.iter().map(to_measurement).collect_in(arena);
    let scan = Scan { camera_number: sensor.camera_number, measurements: &measurements, age_s: 0.0, interval_s: 0.0 };
    let scan = PreparedScan::new(sensor, &scan, arena);
    let mut associated_detections: List<_> = scan
        .observations
        .iter()
        .map(|observation| observation.measurement)
        .map(|Measurement { bounds, score, .. }| AssociatedDetection { track_key: None, bounds, score })
        .collect_in(arena);
    for (track_key, hypothesis) in track_keys.zip(associate_single_scan(&scan, track_hypotheses)) {
        if let Some(index) = hypothesis.associations[0].observation_index {
            associated_detections[index].track_key = Some(track_key);
        }
    }
    associated_detections
}

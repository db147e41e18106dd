//! The labels on this camera's boxes, which are its votes in id consensus.

use crate::{
    id::{IdAllocator, Label},
    prediction::AssociatedDetection,
    report::Measurement,
    track::list::TrackList,
};

/// Converts `detection` to the measurement that the neighbours receive. Its label is `reidentified_label` if there is
/// one, otherwise that of its track, and otherwise a new one.
pub(crate) fn label_detection(
    detection: &AssociatedDetection,
    reidentified_label: Option<Label>,
    tracks: &TrackList,
    id_allocator: &mut IdAllocator,
    now_s: f64,
) -> Measurement {
    let &AssociatedDetection { track_key, bounds, score } = detection;
    let Label { id, allocated_s } = reidentified_label
        .or_else(|| Some(tracks.find_track(track_key?)?.get_label()))
        .unwrap_or_else(|| id_allocator.allocate_label(now_s));
    Measurement { id, allocated_s, bounds, score, is_reidentified: reidentified_label.is_some() }
}

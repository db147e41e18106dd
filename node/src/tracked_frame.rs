//! The result of one frame, as the outputs and the uplink receive it.

use crossview_tracker::TrackEstimate;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TrackedFrame {
    pub frame_number: u64,
    /// The capture time: Unix time on this host's wall clock if live, or the time since the start of a replay.
    pub time_s: f64,
    /// Boxes are in source pixels.
    pub estimates: Vec<TrackEstimate>,
}

//! The state that passes from one tracker to its successor, after a restart or a reconfiguration.

use crossview_tracker::ScenePrior;
use crossview_types::PersonId;

/// 2020-01-01T00:00:00Z as Unix time.
const SERIAL_EPOCH_S: f64 = 1_577_836_800.0;
/// Keeps ids below `PersonId::MAX` on a host whose clock is far ahead, with room for 700 million more.
const MAX_CLOCK_SERIAL: u64 = PersonId::MAX.get_serial() - 700_000_000;

#[derive(Clone, Debug, PartialEq)]
pub struct TrackerState {
    /// The serial number of the next id that the camera allocates.
    pub next_serial: u64,
    pub scene_prior: ScenePrior,
}

impl Default for TrackerState {
    fn default() -> Self {
        Self { next_serial: 1, scene_prior: ScenePrior::default() }
    }
}

/// Returns the milliseconds from 2020 to `unix_time_s`, as a lower bound for new serial numbers.
///
/// No camera allocates more than one id per millisecond on average, so ids stay unique even if the
/// [`TrackerState`] is lost.
pub fn compute_min_serial(unix_time_s: f64) -> u64 {
    (((unix_time_s - SERIAL_EPOCH_S) * 1e3) as u64).min(MAX_CLOCK_SERIAL)
}

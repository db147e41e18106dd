//! Estimates the offset of a neighbour's clock from the timestamps of ordinary envelopes.
//!
//! The lag of a message is its arrival time on the local clock minus its send time on the remote clock, which equals
//! the network delay minus the offset. Queueing only increases it, so each side keeps its minimum recent lag and
//! sends that to the other. If the minimum delay is symmetric, then as in NTP (RFC 5905, section 8):
//!
//! ```text
//! round trip = local min lag + remote min lag
//! offset     = round trip / 2 − local min lag
//! ```

use std::{collections::VecDeque, ops::Range};

use super::{protocol::HEARTBEAT_INTERVAL_S, reject_reason::RejectReason};

/// Long enough to contain a low-delay message under jitter, and short enough to follow a host that was suspended.
const WINDOW_S: f64 = 3.0;
/// A lag this far below the minimum means either a corrupt timestamp or a clock step.
const CLOCK_STEP_THRESHOLD_S: f64 = 1.0;
/// The number of consecutive such lags that confirms a clock step.
const CLOCK_STEP_CONFIRMATION_COUNT: u8 = 3;
/// A round trip outside this range comes from a stale remote lag, as when the link works in one direction only.
const VALID_ROUND_TRIP_RANGE_S: Range<f64> = -0.01..4.0;

#[derive(Debug, Default)]
pub struct ClockOffsetEstimator {
    /// A sliding-window minimum of `(active_time_s, lag_s)`. Both increase, so the front has the minimum lag.
    lag_samples: VecDeque<(f64, f64)>,
    /// Elapsed time without long silences, so that the delayed burst after a stall does not evict the earlier lags.
    active_time_s: f64,
    remote_min_lag_s: Option<f64>,
    consecutive_outlier_count: u8,
}

impl ClockOffsetEstimator {
    /// Adds the lag of a message that arrived `silence_s` after the previous one. Rejects an unconfirmed clock step.
    ///
    /// `remote_min_lag_s` is the minimum lag that the sender has measured on this node's messages.
    pub fn add_lag_sample(
        &mut self,
        lag_s: f64,
        silence_s: f64,
        remote_min_lag_s: Option<f64>,
    ) -> Result<(), RejectReason> {
        let is_outlier = self.get_min_lag_s().is_some_and(|min_lag_s| lag_s < min_lag_s - CLOCK_STEP_THRESHOLD_S);
        self.consecutive_outlier_count =
            if is_outlier { (self.consecutive_outlier_count + 1) % CLOCK_STEP_CONFIRMATION_COUNT } else { 0 };
        if self.consecutive_outlier_count > 0 {
            return Err(RejectReason::InvalidTimestamp);
        }
        self.active_time_s += silence_s.min(HEARTBEAT_INTERVAL_S);
        self.lag_samples.retain(|&(time_s, old_lag_s)| old_lag_s < lag_s && time_s > self.active_time_s - WINDOW_S);
        self.lag_samples.push_back((self.active_time_s, lag_s));
        self.remote_min_lag_s = remote_min_lag_s;
        Ok(())
    }

    pub fn get_min_lag_s(&self) -> Option<f64> {
        self.lag_samples.front().map(|&(_, lag_s)| lag_s)
    }

    pub fn estimate_round_trip_s(&self) -> Option<f64> {
        let round_trip_s = self.get_min_lag_s()? + self.remote_min_lag_s?;
        VALID_ROUND_TRIP_RANGE_S.contains(&round_trip_s).then_some(round_trip_s)
    }

    /// Returns the remote clock minus the local one. While the round trip is unknown, it is assumed to be zero.
    pub fn estimate_offset_s(&self) -> Option<f64> {
        Some(self.estimate_round_trip_s().unwrap_or(0.0) / 2.0 - self.get_min_lag_s()?)
    }
}

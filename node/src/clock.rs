//! The monotonic clock that tracking uses. The wall clock only affects output timestamps.

use std::time::Duration;

use crossview_proto::get_unix_time_s;
use tokio::time::Instant;

/// Counts seconds from a given start time, normally Unix time, and ignores later changes to the wall clock.
#[derive(Clone, Copy, Debug)]
pub struct MonotonicClock {
    start_instant: Instant,
    start_time_s: f64,
}

impl MonotonicClock {
    pub fn from_start_time_s(start_time_s: f64) -> Self {
        Self { start_instant: Instant::now(), start_time_s }
    }

    pub fn get_time_s(&self) -> f64 {
        self.start_time_s + self.start_instant.elapsed().as_secs_f64()
    }

    /// Returns Unix time minus this clock, rounded to milliseconds so that it is constant between wall clock steps.
    pub fn get_wall_clock_offset_s(&self) -> f64 {
        ((get_unix_time_s() - self.get_time_s()) * 1e3).round() / 1e3
    }

    /// Returns zero if `time_s` has passed.
    pub fn get_duration_until(&self, time_s: f64) -> Duration {
        Duration::try_from_secs_f64(time_s - self.get_time_s()).unwrap_or_default()
    }
}

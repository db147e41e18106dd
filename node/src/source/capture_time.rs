//! Estimates the capture times of a stream's frames, on the node's clock.
//!
//! Arrival times include network delays. The camera's timestamps do not, but some cameras generate them at a nominal
//! frame rate that they never reach. So timestamps are used only while they keep predicting the arrival times:
//!
//! ```text
//! lag         = arrival − timestamp
//! min lag     = min(lag, previous min lag + MAX_CLOCK_DRIFT × time since the previous arrival)
//! output time = timestamp + min lag
//! ```

use std::collections::VecDeque;

/// A frame is on time if its lag exceeds the minimum by less than this.
const ON_TIME_TOLERANCE_S: f64 = 0.05;
/// Timestamps are used once frames have been on time over this period.
const VALIDATION_PERIOD_S: f64 = 3.0;
/// A network backlog clears within this time. If frames are late for longer, the timestamps are wrong.
const MAX_BACKLOG_S: f64 = 2.0;
/// The rate at which the camera's clock may fall behind the node's, in s/s. It far exceeds any oscillator's error.
const MAX_CLOCK_DRIFT: f64 = 0.002;

#[derive(Debug)]
pub struct CaptureTimeEstimator {
    /// The time that the latest frame spent in the decoder.
    pub decoder_delay_s: f64,
    fit: Option<LagFit>,
    buffered_frame_count: usize,
    /// A frame entered the decoder at the output time of the frame `buffered_frame_count` before it.
    output_times_s: VecDeque<f64>,
}

#[derive(Clone, Copy, Debug)]
struct LagFit {
    min_lag_s: f64,
    start_s: f64,
    last_on_time_s: f64,
    /// Of the latest frame, as is `arrival_s`.
    timestamp_s: f64,
    arrival_s: f64,
}

impl CaptureTimeEstimator {
    pub fn new(buffered_frame_count: usize) -> Self {
        Self { decoder_delay_s: 0.0, fit: None, buffered_frame_count, output_times_s: VecDeque::new() }
    }

    /// Returns `None` for the first `buffered_frame_count` frames, whose decoder input times are unknown.
    pub fn estimate_capture_time_s(&mut self, timestamp_s: f64, arrival_s: f64) -> Option<f64> {
        let output_time_s = self.estimate_output_time_s(timestamp_s, arrival_s);
        self.output_times_s.push_back(output_time_s);
        self.decoder_delay_s = output_time_s - self.output_times_s[0];
        if self.output_times_s.len() > self.buffered_frame_count { self.output_times_s.pop_front() } else { None }
    }

    /// Returns the time at which the decoder would have output the frame without any network delay.
    fn estimate_output_time_s(&mut self, timestamp_s: f64, arrival_s: f64) -> f64 {
        let lag_s = arrival_s - timestamp_s;
        let new_fit =
            LagFit { min_lag_s: lag_s, start_s: arrival_s, last_on_time_s: arrival_s, timestamp_s, arrival_s };
        let is_valid = |fit: &LagFit| timestamp_s > fit.timestamp_s && arrival_s < fit.last_on_time_s + MAX_BACKLOG_S;
        let previous_fit = self.fit.filter(is_valid).unwrap_or(new_fit);
        let min_lag_s = lag_s.min(previous_fit.min_lag_s + MAX_CLOCK_DRIFT * (arrival_s - previous_fit.arrival_s));
        let last_on_time_s =
            if lag_s < min_lag_s + ON_TIME_TOLERANCE_S { arrival_s } else { previous_fit.last_on_time_s };
        self.fit = Some(LagFit { min_lag_s, start_s: previous_fit.start_s, last_on_time_s, ..new_fit });
        if last_on_time_s > previous_fit.start_s + VALIDATION_PERIOD_S { timestamp_s + min_lag_s } else { arrival_s }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the maximum error over 60 s at 21 fps. Both functions take a frame's true capture time.
    fn compute_max_error_s(get_timestamp_s: impl Fn(f64) -> f64, get_arrival_s: impl Fn(f64) -> f64) -> f64 {
        let mut estimator = CaptureTimeEstimator::new(0);
        let times_s = (0..21 * 60).map(|frame| f64::from(frame) / 21.0);
        times_s
            .map(|time_s| {
                (estimator.estimate_capture_time_s(get_timestamp_s(time_s), get_arrival_s(time_s)).unwrap() - time_s)
                    .abs()
            })
            .fold(0.0, f64::max)
    }

    #[test]
    fn buffered_frames_get_the_time_of_their_decoder_input() {
        let mut estimator = CaptureTimeEstimator::new(2);
        assert_eq!(
            [0.0, 1.0, 2.0].map(|timestamp_s| estimator.estimate_capture_time_s(timestamp_s, timestamp_s + 2.0)),
            [None, None, Some(2.0)]
        );
        assert_eq!(estimator.decoder_delay_s, 2.0);
    }

    #[test]
    fn network_stall_does_not_shift_capture_times() {
        let get_stalled_arrival_s = |time_s: f64| if (20.0..21.0).contains(&time_s) { 21.0 } else { time_s };
        assert!(compute_max_error_s(|time_s| time_s + 500.0, get_stalled_arrival_s) < 0.01);
    }

    #[test]
    fn timestamps_at_25_fps_from_a_21_fps_camera_cause_no_drift() {
        assert!(compute_max_error_s(|time_s| time_s * 21.0 / 25.0, |time_s| time_s) < 0.01);
    }

    #[test]
    fn missing_or_discontinuous_timestamps_cause_no_error() {
        assert!(compute_max_error_s(|_| 0.0, |time_s| time_s) < 0.01);
        assert!(compute_max_error_s(|time_s| time_s % 17.0, |time_s| time_s) < 0.01);
        assert!(compute_max_error_s(|time_s| time_s + 100.0 * (time_s / 17.0).floor(), |time_s| time_s) < 0.01);
    }
}

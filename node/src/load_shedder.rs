//! Overload detection for a live node. It first skips deferrable work, and then its source drops whole frames.

use std::fmt;

use crate::source::CapturedFrame;

/// A frame that was queued for longer than this arrived while the previous one was being processed.
const MAX_QUEUE_DELAY_S: f64 = 0.01;

#[derive(Debug, Default)]
pub struct LoadShedder {
    overloaded_frame_count: u64,
    /// The total at the previous summary.
    reported_dropped_frame_count: u64,
}

#[derive(Debug, PartialEq)]
pub struct OverloadSummary {
    overloaded_frame_count: u64,
    dropped_frame_count: u64,
}

impl LoadShedder {
    /// Always returns false in a lockstep replay, whose tracks must not depend on the machine's speed.
    pub fn detect_overload(&mut self, capture: &CapturedFrame, now_s: f64) -> bool {
        let is_overloaded = capture.ready_time_s.is_some_and(|ready_time_s| now_s - ready_time_s > MAX_QUEUE_DELAY_S);
        self.overloaded_frame_count += u64::from(is_overloaded);
        is_overloaded
    }

    /// Returns the counts since the previous call, or `None` if both are zero.
    pub fn take_overload_summary(&mut self, total_dropped_frame_count: u64) -> Option<OverloadSummary> {
        let overloaded_frame_count = std::mem::take(&mut self.overloaded_frame_count);
        let dropped_frame_count = total_dropped_frame_count - self.reported_dropped_frame_count;
        self.reported_dropped_frame_count = total_dropped_frame_count;
        (overloaded_frame_count + dropped_frame_count > 0)
            .then_some(OverloadSummary { overloaded_frame_count, dropped_frame_count })
    }
}

impl fmt::Display for OverloadSummary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "skipped the global appearance model on {} frames, dropped {} frames",
            self.overloaded_frame_count, self.dropped_frame_count
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_queued_live_frame_is_overloaded_and_is_reported_once() {
        let mut shedder = LoadShedder::default();
        let results = [None, Some(9.999), Some(9.9)].map(|ready_time_s| {
            shedder.detect_overload(&CapturedFrame { ready_time_s, ..CapturedFrame::default() }, 10.0)
        });
        assert_eq!(results, [false, false, true]);
        assert_eq!(
            shedder.take_overload_summary(3).unwrap().to_string(),
            "skipped the global appearance model on 1 frames, dropped 3 frames"
        );
        assert_eq!(shedder.take_overload_summary(3), None);
    }
}

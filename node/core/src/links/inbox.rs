//! The reports and the clock state received from one incarnation of one neighbour.

use std::collections::VecDeque;

use crossview_proto::peer;
use crossview_tracker::Report;

use super::{
    clock_offset::ClockOffsetEstimator, protocol::MAX_QUEUED_REPORTS, reject_reason::RejectReason, wire::to_seconds,
};

#[derive(Debug, Default)]
pub struct PeerInbox {
    pub clock_offset: ClockOffsetEstimator,
    /// The sender's wall clock minus its monotonic clock.
    pub wall_clock_offset_s: f64,
    pub last_receive_time_s: Option<f64>,
    pub is_finished: bool,
    /// Sorted by time. Times stay on the sender's clock, since the offset estimate may improve before delivery.
    reports: VecDeque<Report>,
    /// A list and not a high-water mark, so that neither reordering nor one corrupt number blocks valid reports.
    recent_sequences: VecDeque<u64>,
    latest_capture: Option<LatestCapture>,
}

#[derive(Clone, Copy, Debug)]
struct LatestCapture {
    sequence: u64,
    time_s: f64,
    /// The sender's estimated frame interval.
    interval_s: f64,
}

impl PeerInbox {
    pub fn update_clock_offset(
        &mut self,
        clock: peer::Clock,
        local_incarnation: u32,
        now_s: f64,
    ) -> Result<(), RejectReason> {
        let remote_min_lag_s = clock.least_lag_us.filter(|_| clock.lag_life == local_incarnation).map(to_seconds);
        self.clock_offset.add_lag_sample(
            now_s - to_seconds(clock.sent_us),
            now_s - self.last_receive_time_s.unwrap_or(now_s),
            remote_min_lag_s,
        )?;
        self.wall_clock_offset_s = to_seconds(clock.wall_shift_us);
        Ok(())
    }

    /// Ignores a duplicate `sequence`. A full inbox drops its oldest report.
    pub fn insert_report(&mut self, sequence: u64, report: Report) {
        if self.recent_sequences.contains(&sequence) {
            return;
        }
        let time_s = report.time_s;
        self.latest_capture = match self.latest_capture {
            Some(latest) if latest.time_s >= time_s => Some(latest),
            Some(latest) => {
                let interval_s = (time_s - latest.time_s) / sequence.saturating_sub(latest.sequence).max(1) as f64;
                Some(LatestCapture { sequence, time_s, interval_s })
            }
            None => Some(LatestCapture { sequence, time_s, interval_s: 0.0 }),
        };
        self.recent_sequences.truncate(MAX_QUEUED_REPORTS - 1);
        self.recent_sequences.push_front(sequence);
        self.reports.insert(self.reports.partition_point(|other| other.time_s <= time_s), report);
        self.reports.retain_back(MAX_QUEUED_REPORTS);
    }

    /// Returns the latest capture time received, on the local clock.
    pub fn get_latest_capture_time_s(&self) -> Option<f64> {
        Some(self.latest_capture?.time_s - self.get_offset_s())
    }

    /// Returns the expected capture time of the next report, on the local clock.
    pub fn predict_next_capture_time_s(&self) -> Option<f64> {
        Some(self.get_latest_capture_time_s()? + self.latest_capture?.interval_s)
    }

    /// Removes the oldest report and converts it to the local clock, unless it was captured after `frame_time_s`.
    ///
    /// A time within `tolerance_s` of `frame_time_s` is set to `frame_time_s`.
    pub fn pop_due_report(&mut self, frame_time_s: f64, tolerance_s: f64) -> Option<Report> {
        let offset_s = self.get_offset_s();
        let mut report = self.reports.pop_front_if(|report| report.time_s - offset_s <= frame_time_s + tolerance_s)?;
        report.time_s -= offset_s;
        report.measurements.iter_mut().for_each(|measurement| measurement.allocated_s -= offset_s);
        if report.time_s >= frame_time_s - tolerance_s {
            report.time_s = frame_time_s;
        }
        Some(report)
    }

    fn get_offset_s(&self) -> f64 {
        self.clock_offset.estimate_offset_s().unwrap_or(0.0)
    }
}

//! The reorder buffer for one neighbour's reports, which holds each until this node's frame time reaches it.

use crate::{
    arena::{Arena, List},
    report::{Report, Samples},
};

/// Timestamps closer than this are equal. Nodes in lockstep agree on a frame's time to within it.
pub const TIME_TOLERANCE_S: f64 = 0.001;
/// Older reports are not fused, since their measurements barely constrain the current positions. The limit is the
/// frame period if that is longer.
pub const MAX_REPORT_AGE_S: f64 = 1.0;
const MAX_PENDING_REPORTS: usize = 64;
/// The most reports that one frame fuses: the newest, and one that arrived too late for the previous frame.
const MAX_REPORTS_PER_FRAME: usize = 2;
/// Reports that one frame fuses are more than this many of this node's frame periods apart, which downsamples a faster
/// neighbour. It is below 1 to allow for jitter in the capture times of a neighbour with the same frame rate.
const MIN_REPORT_SPACING_PERIODS: f64 = 0.9;

#[derive(Debug)]
pub(crate) struct ReportQueue {
    pub camera_name: String,
    pub camera_number: u16,
    /// In ascending order of `time_s`.
    pending_reports: Vec<Report>,
    /// The `time_s` of the last report that `take_due_reports` returned.
    last_delivered_s: f64,
}

pub(crate) struct DueReports<'a> {
    /// The reports to fuse, oldest first, each with the interval in seconds since the previous one.
    pub reports: List<'a, (Report, f64)>,
    /// The training samples of every due report, including those that are not fused.
    pub samples: List<'a, Samples>,
}

impl ReportQueue {
    pub fn new(camera_name: String, camera_number: u16) -> Self {
        Self { camera_name, camera_number, pending_reports: Vec::new(), last_delivered_s: f64::NEG_INFINITY }
    }

    /// Ignores a `report` that duplicates a pending one, or is no newer than the last one delivered.
    pub fn insert_report(&mut self, report: Report) {
        let has_same_time = |pending: &Report| (pending.time_s - report.time_s).abs() < TIME_TOLERANCE_S;
        if report.time_s < self.last_delivered_s + TIME_TOLERANCE_S || self.pending_reports.iter().any(has_same_time) {
            return;
        }
        let index = self.pending_reports.partition_point(|pending| pending.time_s < report.time_s);
        self.pending_reports.insert(index, report);
        // Overflow drops the newest, so that timestamps far in the future cannot evict reports that are about to be due.
        self.pending_reports.truncate(MAX_PENDING_REPORTS);
    }

    /// Removes the reports that are due at `now_s`, and returns at most `MAX_REPORTS_PER_FRAME` of the newest.
    /// `period_s` is this node's frame period.
    pub fn take_due_reports<'a>(&mut self, now_s: f64, period_s: f64, arena: &'a Arena) -> DueReports<'a> {
        let due_count = self.pending_reports.partition_point(|report| report.time_s <= now_s + TIME_TOLERANCE_S);
        let mut due = DueReports { reports: List::new_in(arena), samples: List::new_in(arena) };
        let mut selected: List<Report> = List::new_in(arena);
        for mut report in self.pending_reports.drain(..due_count).rev() {
            due.samples.extend(report.samples.drain(..));
            let is_period_apart = selected
                .last()
                .is_none_or(|newer| newer.time_s - report.time_s > MIN_REPORT_SPACING_PERIODS * period_s);
            if is_period_apart
                && selected.len() < MAX_REPORTS_PER_FRAME
                && now_s - report.time_s < MAX_REPORT_AGE_S.max(period_s)
            {
                selected.push(report);
            }
        }
        for report in selected.into_iter().rev() {
            let interval_s = report.time_s - std::mem::replace(&mut self.last_delivered_s, report.time_s);
            due.reports.push((report, if interval_s < MAX_REPORT_AGE_S { interval_s } else { period_s }));
        }
        due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Inserts a report for each of `times_s`, and returns the times of those delivered at `now_s`.
    fn deliver_reports(times_s: &[f64], queue: &mut ReportQueue, now_s: f64, period_s: f64) -> Vec<f64> {
        times_s.iter().for_each(|&time_s| queue.insert_report(Report { time_s, ..Report::default() }));
        queue.take_due_reports(now_s, period_s, &Arena::new()).reports.iter().map(|(report, _)| report.time_s).collect()
    }

    #[test]
    fn reordered_and_duplicate_reports_are_delivered_once_when_due() {
        let queue = &mut ReportQueue::new("west".to_owned(), 1);
        assert_eq!(deliver_reports(&[0.2, 0.1, 0.1, 0.3], queue, 0.2, 0.1), [0.1, 0.2]);
        assert_eq!(deliver_reports(&[0.2], queue, 0.3, 0.1), [0.3]);
        assert!(deliver_reports(&[0.3, 0.4], queue, 9.0, 0.1).is_empty());
    }

    #[test]
    fn faster_neighbour_is_downsampled_to_the_local_frame_rate() {
        let queue = &mut ReportQueue::new("west".to_owned(), 1);
        assert_eq!(deliver_reports(&[0.04, 0.08, 0.12], queue, 0.14, 0.14), [0.12]);
    }
}

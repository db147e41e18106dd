//! The report queues of all neighbours, and the scans and training samples that they yield in each frame.

use crate::{
    arena::{Arena, CollectIn, List},
    config::CameraConfig,
    report::{Report, Samples},
    report_queue::{DueReports, ReportQueue},
    sensor::scan::Scan,
};

#[derive(Default)]
pub(crate) struct NeighbourQueues(Vec<ReportQueue>);

/// The reports that are due in one frame, by camera number.
pub(crate) struct NeighbourReports<'a>(List<'a, (u16, DueReports<'a>)>);

impl NeighbourQueues {
    /// Keeps the queue of each neighbour whose name and number are unchanged.
    pub fn set_neighbours(&mut self, neighbours: &[CameraConfig]) {
        let mut previous_queues = std::mem::take(&mut self.0);
        self.0.extend(neighbours.iter().map(|camera| {
            let is_same =
                |queue: &ReportQueue| queue.camera_name == camera.name && queue.camera_number == camera.number;
            match previous_queues.iter().position(is_same) {
                Some(index) => previous_queues.swap_remove(index),
                None => ReportQueue::new(camera.name.clone(), camera.number),
            }
        }));
    }

    /// Ignores `report` if `camera_name` is not a neighbour.
    pub fn insert_report(&mut self, camera_name: &str, report: Report) {
        if let Some(queue) = self.0.iter_mut().find(|queue| queue.camera_name == camera_name) {
            queue.insert_report(report);
        }
    }

    /// `period_s` is this node's frame period.
    pub fn take_due_reports<'a>(&mut self, now_s: f64, period_s: f64, arena: &'a Arena) -> NeighbourReports<'a> {
        let take_reports =
            |queue: &mut ReportQueue| (queue.camera_number, queue.take_due_reports(now_s, period_s, arena));
        NeighbourReports(self.0.iter_mut().map(take_reports).collect_in(arena))
    }
}

impl NeighbourReports<'_> {
    /// Yields each set of training samples with its sender's camera number.
    pub fn iter_samples(&self) -> impl Iterator<Item = (u16, &Samples)> {
        self.0.iter().flat_map(|(camera_number, due)| due.samples.iter().map(|samples| (*camera_number, samples)))
    }

    pub fn iter_scans(&self, now_s: f64) -> impl Iterator<Item = Scan<'_>> {
        self.0.iter().flat_map(move |&(camera_number, ref due)| {
            due.reports.iter().map(move |(report, interval_s)| Scan {
                camera_number,
                measurements: &report.measurements,
                age_s: (now_s - report.time_s).max(0.0),
                interval_s: *interval_s,
            })
        })
    }
}

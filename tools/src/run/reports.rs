//! Derives `events.csv`, the zone and line counts, and the two plots from a run's merged tracks.

use std::{io, path::Path};

use crossview_coordinator::{
    count::{SiteCounter, event_csv},
    merge::MergedTrack,
};
use crossview_proto::coordinator::{Event, LineCount, ZoneCount};
use crossview_site::Site;
use fs_err::File;

use super::{
    error::RunError,
    ground_csv::TickSchedule,
    output_directory::{EVENTS_FILE_NAME, HEAT_MAP_FILE_NAME, TRAJECTORIES_FILE_NAME},
};
use crate::plots::TrajectoryAccumulator;

pub(super) struct RunReportBuilder {
    ticks: TickSchedule,
    counter: SiteCounter,
    events: Vec<Event>,
    trajectories: TrajectoryAccumulator,
    last_tick_time_s: f64,
}

impl RunReportBuilder {
    pub fn new(site: &Site, ticks: TickSchedule) -> Self {
        Self {
            ticks,
            counter: SiteCounter::new(&site.floor),
            events: Vec::new(),
            trajectories: TrajectoryAccumulator::default(),
            last_tick_time_s: ticks.start_time_s,
        }
    }

    pub fn add_frame(&mut self, time_s: f64, tracks: &[MergedTrack<usize>]) {
        self.events.extend(self.counter.update_counts(time_s, tracks));
        self.trajectories.add_frame(time_s, self.ticks.rate_hz.recip(), tracks);
        self.last_tick_time_s = time_s;
    }

    /// Writes the files and returns the final counts. `end_time_s` is the end of the input, which may be long after
    /// the last track.
    pub fn write_reports(
        mut self,
        site: &Site,
        directory: &Path,
        end_time_s: f64,
    ) -> Result<(Vec<ZoneCount>, Vec<LineCount>), RunError> {
        self.events.extend(self.counter.flush_events(end_time_s.max(self.last_tick_time_s)));
        self.events.sort_by(|a, b| a.time_s.total_cmp(&b.time_s));
        self.write_events(&directory.join(EVENTS_FILE_NAME))?;
        self.trajectories.write_trajectory_plot(site, &directory.join(TRAJECTORIES_FILE_NAME))?;
        self.trajectories.write_heat_map(site, &directory.join(HEAT_MAP_FILE_NAME))?;
        Ok((self.counter.get_zone_counts(), self.counter.get_line_counts()))
    }

    fn write_events(&self, path: &Path) -> io::Result<()> {
        let mut writer = csv::Writer::from_writer(File::create(path)?);
        writer.write_record(["frame", "time"].iter().chain(&event_csv::EVENT_COLUMNS))?;
        for event in &self.events {
            let frame_number = ((event.time_s - self.ticks.start_time_s) * self.ticks.rate_hz).round() as u64 + 1;
            writer.serialize((frame_number, format!("{:.6}", event.time_s), event_csv::format_event_fields(event)))?;
        }
        writer.flush()
    }
}

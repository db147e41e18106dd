//! Counts zone visits and line crossings, each exactly once despite position jitter and id switches.

mod boundary;
pub mod event_csv;
mod line;
mod step;
mod stitcher;
#[cfg(test)]
mod tests;
mod zone;

use std::mem;

use crossview_proto::coordinator::{Event, LineCount, ZoneCount};
use crossview_site::Floor;

use self::{line::LineCounter, step::TrajectoryStep, stitcher::TrackStitcher, zone::ZoneCounter};
use crate::merge::MergedTrack;

#[derive(Default)]
pub struct SiteCounter {
    stitcher: TrackStitcher,
    zone_counters: Vec<ZoneCounter>,
    line_counters: Vec<LineCounter>,
    last_sequence: u64,
}

impl SiteCounter {
    pub fn new(floor: &Floor) -> Self {
        let mut counter = Self::default();
        counter.set_floor(floor);
        counter
    }

    /// Replaces the zones and lines. Those that are unchanged keep their counts.
    pub fn set_floor(&mut self, floor: &Floor) {
        let mut previous_zone_counters = mem::take(&mut self.zone_counters);
        for zone in &floor.zones {
            let unchanged = previous_zone_counters.extract_if(.., |counter| counter.zone == *zone).next();
            self.zone_counters.push(unchanged.unwrap_or_else(|| ZoneCounter::new(zone.clone())));
        }
        let mut previous_line_counters = mem::take(&mut self.line_counters);
        for line in &floor.lines {
            let unchanged = previous_line_counters.extract_if(.., |counter| counter.line == *line).next();
            self.line_counters.push(unchanged.unwrap_or_else(|| LineCounter::new(line.clone())));
        }
    }

    /// Processes all of the site's `tracks` at `time_s`, and returns the events that they confirm.
    pub fn update_counts<C: PartialEq>(&mut self, time_s: f64, tracks: &[MergedTrack<C>]) -> Vec<Event> {
        if self.zone_counters.is_empty() && self.line_counters.is_empty() {
            return Vec::new();
        }
        let final_steps = self.stitcher.remove_expired_trajectories(time_s);
        let steps = self.stitcher.stitch_tracks(time_s, tracks);
        self.generate_events(&final_steps, &steps)
    }

    /// Returns the pending events of a recording that ends at `end_s`. Visits that are still open get no leave event.
    pub fn flush_events(&mut self, end_s: f64) -> Vec<Event> {
        let mut events = self.update_counts::<()>(end_s, &[]);
        let zone_counters = mem::take(&mut self.zone_counters);
        let final_steps = self.stitcher.remove_expired_trajectories(f64::INFINITY);
        events.extend(self.generate_events(&final_steps, &[]));
        self.zone_counters = zone_counters;
        events
    }

    pub fn get_zone_counts(&self) -> Vec<ZoneCount> {
        self.zone_counters.iter().map(ZoneCounter::get_count).collect()
    }

    pub fn get_line_counts(&self) -> Vec<LineCount> {
        self.line_counters.iter().map(|counter| counter.count.clone()).collect()
    }

    /// `final_steps` holds the last step of each trajectory that has ended.
    fn generate_events(&mut self, final_steps: &[TrajectoryStep], steps: &[TrajectoryStep]) -> Vec<Event> {
        let mut events = Vec::new();
        for counter in &mut self.zone_counters {
            events.extend(final_steps.iter().filter_map(|step| counter.end_visit(step)));
            events.extend(steps.iter().filter_map(|step| counter.process_step(step)));
        }
        for counter in &mut self.line_counters {
            events.extend(final_steps.iter().filter_map(|step| counter.finalise_crossing(step)));
            events.extend(steps.iter().filter_map(|step| counter.process_step(step)));
        }
        for event in &mut events {
            self.last_sequence += 1;
            event.sequence = self.last_sequence;
        }
        events
    }
}

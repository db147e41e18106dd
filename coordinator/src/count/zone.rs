//! Counts zone visits.
//!
//! An entry is confirmed by depth or by dwell time. A visit ends when its trajectory ends or is `HYSTERESIS_M` outside.

use std::collections::HashMap;

use crossview_geometry::GroundPoint;
use crossview_proto::coordinator::{Event, ZoneCount, event::Kind};
use crossview_site::Zone;

use super::{
    boundary::{HYSTERESIS_M, compute_distance_to_segment},
    step::TrajectoryStep,
};
use crate::encoding::round_to_thousandths;

/// The dwell time that confirms an entry shallower than `entry_depth_m`.
const MIN_DWELL_S: f64 = 1.0;

pub struct ZoneCounter {
    pub zone: Zone,
    /// The distance inside the boundary that confirms an entry: `HYSTERESIS_M`, or less for a narrow zone.
    entry_depth_m: f64,
    /// The centre and the radius in metres, for cheap rejection of distant steps.
    bounding_circle: (GroundPoint, f64),
    entry_count: u32,
    /// Keyed by trajectory id.
    visits: HashMap<u64, Visit>,
}

struct Visit {
    entry_s: f64,
    last_inside_s: f64,
    is_confirmed: bool,
}

impl ZoneCounter {
    pub fn new(zone: Zone) -> Self {
        let centre = zone.polygon.0[0];
        let radius_m = zone.polygon.0.iter().map(|vertex| vertex.compute_distance(centre)).fold(0.0, f64::max);
        let entry_depth_m = HYSTERESIS_M.min(zone.compute_width_m() / 4.0);
        Self { zone, entry_depth_m, bounding_circle: (centre, radius_m), entry_count: 0, visits: HashMap::new() }
    }

    pub fn get_count(&self) -> ZoneCount {
        let occupancy = self.visits.values().filter(|visit| visit.is_confirmed).count() as u32;
        ZoneCount { name: self.zone.name.clone(), occupancy, entered: self.entry_count }
    }

    pub fn process_step(&mut self, step: &TrajectoryStep) -> Option<Event> {
        let (centre, radius_m) = self.bounding_circle;
        if step.from.compute_distance(centre).min(step.to.compute_distance(centre)) > radius_m + HYSTERESIS_M {
            return None;
        }
        let edges = self.zone.polygon.iter_edges();
        let edge_distance_m =
            edges.map(|edge| compute_distance_to_segment(step.to, edge)).fold(f64::INFINITY, f64::min);
        if !self.zone.polygon.contains(step.to) {
            let is_visit_open = edge_distance_m <= HYSTERESIS_M && self.visits.get(&step.trajectory_id)?.is_confirmed;
            return if is_visit_open { None } else { self.end_visit(step) };
        }
        let new_visit = Visit { entry_s: step.time_s, last_inside_s: step.time_s, is_confirmed: false };
        let visit = self.visits.entry(step.trajectory_id).or_insert(new_visit);
        visit.last_inside_s = step.time_s;
        if visit.is_confirmed || (edge_distance_m < self.entry_depth_m && step.time_s - visit.entry_s < MIN_DWELL_S) {
            return None;
        }
        visit.is_confirmed = true;
        self.entry_count += 1;
        Some(step.create_event(Kind::Enter, &self.zone.name, visit.entry_s))
    }

    /// Removes the visit of `step`'s trajectory, and returns a leave event if its entry was confirmed.
    pub fn end_visit(&mut self, step: &TrajectoryStep) -> Option<Event> {
        let visit = self.visits.remove(&step.trajectory_id).filter(|visit| visit.is_confirmed)?;
        let dwell_s = Some(round_to_thousandths(visit.last_inside_s - visit.entry_s));
        Some(Event { dwell_s, ..step.create_event(Kind::Leave, &self.zone.name, visit.last_inside_s) })
    }
}

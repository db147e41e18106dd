//! Counts line crossings.
//!
//! A crossing is confirmed when a trajectory with a non-zero net crossing count ends or is more than
//! `HYSTERESIS_M` from the line.

use std::collections::HashMap;

use crossview_geometry::GroundPoint;
use crossview_proto::coordinator::{
    Event, LineCount,
    event::{Direction, Kind},
};
use crossview_site::CountingLine;

use super::{
    boundary::{HYSTERESIS_M, compute_distance_to_segment},
    step::TrajectoryStep,
};

pub struct LineCounter {
    pub line: CountingLine,
    pub count: LineCount,
    /// Keyed by trajectory id, for trajectories that have crossed the line and are still within `HYSTERESIS_M` of it.
    pending_crossings: HashMap<u64, PendingCrossing>,
}

#[derive(Default)]
struct PendingCrossing {
    /// Inward crossings minus outward crossings.
    net_count: i32,
    last_crossing_s: f64,
}

impl LineCounter {
    pub fn new(line: CountingLine) -> Self {
        let count = LineCount { name: line.name.clone(), ..LineCount::default() };
        Self { line, count, pending_crossings: HashMap::new() }
    }

    pub fn process_step(&mut self, step: &TrajectoryStep) -> Option<Event> {
        let CountingLine { from, to, .. } = self.line;
        let passes_between_endpoints =
            || from.compute_orientation(step.from, step.to) * to.compute_orientation(step.from, step.to) <= 0.0;
        if self.is_on_inner_side(step.from) != self.is_on_inner_side(step.to) && passes_between_endpoints() {
            let increment = if self.is_on_inner_side(step.to) { 1 } else { -1 };
            let crossing = self.pending_crossings.entry(step.trajectory_id).or_default();
            crossing.net_count += increment;
            crossing.last_crossing_s = step.time_s;
        }
        if !self.pending_crossings.is_empty() && compute_distance_to_segment(step.to, (from, to)) > HYSTERESIS_M {
            self.finalise_crossing(step)
        } else {
            None
        }
    }

    /// Confirms or discards the pending crossing of `step`'s trajectory.
    pub fn finalise_crossing(&mut self, step: &TrajectoryStep) -> Option<Event> {
        let crossing = self.pending_crossings.remove(&step.trajectory_id)?;
        // A trajectory that returned around an endpoint is on the opposite side to its net count, and is not counted.
        let (direction, count) = match (crossing.net_count, self.is_on_inner_side(step.to)) {
            (1.., true) => (Direction::In, &mut self.count.crossed_in),
            (..=-1, false) => (Direction::Out, &mut self.count.crossed_out),
            _ => return None,
        };
        *count += 1;
        let event = step.create_event(Kind::Cross, &self.line.name, crossing.last_crossing_s);
        Some(Event { direction: direction.into(), ..event })
    }

    /// The inner side is to the left of the direction from `line.from` to `line.to`.
    fn is_on_inner_side(&self, position: GroundPoint) -> bool {
        position.compute_orientation(self.line.from, self.line.to) > 0.0
    }
}

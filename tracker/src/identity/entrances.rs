//! Where people enter and leave: the boundary of the cameras' coverage, and the positions of earlier entries and exits.

use std::collections::VecDeque;

use crossview_geometry::GroundPoint;

use crate::sensor::set::SensorSet;

/// ρ: the distance from the coverage's boundary, or from earlier entries and exits, that counts as part of an entrance.
const ENTRANCE_RADIUS_M: f64 = 1.0;
/// The number of entries and exits at a position that gives it an entrance weight of 0.5.
const HALF_WEIGHT_EVENT_COUNT: f64 = 2.0;
const MAX_EVENT_COUNT: usize = 256;

#[derive(Default)]
pub(super) struct EntranceModel {
    /// The positions of recent entries and final exits, newest first.
    event_positions: VecDeque<GroundPoint>,
}

impl EntranceModel {
    pub fn record_entry_or_exit(&mut self, position: GroundPoint) {
        self.event_positions.truncate(MAX_EVENT_COUNT - 1);
        self.event_positions.push_front(position);
    }

    /// The probability that `position` is at an entrance: 1 within ρ of the coverage's boundary, and otherwise
    ///
    /// ```text
    /// n² / (1 + n²)        n = Σ over events exp(−(distance / ρ)² / 2) / HALF_WEIGHT_EVENT_COUNT
    /// ```
    pub fn compute_entrance_weight(&self, position: GroundPoint, sensors: &SensorSet) -> f64 {
        let is_near_boundary = [(1.0, 0.0), (0.0, 1.0), (-1.0, 0.0), (0.0, -1.0)]
            .iter()
            .map(|(x, y)| GroundPoint { x: position.x + x * ENTRANCE_RADIUS_M, y: position.y + y * ENTRANCE_RADIUS_M })
            .any(|point| !sensors.is_position_covered(point));
        if is_near_boundary {
            return 1.0;
        }
        let evaluate_kernel =
            |event: &GroundPoint| (-0.5 * (event.compute_distance(position) / ENTRANCE_RADIUS_M).powi(2)).exp();
        let relative_count = self.event_positions.iter().map(evaluate_kernel).sum::<f64>() / HALF_WEIGHT_EVENT_COUNT;
        relative_count.powi(2) / (1.0 + relative_count.powi(2))
    }
}

//! The true state of every person in one frame.

use crossview_geometry::GroundPoint;

use crate::{appearance::PedestrianAppearance, math::Vec2};

#[derive(Clone, Debug, PartialEq)]
pub struct GroundTruthFrame {
    /// Starts at 1.
    pub frame_number: u64,
    /// Starts at 0.
    pub time_s: f64,
    /// Sorted by id. Includes people who are not visible to any camera.
    pub people: Vec<GroundTruthPerson>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GroundTruthPerson {
    /// Starts at 1. A person who returns keeps their id.
    pub id: u64,
    pub position: GroundPoint,
    pub velocity_mps: [f64; 2],
    /// A unit vector.
    pub(crate) heading: Vec2,
    pub(crate) gait_phase_rad: f64,
    pub(crate) appearance: PedestrianAppearance,
}

impl GroundTruthPerson {
    pub fn get_height_m(&self) -> f64 {
        self.appearance.height_m
    }

    pub(crate) fn get_position_vector(&self) -> Vec2 {
        Vec2::new(self.position.x, self.position.y)
    }
}

//! Steering for one pedestrian: waypoint following, with avoidance of furniture and other people.

use std::f64::consts::TAU;

use crate::{
    appearance::PedestrianAppearance,
    ground_truth::GroundTruthPerson,
    layout::SceneLayout,
    math::{Vec2, to_ground_point},
};

/// The integration step, which is independent of the frame rate.
pub const TIME_STEP_S: f64 = 0.1;
/// People who are farther apart than this do not affect each other.
pub const INTERACTION_RADIUS_M: f64 = 2.5;
/// The time constant with which the velocity approaches the desired velocity.
const RELAXATION_TIME_S: f64 = 0.45;
const BODY_RADIUS_M: f64 = 0.25;
/// The preferred distance between two people's centres when they pass.
const PASSING_DISTANCE_M: f64 = 0.7;
/// The gap at which a person starts to steer around furniture.
const AVOIDANCE_RANGE_M: f64 = 1.0;
/// A waypoint counts as reached within this distance.
const ARRIVAL_RADIUS_M: f64 = 0.6;
const MAX_SPEED_MPS: f64 = 2.2;
/// The length of one gait cycle, which is two steps.
const STRIDE_LENGTH_M: f64 = 1.45;

#[derive(Clone, Copy)]
pub struct Waypoint {
    pub position: Vec2,
    pub pause_s: f64,
}

#[derive(Clone, Copy, Default)]
pub struct KinematicState {
    pub position: Vec2,
    pub velocity: Vec2,
}

pub struct PedestrianAgent {
    pub id: u64,
    pub appearance: PedestrianAppearance,
    pub kinematics: KinematicState,
    /// A stack, with the next waypoint last. It is empty once the person has left.
    pub route: Vec<Waypoint>,
    is_paused: bool,
    heading: Vec2,
    gait_phase_rad: f64,
}

impl PedestrianAgent {
    pub fn new(id: u64, appearance: PedestrianAppearance, gait_phase_rad: f64) -> Self {
        Self {
            id,
            appearance,
            kinematics: KinematicState::default(),
            route: Vec::new(),
            is_paused: false,
            heading: Vec2::x(),
            gait_phase_rad,
        }
    }

    /// `neighbours` may include this agent's own state, which is ignored.
    pub fn advance_time_step(
        &mut self,
        speed_mps: f64,
        layout: &SceneLayout,
        neighbours: impl Iterator<Item = KinematicState>,
    ) {
        let KinematicState { position, velocity } = self.kinematics;
        let mut desired_velocity = avoid_furniture(position, self.advance_route() * speed_mps, layout);
        for neighbour in neighbours.filter(|neighbour| neighbour.position != position) {
            desired_velocity += compute_avoidance_velocity(self.kinematics, neighbour);
        }
        let velocity = velocity.lerp(&desired_velocity.cap_magnitude(MAX_SPEED_MPS), TIME_STEP_S / RELAXATION_TIME_S);
        let next_position = resolve_collisions(position + velocity * TIME_STEP_S, layout);
        let displacement = next_position - position;
        self.kinematics = KinematicState { position: next_position, velocity: displacement / TIME_STEP_S };
        self.heading = (self.heading + velocity * 0.5).try_normalize(1e-9).unwrap_or(self.heading);
        self.gait_phase_rad += TAU * displacement.norm() / STRIDE_LENGTH_M;
    }

    /// Returns the state `overshoot_s` before the end of the last time step.
    pub fn interpolate_ground_truth(&self, overshoot_s: f64) -> GroundTruthPerson {
        let KinematicState { position, velocity } = self.kinematics;
        GroundTruthPerson {
            id: self.id,
            position: to_ground_point(position - velocity * overshoot_s),
            velocity_mps: velocity.into(),
            heading: self.heading,
            gait_phase_rad: self.gait_phase_rad - TAU * velocity.norm() * overshoot_s / STRIDE_LENGTH_M,
            appearance: self.appearance,
        }
    }

    /// Counts down a pause and removes completed waypoints. Returns the unit vector towards the next waypoint, or zero
    /// during a pause and at the end of the route.
    fn advance_route(&mut self) -> Vec2 {
        let Some(waypoint) = self.route.last_mut() else { return Vec2::zeros() };
        let offset = waypoint.position - self.kinematics.position;
        if !self.is_paused && offset.norm() > ARRIVAL_RADIUS_M {
            return offset.normalize();
        }
        waypoint.pause_s -= TIME_STEP_S;
        self.is_paused = waypoint.pause_s > 0.0;
        if self.is_paused {
            return Vec2::zeros();
        }
        self.route.pop();
        self.advance_route()
    }
}

/// Returns a velocity correction that increases the distance at the closest approach, and separates people in contact.
///
/// For relative position p and relative velocity v, the closest approach is at time t = −p·v / |v|².
fn compute_avoidance_velocity(agent: KinematicState, neighbour: KinematicState) -> Vec2 {
    let relative_position = agent.position - neighbour.position;
    let relative_velocity = agent.velocity - neighbour.velocity;
    let repulsion = relative_position.normalize() * 8.0 * (2.2 * BODY_RADIUS_M - relative_position.norm()).max(0.0);
    let approach_time_s = -relative_position.dot(&relative_velocity) / relative_velocity.norm_squared().max(0.05);
    if !(0.05..2.5).contains(&approach_time_s) {
        return repulsion;
    }
    let closest_offset = relative_position + relative_velocity * approach_time_s;
    let direction = closest_offset.try_normalize(1e-6).unwrap_or_default();
    repulsion + direction * 1.5 * (PASSING_DISTANCE_M - closest_offset.norm()).max(0.0) / (approach_time_s + 0.5)
}

/// Deflects `velocity` around the bounding circle of each obstacle. A flat side would make an agent stall.
fn avoid_furniture(position: Vec2, mut velocity: Vec2, layout: &SceneLayout) -> Vec2 {
    for obstacle in layout.find_furniture_near(position, AVOIDANCE_RANGE_M + BODY_RADIUS_M) {
        let offset = position - obstacle.footprint.get_centre();
        let gap_m = offset.norm() - obstacle.footprint.get_size().norm() / 2.0 - BODY_RADIUS_M;
        let (normal, weight) = (offset.normalize(), (1.0 - gap_m / AVOIDANCE_RANGE_M).clamp(0.0, 1.0));
        let mut tangent = Vec2::new(-normal.y, normal.x);
        tangent *= tangent.dot(&velocity).signum();
        // An obstacle against a wall is passed on its open side.
        if !layout.floor.expand_by(-BODY_RADIUS_M).contains(position + tangent * 0.3) {
            tangent = -tangent;
        }
        velocity += (normal + tangent) * weight * (-velocity.dot(&normal)).max(0.0);
    }
    velocity
}

/// Moves `position` to at least `BODY_RADIUS_M` from each wall and item of furniture.
fn resolve_collisions(mut position: Vec2, layout: &SceneLayout) -> Vec2 {
    let walls = if layout.floor.expand_by(-BODY_RADIUS_M).contains(position) { &[][..] } else { &layout.walls };
    for obstacle in layout.find_furniture_near(position, BODY_RADIUS_M).chain(walls) {
        let offset = position - obstacle.footprint.clamp_point(position);
        if let Some(direction) = offset.try_normalize(1e-9) {
            position += direction * (BODY_RADIUS_M - offset.norm()).max(0.0);
        }
    }
    position
}

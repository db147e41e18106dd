//! Simulates people who enter, walk alone or in groups, pause, leave and sometimes return.

use std::{f64::consts::TAU, mem};

use rand::RngExt;
use rand_pcg::Pcg64Mcg;

use crate::{
    appearance::PedestrianAppearance,
    ground_truth::GroundTruthPerson,
    layout::SceneLayout,
    math::Vec2,
    pedestrian::{INTERACTION_RADIUS_M, KinematicState, PedestrianAgent, TIME_STEP_S, Waypoint},
    scenario::{RngStream, Scenario},
};

/// Sampled uniformly.
const GROUP_SIZES: [usize; 8] = [1, 1, 1, 1, 1, 2, 2, 3];
/// The probability that a group returns after it leaves.
const RETURN_PROBABILITY: f64 = 0.4;
/// The probability that a group pauses at a destination.
const PAUSE_PROBABILITY: f64 = 0.3;
/// People start at random positions, and are simulated for this long before the first frame.
const WARM_UP_S: f64 = 3.0;

/// People with a common route and speed.
#[derive(Default)]
struct Group {
    members: Vec<PedestrianAgent>,
    speed_mps: f64,
    /// The time until the group enters. It is absent while this is positive.
    entry_delay_s: f64,
}

impl Group {
    fn iter_present_agents(&self) -> impl Iterator<Item = &PedestrianAgent> {
        self.members.iter().filter(|agent| self.entry_delay_s <= 0.0 && !agent.route.is_empty())
    }

    /// `crowd_states` must be sorted by x.
    fn advance_time_step(&mut self, layout: &SceneLayout, crowd_states: &[KinematicState]) {
        let centroid = self.iter_present_agents().map(|agent| agent.kinematics.position).sum::<Vec2>()
            / self.iter_present_agents().count() as f64;
        for agent in self.members.iter_mut().filter(|agent| !agent.route.is_empty()) {
            let KinematicState { position, velocity } = agent.kinematics;
            // Members behind the centroid speed up, and members ahead of it slow down.
            let cohesion_mps = 0.4 * (centroid - position).dot(&velocity).clamp(-0.7, 0.7);
            let start = crowd_states.partition_point(|other| other.position.x < position.x - INTERACTION_RADIUS_M);
            let neighbours = crowd_states[start..]
                .iter()
                .take_while(|other| other.position.x < position.x + INTERACTION_RADIUS_M)
                .filter(|other| (other.position - position).norm_squared() < INTERACTION_RADIUS_M.powi(2));
            agent.advance_time_step(self.speed_mps + cohesion_mps, layout, neighbours.copied());
        }
    }
}

/// A group that leaves permanently is replaced by a new one, so memory use is independent of the duration.
pub struct CrowdSimulator<'a> {
    layout: &'a SceneLayout,
    groups: Vec<Group>,
    rng: Pcg64Mcg,
    last_id: u64,
    step_count: u64,
}

impl<'a> CrowdSimulator<'a> {
    pub fn new(scenario: &Scenario, layout: &'a SceneLayout) -> Self {
        let rng = scenario.create_rng(RngStream::Crowd, 0, 0);
        let mut crowd = Self { layout, groups: Vec::new(), rng, last_id: 0, step_count: 0 };
        let mut remaining_count = scenario.get_person_count();
        while remaining_count > 0 {
            let group_size = GROUP_SIZES[crowd.rng.random_range(0..GROUP_SIZES.len())].min(remaining_count);
            let mut group = crowd.create_group(group_size);
            let starts_inside = crowd.groups.is_empty() || crowd.rng.random_bool(0.75);
            group.entry_delay_s = if starts_inside { 0.0 } else { crowd.rng.random_range(0.0..10.0) };
            crowd.plan_route(&mut group, starts_inside);
            crowd.groups.push(group);
            remaining_count -= group_size;
        }
        crowd
    }

    /// Returns the people present at `time_s`, which must not decrease between calls.
    pub fn advance_to(&mut self, time_s: f64) -> Vec<GroundTruthPerson> {
        let time_s = time_s + WARM_UP_S;
        while (self.step_count as f64) * TIME_STEP_S < time_s - 1e-6 {
            self.advance_time_step();
        }
        let overshoot_s = self.step_count as f64 * TIME_STEP_S - time_s;
        let mut people: Vec<GroundTruthPerson> =
            self.iter_present_agents().map(|agent| agent.interpolate_ground_truth(overshoot_s)).collect();
        people.sort_by_key(|person| person.id);
        people
    }

    fn iter_present_agents(&self) -> impl Iterator<Item = &PedestrianAgent> {
        self.groups.iter().flat_map(Group::iter_present_agents)
    }

    fn advance_time_step(&mut self) {
        let mut crowd_states: Vec<KinematicState> = self.iter_present_agents().map(|agent| agent.kinematics).collect();
        crowd_states.sort_by(|a, b| a.position.x.total_cmp(&b.position.x));
        let mut groups = mem::take(&mut self.groups);
        for group in &mut groups {
            if group.entry_delay_s > 0.0 {
                group.entry_delay_s -= TIME_STEP_S;
            } else if group.iter_present_agents().next().is_some() {
                group.advance_time_step(self.layout, &crowd_states);
            } else {
                self.reschedule_or_replace_group(group);
            }
        }
        self.groups = groups;
        self.step_count += 1;
    }

    fn reschedule_or_replace_group(&mut self, group: &mut Group) {
        if self.rng.random_bool(RETURN_PROBABILITY) {
            group.entry_delay_s = self.rng.random_range(1.0..10.0);
        } else {
            *group = Group { entry_delay_s: TIME_STEP_S, ..self.create_group(group.members.len()) };
        }
        self.plan_route(group, false);
    }

    fn create_group(&mut self, group_size: usize) -> Group {
        let members = (0..group_size).map(|_| {
            self.last_id += 1;
            let appearance = PedestrianAppearance::generate_random(&mut self.rng);
            PedestrianAgent::new(self.last_id, appearance, self.rng.random_range(0.0..TAU))
        });
        Group { members: members.collect(), speed_mps: self.rng.random_range(0.9..1.6), entry_delay_s: 0.0 }
    }

    /// Routes `group` through an entrance (unless it `starts_inside`), one to three destinations, and an exit.
    fn plan_route(&mut self, group: &mut Group, starts_inside: bool) {
        let (layout, rng) = (self.layout, &mut self.rng);
        let [entrance, exit] = [(); 2].map(|()| layout.doors[rng.random_range(0..layout.doors.len())]);
        let destinations: Vec<Waypoint> = (0..rng.random_range(1..=3))
            .map(|_| {
                let pause_s = if rng.random_bool(PAUSE_PROBABILITY) { rng.random_range(2.0..12.0) } else { 0.0 };
                Waypoint { position: layout.sample_free_position(rng), pause_s }
            })
            .collect();
        let (inside_position, formation_rad) = (layout.sample_free_position(rng), rng.random_range(0.0..TAU));
        let to_waypoint = |position: &Vec2| Waypoint { position: *position, pause_s: 0.0 };
        let group_size = group.members.len() as f64;
        for (index, agent) in group.members.iter_mut().enumerate() {
            let (sin, cos) = (formation_rad + TAU * index as f64 / group_size).sin_cos();
            let offset = Vec2::new(cos, sin) * 0.4;
            let apply_offset = |waypoint: &Waypoint| Waypoint { position: waypoint.position + offset, ..*waypoint };
            agent.route = exit.compute_exit_waypoints().iter().rev().map(to_waypoint).collect();
            agent.route.extend(destinations.iter().map(apply_offset));
            let [entry_path @ .., spawn_position] = entrance.compute_exit_waypoints();
            if !starts_inside {
                agent.route.extend(entry_path.iter().map(to_waypoint));
            }
            let position = if starts_inside { inside_position + offset } else { spawn_position + offset };
            agent.kinematics = KinematicState { position, velocity: Vec2::zeros() };
        }
    }
}

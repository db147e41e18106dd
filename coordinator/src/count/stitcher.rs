//! Stitches tracks into trajectories, so that a person whose track id changes is counted once.

use std::collections::BTreeMap;

use crossview_geometry::GroundPoint;

use super::step::TrajectoryStep;
use crate::merge::MergedTrack;

/// How long an unobserved trajectory can still be continued, by the same track id or a new one.
const TRAJECTORY_TIMEOUT_S: f64 = 2.5;
/// A new track can continue an unobserved trajectory whose constant-velocity prediction is within this distance.
const STITCH_GATE_M: f64 = 1.0;
/// Two tracks within this distance that share no camera are duplicates: their nodes have not yet agreed on an id.
const DUPLICATE_GATE_M: f64 = 0.5;
/// A track that moves further than `STITCH_GATE_M + MAX_SPEED_MPS` × Δt has switched to another person.
const MAX_SPEED_MPS: f64 = 6.0;
/// In m²/s². A lower dot product of two velocities indicates two people who pass each other, as in a doorway.
const MIN_VELOCITY_DOT_PRODUCT: f64 = -0.25;

#[derive(Default)]
pub struct TrackStitcher {
    trajectories: BTreeMap<u64, Trajectory>,
    last_trajectory_id: u64,
}

struct Trajectory {
    last_step: TrajectoryStep,
    velocity_mps: [f64; 2],
}

/// A trajectory and the track, if any, that continues it at the current time.
struct Association<'a, C> {
    trajectory_id: u64,
    /// Observed if the trajectory is new or has kept its track id, otherwise predicted.
    position: GroundPoint,
    track: Option<&'a MergedTrack<C>>,
}

impl TrackStitcher {
    /// Removes the trajectories unobserved for more than `TRAJECTORY_TIMEOUT_S`, and returns the last step of each.
    pub fn remove_expired_trajectories(&mut self, time_s: f64) -> Vec<TrajectoryStep> {
        self.trajectories
            .extract_if(.., |_, trajectory| time_s - trajectory.last_step.time_s > TRAJECTORY_TIMEOUT_S)
            .map(|(_, trajectory)| trajectory.last_step)
            .collect()
    }

    /// Extends the trajectories with the observed `tracks`, and returns the new steps.
    ///
    /// Predicted tracks are ignored, because a prediction can cross a boundary that the person does not.
    pub fn stitch_tracks<C: PartialEq>(&mut self, time_s: f64, tracks: &[MergedTrack<C>]) -> Vec<TrajectoryStep> {
        let observed_tracks = tracks.iter().filter(|track| !track.cameras.is_empty());
        let mut unmatched_tracks: BTreeMap<_, _> = observed_tracks.map(|track| (track.id, track)).collect();
        let mut associations = Vec::new();
        // Newest first: after an id switch, the track id belongs to the trajectory that acquired it last.
        for (&trajectory_id, trajectory) in self.trajectories.iter().rev() {
            let track_id = trajectory.last_step.track_id;
            let is_continued =
                unmatched_tracks.get(&track_id).is_some_and(|track| trajectory.can_reach(track.position, time_s));
            let track = if is_continued { unmatched_tracks.remove(&track_id) } else { None };
            let position = track.map_or_else(|| trajectory.predict_position(time_s), |track| track.position);
            associations.push(Association { trajectory_id, position, track });
        }
        associations.sort_by(|a, b| a.position.x.total_cmp(&b.position.x));
        for track in unmatched_tracks.into_values() {
            self.associate_track(track, &mut associations);
        }
        associations
            .iter()
            .filter_map(|association| {
                Some(self.extend_trajectory(association.trajectory_id, association.track?, time_s))
            })
            .collect()
    }

    /// Associates `track` with the nearest gated trajectory, or with a new one. If that trajectory already has a track,
    /// `track` is a duplicate and is dropped. `associations` must be sorted by x, and remains so.
    fn associate_track<'a, C: PartialEq>(
        &mut self,
        track: &'a MergedTrack<C>,
        associations: &mut Vec<Association<'a, C>>,
    ) {
        let position = track.position;
        let [start_index, insertion_index, end_index] = [-STITCH_GATE_M, 0.0, STITCH_GATE_M]
            .map(|offset_m| associations.partition_point(|association| association.position.x < position.x + offset_m));
        let compute_distance_m = |candidate: &Association<C>| candidate.position.compute_distance(position);
        let is_in_gate = |candidate: &&mut Association<C>| match candidate.track {
            Some(other_track) => {
                compute_distance_m(candidate) < DUPLICATE_GATE_M
                    && !other_track.cameras.iter().any(|camera| track.cameras.contains(camera))
            }
            None => {
                let ([ax, ay], [bx, by]) =
                    (self.trajectories[&candidate.trajectory_id].velocity_mps, track.velocity_mps);
                compute_distance_m(candidate) < STITCH_GATE_M && ax * bx + ay * by > MIN_VELOCITY_DOT_PRODUCT
            }
        };
        let nearest = associations[start_index..end_index]
            .iter_mut()
            .filter(is_in_gate)
            .min_by(|a, b| compute_distance_m(a).total_cmp(&compute_distance_m(b)));
        if let Some(association) = nearest {
            association.track.get_or_insert(track);
        } else {
            self.last_trajectory_id += 1;
            let trajectory_id = self.last_trajectory_id;
            associations.insert(insertion_index, Association { trajectory_id, position, track: Some(track) });
        }
    }

    fn extend_trajectory<C>(&mut self, trajectory_id: u64, track: &MergedTrack<C>, time_s: f64) -> TrajectoryStep {
        let from = self.trajectories.get(&trajectory_id).map_or(track.position, |trajectory| trajectory.last_step.to);
        let last_step = TrajectoryStep { trajectory_id, track_id: track.id, from, to: track.position, time_s };
        self.trajectories.insert(trajectory_id, Trajectory { last_step, velocity_mps: track.velocity_mps });
        last_step
    }
}

impl Trajectory {
    fn can_reach(&self, position: GroundPoint, time_s: f64) -> bool {
        self.last_step.to.compute_distance(position) < STITCH_GATE_M + MAX_SPEED_MPS * (time_s - self.last_step.time_s)
    }

    /// x(t) = x₀ + v (t − t₀), from the last observation.
    fn predict_position(&self, time_s: f64) -> GroundPoint {
        let [dx, dy] = self.velocity_mps.map(|component| component * (time_s - self.last_step.time_s));
        GroundPoint { x: self.last_step.to.x + dx, y: self.last_step.to.y + dy }
    }
}

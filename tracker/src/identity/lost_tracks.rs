//! Links new tracks to lost tracks.
//!
//! People neither appear nor disappear away from an entrance. A track that is initiated away from every entrance is
//! therefore probably a person whose track was recently lost nearby, and it inherits that id.

use std::f64::consts::TAU;

use crossview_geometry::GroundPoint;

use super::entrances::EntranceModel;
use crate::{
    arena::Arena,
    assignment::{AssignmentCandidate, AssignmentProblem},
    filter::kalman::GaussianState,
    id::Label,
    sensor::set::SensorSet,
    track::{list::TrackList, state::Track},
};

/// How long after its last measurement a lost track can be linked.
const LOST_TRACK_TIMEOUT_S: f64 = 8.0;
/// τ: the time constant of the decay of the probability that a lost person reappears.
const REAPPEARANCE_TIME_CONSTANT_S: f64 = 3.0;
/// How long after its initiation a track can be linked. The person's previous track can take this long to be lost.
const LINK_WINDOW_S: f64 = 3.0;
/// The longest time for which two tracks of one person are both measured.
const MAX_TRACK_OVERLAP_S: f64 = 1.0;
/// σ₀: the standard deviation of a person's position at the moment when their track is lost.
const LOST_POSITION_SIGMA_M: f64 = 0.5;
/// u: the rate at which that standard deviation grows.
const DRIFT_SPEED_MPS: f64 = 0.5;
/// Tracks are often lost at turns, so the last velocity is extrapolated for at most this long.
const MAX_EXTRAPOLATION_S: f64 = 0.7;
/// The error between two tracks' heights of one person, in addition to the filters' variances.
const HEIGHT_ERROR_SIGMA_M: f64 = 0.06;
/// The additional standard deviation of the difference between the heights of two different people.
const POPULATION_HEIGHT_SIGMA_M: f64 = 0.12;
/// The number of new people per square metre within `LOST_TRACK_TIMEOUT_S`: everywhere, and in addition at an entrance.
const INTERIOR_BIRTH_DENSITY: f64 = 0.0015;
const ENTRANCE_BIRTH_DENSITY: f64 = 0.1;

#[derive(Default)]
pub(crate) struct LostTrackLinker {
    lost_tracks: Vec<LostTrack>,
    entrances: EntranceModel,
}

struct LostTrack {
    label: Label,
    last_state: GaussianState,
    last_measured_s: f64,
    /// The probability that the person did not leave through an entrance.
    presence_probability: f64,
}

impl LostTrackLinker {
    /// Updates the lost tracks, and gives their ids to the new tracks that probably continue them.
    pub fn link_tracks(&mut self, tracks: &mut TrackList, sensors: &SensorSet, now_s: f64, arena: &Arena) {
        self.update_lost_tracks(tracks, sensors, now_s);
        if !self.lost_tracks.is_empty() {
            self.assign_lost_labels(tracks, sensors, now_s, arena);
        }
        for track in tracks.iter_mut().filter(|track| track.is_confirmed()) {
            if let Some(origin) = track.get_label_state_mut().take_expired_origin(now_s, LINK_WINDOW_S) {
                self.entrances.record_entry_or_exit(origin.position);
            }
        }
    }

    /// Removes the lost tracks that are active again or have timed out, and adds the tracks that have become inactive.
    fn update_lost_tracks(&mut self, tracks: &TrackList, sensors: &SensorSet, now_s: f64) {
        let is_active = |track: &Track| track.is_active(now_s, sensors.get_latency_s());
        self.lost_tracks.retain(|lost| !tracks.iter().any(|track| track.get_id() == lost.label.id && is_active(track)));
        for expired in self.lost_tracks.extract_if(.., |lost| now_s - lost.last_measured_s > LOST_TRACK_TIMEOUT_S) {
            self.entrances.record_entry_or_exit(expired.last_state.get_position());
        }
        for track in tracks.iter().filter(|track| !is_active(track)) {
            if let Some((last_state, last_measured_s)) = track.get_last_confident_state()
                && now_s - last_measured_s < LOST_TRACK_TIMEOUT_S
                && !self.lost_tracks.iter().any(|lost| lost.label.id == track.get_id())
            {
                let label = track.get_label();
                let presence_probability =
                    1.0 - self.entrances.compute_entrance_weight(last_state.get_position(), sensors);
                self.lost_tracks.push(LostTrack { label, last_state, last_measured_s, presence_probability });
            }
        }
    }

    /// Solves the assignment of lost tracks to new tracks, with the gain ln(reappearance density / birth density). A
    /// linked track replaces the inactive track that had its id.
    fn assign_lost_labels(&self, tracks: &mut TrackList, sensors: &SensorSet, now_s: f64, arena: &Arena) {
        let mut problem = AssignmentProblem::with_capacity(self.lost_tracks.len(), arena);
        for (row, track) in tracks.iter().enumerate() {
            let Some(origin) = track.get_label_state().get_origin() else { continue };
            if track.get_initiation().has_fixed_id() || !track.is_active(now_s, sensors.get_latency_s()) {
                continue;
            }
            let birth_density = INTERIOR_BIRTH_DENSITY
                + ENTRANCE_BIRTH_DENSITY * self.entrances.compute_entrance_weight(origin.position, sensors);
            for (column, lost) in self.lost_tracks.iter().enumerate() {
                if lost.last_measured_s < origin.time_s + MAX_TRACK_OVERLAP_S {
                    let gain = (lost.compute_reappearance_density(track.get_state(), now_s) / birth_density).ln();
                    problem.add_candidate(AssignmentCandidate {
                        row,
                        column,
                        gain,
                        payload: (track.get_key(), lost.label),
                    });
                }
            }
        }
        problem.solve_assignment(|&AssignmentCandidate { payload: (key, label), .. }| {
            tracks.retain_tracks(|track| track.get_id() != label.id);
            if let Some(track) = tracks.iter_mut().find(|track| track.get_key() == key) {
                track.get_label_state_mut().inherit_label(label);
            }
        });
    }
}

impl LostTrack {
    /// The density, per square metre, of this person reappearing as `state`, Δt seconds after the last measurement:
    ///
    /// ```text
    /// presence probability × exp(−Δt / τ) × N(position; extrapolated position, (σ₀² + u² Δt²) I)
    ///     × N(height difference; 0, variance for the same person) / N(height difference; 0, variance for any person)
    /// ```
    fn compute_reappearance_density(&self, state: &GaussianState, now_s: f64) -> f64 {
        let elapsed_s = now_s - self.last_measured_s;
        let last_position = self.last_state.get_position();
        let displacement = self.last_state.get_velocity() * elapsed_s.min(MAX_EXTRAPOLATION_S);
        let extrapolated = GroundPoint { x: last_position.x + displacement.x, y: last_position.y + displacement.y };
        let distance_m = state.get_position().compute_distance(extrapolated);
        let variance = LOST_POSITION_SIGMA_M.powi(2) + (DRIFT_SPEED_MPS * elapsed_s).powi(2);
        let position_density = (-0.5 * distance_m * distance_m / variance).exp() / (TAU * variance);

        let same_person_variance =
            HEIGHT_ERROR_SIGMA_M.powi(2) + state.get_height_variance() + self.last_state.get_height_variance();
        let any_person_variance = same_person_variance + POPULATION_HEIGHT_SIGMA_M.powi(2);
        let squared_difference = (state.get_height_m() - self.last_state.get_height_m()).powi(2);
        let height_ratio = (0.5 * squared_difference * (1.0 / any_person_variance - 1.0 / same_person_variance)).exp()
            * (any_person_variance / same_person_variance).sqrt();
        self.presence_probability * (-elapsed_s / REAPPEARANCE_TIME_CONSTANT_S).exp() * position_density * height_ratio
    }
}

#[cfg(test)]
mod tests {
    use crossview_types::PersonId;
    use nalgebra::{Matrix2, Vector2};

    use super::*;

    #[test]
    fn reappearance_density_matches_hand_computed_values() {
        let build_state = |x, y| GaussianState::from_position(GroundPoint { x, y }, 0.1);
        let lost = LostTrack {
            label: Label { id: PersonId(1), allocated_s: 0.0 },
            last_state: build_state(0.0, 10.0).with_velocity(Vector2::x(), Matrix2::identity()),
            last_measured_s: 5.0,
            presence_probability: 0.8,
        };
        // After 3 s the mean is (0.7, 10) and the variance is 0.25 + 1.5² = 2.5. The height variances are 0.0836 and
        // 0.098. The peak is 0.8 × e⁻¹ / (2π × 2.5) × √(0.098 / 0.0836) = 0.020286. A distance of 2 m multiplies it
        // by exp(−0.8), and a height difference of 0.3 m by exp(0.045 × (1 / 0.098 − 1 / 0.0836)) = 0.92395.
        for (y, height_difference_m, expected) in
            [(10.0, 0.0, 0.020_286), (12.0, 0.0, 0.009_115), (10.0, 0.3, 0.018_743)]
        {
            let mut state = build_state(0.7, y);
            state.mean.z += height_difference_m;
            let actual = lost.compute_reappearance_density(&state, 8.0);
            assert!((actual - expected).abs() < 2e-6, "expected {expected}, got {actual}");
        }
    }
}

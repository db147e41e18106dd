//! Multi-camera data association, by coordinate ascent on the probability of the joint association.
//!
//! A pass assigns each scan's boxes given the other scans, and then assigns whole groups of boxes to the tracks.

use super::{
    birth::build_birth_hypothesis,
    gating::{MAX_GATED_CANDIDATES, MeasurementGate, NARROW_GATE_DISTANCE, is_within_position_gate},
    hypothesis::Hypothesis,
    leave_one_out::LeaveOneOutFit,
};
use crate::{
    arena::{Arena, CollectIn, List},
    assignment::{AssignmentCandidate, AssignmentProblem},
    filter::{kalman::GaussianState, scene_prior::ScenePrior},
    sensor::{
        detection_probability::compute_detection_probability,
        observation::Observation,
        occlusion::{Occluders, compute_occlusion_weight},
        scan::{PreparedScan, ScanAssociation},
    },
};

/// A hypothesis is ambiguous if |posterior position − prior position|² exceeds this multiple of the prior's variance.
const MAX_UNAMBIGUOUS_CORRECTION: f64 = 2.0;

/// Associates the boxes of `scans` with `track_hypotheses`, and appends birth hypotheses for the remaining boxes.
pub(crate) fn associate_scans<'a>(
    scans: &'a [PreparedScan],
    track_hypotheses: List<'a, Hypothesis<'a>>,
    scene_prior: &ScenePrior,
) -> List<'a, Hypothesis<'a>> {
    let mut associator = Associator::new(scans, track_hypotheses);
    for is_first_pass in [true, false] {
        for scan_index in 0..scans.len() {
            associator.assign_scan(scan_index, is_first_pass);
            associator.add_birth_hypotheses(scan_index, scene_prior);
        }
        associator.hypotheses.retain(|hypothesis| !hypothesis.is_empty_birth());
        associator.update_occlusion();
        associator.flag_ambiguous_hypotheses();
        associator.assign_groups(scene_prior);
    }
    associator.hypotheses
}

/// Associates the boxes of one `scan` with `track_hypotheses`, and adds no birth hypotheses.
pub(super) fn associate_single_scan<'a>(
    scan: &'a PreparedScan,
    track_hypotheses: List<'a, Hypothesis<'a>>,
) -> List<'a, Hypothesis<'a>> {
    let mut associator = Associator::new(std::slice::from_ref(scan), track_hypotheses);
    associator.assign_scan(0, true);
    associator.hypotheses
}

struct Associator<'a> {
    scans: &'a [PreparedScan<'a>],
    arena: &'a Arena,
    hypotheses: List<'a, Hypothesis<'a>>,
    /// One per scan, from the latest call of `update_occlusion`.
    occluders: List<'a, Occluders<'a>>,
}

impl<'a> Associator<'a> {
    fn new(scans: &'a [PreparedScan], hypotheses: List<'a, Hypothesis<'a>>) -> Self {
        let arena = hypotheses.bump();
        let mut associator = Self { scans, arena, hypotheses, occluders: List::with_capacity_in(scans.len(), arena) };
        associator.update_occlusion();
        associator
    }

    /// Recomputes the occluders, the detection probabilities and the fits from the current state estimates.
    fn update_occlusion(&mut self) {
        self.occluders.clear();
        let mut targets = List::with_capacity_in(self.hypotheses.len(), self.arena);
        for (scan_index, scan) in self.scans.iter().enumerate() {
            targets.clear();
            targets.extend(self.hypotheses.iter().map(|hypothesis| {
                scan.project_target(
                    &hypothesis.fit.state,
                    compute_occlusion_weight(hypothesis.get_posterior_log_odds()),
                )
            }));
            let occluders = Occluders::from_targets(&targets, self.arena);
            for (hypothesis, target) in self.hypotheses.iter_mut().zip(&targets) {
                let detectability = compute_detection_probability(&scan.sensor, target.as_ref(), &occluders);
                let associations = &mut hypothesis.associations;
                associations.resize(self.scans.len(), ScanAssociation { detectability, observation_index: None });
                associations[scan_index].detectability = detectability;
            }
            self.occluders.push(occluders);
        }
        for hypothesis in &mut self.hypotheses {
            hypothesis.update_fit(self.scans);
        }
    }

    /// Assigns the boxes of one scan to the hypotheses, whose states are estimated from the other scans.
    fn assign_scan(&mut self, scan_index: usize, is_first_pass: bool) {
        let scan = &self.scans[scan_index];
        let is_missed = |hypothesis: &Hypothesis| hypothesis.associations[scan_index].observation_index.is_none();
        let mut partial_fits = List::with_capacity_in(self.hypotheses.len(), self.arena);
        for (index, hypothesis) in self.hypotheses.iter_mut().enumerate() {
            if hypothesis.is_ambiguous || is_missed(hypothesis) {
                partial_fits.extend(LeaveOneOutFit::detach_scan(
                    index,
                    hypothesis,
                    self.scans,
                    scan_index,
                    is_first_pass,
                ));
            }
        }
        let mut unassigned = self.collect_unassigned_observations(scan_index);
        // Near pairs are assigned first, so the many distant pairs are evaluated only for the remaining hypotheses.
        for max_distance in [NARROW_GATE_DISTANCE, f32::INFINITY] {
            if unassigned.is_empty() {
                break;
            }
            let gate =
                MeasurementGate::new(unassigned.iter().map(|&(_, observation)| observation), scan.age_s, self.arena);
            let mut problem = AssignmentProblem::with_capacity(MAX_GATED_CANDIDATES * partial_fits.len(), self.arena);
            for partial_fit in &partial_fits {
                let row = partial_fit.hypothesis_index;
                let hypothesis = &self.hypotheses[row];
                let detectability = hypothesis.associations[scan_index].detectability;
                for index in gate.apply_gating(&partial_fit.fit.state, max_distance) {
                    let (column, observation) = unassigned[index];
                    let fit = hypothesis.extend_fit(&partial_fit.fit, scan, observation, detectability);
                    let gain = partial_fit.compute_assignment_gain(&fit);
                    problem.add_candidate(AssignmentCandidate { row, column, gain, payload: fit });
                }
            }
            problem.solve_assignment(|&AssignmentCandidate { row, column, payload: fit, .. }| {
                self.hypotheses[row].associations[scan_index].observation_index = Some(column);
                self.hypotheses[row].fit = fit;
            });
            self.retain_unassigned_observations(scan_index, &mut unassigned);
            partial_fits.retain(|partial_fit| is_missed(&self.hypotheses[partial_fit.hypothesis_index]));
        }
    }

    /// Returns pairs of observation index and observation.
    fn collect_unassigned_observations(&self, scan_index: usize) -> List<'a, (usize, &'a Observation)> {
        let mut observations = self.scans[scan_index].observations.iter().enumerate().collect_in(self.arena);
        self.retain_unassigned_observations(scan_index, &mut observations);
        observations
    }

    fn retain_unassigned_observations(&self, scan_index: usize, observations: &mut List<(usize, &Observation)>) {
        let mut is_unassigned = bumpalo::vec![in self.arena; true; self.scans[scan_index].observations.len()];
        self.hypotheses
            .iter()
            .filter_map(|hypothesis| hypothesis.associations[scan_index].observation_index)
            .for_each(|index| is_unassigned[index] = false);
        observations.retain(|&(index, _)| is_unassigned[index]);
    }

    /// Adds a birth hypothesis for each unassigned box of one scan. `track::initiation` later creates a track from each
    /// one that remains after association.
    fn add_birth_hypotheses(&mut self, scan_index: usize, scene_prior: &ScenePrior) {
        for (observation_index, observation) in self.collect_unassigned_observations(scan_index) {
            let state = GaussianState::from_position(observation.position, 0.0);
            let build_association = |(index, (scan, occluders)): (usize, (&PreparedScan, &Occluders))| {
                let target = scan.project_target(&state, 0.0);
                ScanAssociation {
                    detectability: compute_detection_probability(&scan.sensor, target.as_ref(), occluders),
                    observation_index: (index == scan_index).then_some(observation_index),
                }
            };
            let associations =
                self.scans.iter().zip(&self.occluders).enumerate().map(build_association).collect_in(self.arena);
            self.hypotheses.push(build_birth_hypothesis(observation.position, associations, self.scans, scene_prior));
        }
    }

    fn flag_ambiguous_hypotheses(&mut self) {
        for index in 0..self.hypotheses.len() {
            self.hypotheses[index].is_ambiguous = self.is_ambiguous(&self.hypotheses[index]);
        }
    }

    /// False in the common case: a track that was detected near its prediction, with no other hypothesis nearby.
    fn is_ambiguous(&self, hypothesis: &Hypothesis) -> bool {
        let Hypothesis { track_index, prior, fit, .. } = hypothesis;
        let correction =
            prior.get_position().compute_distance(fit.state.get_position()).powi(2) / prior.get_position_variance();
        let is_competing = |other: &Hypothesis| {
            other.track_index != *track_index
                && (other.has_observations() && is_within_position_gate(prior, &other.fit.state)
                    || other.track_index.is_some() && is_within_position_gate(&other.prior, &fit.state))
        };
        track_index.is_none()
            || hypothesis.get_posterior_log_odds() < 0.0
            || correction > MAX_UNAMBIGUOUS_CORRECTION
            || self.hypotheses.iter().any(is_competing)
    }

    /// Assigns the boxes of each ambiguous hypothesis, as one group, to a track or to a birth hypothesis. Assignment of
    /// one scan at a time cannot swap two tracks in all scans at once.
    fn assign_groups(&mut self, scene_prior: &ScenePrior) {
        let sources = self.hypotheses.iter().filter(|source| source.is_ambiguous && source.has_observations());
        // Each group is a birth hypothesis, paired with the index of the track that its boxes came from.
        let mut groups = List::with_capacity_in(sources.clone().count(), self.arena);
        groups.extend(sources.map(|source| {
            let (position, associations) = (source.fit.state.get_position(), source.associations.clone());
            Some((source.track_index, build_birth_hypothesis(position, associations, self.scans, scene_prior)))
        }));
        self.hypotheses.retain(|hypothesis| hypothesis.track_index.is_some());

        let mut problem = AssignmentProblem::with_capacity(groups.len(), self.arena);
        for (row, hypothesis) in
            self.hypotheses.iter_mut().enumerate().filter(|(_, hypothesis)| hypothesis.is_ambiguous)
        {
            let previous_fit = hypothesis.fit;
            hypothesis.associations.iter_mut().for_each(|association| association.observation_index = None);
            hypothesis.update_fit(self.scans);
            let missed_log_weight = hypothesis.compute_log_weight(&hypothesis.fit);
            for (column, (source_track_index, group)) in groups.iter().flatten().enumerate() {
                let fit = if *source_track_index == hypothesis.track_index {
                    previous_fit
                } else if is_within_position_gate(&hypothesis.prior, &group.fit.state) {
                    hypothesis.compute_fit(self.scans, &group.associations, None)
                } else {
                    continue;
                };
                let gain =
                    hypothesis.compute_log_weight(&fit) - missed_log_weight - group.compute_log_weight(&group.fit);
                problem.add_candidate(AssignmentCandidate { row, column, gain, payload: fit });
            }
        }
        problem.solve_assignment(|&AssignmentCandidate { row, column, payload: fit, .. }| {
            let (_, group) = groups[column].take().expect("each column is assigned at most once");
            (self.hypotheses[row].associations, self.hypotheses[row].fit) = (group.associations, fit);
        });
        self.hypotheses.extend(groups.into_iter().flatten().map(|(_, group)| group));
    }
}

#[cfg(test)]
mod tests {
    use crossview_geometry::GroundPoint;
    use nalgebra::{Matrix2, Vector2};

    use super::*;
    use crate::{
        fixtures::{build_camera, measure_person},
        sensor::{model::SensorModel, scan::Scan},
    };

    #[test]
    fn crossing_tracks_get_their_own_boxes_and_an_untracked_person_gets_one_birth_hypothesis() {
        let arena = Arena::new();
        // In 0.5 s two people exchange their x coordinates. The cameras list the boxes in different orders.
        let (first, second) = (measure_person(0.3, 10.0), measure_person(-0.3, 10.2));
        let untracked = measure_person(4.0, 12.0);
        let scans = [(1, [second, untracked, first]), (2, [untracked, first, second])].map(|(number, measurements)| {
            let scan = Scan { camera_number: number, measurements: &measurements, age_s: 0.0, interval_s: 0.5 };
            PreparedScan::new(&SensorModel::new(&build_camera(number)), &scan, &arena)
        });
        let track_hypotheses = [(0, -0.3, 10.0, 1.2), (1, 0.3, 10.2, -1.2)].map(|(index, x, y, velocity_mps)| {
            let mut state = GaussianState::from_position(GroundPoint { x, y }, 0.1)
                .with_velocity(Vector2::new(velocity_mps, 0.0), 0.1 * Matrix2::identity());
            state.predict_state(0.5);
            Hypothesis::new(Some(index), None, state, 5.0, &arena)
        });

        let hypotheses =
            associate_scans(&scans, track_hypotheses.into_iter().collect_in(&arena), &ScenePrior::default());

        let actual = Vec::from_iter(hypotheses.iter().map(|hypothesis| {
            (hypothesis.track_index, [0, 1].map(|scan_index| hypothesis.associations[scan_index].observation_index))
        }));
        assert_eq!(actual, [(Some(0), [Some(2), Some(1)]), (Some(1), [Some(0), Some(2)]), (None, [Some(1), Some(0)])]);
    }
}

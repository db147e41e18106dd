//! MOTA and IDF1 on the ground plane, as TrackEval defines them, with a match radius of 1 m.
//!
//! Only the evaluation area is scored, and a track that matches a person outside it is ignored. Each visit of a person
//! to the area is a separate identity, so re-identification is neither rewarded nor penalised, except by `person_idf1`.

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
};

use crossview_geometry::GroundPoint;
use crossview_sim::ScoringConfig;

use super::{
    error::ScoreError,
    matching::solve_max_weight_matching,
    table::{GroundTrackTable, LabelledPosition},
};

const MATCH_RADIUS_M: f64 = 1.0;
/// Added to the weight of a pair that matched in the previous frame, so that it persists while within the radius.
const CONTINUITY_WEIGHT: f64 = 1000.0;

/// TP, FN, FP, IDSW and GT are the totals of matches, misses, false positives, id switches and ground-truth positions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TrackingMetrics {
    /// 100 × (1 − (FN + FP + IDSW) / GT) = 100 × (TP − FP − IDSW) / GT.
    pub mota: f64,
    /// 100 × 2 IDTP / (GT + TP + FP). IDTP is the number of frames in which an identity is within the match radius of
    /// its track, summed under the one-to-one assignment of identities to tracks that maximises it.
    pub idf1: f64,
    /// IDF1 with all visits of a person as one identity.
    pub person_idf1: f64,
    /// The mean distance of the matches (MOTP).
    pub mean_error_m: f64,
    pub false_negative_count: usize,
    pub false_positive_count: usize,
    pub id_switch_count: usize,
    pub ground_truth_count: usize,
}

impl TrackingMetrics {
    /// Scores `ground.csv` in `run_directory` against `truth/` in `scene_directory`, up to the last ground-truth frame.
    pub fn evaluate_run(scene_directory: &Path, run_directory: &Path) -> Result<Self, ScoreError> {
        let truth = GroundTrackTable::read_csv(&scene_directory.join("truth/ground.csv"))?;
        let tracks = GroundTrackTable::read_csv(&run_directory.join("ground.csv"))?;
        let mut evaluator = TrackingEvaluator::new(ScoringConfig::read_from_scene(scene_directory)?);
        for frame_number in 1..=truth.get_last_frame_number() {
            evaluator.add_frame(frame_number, truth.get_frame(frame_number), tracks.get_frame(frame_number));
        }
        Ok(evaluator.compute_metrics())
    }
}

/// One visit of a person, or the part of a track between two re-identifications.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Identity {
    id: u64,
    visit_index: u32,
}

struct PersonHistory {
    visit_index: u32,
    /// The last frame in which the person was in the evaluation area.
    last_frame_number: u64,
}

#[derive(Default)]
struct TrackHistory {
    /// The number of times that the track has re-identified a person who returned.
    visit_index: u32,
    /// For each person id that the track has matched since its last re-identification, that person's visit index.
    matched_visits: HashMap<u64, u32>,
}

/// Scores a run frame by frame. Memory use grows with the number of ids, not with the number of frames.
pub struct TrackingEvaluator {
    config: ScoringConfig,
    people: HashMap<u64, PersonHistory>,
    tracks: HashMap<u64, TrackHistory>,
    accumulator: MatchAccumulator,
}

impl TrackingEvaluator {
    pub fn new(config: ScoringConfig) -> Self {
        Self { config, people: HashMap::new(), tracks: HashMap::new(), accumulator: MatchAccumulator::default() }
    }

    /// `frame_number` must increase between calls.
    pub fn add_frame(&mut self, frame_number: u64, truth: &[LabelledPosition], tracks: &[LabelledPosition]) {
        let people: Vec<_> = truth
            .iter()
            .map(|&(id, position)| self.is_in_area(position).then(|| (self.update_person(id, frame_number), position)))
            .collect();
        // A matched track is scored if its person is in the area, and any other track if it is in the area itself.
        let mut is_scored: Vec<bool> = tracks.iter().map(|&(_, position)| self.is_in_area(position)).collect();
        let compute_weight = |person_index: usize, track_index: usize| {
            MATCH_RADIUS_M + 1e-6 - truth[person_index].1.compute_distance(tracks[track_index].1)
        };
        for (person_index, track_index) in solve_max_weight_matching(truth.len(), tracks.len(), compute_weight) {
            is_scored[track_index] = people[person_index].is_some();
            if let Some((person, _)) = people[person_index] {
                self.update_track(tracks[track_index].0, person);
            }
        }
        let get_identity = |id| Identity { id, visit_index: self.tracks.get(&id).map_or(0, |track| track.visit_index) };
        let scored_tracks: Vec<_> = tracks
            .iter()
            .zip(is_scored)
            .filter(|&(_, is_scored)| is_scored)
            .map(|(&(id, position), _)| (get_identity(id), position))
            .collect();
        let scored_people: Vec<_> = people.into_iter().flatten().collect();
        self.accumulator.add_frame(&scored_people, &scored_tracks);
    }

    pub fn compute_metrics(&self) -> TrackingMetrics {
        self.accumulator.compute_metrics()
    }

    /// The evaluation area includes its boundary, which `Polygon::contains` does on only some edges.
    fn is_in_area(&self, position: GroundPoint) -> bool {
        let is_on_edge = |(start, end): (GroundPoint, GroundPoint)| {
            position.compute_orientation(start, end) == 0.0
                && (start.x.min(end.x)..=start.x.max(end.x)).contains(&position.x)
                && (start.y.min(end.y)..=start.y.max(end.y)).contains(&position.y)
        };
        self.config.area.contains(position) || self.config.area.iter_edges().any(is_on_edge)
    }

    /// Records that a person is in the area. An absence of more than one second starts a new visit.
    fn update_person(&mut self, id: u64, frame_number: u64) -> Identity {
        let history =
            self.people.entry(id).or_insert(PersonHistory { visit_index: 0, last_frame_number: frame_number });
        history.visit_index += u32::from((frame_number - history.last_frame_number) as f64 > self.config.fps + 1.0);
        history.last_frame_number = frame_number;
        Identity { id, visit_index: history.visit_index }
    }

    /// Records a match. A track starts a new identity when it matches a later visit of the same person.
    fn update_track(&mut self, track_id: u64, person: Identity) {
        let history = self.tracks.entry(track_id).or_default();
        if *history.matched_visits.entry(person.id).or_insert(person.visit_index) != person.visit_index {
            history.visit_index += 1;
            history.matched_visits = HashMap::from([(person.id, person.visit_index)]);
        }
    }
}

/// The CLEAR and Identity totals over the scored positions.
#[derive(Default)]
struct MatchAccumulator {
    /// The track of each person in the last frame that had both people and tracks.
    previous_frame_matches: HashMap<Identity, Identity>,
    /// The most recent track of each person, in any frame.
    latest_matches: HashMap<Identity, Identity>,
    /// The number of frames in which each (person, track) pair was within the match radius.
    overlap_counts: BTreeMap<(Identity, Identity), f64>,
    ground_truth_count: usize,
    track_position_count: usize,
    match_count: usize,
    id_switch_count: usize,
    distance_sum_m: f64,
}

impl MatchAccumulator {
    fn add_frame(&mut self, people: &[(Identity, GroundPoint)], tracks: &[(Identity, GroundPoint)]) {
        self.ground_truth_count += people.len();
        self.track_position_count += tracks.len();
        if people.is_empty() || tracks.is_empty() {
            return;
        }
        let matches = solve_max_weight_matching(people.len(), tracks.len(), |person_index, track_index| {
            let ((person, true_position), (track, position)) = (people[person_index], tracks[track_index]);
            let distance_m = true_position.compute_distance(position);
            if distance_m > MATCH_RADIUS_M {
                return 0.0;
            }
            *self.overlap_counts.entry((person, track)).or_default() += 1.0;
            let continuity =
                if self.previous_frame_matches.get(&person) == Some(&track) { CONTINUITY_WEIGHT } else { 0.0 };
            // The similarity, 1 − d / 2r, reaches TrackEval's threshold of 0.5 at the match radius r.
            continuity + 1.0 - distance_m / (2.0 * MATCH_RADIUS_M)
        });
        self.previous_frame_matches.clear();
        for (person_index, track_index) in matches {
            let ((person, true_position), (track, position)) = (people[person_index], tracks[track_index]);
            self.match_count += 1;
            self.distance_sum_m += true_position.compute_distance(position);
            self.id_switch_count +=
                usize::from(self.latest_matches.insert(person, track).is_some_and(|latest| latest != track));
            self.previous_frame_matches.insert(person, track);
        }
    }

    fn compute_metrics(&self) -> TrackingMetrics {
        let false_positive_count = self.track_position_count - self.match_count;
        TrackingMetrics {
            mota: 100.0 * (self.match_count as f64 - (false_positive_count + self.id_switch_count) as f64)
                / self.ground_truth_count.max(1) as f64,
            idf1: self.compute_idf1(|identity| identity),
            person_idf1: self.compute_idf1(|identity| Identity { visit_index: 0, ..identity }),
            mean_error_m: self.distance_sum_m / self.match_count.max(1) as f64,
            false_negative_count: self.ground_truth_count - self.match_count,
            false_positive_count,
            id_switch_count: self.id_switch_count,
            ground_truth_count: self.ground_truth_count,
        }
    }

    /// Identities for which `to_key` returns the same value are merged.
    fn compute_idf1(&self, to_key: fn(Identity) -> Identity) -> f64 {
        let assign_index = |indices: &mut HashMap<Identity, usize>, identity: Identity| {
            let next_index = indices.len();
            *indices.entry(to_key(identity)).or_insert(next_index)
        };
        let (mut person_indices, mut track_indices, mut counts) = (HashMap::new(), HashMap::new(), HashMap::new());
        for (&(person, track), count) in &self.overlap_counts {
            let pair = (assign_index(&mut person_indices, person), assign_index(&mut track_indices, track));
            *counts.entry(pair).or_insert(0.0) += count;
        }
        let get_count =
            |person_index: usize, track_index: usize| counts.get(&(person_index, track_index)).copied().unwrap_or(0.0);
        let id_true_positive_count: f64 =
            solve_max_weight_matching(person_indices.len(), track_indices.len(), get_count)
                .into_iter()
                .map(|(person_index, track_index)| get_count(person_index, track_index))
                .sum();
        200.0 * id_true_positive_count / (self.ground_truth_count + self.track_position_count).max(1) as f64
    }
}

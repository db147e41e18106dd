//! The estimates of every node in one run on the virtual clock, and their metrics.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::RangeBounds,
};

use crossview_coordinator::merge::{NodeEstimate, merge_estimates};
use crossview_eval::score::{TrackingEvaluator, TrackingMetrics, solve_max_weight_matching};
use crossview_tracker::TrackEstimate;
use crossview_types::UpdateSource;

use super::dataset::Dataset;

const TIME_TOLERANCE_S: f64 = 0.001;
/// For id consensus, an estimate can match a person within this distance.
const MATCH_RADIUS_M: f64 = 0.6;
/// A live node waits at most 20 ms for its neighbours. The remainder allows for rounding of the event times.
pub const MAX_LATENCY_S: f64 = 0.021;

pub struct OutputFrame {
    pub capture_time_s: f64,
    /// The wait for the neighbours' reports.
    pub latency_s: f64,
    pub estimates: Vec<TrackEstimate>,
}

pub struct ClusterOutput<'a> {
    dataset: &'a Dataset,
    /// By camera.
    pub frames: Vec<Vec<OutputFrame>>,
}

impl<'a> ClusterOutput<'a> {
    pub fn new(dataset: &'a Dataset) -> Self {
        Self { dataset, frames: dataset.frames.iter().map(|_| Vec::new()).collect() }
    }

    pub fn score_all_cameras(&self, interval_s: impl RangeBounds<f64>) -> TrackingMetrics {
        self.score_cameras(&Vec::from_iter(0..self.frames.len()), interval_s)
    }

    /// Scores the merged estimates of `cameras` against the whole ground truth.
    pub fn score_cameras(&self, cameras: &[usize], interval_s: impl RangeBounds<f64>) -> TrackingMetrics {
        let mut evaluator = TrackingEvaluator::new(self.dataset.scoring_config.clone());
        for (tick, time_s) in self.iter_ticks(interval_s) {
            let people = merge_estimates(cameras.iter().flat_map(|&camera| self.extrapolate_estimates(camera, time_s)));
            let tracks: Vec<_> = people.iter().map(|person| (person.id, person.position)).collect();
            evaluator.add_frame(tick as u64 + 1, &self.dataset.ground_truth[tick], &tracks);
        }
        evaluator.compute_metrics()
    }

    /// Returns the time from `start_s` to id consensus, as the maximum over the people whom both `side` and the other
    /// cameras see within one second of `start_s`. Returns `None` if there is no such person.
    ///
    /// A person's time ends with the last frame in which the cameras give different ids before they first agree.
    pub fn compute_consensus_time_s(&self, side: &[usize], start_s: f64) -> Option<f64> {
        let frame_interval_s = self.dataset.scoring_config.fps.recip();
        let (mut times_by_person, mut agreed_people) = (BTreeMap::<u64, f64>::new(), BTreeSet::new());
        for (tick, time_s) in self.iter_ticks(start_s..) {
            for (person, ids) in self.match_ids_to_people(tick, time_s) {
                let sides: BTreeSet<_> = ids.iter().map(|(camera, _)| side.contains(camera)).collect();
                let is_included = time_s < start_s + 1.0 || times_by_person.contains_key(&person);
                if sides.len() < 2 || !is_included || agreed_people.contains(&person) {
                    continue;
                }
                if ids.iter().all(|(_, id)| *id == ids[0].1) {
                    agreed_people.insert(person);
                    times_by_person.entry(person).or_insert(time_s - start_s);
                } else {
                    times_by_person.insert(person, time_s + frame_interval_s - start_s);
                }
            }
        }
        times_by_person.into_values().reduce(f64::max)
    }

    pub fn count_dropped_frames(&self, camera: usize) -> usize {
        self.dataset.frames[camera].len() - self.frames[camera].len()
    }

    pub fn compute_max_latency_s(&self, camera: usize) -> f64 {
        self.frames[camera].iter().map(|frame| frame.latency_s).fold(0.0, f64::max)
    }

    /// Yields the index and the time of each ground-truth frame in `interval_s`.
    fn iter_ticks(&self, interval_s: impl RangeBounds<f64>) -> impl Iterator<Item = (usize, f64)> {
        let Dataset { ground_truth, scoring_config, .. } = self.dataset;
        let ticks = (0..ground_truth.len()).map(|tick| (tick, tick as f64 / scoring_config.fps));
        ticks.filter(move |(_, time_s)| interval_s.contains(time_s))
    }

    /// Returns, by ground-truth id, each camera that sees the person and the id that it gives them.
    fn match_ids_to_people(&self, tick: usize, time_s: f64) -> BTreeMap<u64, Vec<(usize, u64)>> {
        let people = &self.dataset.ground_truth[tick];
        let mut ids_by_person = BTreeMap::<_, Vec<_>>::new();
        for camera in 0..self.frames.len() {
            let estimates: Vec<_> = self
                .extrapolate_estimates(camera, time_s)
                .filter(|estimate| estimate.update_source == UpdateSource::Seen)
                .collect();
            let compute_weight = |person_index: usize, estimate_index: usize| {
                (MATCH_RADIUS_M - people[person_index].1.compute_distance(estimates[estimate_index].position)).max(0.0)
            };
            let matches = solve_max_weight_matching(people.len(), estimates.len(), compute_weight);
            for (person_index, estimate_index) in matches {
                ids_by_person.entry(people[person_index].0).or_default().push((camera, estimates[estimate_index].id));
            }
        }
        ids_by_person
    }

    /// Yields the estimates of the camera's latest frame, extrapolated to `time_s`, if it is under one interval old.
    fn extrapolate_estimates(&self, camera: usize, time_s: f64) -> impl Iterator<Item = NodeEstimate<usize>> {
        let (frames, cutoff_s) = (&self.frames[camera], time_s + TIME_TOLERANCE_S);
        let latest_frame = frames[..frames.partition_point(|frame| frame.capture_time_s < cutoff_s)]
            .last()
            .filter(|frame| cutoff_s < frame.capture_time_s + self.dataset.get_frame_interval_s(camera));
        latest_frame.into_iter().flat_map(move |frame| {
            let age_s = time_s - frame.capture_time_s;
            frame.estimates.iter().map(move |estimate| {
                let TrackEstimate { id, position, velocity_mps, sigma_m, update_source, .. } = *estimate;
                let position = [position.x + velocity_mps[0] * age_s, position.y + velocity_mps[1] * age_s].into();
                NodeEstimate { camera, id: id.0, position, velocity_mps, sigma_m, update_source }
            })
        })
    }
}

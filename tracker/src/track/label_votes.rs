//! One track's votes for id consensus: the labels that each camera has recently given to the track's boxes.

use crate::{
    arena::{Arena, List},
    id::Label,
    report::Measurement,
};

/// τ: the time constant of a vote's decay.
const VOTE_TIME_CONSTANT_S: f64 = 0.35;
/// A camera's votes are removed once it has sent no scan for this long.
const VOTE_TIMEOUT_S: f64 = 1.2;
/// A vote is removed once its weight has decayed to this.
const MIN_VOTE_WEIGHT: f64 = 0.005;
/// Lets a camera that has re-identified a person outvote those that only repeat the existing id.
const REIDENTIFIED_VOTE_FACTOR: f64 = 10.0;
/// Lower bound on the total weight of the track's current label, which applies when no camera detects the person.
const MIN_CURRENT_LABEL_WEIGHT: f64 = 0.1;
/// Breaks ties in favour of the lower camera number.
const TIE_BREAK_WEIGHT: f64 = 0.1;

/// Without re-identification, the weights of one camera sum to at most one, whatever its frame rate and message loss.
/// Otherwise each node would weight its own camera most, and the nodes would never converge.
#[derive(Clone, Debug, Default)]
pub(super) struct LabelVotes(Vec<Vote>);

#[derive(Clone, Debug)]
struct Vote {
    camera_number: u16,
    label: Label,
    weight: f64,
    /// When a scan of this camera was last fused.
    last_scan_s: f64,
}

impl LabelVotes {
    /// Records one scan of one camera. `measurement` is the track's box in that scan, or `None` for a miss.
    ///
    /// ```text
    /// weight ← d weight + (1 − d) v        d = exp(−interval_s / τ)
    /// ```
    ///
    /// v is 1 for the label of `measurement`, or `REIDENTIFIED_VOTE_FACTOR` if it was re-identified, and 0 for the
    /// camera's other labels.
    pub fn record_vote(&mut self, camera_number: u16, measurement: Option<&Measurement>, interval_s: f64, now_s: f64) {
        let decay = (-interval_s / VOTE_TIME_CONSTANT_S).exp();
        let mut new_vote = measurement.map(|measurement| {
            let factor = if measurement.is_reidentified { REIDENTIFIED_VOTE_FACTOR } else { 1.0 };
            Vote { camera_number, label: measurement.get_label(), weight: factor * (1.0 - decay), last_scan_s: now_s }
        });
        for vote in self.0.iter_mut().filter(|vote| vote.camera_number == camera_number) {
            let increment = new_vote.take_if(|new| new.label.id == vote.label.id).map_or(0.0, |new| new.weight);
            vote.weight = vote.weight * decay + increment;
            vote.last_scan_s = now_s;
        }
        self.0.retain(|vote| vote.weight > MIN_VOTE_WEIGHT && now_s - vote.last_scan_s < VOTE_TIMEOUT_S);
        self.0.extend(new_vote);
    }

    pub fn transfer_to_label(&mut self, label: Label) {
        self.0.iter_mut().for_each(|vote| vote.label = label);
    }

    /// The total weight of each label: Σ over its votes of weight × (1 + `TIE_BREAK_WEIGHT` / camera number).
    pub fn sum_by_label<'a>(&self, current_label: Option<Label>, arena: &'a Arena) -> List<'a, (Label, f64)> {
        let mut totals = List::from_iter_in(current_label.map(|label| (label, 0.0)), arena);
        for vote in &self.0 {
            let weight = vote.weight * (1.0 + TIE_BREAK_WEIGHT / f64::from(vote.camera_number));
            match totals.iter_mut().find(|(label, _)| label.id == vote.label.id) {
                Some((_, total)) => *total += weight,
                None => totals.push((vote.label, weight)),
            }
        }
        if current_label.is_some() {
            totals[0].1 = totals[0].1.max(MIN_CURRENT_LABEL_WEIGHT);
        }
        totals
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::measure_person;

    fn collect_weights(votes: &LabelVotes) -> Vec<f64> {
        votes.sum_by_label(None, &Arena::new()).iter().map(|&(_, weight)| weight).collect()
    }

    #[test]
    fn vote_weight_follows_the_closed_form_at_any_frame_rate() {
        for frame_count in [1, 7, 70] {
            let (mut votes, interval_s) = (LabelVotes::default(), 0.7 / f64::from(frame_count));
            // Camera 2 votes for 0.7 s, which is 2 τ, and then misses the person for as long.
            let mut expected = 1.05 * (1.0 - (-2.0_f64).exp());
            for measurement in [Some(&measure_person(0.0, 10.0)), None] {
                (0..frame_count).for_each(|_| votes.record_vote(2, measurement, interval_s, 0.0));
                let weights = collect_weights(&votes);
                assert!(weights.len() == 1 && (weights[0] - expected).abs() < 1e-12, "{weights:?} {expected}");
                expected *= (-2.0_f64).exp();
            }
        }
    }

    #[test]
    fn votes_of_a_silent_camera_are_removed_after_the_timeout() {
        let mut votes = LabelVotes::default();
        votes.record_vote(2, Some(&measure_person(0.0, 10.0)), 0.1, 0.0);
        for (now_s, expected_count) in [(1.1, 1), (1.3, 0)] {
            votes.record_vote(1, None, 0.1, now_s);
            assert_eq!(collect_weights(&votes).len(), expected_count);
        }
    }
}

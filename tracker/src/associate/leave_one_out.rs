//! A hypothesis fitted to all scans but one, which is the basis for assigning that scan's boxes.

use super::hypothesis::{Hypothesis, HypothesisFit};
use crate::{
    probability::compute_logistic,
    sensor::scan::{PreparedScan, ScanAssociation},
};

/// Added to the gain of every assignment, in log-odds, because an unassigned box initiates a competing track.
const ASSIGNMENT_BIAS: f64 = 1.2;

pub(super) struct LeaveOneOutFit {
    pub hypothesis_index: usize,
    /// The fit to all other scans.
    pub fit: HypothesisFit,
    /// ln(r / (1 − r Pd)) + `ASSIGNMENT_BIAS`, where r is the existence probability given the other scans.
    base_gain: f64,
}

impl LeaveOneOutFit {
    /// Changes the association of `hypothesis` with `scans[scan_index]` to a miss. Returns `None` for a birth
    /// hypothesis that then has no boxes.
    pub fn detach_scan(
        hypothesis_index: usize,
        hypothesis: &mut Hypothesis,
        scans: &[PreparedScan],
        scan_index: usize,
        is_first_pass: bool,
    ) -> Option<Self> {
        let ScanAssociation { detectability, observation_index } = hypothesis.associations[scan_index];
        let log_miss_probability = detectability.get_miss_probability().ln();
        let fit = match observation_index {
            Some(_) => hypothesis.compute_fit(scans, &hypothesis.associations, Some(scan_index)),
            None => HypothesisFit {
                log_likelihood_ratio: hypothesis.fit.log_likelihood_ratio - log_miss_probability,
                ..hypothesis.fit
            },
        };
        hypothesis.associations[scan_index].observation_index = None;
        hypothesis.fit = HypothesisFit { log_likelihood_ratio: fit.log_likelihood_ratio + log_miss_probability, ..fit };
        // In the first pass the later scans are still unassigned, so their misses are removed from the evidence.
        let pending_miss_probability: f64 = hypothesis.associations[scan_index + 1..]
            .iter()
            .filter(|_| is_first_pass)
            .map(|association| association.detectability.get_miss_probability())
            .product();
        let existence_probability =
            compute_logistic(hypothesis.prior_log_odds + fit.log_likelihood_ratio - pending_miss_probability.ln());
        let base_gain = (existence_probability / (1.0 - existence_probability * detectability.detection_probability))
            .ln()
            + ASSIGNMENT_BIAS;
        (!hypothesis.is_empty_birth()).then_some(Self { hypothesis_index, fit, base_gain })
    }

    /// The log-odds of the detection that gives `extended_fit` against a miss, plus `ASSIGNMENT_BIAS`.
    pub fn compute_assignment_gain(&self, extended_fit: &HypothesisFit) -> f64 {
        self.base_gain + extended_fit.log_likelihood_ratio - self.fit.log_likelihood_ratio
    }
}

#[cfg(test)]
mod tests {
    use crossview_geometry::GroundPoint;

    use super::*;
    use crate::{
        arena::Arena,
        filter::kalman::GaussianState,
        fixtures::{build_camera, measure_person},
        sensor::{
            detection_probability::compute_detection_probability, model::SensorModel, occlusion::Occluders, scan::Scan,
        },
    };

    #[test]
    fn detached_fit_and_assignment_gain_match_refits_without_the_box() {
        let (arena, sensor) = (Arena::new(), SensorModel::new(&build_camera(1)));
        let scans = [measure_person(1.1, 10.1), measure_person(0.9, 10.0)].map(|measurement| {
            let scan = Scan { camera_number: 1, measurements: &[measurement], age_s: 0.0, interval_s: 0.1 };
            PreparedScan::new(&sensor, &scan, &arena)
        });
        let mut detectability = compute_detection_probability(&sensor, None, &Occluders::from_targets(&[], &arena));
        detectability.detection_probability = 0.6;
        let fit_hypothesis = |observation_indices: &[Option<usize>]| {
            let prior = GaussianState::from_position(GroundPoint { x: 1.0, y: 10.0 }, 0.3);
            let mut hypothesis = Hypothesis::new(Some(0), None, prior, -4.0, &arena);
            hypothesis.associations.extend(
                observation_indices
                    .iter()
                    .map(|&observation_index| ScanAssociation { detectability, observation_index }),
            );
            hypothesis.update_fit(&scans[..observation_indices.len()]);
            hypothesis
        };
        let first_scan_only = fit_hypothesis(&[Some(0)]);
        let (missed, detected) = (fit_hypothesis(&[Some(0), None]), fit_hypothesis(&[Some(0), Some(0)]));
        // With the box, the target exists. Without it, the target either exists and was missed, or does not exist.
        let expected_gain = detected.get_posterior_log_odds() - missed.get_posterior_log_odds().exp().ln_1p() + 1.2;

        for observation_index in [Some(0), None] {
            let mut hypothesis = fit_hypothesis(&[Some(0), observation_index]);
            let partial_fit = LeaveOneOutFit::detach_scan(0, &mut hypothesis, &scans, 1, false).unwrap();
            assert_eq!(partial_fit.fit.state.mean, first_scan_only.fit.state.mean);
            assert!((partial_fit.fit.log_likelihood_ratio - first_scan_only.fit.log_likelihood_ratio).abs() < 1e-9);
            assert_eq!(hypothesis.associations[1].observation_index, None);
            assert!((hypothesis.fit.log_likelihood_ratio - missed.fit.log_likelihood_ratio).abs() < 1e-9);
            assert!((partial_fit.compute_assignment_gain(&detected.fit) - expected_gain).abs() < 1e-9);
        }
    }
}

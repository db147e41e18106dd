//! An association hypothesis: one target, tracked or new, with at most one box from each scan.
//!
//! Its log-likelihood ratio compares "the target exists and produced these boxes" with "these boxes are clutter":
//!
//! ```text
//! ln Λ = Σ over detections (ln Pd + ln p(z | x) − ln λ + label term) + Σ over misses ln(1 − Pd)
//! ```
//!
//! Pd is the detection probability, p(z | x) the measurement likelihood and λ the clutter density.

use crossview_types::PersonId;

use crate::{
    arena::{Arena, List},
    filter::kalman::GaussianState,
    first_box,
    probability::compute_softplus,
    sensor::{
        clutter::compute_log_clutter_density,
        detection_probability::Detectability,
        edge::Edge,
        learning::AssociatedTarget,
        likelihood::update_with_edge,
        observation::Observation,
        scan::{PreparedScan, ScanAssociation},
    },
};

/// The label term of a box that its sender gave the hypothesis's id. A larger value would propagate label errors.
const LABEL_LOG_LIKELIHOOD_RATIO: f64 = 0.5;
/// The same for a camera with video, where mean shift on that person's appearance produced the box. It breaks ties.
const VIDEO_LABEL_LOG_LIKELIHOOD_RATIO: f64 = 2.0;
/// Below the nominal detection probability of any target that is wholly inside an image, even a fully occluded one.
const MIN_IN_VIEW_DETECTION_PROBABILITY: f64 = 0.2;
/// Logarithms are slow, so likelihoods are multiplied, and a logarithm is taken only when the product is below this.
const MIN_LIKELIHOOD_PRODUCT: f64 = 1e-200;

#[derive(Debug)]
pub(crate) struct Hypothesis<'a> {
    /// The index of the target's track, or `None` for a birth hypothesis.
    pub track_index: Option<usize>,
    pub id: Option<PersonId>,
    pub prior: GaussianState,
    /// The existence log-odds before this frame's scans.
    pub(super) prior_log_odds: f64,
    /// One per scan.
    pub associations: List<'a, ScanAssociation>,
    pub fit: HypothesisFit,
    /// False once no other hypothesis competes for the associated boxes.
    pub(super) is_ambiguous: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct HypothesisFit {
    /// The posterior given the associated boxes.
    pub state: GaussianState,
    /// ln Λ.
    pub log_likelihood_ratio: f64,
}

impl<'a> Hypothesis<'a> {
    pub fn new(
        track_index: Option<usize>,
        id: Option<PersonId>,
        prior: GaussianState,
        prior_log_odds: f64,
        arena: &'a Arena,
    ) -> Self {
        Self {
            track_index,
            id,
            prior,
            prior_log_odds,
            associations: List::new_in(arena),
            fit: HypothesisFit { state: prior, log_likelihood_ratio: 0.0 },
            is_ambiguous: true,
        }
    }

    pub(super) fn has_observations(&self) -> bool {
        self.associations.iter().any(|association| association.observation_index.is_some())
    }

    /// Whether this is a birth hypothesis that has lost all of its boxes.
    pub(super) fn is_empty_birth(&self) -> bool {
        self.track_index.is_none() && !self.has_observations()
    }

    /// Whether the target is undetected and outside every scan's image.
    pub fn is_out_of_view(&self) -> bool {
        self.associations.iter().all(|association| {
            association.observation_index.is_none()
                && association.detectability.nominal_detection_probability < MIN_IN_VIEW_DETECTION_PROBABILITY
        })
    }

    /// The existence log-odds after this frame's scans: the prior log-odds + ln Λ.
    pub fn get_posterior_log_odds(&self) -> f64 {
        self.prior_log_odds + self.fit.log_likelihood_ratio
    }

    /// Σ over misses −ln(1 − Pd) × (1 − visibility): the part of the miss penalty that occlusion accounts for.
    pub fn compute_occluded_miss_penalty(&self) -> f64 {
        self.associations
            .iter()
            .filter(|association| association.observation_index.is_none())
            .map(|miss| -miss.detectability.get_miss_probability().ln() * (1.0 - miss.detectability.visibility))
            .sum()
    }

    pub fn to_associated_target(&self) -> AssociatedTarget<'_> {
        AssociatedTarget {
            associations: &self.associations,
            fused_state: &self.fit.state,
            is_established: self.track_index.is_some() && self.prior_log_odds > 0.0,
        }
    }

    pub(super) fn update_fit(&mut self, scans: &[PreparedScan]) {
        self.fit = self.compute_fit(scans, &self.associations, None);
    }

    /// The posterior and ln Λ of this target under `associations`, omitting the scan at `excluded_scan_index`.
    pub(super) fn compute_fit(
        &self,
        scans: &[PreparedScan],
        associations: &[ScanAssociation],
        excluded_scan_index: Option<usize>,
    ) -> HypothesisFit {
        let iter_included_scans = || {
            let pairs = scans.iter().zip(associations).enumerate();
            pairs.filter(|&(scan_index, _)| Some(scan_index) != excluded_scan_index).map(|(_, pair)| pair)
        };
        let mut fit = HypothesisFit { state: self.prior, log_likelihood_ratio: 0.0 };
        let mut likelihood = 1.0;
        for (scan, association) in iter_included_scans() {
            match scan.get_observation(association) {
                Some(observation) => {
                    likelihood *= association.detectability.detection_probability;
                    fit.log_likelihood_ratio += self.compute_clutter_and_label_terms(scan, observation);
                }
                None => likelihood *= association.detectability.get_miss_probability(),
            }
        }
        for edge in Edge::ALL {
            for (scan, association) in iter_included_scans() {
                let Some(observation) = scan.get_observation(association) else { continue };
                likelihood *= update_with_edge(&mut fit.state, observation, edge, association.detectability.visibility);
                if likelihood < MIN_LIKELIHOOD_PRODUCT {
                    fit.log_likelihood_ratio += std::mem::replace(&mut likelihood, 1.0).ln();
                }
            }
        }
        fit.log_likelihood_ratio += likelihood.ln();
        fit
    }

    /// Adds the detection `observation` from `scan` to `fit`, which must omit that scan.
    pub(super) fn extend_fit(
        &self,
        fit: &HypothesisFit,
        scan: &PreparedScan,
        observation: &Observation,
        detectability: Detectability,
    ) -> HypothesisFit {
        let mut state = fit.state;
        let likelihood: f64 = Edge::ALL
            .iter()
            .map(|&edge| update_with_edge(&mut state, observation, edge, detectability.visibility))
            .product();
        let log_likelihood_ratio = fit.log_likelihood_ratio
            + self.compute_clutter_and_label_terms(scan, observation)
            + (likelihood * detectability.detection_probability).ln();
        HypothesisFit { state, log_likelihood_ratio }
    }

    /// −ln λ + label term: the terms of a detection in ln Λ that do not depend on the state.
    fn compute_clutter_and_label_terms(&self, scan: &PreparedScan, observation: &Observation) -> f64 {
        let measurement = &observation.measurement;
        let label_term = if first_box::is_first_box_sensor(&scan.sensor) {
            first_box::compute_label_log_likelihood_ratio(self.id, measurement.id)
        } else if self.id != Some(measurement.id) {
            0.0
        } else if scan.sensor.has_video {
            VIDEO_LABEL_LOG_LIKELIHOOD_RATIO
        } else {
            LABEL_LOG_LIKELIHOOD_RATIO
        };
        label_term - compute_log_clutter_density(measurement.score)
    }

    /// ln(1 + exp(prior log-odds + ln Λ)): the log of the factor that this target, with `fit`, contributes to the
    /// probability of the joint association.
    pub(super) fn compute_log_weight(&self, fit: &HypothesisFit) -> f64 {
        compute_softplus(self.prior_log_odds + fit.log_likelihood_ratio)
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use crossview_geometry::GroundPoint;
    use nalgebra::{Matrix4, Matrix4x5, Vector4};

    use super::*;
    use crate::{
        fixtures::{build_camera, measure_person},
        report::Measurement,
        sensor::{
            detection_probability::compute_detection_probability, model::SensorModel, occlusion::Occluders, scan::Scan,
        },
    };

    fn prepare_scan<'a>(sensor: &SensorModel, score: f64, arena: &'a Arena) -> PreparedScan<'a> {
        let measurements = &[Measurement { score, ..measure_person(1.1, 10.1) }];
        PreparedScan::new(sensor, &Scan { camera_number: 1, measurements, age_s: 0.0, interval_s: 0.1 }, arena)
    }

    /// A hypothesis at (1, 10), with Pd = 0.6 in each of `scans`.
    fn build_hypothesis<'a>(
        id: u64,
        scans: &[PreparedScan],
        observation_indices: &[Option<usize>],
        arena: &'a Arena,
    ) -> Hypothesis<'a> {
        let prior = GaussianState::from_position(GroundPoint { x: 1.0, y: 10.0 }, 0.3);
        let mut hypothesis = Hypothesis::new(Some(0), Some(PersonId(id)), prior, 2.0, arena);
        let mut detectability =
            compute_detection_probability(&scans[0].sensor, None, &Occluders::from_targets(&[], arena));
        detectability.detection_probability = 0.6;
        hypothesis.associations.extend(
            observation_indices.iter().map(|&observation_index| ScanAssociation { detectability, observation_index }),
        );
        hypothesis.update_fit(scans);
        hypothesis
    }

    #[test]
    fn fit_of_one_detection_matches_the_dense_gaussian_formula() {
        let arena = Arena::new();
        let scans = [prepare_scan(&SensorModel::new(&build_camera(1)), 0.9, &arena)];
        let Hypothesis { prior, fit, .. } = build_hypothesis(2, &scans, &[Some(0)], &arena);

        let edges = scans[0].observations[0].edges;
        let measurement_matrix = Matrix4x5::from_rows(&edges.map(|edge| edge.measurement_row.transpose()));
        let residual = Vector4::from(edges.map(|edge| edge.value)) - measurement_matrix * prior.mean;
        let innovation_covariance = measurement_matrix * prior.covariance * measurement_matrix.transpose()
            + Matrix4::from_diagonal(&edges.map(|edge| edge.variance).into());
        let weighted_residual = innovation_covariance.try_inverse().unwrap() * residual;
        let log_density = -0.5 * (residual.dot(&weighted_residual) + (TAU * innovation_covariance).determinant().ln());
        let expected = 0.6_f64.ln() + log_density - (-2.9 + 7.0 * 0.1);
        // The outlier and occlusion components take at most 3% of the mass of each edge, and 2% more of the bottom.
        assert!((-0.15..0.0).contains(&(fit.log_likelihood_ratio - expected)), "{fit:?} {expected}");
        let expected_mean = prior.mean + prior.covariance * measurement_matrix.transpose() * weighted_residual;
        assert!((fit.state.mean - expected_mean).amax() < 1e-9);
    }

    #[test]
    fn miss_adds_the_log_miss_probability() {
        let (arena, sensor) = (Arena::new(), SensorModel::new(&build_camera(1)));
        let scans = [prepare_scan(&sensor, 1.0, &arena), prepare_scan(&sensor, 1.0, &arena)];
        let hypothesis = build_hypothesis(2, &scans, &[None, None], &arena);
        assert!((hypothesis.get_posterior_log_odds() - (2.0 + 0.16_f64.ln())).abs() < 1e-12);
        assert_eq!(hypothesis.fit.state.mean, hypothesis.prior.mean);
    }

    #[test]
    fn extending_a_leave_one_out_fit_gives_the_full_fit() {
        let (arena, sensor) = (Arena::new(), SensorModel::new(&build_camera(1)));
        let scans = [prepare_scan(&sensor, 1.0, &arena), prepare_scan(&sensor, 0.7, &arena)];
        let hypothesis = build_hypothesis(1, &scans, &[None, Some(0)], &arena);
        let partial_fit = hypothesis.compute_fit(&scans, &hypothesis.associations, Some(1));
        let detectability = hypothesis.associations[1].detectability;
        let fit = hypothesis.extend_fit(&partial_fit, &scans[1], &scans[1].observations[0], detectability);
        assert!((fit.log_likelihood_ratio - hypothesis.fit.log_likelihood_ratio).abs() < 1e-12);
        assert_eq!(fit.state.mean, hypothesis.fit.state.mean);
    }

    #[test]
    fn matching_label_raises_the_log_likelihood_ratio_by_sensor_type() {
        for (has_detector, has_video, expected) in [(true, false, 0.5), (true, true, 2.0), (false, true, 24.0)] {
            let (arena, mut sensor) = (Arena::new(), SensorModel::new(&build_camera(1)));
            (sensor.has_detector, sensor.has_video) = (has_detector, has_video);
            let scans = [prepare_scan(&sensor, 1.0, &arena)];
            let [matching, other] =
                [1, 2].map(|id| build_hypothesis(id, &scans, &[Some(0)], &arena).fit.log_likelihood_ratio);
            assert!((matching - other - expected).abs() < 1e-9, "{matching} {other}");
        }
    }
}

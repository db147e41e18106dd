//! A scan: all measurements of one frame of one camera.

use super::{
    detection_probability::Detectability, model::SensorModel, observation::Observation, occlusion::ProjectedTarget,
};
use crate::{
    arena::{Arena, List},
    filter::kalman::GaussianState,
    report::Measurement,
};

/// Errors in boxes are correlated over this time, so all frames within it share the weight of one independent frame.
const ERROR_CORRELATION_TIME_S: f64 = 0.6;

pub(crate) struct Scan<'a> {
    pub camera_number: u16,
    pub measurements: &'a [Measurement],
    /// The capture time of this node's frame minus that of the scan.
    pub age_s: f64,
    /// The time since the same camera's previous frame.
    pub interval_s: f64,
}

/// A scan whose boxes have been converted to linear measurements, with the sensor model that converted them.
pub(crate) struct PreparedScan<'a> {
    pub sensor: SensorModel,
    pub observations: List<'a, Observation>,
    pub age_s: f64,
    pub interval_s: f64,
}

/// The association of one target with one scan: a detection or a miss.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ScanAssociation {
    pub detectability: Detectability,
    /// An index into the scan's `observations`, or `None` for a miss.
    pub observation_index: Option<usize>,
}

impl<'a> PreparedScan<'a> {
    pub fn new(sensor: &SensorModel, scan: &Scan, arena: &'a Arena) -> Self {
        let Scan { measurements, age_s, interval_s, .. } = *scan;
        let mut observations = List::with_capacity_in(measurements.len(), arena);
        observations
            .extend(measurements.iter().filter_map(|&measurement| Observation::new(measurement, sensor, age_s)));
        Self { sensor: sensor.clone(), observations, age_s, interval_s }
    }

    /// Returns `None` for a miss.
    pub fn get_observation(&self, association: &ScanAssociation) -> Option<&Observation> {
        association.observation_index.map(|index| &self.observations[index])
    }

    /// Projects `state` into the image, at the scan's capture time.
    pub fn project_target(&self, state: &GaussianState, occlusion_weight: f64) -> Option<ProjectedTarget> {
        ProjectedTarget::new(&self.sensor.camera_model, state, self.age_s, occlusion_weight)
    }
}

/// min(1, Δt / `ERROR_CORRELATION_TIME_S`): a frame's weight relative to an independent one, for Δt = `interval_s`.
pub(super) fn compute_evidence_weight(interval_s: f64) -> f64 {
    (interval_s / ERROR_CORRELATION_TIME_S).min(1.0)
}

/// The evidence weight at the mean frame interval of `scans`.
pub(crate) fn compute_joint_evidence_weight(scans: &[PreparedScan]) -> f64 {
    compute_evidence_weight(scans.iter().map(|scan| scan.interval_s).sum::<f64>() / scans.len().max(1) as f64)
}

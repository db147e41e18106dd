//! Online learning of the sensor models, by comparing each camera's boxes with those of the other cameras.

use crossview_geometry::select_median;

use super::{
    model::SensorModel,
    scan::{PreparedScan, ScanAssociation, compute_evidence_weight},
    set::SensorSet,
};
use crate::{
    arena::{Arena, CollectIn, List},
    filter::kalman::GaussianState,
};

/// The number of cameras that must detect a person before a residual can be attributed to one of them.
const MIN_ATTRIBUTION_CAMERA_COUNT: usize = 3;
/// Boxes with a lower score say nothing about the calibration, and are excluded from the agreement statistics.
const MIN_AGREEMENT_SCORE: f64 = 0.8;
/// A box counts towards `unmatched_fraction` only if the probability that all other cameras miss it is below this.
const MAX_JOINT_MISS_PROBABILITY: f64 = 0.1;
/// Upper bound on each residual added to `residual_m`, to limit outliers.
const MAX_RESIDUAL_M: f64 = 2.0;
/// A camera is an outlier if a statistic exceeds both its threshold and `OUTLIER_MEDIAN_RATIO` × its median.
const OUTLIER_RESIDUAL_M: f64 = 0.5;
const OUTLIER_UNMATCHED_FRACTION: f64 = 0.2;
const OUTLIER_MEDIAN_RATIO: f64 = 2.0;

/// The result of data association for one target.
pub(crate) struct AssociatedTarget<'a> {
    /// One per scan.
    pub associations: &'a [ScanAssociation],
    /// The posterior given all associated boxes.
    pub fused_state: &'a GaussianState,
    /// Whether the target had a track with an existence probability above 0.5 before this frame.
    pub is_established: bool,
}

/// Updates each camera's detection rates, bias, noise and agreement statistics from its newest scan in `scans`.
pub(crate) fn learn_sensor_models<'a>(
    sensors: &mut SensorSet,
    targets: impl Iterator<Item = AssociatedTarget<'a>> + Clone,
    scans: &[PreparedScan],
    arena: &Arena,
) {
    for sensor in sensors.get_models_mut() {
        if let Some(scan_index) = scans.iter().rposition(|scan| scan.sensor.camera_number == sensor.camera_number) {
            targets.clone().for_each(|target| learn_from_target(sensor, &target, scans, scan_index));
        }
    }
    flag_outlier_sensors(sensors.get_models_mut(), arena);
}

/// `scans[scan_index]` is the scan of `sensor`.
fn learn_from_target(sensor: &mut SensorModel, target: &AssociatedTarget, scans: &[PreparedScan], scan_index: usize) {
    let (scan, association) = (&scans[scan_index], &target.associations[scan_index]);
    let weight = compute_evidence_weight(scan.interval_s);
    let other_scans = scans
        .iter()
        .zip(target.associations)
        .filter(|(other, _)| other.sensor.camera_number != scan.sensor.camera_number);
    let other_positions =
        other_scans.clone().filter_map(|(other, association)| Some(other.get_observation(association)?.position));
    let other_count = other_positions.clone().count();
    let is_corroborated = target.is_established && other_count > 0;
    if is_corroborated {
        sensor.detection_rates.update_cell(
            association.detectability.cell_index,
            association.detectability.nominal_detection_probability,
            association.observation_index.is_some(),
            weight,
        );
    }
    let Some(observation) = scan.get_observation(association).filter(|observation| observation.is_untruncated()) else {
        return;
    };
    if is_corroborated && other_count + 1 >= MIN_ATTRIBUTION_CAMERA_COUNT {
        sensor.bias_and_noise.update_from_residuals(&observation.edges, target.fused_state, scan.interval_s);
    }
    if observation.measurement.score < MIN_AGREEMENT_SCORE {
        return;
    }
    let (agreement, position) = (&mut sensor.agreement, observation.position);
    let joint_miss_probability: f64 =
        other_scans.map(|(_, association)| association.detectability.get_miss_probability()).product();
    if joint_miss_probability < MAX_JOINT_MISS_PROBABILITY {
        agreement.unmatched_fraction.add_sample(f64::from(other_count == 0), weight);
    }
    if is_corroborated {
        let residual_m = position.compute_distance(target.fused_state.get_position());
        agreement.residual_m.add_sample(residual_m.min(MAX_RESIDUAL_M), weight);
        for other_position in other_positions {
            agreement.offset_m[0].add_sample(position.x - other_position.x, weight / other_count as f64);
            agreement.offset_m[1].add_sample(position.y - other_position.y, weight / other_count as f64);
        }
    }
}

fn flag_outlier_sensors(sensors: &mut [SensorModel], arena: &Arena) {
    let get_residual_m = |sensor: &SensorModel| sensor.agreement.residual_m.get_mean();
    let get_unmatched_fraction = |sensor: &SensorModel| sensor.agreement.unmatched_fraction.get_mean();
    let compute_threshold = |min_threshold: f64, get_statistic: fn(&SensorModel) -> f64| {
        let mut values: List<_> = sensors.iter().map(get_statistic).collect_in(arena);
        min_threshold.max(OUTLIER_MEDIAN_RATIO * select_median(&mut values).unwrap_or(0.0))
    };
    let max_residual_m = compute_threshold(OUTLIER_RESIDUAL_M, get_residual_m);
    let max_unmatched_fraction = compute_threshold(OUTLIER_UNMATCHED_FRACTION, get_unmatched_fraction);
    for sensor in sensors {
        sensor.is_outlier =
            get_residual_m(sensor) > max_residual_m || get_unmatched_fraction(sensor) > max_unmatched_fraction;
    }
}

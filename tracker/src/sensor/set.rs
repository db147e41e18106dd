//! The sensor models of this node's camera and of its neighbours.

use crossview_geometry::GroundPoint;

use super::{
    model::SensorModel,
    scan::{PreparedScan, Scan},
};
use crate::{
    arena::{Arena, List},
    config::CameraConfig,
};

/// The factor by which the latency estimate decays per frame.
const LATENCY_DECAY: f64 = 0.9;

pub(crate) struct SensorSet {
    /// This node's own camera is at index 0.
    models: Vec<SensorModel>,
    latency_s: f64,
}

impl SensorSet {
    pub fn new(own_camera: &CameraConfig) -> Self {
        Self { models: vec![SensorModel::new(own_camera)], latency_s: 0.0 }
    }

    /// Keeps the learned parameters of each neighbour whose number and calibration are unchanged.
    pub fn set_neighbours(&mut self, neighbours: &[CameraConfig]) {
        let previous_models = self.models.split_off(1);
        self.models.extend(neighbours.iter().map(|camera| {
            previous_models
                .iter()
                .find(|model| model.camera_number == camera.number && model.camera_model == camera.model)
                .map_or_else(|| SensorModel::new(camera), |model| model.with_config(camera))
        }));
    }

    pub fn get_own_model(&self) -> &SensorModel {
        &self.models[0]
    }

    /// This node's own camera is first.
    pub fn get_models(&self) -> &[SensorModel] {
        &self.models
    }

    pub(super) fn get_models_mut(&mut self) -> &mut [SensorModel] {
        &mut self.models
    }

    /// A decaying maximum of the age of the scans when they are fused. It is added to the tracks' timeouts, so that a
    /// person does not count as unobserved while their boxes are in transit.
    pub fn get_latency_s(&self) -> f64 {
        self.latency_s
    }

    /// Whether any camera's coverage contains `position`.
    pub fn is_position_covered(&self, position: GroundPoint) -> bool {
        self.models.iter().any(|model| model.coverage.contains(position))
    }

    /// Records that the camera `camera_number` has shared appearance samples, and therefore has video.
    pub fn record_samples_from(&mut self, camera_number: u16) {
        self.models.iter_mut().for_each(|model| model.has_video |= model.camera_number == camera_number);
    }

    /// Converts the `scans` of known cameras, in order of camera number, and updates the latency estimate.
    pub fn prepare_scans<'a>(&mut self, scans: &mut [Scan], arena: &'a Arena) -> List<'a, PreparedScan<'a>> {
        let max_age_s = scans.iter().map(|scan| scan.age_s).fold(0.0, f64::max);
        self.latency_s = max_age_s.max(LATENCY_DECAY * self.latency_s);
        // The same order on every node gives the same association.
        scans.sort_by_key(|scan| scan.camera_number);
        let mut prepared_scans = List::with_capacity_in(scans.len(), arena);
        prepared_scans.extend(scans.iter().filter_map(|scan| {
            let model = self.models.iter().find(|model| model.camera_number == scan.camera_number)?;
            Some(PreparedScan::new(model, scan, arena))
        }));
        prepared_scans
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::build_camera;

    #[test]
    fn reconfigured_neighbour_takes_its_new_name_and_detector_and_keeps_what_was_learned() {
        let mut sensors = SensorSet::new(&build_camera(1));
        sensors.set_neighbours(&[build_camera(2)]);
        sensors.record_samples_from(2);
        sensors.set_neighbours(&[CameraConfig { name: "hall".to_owned(), has_detector: false, ..build_camera(2) }]);
        let model = &sensors.get_models()[1];
        assert_eq!((&*model.get_diagnostics().camera_name, model.has_detector, model.has_video), ("hall", false, true));
    }
}

//! The calibration and the learned parameters of one camera whose measurements this node fuses.

use std::sync::Arc;

use crossview_geometry::{CameraModel, Coverage};

use super::{
    bias_and_noise::BiasAndNoiseModel,
    detection_rate::DetectionRateMap,
    diagnostics::{AgreementStatistics, SensorDiagnostics},
    edge::Edge,
};
use crate::config::CameraConfig;

/// Multiplies the variance of an outlier camera, whose errors are systematic and not the independent noise that the
/// model learns from them.
const OUTLIER_SENSOR_VARIANCE_FACTOR: f64 = 2.0;

/// Each prepared scan holds a clone, so cloning must not allocate.
#[derive(Clone, Debug)]
pub(crate) struct SensorModel {
    camera_name: Arc<str>,
    pub camera_number: u16,
    pub camera_model: CameraModel,
    pub(super) coverage: Arc<Coverage>,
    /// False for a camera in first-box mode.
    pub has_detector: bool,
    /// Whether the camera has shared appearance samples. It then has video, and its labels depend on appearance as well
    /// as on position.
    pub has_video: bool,
    pub(super) bias_and_noise: BiasAndNoiseModel,
    pub(super) detection_rates: DetectionRateMap,
    pub(super) agreement: AgreementStatistics,
    pub(super) is_outlier: bool,
}

impl SensorModel {
    pub fn new(camera: &CameraConfig) -> Self {
        Self {
            camera_name: camera.name.as_str().into(),
            camera_number: camera.number,
            camera_model: camera.model.clone(),
            coverage: camera.coverage.clone().into(),
            has_detector: camera.has_detector,
            has_video: false,
            bias_and_noise: BiasAndNoiseModel::default(),
            detection_rates: DetectionRateMap::default(),
            agreement: AgreementStatistics::default(),
            is_outlier: false,
        }
    }

    /// Returns a model of `camera` with the parameters that `self` has learned.
    pub(super) fn with_config(&self, camera: &CameraConfig) -> Self {
        Self { camera_name: camera.name.as_str().into(), has_detector: camera.has_detector, ..self.clone() }
    }

    pub(super) fn get_edge_variance(&self, edge: Edge) -> f64 {
        self.bias_and_noise.get_variance(edge) * if self.is_outlier { OUTLIER_SENSOR_VARIANCE_FACTOR } else { 1.0 }
    }

    pub fn get_diagnostics(&self) -> SensorDiagnostics {
        SensorDiagnostics {
            camera_name: self.camera_name.clone(),
            offset_m: self.agreement.offset_m.map(|offset| offset.get_mean()),
            mean_residual_m: self.agreement.residual_m.get_mean(),
            unmatched_fraction: self.agreement.unmatched_fraction.get_mean(),
            is_outlier: self.is_outlier,
        }
    }
}

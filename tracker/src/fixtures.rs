//! Cameras and measurements for unit tests.

use crossview_geometry::{CameraModel, GroundPoint, PERSON_HEIGHT_M, PixelBox, compute_expected_box};
use crossview_types::PersonId;
use nalgebra::matrix;

use crate::{config::CameraConfig, report::Measurement};

/// A level camera 3 m above the origin with its optical axis along y: 1280 × 720 pixels, focal length 800 pixels.
pub(crate) fn build_camera(number: u16) -> CameraConfig {
    let projection = matrix![800.0, 640.0, 0.0, 0.0; 0.0, 360.0, -800.0, 2400.0; 0.0, 1.0, 0.0, 0.0];
    let model = CameraModel::new([1280, 720], projection, None).unwrap();
    let coverage = model.compute_coverage();
    CameraConfig { name: format!("camera-{number}"), number, model, coverage, fps: None, has_detector: true }
}

/// A measurement of `bounds` with id 1 and score 1.
pub(crate) fn build_measurement(bounds: PixelBox) -> Measurement {
    Measurement { id: PersonId(1), allocated_s: 0.0, bounds, score: 1.0, is_reidentified: false }
}

/// The noise-free measurement, by the camera of [`build_camera`], of a person of mean height at (`x`, `y`).
pub(crate) fn measure_person(x: f64, y: f64) -> Measurement {
    build_measurement(compute_expected_box(&build_camera(1).model, GroundPoint { x, y }, PERSON_HEIGHT_M).unwrap())
}

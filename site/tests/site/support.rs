//! Test cameras and assertions.

use std::fmt::{Debug, Display};

use crossview_geometry::{CameraModel, GroundPoint, Pixel};
use crossview_site::{Calibration, ControlPoint};
use nalgebra::{Rotation3, UnitQuaternion, Vector3};
use proptest::test_runner::{Config, RngSeed};

pub fn build_proptest_config() -> Config {
    Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// A 1280×720 camera at `centre`, rotated anticlockwise from the y axis by `yaw_deg` and tilted down by `tilt_deg`.
pub fn build_calibration(centre: [f64; 3], yaw_deg: f64, tilt_deg: f64, focal_length_px: f64) -> Calibration {
    let rotation = Rotation3::from_axis_angle(&Vector3::x_axis(), (90.0 + tilt_deg).to_radians())
        * Rotation3::from_axis_angle(&Vector3::z_axis(), -yaw_deg.to_radians());
    Calibration {
        image_size: [1280, 720],
        camera_matrix: Some([[focal_length_px, 0.0, 640.0], [0.0, focal_length_px, 360.0], [0.0, 0.0, 1.0]]),
        rvec: Some(UnitQuaternion::from(rotation).scaled_axis().into()),
        tvec: Some((rotation * -Vector3::from(centre)).into()),
        ..Calibration::default()
    }
}

pub fn build_reference_calibration() -> Calibration {
    build_calibration([1.0, -6.0, 3.0], 10.0, 25.0, 900.0)
}

/// Seven widely spaced control points. The first four are the vertices of a quadrilateral, in order.
pub fn generate_control_points(model: &CameraModel) -> Vec<ControlPoint> {
    let pixels = [
        [200.0, 650.0],
        [1100.0, 690.0],
        [950.0, 380.0],
        [300.0, 360.0],
        [700.0, 560.0],
        [90.0, 480.0],
        [1200.0, 470.0],
    ];
    pixels
        .map(|[x, y]| ControlPoint { pixel: [x, y], ground: model.back_project_pixel(Pixel { x, y }).unwrap().into() })
        .to_vec()
}

pub fn build_calibration_from_points(points: &[ControlPoint]) -> Calibration {
    Calibration { image_size: [1280, 720], points: Some(points.to_vec()), ..Calibration::default() }
}

/// The largest distance between two models' projections of the feet and heads of people at the control points of
/// `expected`. `transform` maps ground positions to the coordinates of `actual`.
pub fn compute_max_distance_px(
    expected: &CameraModel,
    actual: &CameraModel,
    transform: impl Fn([f64; 2]) -> [f64; 2],
) -> f64 {
    let compute_distance_px = |point: &ControlPoint, height_m: f64| {
        let expected_pixel = expected.project_point(point.ground.into(), height_m).unwrap();
        let actual_pixel = actual.project_point(GroundPoint::from(transform(point.ground)), height_m).unwrap();
        (expected_pixel.x - actual_pixel.x).hypot(expected_pixel.y - actual_pixel.y)
    };
    generate_control_points(expected)
        .iter()
        .flat_map(|point| [compute_distance_px(point, 0.0), compute_distance_px(point, 1.7)])
        .fold(0.0, f64::max)
}

#[track_caller]
pub fn assert_error_contains<T: Debug, E: Display>(result: Result<T, E>, expected_text: &str) {
    let message = result.expect_err(expected_text).to_string();
    assert!(message.contains(expected_text), "{message}");
}

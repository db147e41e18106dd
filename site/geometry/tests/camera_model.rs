//! Projection, back-projection and coverage of cameras with known poses.

use crossview_geometry::{CameraModel, LensDistortion, Pixel};
use nalgebra::{Matrix3, Rotation3, Vector3};
use proptest::{prelude::*, test_runner::RngSeed};

/// A 1280×720 camera at `centre`, rotated anticlockwise from the y axis by `yaw_deg` and tilted down by `tilt_deg`.
/// `distortion` is k1, k2, p1, p2.
fn build_camera(
    centre: [f64; 3],
    yaw_deg: f64,
    tilt_deg: f64,
    focal_length_px: f64,
    distortion: Option<[f64; 4]>,
) -> CameraModel {
    let rotation = Rotation3::from_axis_angle(&Vector3::x_axis(), (90.0 + tilt_deg).to_radians())
        * Rotation3::from_axis_angle(&Vector3::z_axis(), -yaw_deg.to_radians());
    let mut extrinsics = rotation.matrix().insert_column(3, 0.0);
    extrinsics.set_column(3, &(rotation * -Vector3::from(centre)));
    let camera_matrix = Matrix3::new(focal_length_px, 0.0, 640.0, 0.0, focal_length_px, 360.0, 0.0, 0.0, 1.0);
    let distortion = distortion.map(|leading_coefficients| {
        let mut coefficients = [0.0; 12];
        coefficients[..4].copy_from_slice(&leading_coefficients);
        LensDistortion::new(&camera_matrix, coefficients)
    });
    CameraModel::new([1280, 720], camera_matrix * extrinsics, distortion).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn back_projection_with_distortion_round_trips_or_returns_none(
        centre in [-500.0..500.0, -500.0..500.0, 2.5..9.0],
        yaw_deg in -180.0..180.0,
        tilt_deg in 15.0..75.0,
        focal_length_px in 500.0..2000.0,
        distortion in [-0.6..0.3, -0.2..0.2, -0.01..0.01, -0.01..0.01],
        x in 0.0..1280.0,
        y in 0.0..720.0,
    ) {
        let camera = build_camera(centre, yaw_deg, tilt_deg, focal_length_px, Some(distortion));
        prop_assert!(!camera.compute_coverage().get_floor_polygon().0.is_empty());
        if let Some(position) = camera.back_project_pixel(Pixel { x, y }) {
            let reprojected = camera.project_point(position, 0.0).unwrap();
            prop_assert!((reprojected.x - x).hypot(reprojected.y - y) < 1e-3);
        }
    }
}

#[test]
fn points_above_the_horizon_or_behind_the_camera_return_none() {
    let camera = build_camera([0.0, 0.0, 2.0], 0.0, 5.0, 900.0, None);
    assert_eq!(camera.back_project_pixel(Pixel { x: 640.0, y: 100.0 }), None);
    assert_eq!(camera.project_point([0.0, -3.0].into(), 0.0), None);
}

#[test]
fn coverage_excludes_positions_at_which_a_person_is_too_small() {
    let coverage = build_camera([0.0, 0.0, 2.0], 0.0, 5.0, 900.0, None).compute_coverage();
    // A person is 720 / 24 = 30 px tall at a depth of 900 px × 1.75 m / 30 px = 52.5 m. The waist, 1.125 m below the
    // camera, has that depth at y = (52.5 m − 1.125 m × sin 5°) / cos 5° = 52.602 m.
    assert!(coverage.contains([0.0, 52.59].into()));
    assert!(!coverage.contains([0.0, 52.61].into()));
}

//! Conversion of each calibration form to a camera model.

use crossview_geometry::{CameraModel, Pixel};
use crossview_site::{Calibration, ControlPoint, LengthUnit};
use nalgebra::Matrix3;
use proptest::prelude::*;

use crate::support::{
    assert_error_contains, build_calibration, build_calibration_from_points, build_proptest_config,
    build_reference_calibration, compute_max_distance_px, generate_control_points,
};

fn build_empty_calibration() -> Calibration {
    Calibration { image_size: [1280, 720], ..Calibration::default() }
}

/// `model` as a projection matrix, a homography in each direction, and control points. The matrices are multiplied by
/// `scale`, and the ground axes by `x` and `y`.
fn convert_to_other_forms(model: &CameraModel, scale: f64, [x, y]: [f64; 2]) -> [Calibration; 4] {
    let mut projection = model.get_projection_matrix() * scale;
    for (column, factor) in [x, y, x.abs()].into_iter().enumerate() {
        projection.column_mut(column).unscale_mut(factor);
    }
    let ground_to_image: Matrix3<f64> = projection.remove_column(2);
    let scale_point =
        |point: &ControlPoint| ControlPoint { ground: [point.ground[0] * x, point.ground[1] * y], ..*point };
    [
        Calibration { projection: Some(projection.transpose().into()), ..build_empty_calibration() },
        Calibration {
            homography: Some(ground_to_image.try_inverse().unwrap().transpose().into()),
            ..build_empty_calibration()
        },
        Calibration {
            homography: Some(ground_to_image.transpose().into()),
            inverted: Some(true),
            ..build_empty_calibration()
        },
        build_calibration_from_points(&generate_control_points(model).iter().map(scale_point).collect::<Vec<_>>()),
    ]
}

fn generate_cameras() -> impl Strategy<Value = Calibration> {
    ([-500.0..500.0, -500.0..500.0, 2.5..9.0], -180.0..180.0, 15.0..75.0, 500.0..2000.0).prop_map(
        |(centre, yaw_deg, tilt_deg, focal_length_px)| build_calibration(centre, yaw_deg, tilt_deg, focal_length_px),
    )
}

proptest! {
    #![proptest_config(build_proptest_config())]

    #[test]
    fn all_forms_give_the_same_model_in_either_handedness(
        camera in generate_cameras(),
        is_left_handed: bool,
        is_negated: bool,
    ) {
        let model = camera.build_camera_model().unwrap();
        let (y, scale) = (if is_left_handed { -1.0 } else { 1.0 }, if is_negated { -0.003 } else { 40.0 });
        for form in convert_to_other_forms(&model, scale, [1.0, y]) {
            let actual = form.build_camera_model().unwrap();
            let distance_px = compute_max_distance_px(&model, &actual, |position| [position[0], y * position[1]]);
            prop_assert!(distance_px < 0.01, "{form:?}");
            prop_assert!((actual.get_height_m() - model.get_height_m()).abs() < 1e-3);
            prop_assert_eq!(actual.is_right_handed(), !is_left_handed);
        }
    }

    #[test]
    fn arbitrary_values_give_finite_coverage_or_an_error(
        values in prop::array::uniform12(prop_oneof![any::<f64>(), -9.0..9.0, Just(f64::NAN)]),
        form in 0..3,
    ) {
        let [a, b, c, d, e, f, g, h, i, j, k, l] = values;
        let valid_points = generate_control_points(&build_reference_calibration().build_camera_model().unwrap());
        let points = [[a, b], [c, d], [e, f], [g, h]].into_iter().zip(valid_points);
        let points: Vec<_> = points.map(|(ground, point)| ControlPoint { ground, ..point }).collect();
        let empty = build_empty_calibration();
        let calibration = match form {
            0 => Calibration { projection: Some([[a, b, c, d], [e, f, g, h], [i, j, k, l]]), ..empty },
            1 => Calibration { homography: Some([[a, b, c], [d, e, f], [g, h, i]]), ..empty },
            _ => build_calibration_from_points(&points),
        };
        if let Ok(model) = calibration.build_camera_model() {
            let coverage = model.compute_coverage();
            prop_assert!(coverage.get_floor_polygon().0.iter().all(|vertex| (vertex.x + vertex.y).is_finite()));
        }
    }
}

#[test]
fn millimetres_are_diagnosed_in_every_form_and_accepted_if_declared() {
    let model = build_reference_calibration().build_camera_model().unwrap();
    let with_extrinsics = Calibration {
        tvec: build_reference_calibration().tvec.map(|tvec| tvec.map(|length| 1000.0 * length)),
        ..build_reference_calibration()
    };
    for form in convert_to_other_forms(&model, 1.0, [1000.0; 2]).into_iter().chain([with_extrinsics]) {
        assert_error_contains(form.build_camera_model(), "millimetres");
        let declared = Calibration { units: Some(LengthUnit::Mm), ..form }.build_camera_model().unwrap();
        assert!(compute_max_distance_px(&model, &declared, |position| position) < 0.01);
    }
    assert_error_contains(convert_to_other_forms(&model, 1.0, [100.0; 2])[3].build_camera_model(), "centimetres");
}

#[test]
fn undeclared_inverse_homography_is_diagnosed() {
    let [_, _, inverted_homography, _] =
        convert_to_other_forms(&build_reference_calibration().build_camera_model().unwrap(), 1.0, [1.0; 2]);
    assert_error_contains(
        Calibration { inverted: None, ..inverted_homography }.build_camera_model(),
        "inverted = true",
    );
}

#[test]
fn control_points_are_undistorted_with_the_given_coefficients() {
    let wide_angle = Calibration { distortion: Some(vec![-0.3, 0.1, 0.0, 0.0]), ..build_reference_calibration() };
    let model = wide_angle.build_camera_model().unwrap();
    let fitted = Calibration { rvec: None, tvec: None, points: Some(generate_control_points(&model)), ..wide_angle }
        .build_camera_model()
        .unwrap();
    assert!(compute_max_distance_px(&model, &fitted, |position| position) < 0.01);
}

#[test]
fn overhead_camera_fit_preserves_ground_positions() {
    let model = build_calibration([2.0, 3.0, 5.0], 30.0, 90.0, 700.0).build_camera_model().unwrap();
    let fitted = build_calibration_from_points(&generate_control_points(&model)).build_camera_model().unwrap();
    let corner = Pixel { x: 5.0, y: 5.0 };
    assert!(
        fitted.back_project_pixel(corner).unwrap().compute_distance(model.back_project_pixel(corner).unwrap()) < 1e-6
    );
    assert!(fitted.get_ground_position().compute_distance(model.get_ground_position()) < 1e-3);
}

#[test]
fn malformed_calibration_errors_name_the_cause() {
    let singular = Some([[1.0, 2.0, 3.0], [2.0, 4.0, 6.0], [0.0, 0.0, 1.0]]);
    let transposed = Some([[900.0, 0.0, 0.0], [0.0, 900.0, 0.0], [640.0, 360.0, 1.0]]);
    for (calibration, expected_text) in [
        (build_empty_calibration(), "crossview calibrate"),
        (Calibration { homography: singular, ..build_empty_calibration() }, "homography is singular"),
        (Calibration { homography: singular, ..build_reference_calibration() }, "exactly one"),
        (Calibration { tvec: None, ..build_reference_calibration() }, "exactly one"),
        (Calibration { image_size: [0, 0], ..build_reference_calibration() }, "image_size"),
        (Calibration { camera_matrix: transposed, ..build_reference_calibration() }, "transpose"),
        (Calibration { distortion: Some(vec![0.1; 3]), ..build_reference_calibration() }, "distortion has 3"),
        (Calibration { rvec: Some([f64::NAN; 3]), ..build_reference_calibration() }, "rvec"),
        (build_calibration([0.0, 0.0, 3.0], 0.0, -40.0, 900.0), "no floor"),
        (build_calibration([0.0, 0.0, 0.003], 0.0, 20.0, 900.0), "above the floor"),
    ] {
        assert_error_contains(calibration.build_camera_model(), expected_text);
    }
}

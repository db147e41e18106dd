//! Diagnosis of input errors in control points.

use crossview_site::{Calibration, ControlPoint};
use proptest::prelude::*;

use crate::support::{
    assert_error_contains, build_calibration, build_calibration_from_points, build_proptest_config,
    build_reference_calibration, generate_control_points,
};

fn build_valid_points() -> Vec<ControlPoint> {
    generate_control_points(&build_reference_calibration().build_camera_model().unwrap())
}

fn modify_points(modify: impl Fn(&mut Vec<ControlPoint>)) -> Calibration {
    let mut points = build_valid_points();
    modify(&mut points);
    build_calibration_from_points(&points)
}

fn swap_ground_positions(points: &mut [ControlPoint], a: usize, b: usize) {
    (points[a].ground, points[b].ground) = (points[b].ground, points[a].ground);
}

#[test]
fn any_swapped_pair_is_identified() {
    for point_count in 5..=7 {
        for (a, b) in (0..point_count).flat_map(|a| (a + 1..point_count).map(move |b| (a, b))) {
            let mut points = build_valid_points()[..point_count].to_vec();
            swap_ground_positions(&mut points, a, b);
            assert_error_contains(
                build_calibration_from_points(&points).build_camera_model(),
                &format!("{} and {}", a + 1, b + 1),
            );
        }
    }
}

#[test]
fn swap_among_four_points_reports_both_candidate_pairs() {
    let mut points = build_valid_points()[..4].to_vec();
    swap_ground_positions(&mut points, 0, 1);
    assert_error_contains(
        build_calibration_from_points(&points).build_camera_model(),
        "points 1 and 2, or 3 and 4 appear to be swapped",
    );
}

#[test]
fn single_point_errors_identify_the_point() {
    let convert_to_millimetres = |point: &mut ControlPoint| point.ground = point.ground.map(|length| 1000.0 * length);
    assert_error_contains(
        modify_points(|points| convert_to_millimetres(&mut points[2])).build_camera_model(),
        "point 3, at",
    );
    assert_error_contains(
        modify_points(|points| points[2].ground.reverse()).build_camera_model(),
        "point 3 appears to have its ground x and y",
    );
    assert_error_contains(modify_points(|points| points[4].ground[0] += 1.0).build_camera_model(), "point 5 is");
    assert_error_contains(
        modify_points(|points| points[1].pixel[0] = 1900.0).build_camera_model(),
        "point 2 is at pixel",
    );
    assert_error_contains(modify_points(|points| points.truncate(3)).build_camera_model(), "there are 3 points");
}

#[test]
fn nearly_collinear_points_are_identified() {
    let model = build_reference_calibration().build_camera_model().unwrap();
    let project_point = |ground: [f64; 2]| {
        let pixel = model.project_point(ground.into(), 0.0).unwrap();
        ControlPoint { pixel: [pixel.x.round(), pixel.y.round()], ground }
    };
    let three_collinear = [[-1.0, -1.0], [2.0, 0.0], [0.0, 1.02], [1.0, 3.0]];
    assert_error_contains(
        build_calibration_from_points(&three_collinear.map(project_point)).build_camera_model(),
        "points 1, 3, 4 are collinear",
    );
    let all_collinear = [[0.0, -1.0], [0.0, 0.0], [0.0, 1.0], [0.0, 2.0], [0.0, 4.0]];
    assert_error_contains(
        build_calibration_from_points(&all_collinear.map(project_point)).build_camera_model(),
        "points 1, 2, 3, 4, 5 are collinear",
    );
    assert_error_contains(
        build_calibration_from_points(&[project_point([0.0, 0.0]); 4]).build_camera_model(),
        "are collinear",
    );
}

proptest! {
    #![proptest_config(build_proptest_config())]

    #[test]
    fn noisy_points_from_a_wide_angle_lens_are_accepted(
        tilt_deg in 15.0..80.0,
        k1 in -0.2..0.0,
        point_count in 4..=7_usize,
        noise_px in prop::array::uniform7([-3.0..3.0, -3.0..3.0]),
    ) {
        let camera = build_calibration([0.0, 0.0, 3.0], 20.0, tilt_deg, 900.0);
        let wide_angle = Calibration { distortion: Some(vec![k1, 0.05, 0.0, 0.0]), ..camera };
        let mut points = generate_control_points(&wide_angle.build_camera_model().unwrap());
        for (point, [x, y]) in points.iter_mut().zip(noise_px) {
            point.pixel = [point.pixel[0] + x, point.pixel[1] + y];
        }
        let result = build_calibration_from_points(&points[..point_count]).build_camera_model();
        prop_assert!(result.is_ok(), "{result:?}");
    }
}

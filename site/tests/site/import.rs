//! Import of `calibration.file`. Files that OpenCV itself writes are tested in the vision crate.

use std::fs;

use crossview_geometry::{CameraModel, Pixel};
use crossview_site::{Calibration, SiteError, file::SiteFile};
use nalgebra::{Rotation3, Vector2, Vector3};

use crate::support::{
    assert_error_contains, build_reference_calibration, compute_max_distance_px, generate_control_points,
};

/// Loads a calibration table with `keys` from a directory that contains `files`, named `a`, `b` and so on.
fn load_camera_model(keys: &str, files: &[&str]) -> Result<CameraModel, SiteError> {
    let directory = tempfile::tempdir().unwrap();
    for (name, text) in ('a'..).zip(files) {
        fs::write(directory.path().join(name.to_string()), text).unwrap();
    }
    SiteFile::parse(&format!("[[camera]]\nname = 'porch'\n[camera.calibration]\n{keys}"), directory.path())?.cameras[0]
        .build_camera_model()
}

#[track_caller]
fn assert_matches_reference(model: Result<CameraModel, SiteError>) {
    assert!(
        compute_max_distance_px(
            &build_reference_calibration().build_camera_model().unwrap(),
            &model.unwrap(),
            |position| position
        ) < 0.01
    );
}

#[test]
fn plain_matrices_are_imported_with_any_separator() {
    let projection = *build_reference_calibration().build_camera_model().unwrap().get_projection_matrix();
    let homography: [[f64; 3]; 3] = projection.remove_column(2).try_inverse().unwrap().transpose().into();
    let projection: [[f64; 4]; 3] = projection.transpose().into();
    for text in [
        format!("{projection:?}"),
        format!(
            "\u{feff}# note: from the survey\r\n{}\r\n",
            homography.map(|[a, b, c]| format!("{a:e}\t{b} {c}")).join("\r\n")
        ),
        homography.map(|[a, b, c]| format!("{a};{b};{c}")).join("\n"),
    ] {
        assert_matches_reference(load_camera_model("file = 'a'\nimage_size = [1280, 720]", &[&text]));
        assert_error_contains(load_camera_model("file = 'a'", &[&text]), "image_size");
    }
}

#[test]
fn intrinsics_and_extrinsics_from_two_files_are_merged_and_rescaled() {
    let intrinsics_text = "image_width: 640\nimage_height: 360\n\
        camera_matrix:\n  rows: 3\n  data: [450, 0, 320, 0, 450, 180, 0, 0, 1]\n\
        distortion_model: plumb_bob\nprojection_matrix:\n  data: [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0]";
    let Calibration { rvec: Some([a, b, c]), tvec: Some(tvec), .. } = build_reference_calibration() else {
        unreachable!()
    };
    let [x, y, z] = tvec.map(|length| 100.0 * length);
    let extrinsics_text = format!("<opencv_storage><rvec>{a} {b} {c}</rvec><tvec>{x} {y} {z}</tvec></opencv_storage>");
    assert_matches_reference(load_camera_model(
        "file = ['a', 'b']\nunits = 'cm'\nimage_size = [1280, 720]",
        &[intrinsics_text, &extrinsics_text],
    ));
    assert_error_contains(
        load_camera_model("file = 'a'\nimage_size = [640, 480]", &[intrinsics_text]),
        "640×360 image, and image_size is 640×480",
    );
    assert_error_contains(load_camera_model("file = 'a'", &[intrinsics_text]), "crossview calibrate");
    assert_error_contains(
        load_camera_model("file = 'a'", &[&intrinsics_text.replace("plumb_bob", "equidistant")]),
        "fisheye",
    );

    let points = generate_control_points(&build_reference_calibration().build_camera_model().unwrap());
    let points_text: String =
        points.iter().map(|point| format!("{{pixel = {:?}, ground = {:?}}},", point.pixel, point.ground)).collect();
    assert_matches_reference(load_camera_model(
        &format!("file = 'a'\nimage_size = [1280, 720]\npoints = [{points_text}]"),
        &[intrinsics_text],
    ));
}

#[test]
fn imported_tsai_model_satisfies_the_tsai_equations() {
    let (focal, kappa, pitch, cx, cy, sx) = (4.1, 0.018, 0.00465, 500.0, 220.0, 1.05);
    let text = format!(
        r#"<?xml version="1.0" encoding="UTF-8"?><Camera name="porch">
        <Geometry width="720" height="576" dpx="{pitch}" dpy"{pitch}"/>
        <Intrinsic focal="{focal}" kappa1="{kappa}" cx="{cx}" cy="{cy}" sx="{sx}"/>
        <Extrinsic tx="-900" ty="700" tz="9000" rx="2.1" ry="-0.4" rz="-0.2"/></Camera>"#
    );
    let model = load_camera_model("file = 'a'", &[&text]).unwrap();
    let build_rotation = |axis, angle| Rotation3::from_axis_angle(&axis, angle);
    let rotation = build_rotation(Vector3::z_axis(), -0.2)
        * build_rotation(Vector3::y_axis(), -0.4)
        * build_rotation(Vector3::x_axis(), 2.1);
    for (x, y) in [(1.0, 575.0), (719.0, 575.0), (360.0, 300.0), (1.0, 200.0)] {
        let position = model.back_project_pixel(Pixel { x, y }).unwrap();
        let in_camera_frame =
            rotation * Vector3::new(position.x, position.y, 0.0) * 1000.0 + Vector3::new(-900.0, 700.0, 9000.0);
        let distorted = Vector2::new(pitch * (x - cx) / sx, pitch * (y - cy));
        let undistorted = distorted * (1.0 + kappa * distorted.norm_squared());
        assert!((undistorted - in_camera_frame.xy() * focal / in_camera_frame.z).norm() < 0.01 * pitch);
    }
    let stretched = load_camera_model("file = 'a'\nimage_size = [768, 576]", &[&text]).unwrap();
    assert!((stretched.get_focal_length_px() / model.get_focal_length_px() - 768.0 / 720.0).abs() < 1e-9);
}

#[test]
fn import_error_names_the_camera_file_and_cause() {
    assert_error_contains(load_camera_model("file = 'missing.yml'", &[]), "camera \"porch\": calibration: ");
    assert_error_contains(load_camera_model("file = 'missing.yml'", &[]), "missing.yml");
    for (text, expected_text) in [
        ("1 2 3 4 5 6 7 8", "8 numbers"),
        ("1 2 three", "three is not a number"),
        ("colour: red", "none of camera_matrix"),
        ("camera_matrix: [1, 2]", "2 values"),
        ("<Camera><Extrinsic tx=\"1\"/></Camera>", "width is missing"),
    ] {
        assert_error_contains(load_camera_model("file = 'a'", &[text]), expected_text);
    }
    assert_error_contains(load_camera_model("file = 'a'\nrvec = [1, 0, 0]", &["rvec: [2, 0, 0]"]), "keep one");
}

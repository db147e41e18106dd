//! Compares the camera model and the calibration importer with OpenCV.

use crossview_geometry::Pixel;
use crossview_site::{Calibration, CalibrationFiles};
use opencv::{
    calib3d,
    core::{FileStorage, FileStorage_Mode, Mat, Point2d, Point3d, TermCriteria, Vector, no_array},
    prelude::*,
};

const CAMERA_MATRIX: [[f64; 3]; 3] = [[820.0, 0.0, 610.0], [0.0, 790.0, 375.0], [0.0, 0.0, 1.0]];
const RVEC: [f64; 3] = [1.9, -0.6, 0.35];
const TVEC: [f64; 3] = [-0.4, 0.8, 7.0];
const DISTORTION: [f64; 14] =
    [-0.21, 0.06, 0.002, -0.001, -0.004, 0.03, 0.01, 0.002, 0.001, -0.0004, 0.0007, 0.0002, 0.0, 0.0];

fn create_calibration(distortion: &[f64]) -> Calibration {
    Calibration {
        image_size: [1280, 720],
        camera_matrix: Some(CAMERA_MATRIX),
        distortion: Some(distortion.to_vec()),
        rvec: Some(RVEC),
        tvec: Some(TVEC),
        ..Calibration::default()
    }
}

fn create_row(values: &[f64]) -> Mat {
    Mat::from_slice_2d(&[values]).unwrap()
}

fn create_camera_matrix() -> Mat {
    Mat::from_slice_2d(&CAMERA_MATRIX).unwrap()
}

fn project_with_opencv(point: Point3d, rvec: [f64; 3], tvec: [f64; 3], distortion: &[f64]) -> Point2d {
    let (points, mut pixels) = (Vector::from_slice(&[point]), Vector::<Point2d>::new());
    calib3d::project_points_def(
        &points,
        &create_row(&rvec),
        &create_row(&tvec),
        &create_camera_matrix(),
        &create_row(distortion),
        &mut pixels,
    )
    .unwrap();
    pixels.get(0).unwrap()
}

fn iter_pixel_grid() -> impl Iterator<Item = Pixel> {
    (0..=16).flat_map(|x| (0..=9).map(move |y| Pixel { x: f64::from(80 * x), y: f64::from(80 * y) }))
}

#[test]
fn projections_agree_with_opencv_for_every_lens_model() {
    for coefficient_count in [4, 5, 8, 12, 14] {
        let model = create_calibration(&DISTORTION[..coefficient_count]).build_camera_model().unwrap();
        let positions: Vec<_> = iter_pixel_grid().filter_map(|pixel| model.back_project_pixel(pixel)).collect();
        assert!(positions.len() > 100);
        for (position, height_m) in positions.into_iter().flat_map(|position| [(position, 0.0), (position, 1.8)]) {
            let actual = model.project_point(position, height_m).unwrap();
            let expected = project_with_opencv(
                Point3d::new(position.x, position.y, height_m),
                RVEC,
                TVEC,
                &DISTORTION[..coefficient_count],
            );
            assert!(
                (actual.x - expected.x).hypot(actual.y - expected.y) < 1e-6,
                "{coefficient_count}: {actual:?} {expected:?}"
            );
        }
    }
}

#[test]
fn undistortion_agrees_with_opencv_where_that_converges() {
    let model = create_calibration(&DISTORTION).build_camera_model().unwrap();
    for pixel in iter_pixel_grid() {
        let (distorted, mut undistorted) =
            (Vector::from_slice(&[Point2d::new(pixel.x, pixel.y)]), Vector::<Point2d>::new());
        let criteria = TermCriteria::new(opencv::core::TermCriteria_COUNT, 500, 0.0).unwrap();
        calib3d::undistort_points_iter(
            &distorted,
            &mut undistorted,
            &create_camera_matrix(),
            &create_row(&DISTORTION),
            &no_array(),
            &create_camera_matrix(),
            criteria,
        )
        .unwrap();
        let (actual, expected) = (model.undistort_pixel(pixel).unwrap(), undistorted.get(0).unwrap());
        assert!((actual.x - expected.x).hypot(actual.y - expected.y) < 1e-3, "{actual:?} {expected:?}");
    }
}

#[test]
fn pixels_outside_the_distortion_domain_are_rejected_and_others_round_trip() {
    let strong_distortion = [-0.45, 0.12, 0.0, 0.0, -0.02];
    let model = create_calibration(&strong_distortion).build_camera_model().unwrap();
    assert_eq!(model.undistort_pixel(Pixel { x: 1280.0, y: 0.0 }), None);
    let undistorted_pixels: Vec<_> =
        iter_pixel_grid().filter_map(|pixel| Some((pixel, model.undistort_pixel(pixel)?))).collect();
    assert!(undistorted_pixels.len() > 80);
    for (pixel, ideal) in undistorted_pixels {
        let ray = Point3d::new(
            (ideal.x - CAMERA_MATRIX[0][2]) / CAMERA_MATRIX[0][0],
            (ideal.y - CAMERA_MATRIX[1][2]) / CAMERA_MATRIX[1][1],
            1.0,
        );
        let reprojected = project_with_opencv(ray, [0.0; 3], [0.0; 3], &strong_distortion);
        assert!((reprojected.x - pixel.x).hypot(reprojected.y - pixel.y) < 1e-3);
    }
}

#[test]
fn opencv_file_storage_formats_are_imported() {
    let directory = tempfile::tempdir().unwrap();
    for name in ["camera.yml", "camera.xml", "camera.json"] {
        let path = directory.path().join(name);
        let mut storage = FileStorage::new(path.to_str().unwrap(), FileStorage_Mode::WRITE as i32, "").unwrap();
        let mut rotation = Mat::default();
        calib3d::rodrigues_def(&create_row(&RVEC), &mut rotation).unwrap();
        storage.write_str("calibration_time", "Mon 4 Jan 10:30:00").unwrap();
        storage.write_i32("image_width", 1280).unwrap();
        storage.write_i32("image_height", 720).unwrap();
        for (key, value) in [
            ("cameraMatrix", create_camera_matrix()),
            ("dist_coeffs", create_row(&DISTORTION)),
            ("R", rotation),
            ("T", create_row(&TVEC)),
        ] {
            storage.write_mat(key, &value).unwrap();
        }
        storage.release().unwrap();

        let mut imported = Calibration { file: Some(CalibrationFiles::Single(name.into())), ..Calibration::default() };
        imported.import_files(directory.path()).unwrap();
        assert!(imported.rvec.unwrap().iter().zip(RVEC).all(|(actual, expected)| (actual - expected).abs() < 1e-9));
        assert_eq!(Calibration { rvec: Some(RVEC), ..imported }, create_calibration(&DISTORTION), "{name}");
    }
}

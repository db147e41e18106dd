use std::{assert_matches, f64::consts::PI};

use crossview_geometry::{CameraModel, GroundPoint, PERSON_HEIGHT_M, PixelBox, select_median};
use crossview_sim::{Preset, Scenario, Scene};
use nalgebra::{UnitQuaternion, Vector3};

use super::{AutoCalibrationError, AutoCalibrationResult, FrameDetections, estimate_calibration};

fn create_scene() -> Scene {
    Scene::new(Scenario { duration_s: 60.0, fps: 4.0, ..Scenario::from_preset(Preset::Plaza) }).unwrap()
}

fn simulate_frames(scene: &Scene, camera_index: usize) -> Vec<FrameDetections> {
    let simulate_boxes =
        |frame| scene.simulate_detections(camera_index, &frame).iter().map(|detection| detection.bounds).collect();
    scene
        .generate_frames()
        .map(|frame| FrameDetections { time_s: frame.time_s, boxes: simulate_boxes(frame) })
        .collect()
}

fn get_camera_model(scene: &Scene, camera_index: usize) -> &CameraModel {
    &scene.get_site().cameras[camera_index].model
}

/// Returns the median distance between the estimated and the true ground positions of the boxes in `frames`, with
/// each estimated y multiplied by `y_sign`.
fn compute_median_error_m(
    result: &AutoCalibrationResult,
    true_model: &CameraModel,
    frames: &[FrameDetections],
    y_sign: f64,
) -> f64 {
    let estimated_model = result.calibration.build_camera_model().unwrap();
    let compute_error_m = |bounds: &PixelBox| {
        let estimate = estimated_model.back_project_pixel(bounds.get_bottom_centre())?;
        let true_position = true_model.back_project_pixel(bounds.get_bottom_centre())?;
        Some(true_position.compute_distance([estimate.x, y_sign * estimate.y].into()))
    };
    let mut errors_m: Vec<_> = frames.iter().flat_map(|frame| &frame.boxes).filter_map(compute_error_m).collect();
    select_median(&mut errors_m).unwrap()
}

#[test]
fn unlabelled_crowd_detections_give_an_accurate_calibration() {
    let scene = create_scene();
    let (reference_model, reference_frames) = (get_camera_model(&scene, 0), simulate_frames(&scene, 0));
    for camera_index in [1, 4] {
        let (true_model, frames) = (get_camera_model(&scene, camera_index), simulate_frames(&scene, camera_index));
        let result =
            estimate_calibration(reference_model, &reference_frames, true_model.get_image_size(), &frames).unwrap();
        assert!(compute_median_error_m(&result, true_model, &frames, 1.0) < 0.2, "{camera_index}: {result:?}");
    }
}

#[test]
fn left_handed_reference_gives_a_left_handed_calibration() {
    let scene = create_scene();
    let mut mirrored_calibration = scene.get_site().cameras[0].entry.calibration.clone().unwrap();
    let axis_flip = UnitQuaternion::new(Vector3::x() * PI);
    mirrored_calibration.rvec = mirrored_calibration
        .rvec
        .map(|rvec| (UnitQuaternion::new(Vector3::from(rvec)) * axis_flip).scaled_axis().into());
    let reference_model = mirrored_calibration.build_camera_model().unwrap();
    let (true_model, frames) = (get_camera_model(&scene, 1), simulate_frames(&scene, 1));
    let result =
        estimate_calibration(&reference_model, &simulate_frames(&scene, 0), true_model.get_image_size(), &frames);
    assert!(compute_median_error_m(&result.unwrap(), true_model, &frames, -1.0) < 0.2);
}

#[test]
fn insufficient_or_unsynchronised_detections_are_rejected() {
    let scene = create_scene();
    let (reference_model, image_size) = (get_camera_model(&scene, 0), get_camera_model(&scene, 1).get_image_size());
    let (reference_frames, target_frames) = (simulate_frames(&scene, 0), simulate_frames(&scene, 1));
    assert_matches!(
        estimate_calibration(reference_model, &[], image_size, &target_frames),
        Err(AutoCalibrationError::InsufficientCoverage(0))
    );
    assert_matches!(
        estimate_calibration(reference_model, &reference_frames[..3], image_size, &target_frames),
        Err(AutoCalibrationError::InsufficientCoverage(_))
    );

    let estimate_with_delay = |delay_s: f64| {
        let delay_frame = |frame: &FrameDetections| FrameDetections { time_s: frame.time_s + delay_s, ..frame.clone() };
        let delayed_frames: Vec<_> = target_frames.iter().map(delay_frame).collect();
        estimate_calibration(reference_model, &reference_frames, image_size, &delayed_frames)
    };
    assert_matches!(estimate_with_delay(20.0), Err(AutoCalibrationError::NoMatch));
    assert_matches!(
        estimate_with_delay(0.5),
        Err(AutoCalibrationError::Unsynchronised | AutoCalibrationError::NoMatch)
    );
}

#[test]
fn single_trajectory_is_sufficient_unless_collinear() {
    let scene = create_scene();
    let (reference_model, true_model) = (get_camera_model(&scene, 0), get_camera_model(&scene, 1));
    let [reference_centre, target_centre] = [reference_model, true_model]
        .map(|model| model.back_project_pixel(model.get_image_bounds().get_centre()).unwrap());
    let simulate_trajectory = |model: &CameraModel, y_amplitude_m: f64| -> Vec<_> {
        let simulate_frame = |time_s: f64| {
            let position = GroundPoint {
                x: (reference_centre.x + target_centre.x) / 2.0 + 7.0 * (time_s / 6.0).sin(),
                y: (reference_centre.y + target_centre.y) / 2.0 + y_amplitude_m * (time_s / 3.7).sin(),
            };
            FrameDetections { time_s, boxes: model.project_person_box(position, PERSON_HEIGHT_M).into_iter().collect() }
        };
        (0..400).map(|frame_index| simulate_frame(f64::from(frame_index) / 5.0)).collect()
    };
    let measure_error_m = |y_amplitude_m: f64| {
        let reference_frames = simulate_trajectory(reference_model, y_amplitude_m);
        let target_frames = simulate_trajectory(true_model, y_amplitude_m);
        estimate_calibration(reference_model, &reference_frames, true_model.get_image_size(), &target_frames)
            .map(|result| compute_median_error_m(&result, true_model, &target_frames, 1.0))
    };
    // The bound is wider because these boxes end below the body's centre, whereas the model assumes the toes.
    assert!(measure_error_m(3.0).unwrap() < 0.4);
    assert_matches!(measure_error_m(0.2), Err(AutoCalibrationError::CollinearTrajectories(_)));
}

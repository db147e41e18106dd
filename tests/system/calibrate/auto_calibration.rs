//! `crossview calibrate --from`, and the command's argument errors.

use std::fs;

use crossview_site::{SettingOverrides, Site, mot};

use super::harness::{read_camera_model, write_modified_site};
use crate::support::{
    build_crossview_command, get_plaza_detections_directory, run_expecting_failure, run_expecting_success,
    simulate_scene,
};

#[test]
fn camera_is_calibrated_from_trajectories_shared_with_a_reference_camera() {
    let scene = tempfile::tempdir().unwrap();
    let ground_truth_site_path = simulate_scene("plaza --cameras 2 --people 6 --seconds 60 --fps 5", scene.path());
    let (_directory, site_path) = write_modified_site(scene.path(), |site| site.cameras[1].calibration = None);
    let original_text = fs::read_to_string(&site_path).unwrap();
    let build_calibrate_command = || {
        let mut command = build_crossview_command(&["calibrate", "--camera", "cam2", "--from", "cam1"]);
        command.arg(&site_path);
        command
    };
    let message = run_expecting_failure(build_calibrate_command().args(["--seconds", "1"]));
    assert!(message.contains("insufficient coverage"), "{message}");
    assert_eq!(fs::read_to_string(&site_path).unwrap(), original_text);

    run_expecting_success(&mut build_calibrate_command());
    assert!(fs::read_to_string(&site_path).unwrap().starts_with(&original_text));
    let estimated_model = read_camera_model(&site_path, "cam2");
    let true_model = read_camera_model(&ground_truth_site_path, "cam2");
    let compute_error_m = |row: &mot::MotRow| {
        let foot_pixel = row.bounds.get_bottom_centre();
        Some(
            estimated_model
                .back_project_pixel(foot_pixel)?
                .compute_distance(true_model.back_project_pixel(foot_pixel)?),
        )
    };
    let rows = mot::read_rows(&scene.path().join("truth/cam2.txt")).unwrap();
    let inlier_count = rows.iter().filter_map(compute_error_m).filter(|&error_m| error_m < 0.3).count();
    assert!(2 * inlier_count > rows.len(), "{inlier_count} of {} boxes are within 0.3 m", rows.len());
    assert_eq!(Site::load_file(&site_path, &SettingOverrides::default()).unwrap().cameras[1].neighbours, ["cam1"]);
}

#[test]
fn missing_prerequisites_are_reported() {
    let (_directory, site_path) =
        write_modified_site(get_plaza_detections_directory(), |site| site.cameras[1].calibration = None);
    for (arguments, expected_message) in [
        ("--camera cam9", "no camera named \"cam9\""),
        ("--camera cam2", "no image for control points"),
        ("--camera cam2 --from cam1", "must give image_size"),
        ("--camera cam1 --from cam2", "the camera has no extrinsics"),
        ("--camera cam3 --from cam1", "add --overwrite"),
        ("--camera cam1 --from cam1", "another camera"),
    ] {
        let message =
            run_expecting_failure(build_crossview_command(&["calibrate"]).arg(&site_path).args(arguments.split(' ')));
        assert!(message.contains(expected_message), "{message}");
    }
}

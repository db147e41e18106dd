//! `crossview simulate`.

use std::fs;

use crossview_site::{SettingOverrides, Site};

use crate::support::{
    build_crossview_command, get_plaza_detections_directory, get_plaza_video_directory, read_csv_rows,
    run_expecting_failure, score_run, simulate_scene,
};

#[test]
fn scene_is_a_valid_site_with_ground_truth() {
    for (site_path, camera_count) in [
        (get_plaza_video_directory().join("first-boxes.toml"), 4),
        (get_plaza_detections_directory().join("site.toml"), 6),
    ] {
        let site = Site::load_file(&site_path, &SettingOverrides::default()).unwrap();
        assert_eq!(site.cameras.len(), camera_count);
        for entry in site.cameras.into_iter().map(|camera| camera.entry) {
            let video_path = entry.source.map(|source| source.to_unredacted_string().into());
            let detections_path = entry.detections.map(|source| source.get_file_path().unwrap().to_owned());
            let input_paths = [video_path, entry.first_boxes, detections_path];
            assert!(input_paths.iter().flatten().all(|path| path.metadata().unwrap().len() > 0));
        }
    }
    let ground_truth_directory = get_plaza_detections_directory().join("truth");
    assert_eq!(read_csv_rows(&ground_truth_directory.join("ground.csv")).last().unwrap()["frame"], "300");
    assert_eq!(score_run(get_plaza_detections_directory(), &ground_truth_directory).idf1, 100.0);
}

#[test]
fn same_seed_produces_identical_files() {
    let generate_files = || {
        let directory = tempfile::tempdir().unwrap();
        simulate_scene("corridor --cameras 2 --seconds 1 --size 320x240 --seed 9", directory.path());
        ["site.toml", "cam2.mp4", "truth/ground.csv"].map(|name| fs::read(directory.path().join(name)).unwrap())
    };
    assert!(generate_files() == generate_files());
}

#[test]
fn invalid_options_are_rejected_with_their_cause() {
    let directory = tempfile::tempdir().unwrap();
    for (option, expected_message) in [
        ("--cameras=0", "cameras is 0"),
        ("--people=5000", "from 0 to 300"),
        ("--seconds=NaN", "seconds is NaN"),
        ("--size=641x480", "must be even"),
        ("--size=big", "1920x1080"),
    ] {
        let mut command = build_crossview_command(&["simulate", "plaza", option, "--out"]);
        let message = run_expecting_failure(command.arg(directory.path()));
        assert!(message.contains(expected_message), "{message}");
    }
}

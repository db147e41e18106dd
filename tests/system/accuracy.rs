//! Lower bounds on the accuracy on short simulated scenes.
//!
//! A replay is deterministic, so each bound that passes is within 2 points of the score. Each `known_failure_` test
//! states a target that the tracker does not yet meet.

use std::path::Path;

use crossview_eval::score::BoxScore;
use tempfile::TempDir;

use crate::support::{
    get_plaza_detections_directory, get_plaza_video_directory, replay_site, score_run, simulate_scene,
};

/// The lights go off halfway through this scene.
const CORRIDOR_ARGUMENTS: &str = "corridor --cameras 3 --people 4 --seconds 20 --fps 7 --size 320x240";

fn simulate_temporary_scene(arguments: &str) -> TempDir {
    let scene_directory = tempfile::tempdir().unwrap();
    simulate_scene(arguments, scene_directory.path());
    scene_directory
}

#[track_caller]
fn assert_min_scores(scene_directory: &Path, min_mota: f64, min_idf1: f64) {
    let metrics = score_run(scene_directory, replay_site(&scene_directory.join("site.toml")).path());
    println!("{metrics:.2?}");
    assert!(metrics.mota >= min_mota && metrics.idf1 >= min_idf1, "expected MOTA ≥ {min_mota} and IDF1 ≥ {min_idf1}");
}

#[test]
fn plaza_from_detections_does_not_regress() {
    assert_min_scores(get_plaza_detections_directory(), 97.5, 98.0);
}

#[test]
fn warehouse_from_detections_does_not_regress() {
    assert_min_scores(simulate_temporary_scene("warehouse --boxes --seconds 30 --fps 5").path(), 92.0, 89.5);
}

#[test]
fn plaza_from_video_does_not_regress() {
    assert_min_scores(get_plaza_video_directory(), 86.5, 92.0);
}

#[test]
#[ignore = "known failure: background subtraction misses 52 of 433 ground-truth positions, so MOTA is 87.99"]
fn known_failure_plaza_from_video_reaches_mota_88() {
    assert_min_scores(get_plaza_video_directory(), 88.0, 92.0);
}

#[test]
fn corridor_from_video_does_not_regress() {
    assert_min_scores(simulate_temporary_scene(CORRIDOR_ARGUMENTS).path(), 62.5, 70.5);
}

#[test]
#[ignore = "known failure: background subtraction misses 70 of 221 ground-truth positions, and there are 8 id \
            switches, so MOTA is 64.3 and IDF1 is 72.4"]
fn known_failure_corridor_from_video_reaches_mota_85_and_idf1_80() {
    assert_min_scores(simulate_temporary_scene(CORRIDOR_ARGUMENTS).path(), 85.0, 80.0);
}

#[test]
fn plaza_from_first_boxes_does_not_regress() {
    let scene_directory = get_plaza_video_directory();
    let (output_directory, mut score) = (replay_site(&scene_directory.join("first-boxes.toml")), BoxScore::default());
    for camera in ["cam1", "cam2", "cam3", "cam4"] {
        let truth_path = scene_directory.join(format!("truth/{camera}.txt"));
        score.add_camera(&truth_path, &output_directory.path().join(format!("{camera}.csv")), u64::MAX).unwrap();
    }
    println!("mean IoU {:.3}", score.compute_mean_iou());
    assert!(score.compute_mean_iou() >= 0.72);
}

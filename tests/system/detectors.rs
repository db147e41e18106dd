//! The `detector` and `detect_every` keys. The tensor layouts of models are tested in the vision crate.

use std::{fs, path::Path};

use crate::support::{
    build_crossview_command, get_plaza_video_directory, replay_site, run_expecting_failure, score_run, simulate_scene,
};

/// Returns the text of a simulated site file with the shared plaza video as each camera's `source`, and with
/// `extra_toml` added to each camera.
fn read_site_with_plaza_video(site_path: &Path, extra_toml: &str) -> String {
    let rewrite_line = |line: &str| match line.strip_prefix("name = \"cam").and_then(|rest| rest.strip_suffix('"')) {
        Some(number) => {
            let video_path = get_plaza_video_directory().join(format!("cam{number}.mp4"));
            format!("{line}\nsource = {video_path:?}\n{extra_toml}\n")
        }
        None => format!("{line}\n"),
    };
    fs::read_to_string(site_path)
        .unwrap()
        .lines()
        .filter(|line| !line.starts_with("source"))
        .map(rewrite_line)
        .collect()
}

#[test]
fn appearance_model_maintains_tracks_with_detections_on_one_frame_in_seven() {
    let scene = tempfile::tempdir().unwrap();
    let site_path = simulate_scene("plaza --cameras 4 --people 6 --seconds 12 --fps 7 --boxes", scene.path());
    fs::write(&site_path, read_site_with_plaza_video(&site_path, "detect_every = 7")).unwrap();
    let metrics = score_run(get_plaza_video_directory(), replay_site(&site_path).path());
    println!("{metrics:.2?}");
    assert!(metrics.mota >= 90.0 && metrics.idf1 >= 88.0);
}

#[test]
fn invalid_detector_configuration_is_rejected_with_its_cause() {
    let directory = tempfile::tempdir().unwrap();
    let (site_path, plaza_site_path) =
        (directory.path().join("site.toml"), get_plaza_video_directory().join("site.toml"));
    fs::write(directory.path().join("notes.onnx"), "not a model").unwrap();
    for (extra_toml, runtime_path, expected_message) in [
        ("detector = 'people.onnx'", None, r#"{ model = "people.onnx" }"#),
        ("detector = { model = 'missing.onnx' }", None, "missing.onnx: No such file"),
        ("detector = { model = 'notes.onnx' }", None, "notes.onnx: ONNX Runtime"),
        ("detector = { model = 'notes.onnx' }", Some("no-such-library.so"), "deploy/onnx-runtime.sh"),
        ("detector = { model = 'notes.onnx', treshold = 0.5 }", None, "treshold"),
        ("detector = { model = 'notes.onnx', min_score = 40 }", None, "min_score"),
        ("detect_every = 7", None, "needs a model or detections"),
    ] {
        fs::write(&site_path, read_site_with_plaza_video(&plaza_site_path, extra_toml)).unwrap();
        let mut command = build_crossview_command(&["run", "--cameras=cam1", "--overwrite"]);
        command.arg(&site_path).arg("--out").arg(directory.path().join("run"));
        let message = run_expecting_failure(command.envs(runtime_path.map(|path| ("ORT_DYLIB_PATH", path))));
        assert!(message.contains(expected_message), "{message}");
    }
}

//! Simulated scenes. The shared ones are generated once per process, and tests must not modify them.

use std::{
    path::{Path, PathBuf},
    sync::LazyLock,
};

use super::binary::{build_crossview_command, run_expecting_success};

/// Runs `crossview simulate ARGUMENTS --out DIRECTORY`, and returns the path of the site file.
#[track_caller]
pub fn simulate_scene(arguments: &str, directory: &Path) -> PathBuf {
    run_expecting_success(
        build_crossview_command(&["simulate"]).args(arguments.split(' ')).arg("--out").arg(directory),
    );
    directory.join("site.toml")
}

/// The scene has 30 s of the plaza at 10 fps, as the detections of cam1 to cam6.
pub fn get_plaza_detections_directory() -> &'static Path {
    static DIRECTORY: LazyLock<PathBuf> =
        LazyLock::new(|| simulate_shared_scene("plaza-boxes", "plaza --boxes --seconds 30"));
    &DIRECTORY
}

/// The scene has 12 s of the plaza at 7 fps, as the videos of cam1 to cam4. It also has first-boxes.toml.
pub fn get_plaza_video_directory() -> &'static Path {
    static DIRECTORY: LazyLock<PathBuf> =
        LazyLock::new(|| simulate_shared_scene("plaza-video", "plaza --cameras 4 --people 6 --seconds 12 --fps 7"));
    &DIRECTORY
}

/// Returns the directory of a public scene, if it exists in the directory that `SCENES` names.
pub fn find_public_scene(name: &str) -> Option<PathBuf> {
    Path::new(&std::env::var_os("SCENES")?).join(name).canonicalize().ok()
}

/// Returns the path of a trained detector, in the directory that `SHARED` names.
pub fn get_public_model_path() -> PathBuf {
    let shared_directory = std::env::var_os("SHARED").expect("`make accuracy` sets SHARED");
    Path::new(&shared_directory).join("models/ssd-person.onnx").canonicalize().unwrap()
}

fn simulate_shared_scene(name: &str, arguments: &str) -> PathBuf {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    simulate_scene(arguments, &directory);
    directory
}

//! Finds or simulates scenes, and runs the `crossview` binary on them.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, ensure};
use crossview_eval::score::BoxScore;

/// The seeds of the simulated scenes. None was used for tuning Crossview.
pub const SEEDS: [u64; 3] = [101, 102, 103];
const CLIP_DURATION_S: &str = "20";
/// `CLIP_DURATION_S` at the simulator's default frame rate.
const CLIP_FRAME_COUNT: u64 = 200;

pub struct ExperimentRunner {
    pub binary: PathBuf,
    pub work_directory: PathBuf,
    pub scenes_directory: PathBuf,
}

/// Two views of a scene with video, for tracking from first boxes.
pub struct Clip {
    pub name: &'static str,
    pub directory: PathBuf,
    pub cameras: [&'static str; 2],
    /// Later frames are not scored.
    pub frame_count: u64,
}

impl ExperimentRunner {
    pub fn get_cache_directory(&self) -> PathBuf {
        self.work_directory.join("cache")
    }

    pub fn find_public_scene(&self, name: &str) -> Option<PathBuf> {
        let directory = self.scenes_directory.join(name);
        if !directory.exists() {
            eprintln!("skipping the scene {}, which does not exist", directory.display());
            return None;
        }
        Some(directory)
    }

    /// Returns the scene's directory.
    pub fn simulate_scene(&self, preset: &str, seed: u64, options: &[&str]) -> anyhow::Result<PathBuf> {
        let directory = self.work_directory.join(format!("{preset}-{seed}{}", options.concat()));
        let mut command = Command::new(&self.binary);
        command.args(["simulate", preset, &format!("--seed={seed}")]).args(options).arg("--out").arg(&directory);
        run_command(&mut command)?;
        Ok(directory)
    }

    pub fn find_pets_clip(&self, frame_count: u64) -> Option<Clip> {
        let name = "pets-video";
        Some(Clip { name, directory: self.find_public_scene(name)?, cameras: ["view1", "view6"], frame_count })
    }

    /// The clip has two cameras that face each other.
    pub fn simulate_clip(&self, preset: &'static str, seed: u64) -> anyhow::Result<Clip> {
        let cameras = if preset == "corridor" { ["cam1", "cam4"] } else { ["cam1", "cam2"] };
        let directory = self.simulate_scene(preset, seed, &["--seconds", CLIP_DURATION_S])?;
        Ok(Clip { name: preset, directory, cameras, frame_count: CLIP_FRAME_COUNT })
    }

    /// Returns the output directory, which the next run overwrites.
    pub fn run_site(&self, site_path: &Path, options: &[String]) -> anyhow::Result<PathBuf> {
        let run_directory = self.work_directory.join("run");
        let mut command = Command::new(&self.binary);
        command.arg("run").arg(site_path).args(options).arg("--overwrite").arg("--out").arg(&run_directory);
        run_command(&mut command)?;
        Ok(run_directory)
    }

    /// Runs and scores Crossview with only the clip's two videos and their first boxes as input.
    pub fn evaluate_first_box_tracking(&self, clip: &Clip, options: &[String]) -> anyhow::Result<BoxScore> {
        let options = [options, &[format!("--cameras={}", clip.cameras.join(","))]].concat();
        let run_directory = self.run_site(&clip.directory.join("first-boxes.toml"), &options)?;
        clip.score_boxes(|camera| Ok(run_directory.join(format!("{camera}.csv"))))
    }
}

impl Clip {
    pub fn get_truth_path(&self, camera: &str) -> PathBuf {
        self.directory.join(format!("truth/{camera}.txt"))
    }

    /// `get_tracks_path` maps a camera name to the CSV file of its tracked boxes.
    pub fn score_boxes(&self, get_tracks_path: impl Fn(&str) -> anyhow::Result<PathBuf>) -> anyhow::Result<BoxScore> {
        let mut score = BoxScore::default();
        for camera in self.cameras {
            score.add_camera(&self.get_truth_path(camera), &get_tracks_path(camera)?, self.frame_count)?;
        }
        Ok(score)
    }
}

/// Returns the standard output of `command`, or an error with its standard error if it fails.
pub fn run_command(command: &mut Command) -> anyhow::Result<String> {
    let output = command.output().with_context(|| format!("failed to start {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

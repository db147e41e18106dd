//! A scene's detections and ground truth, in memory.

use std::path::Path;

use crossview_eval::score::{GroundTrackTable, LabelledPosition};
use crossview_sim::{Scenario, Scene, ScoringConfig};
use crossview_site::{SettingOverrides, Site, mot};
use crossview_tracker::Detection;

#[derive(Clone)]
pub struct InputFrame {
    pub time_s: f64,
    pub detections: Vec<Detection>,
}

pub struct Dataset {
    pub site: Site,
    /// By camera.
    pub frames: Vec<Vec<InputFrame>>,
    /// By tick, at the rate of `scoring_config`.
    pub ground_truth: Vec<Vec<LabelledPosition>>,
    pub scoring_config: ScoringConfig,
}

impl Dataset {
    pub fn from_scenario(scenario: Scenario) -> Self {
        Self::from_subsampled_scenario(scenario, 1, |_, _| true)
    }

    /// Scores one frame in `tick_stride`. A camera has the frames for which `is_captured(camera, frame_index)` is true.
    pub fn from_subsampled_scenario(
        scenario: Scenario,
        tick_stride: usize,
        is_captured: impl Fn(usize, usize) -> bool,
    ) -> Self {
        let scene = Scene::new(scenario).unwrap();
        let mut site = scene.get_site().clone();
        let (mut frames, mut ground_truth) = (vec![Vec::new(); site.cameras.len()], Vec::new());
        for (frame_index, frame) in scene.generate_frames().enumerate() {
            if frame_index.is_multiple_of(tick_stride) {
                ground_truth.push(scene.compute_ground_truth_positions(&frame));
            }
            for camera in (0..site.cameras.len()).filter(|&camera| is_captured(camera, frame_index)) {
                let detections = scene.simulate_detections(camera, &frame);
                frames[camera].push(InputFrame { time_s: frame.time_s, detections });
            }
        }
        for (camera, frames) in site.cameras.iter_mut().zip(&frames) {
            camera.entry.fps = Some((frames[1].time_s - frames[0].time_s).recip());
        }
        let scoring_config = ScoringConfig { fps: scenario.fps / tick_stride as f64, ..scene.build_scoring_config() };
        Self { site, frames, ground_truth, scoring_config }
    }

    /// Every camera of the scene must have a detections file, at the frame rate of the ground truth.
    pub fn read_scene(scene_directory: &Path) -> Self {
        let site = Site::load_file(&scene_directory.join("site.toml"), &SettingOverrides::default()).unwrap();
        let scoring_config = ScoringConfig::read_from_scene(scene_directory).unwrap();
        let table = GroundTrackTable::read_csv(&scene_directory.join("truth/ground.csv")).unwrap();
        let ground_truth: Vec<_> =
            (1..=table.get_last_frame_number()).map(|frame_number| table.get_frame(frame_number).to_vec()).collect();
        let frames = site.cameras.iter().map(|camera| {
            let mut frames: Vec<_> = (0..ground_truth.len())
                .map(|index| InputFrame { time_s: index as f64 / scoring_config.fps, detections: Vec::new() })
                .collect();
            let detections_path = camera.entry.detections.as_ref().unwrap().get_file_path().unwrap();
            for row in mot::read_rows(detections_path).unwrap() {
                frames[row.frame as usize - 1].detections.push(Detection { bounds: row.bounds, score: row.score });
            }
            frames
        });
        Self { frames: frames.collect(), site, ground_truth, scoring_config }
    }

    pub fn get_frame_interval_s(&self, camera: usize) -> f64 {
        self.frames[camera][1].time_s - self.frames[camera][0].time_s
    }
}

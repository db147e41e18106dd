//! `crossview simulate`

use std::path::PathBuf;

use crossview_sim::{Preset, Scenario, Scene, SceneOutputFormat};
use crossview_tools::simulate::{SceneOutputOptions, write_scene};

use super::stdout::print_line;

#[derive(clap::Args)]
pub struct Arguments {
    preset: Preset,
    /// The output directory, which must be new, empty, or contain an earlier simulated scene
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The random seed. The same seed gives the same scene
    #[arg(long, value_name = "N", default_value_t = Scenario::DEFAULT_SEED)]
    seed: u64,
    /// The number of cameras [default: 6, or 5 in the corridor]
    #[arg(long, value_name = "N")]
    cameras: Option<usize>,
    /// The number of people, of whom about 75% are in view at a time [default: depends on the site]
    #[arg(long, value_name = "N")]
    people: Option<usize>,
    /// The duration of the scene
    #[arg(long, value_name = "N", default_value_t = Scenario::DEFAULT_DURATION_S)]
    seconds: f64,
    /// The frame rate. Trajectories do not depend on it
    #[arg(long, value_name = "N", default_value_t = Scenario::DEFAULT_FPS)]
    fps: f64,
    /// The image size [default: 640x480]
    #[arg(long, value_name = "WIDTHxHEIGHT", value_parser = parse_image_size)]
    size: Option<[u32; 2]>,
    /// Write simulated detections instead of video
    #[arg(long)]
    boxes: bool,
}

pub fn run_simulate(arguments: Arguments) -> anyhow::Result<()> {
    let Arguments { preset, out, seed, cameras, people, seconds, fps, size, boxes } = arguments;
    let defaults = Scenario::from_preset(preset);
    let camera_count = cameras.unwrap_or(defaults.camera_count);
    let image_size = size.unwrap_or(defaults.image_size);
    let scenario = Scenario { preset, seed, camera_count, person_count: people, duration_s: seconds, fps, image_size };
    let format = if boxes { SceneOutputFormat::Detections } else { SceneOutputFormat::Video };
    let site_path =
        write_scene(&Scene::new(scenario)?, &out, SceneOutputOptions { format, include_floor_plan: false })?;
    print_line!("Wrote {}: {camera_count} cameras, {} frames each", site_path.display(), scenario.get_frame_count())
}

fn parse_image_size(text: &str) -> Result<[u32; 2], &'static str> {
    text.split_once(['x', 'X', '×'])
        .and_then(|(width, height)| Some([width.parse().ok()?, height.parse().ok()?]))
        .ok_or("expected WIDTHxHEIGHT, such as 1920x1080")
}

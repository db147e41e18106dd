//! `crossview demo`

use crossview_sim::{Preset, Scenario, SceneOutputFormat};
use crossview_site::SettingOverrides;
use crossview_tools::demo::Demo;

use super::{coordinator::HttpArguments, run::print_map_url, stdout::print_line};

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(default_value = "plaza")]
    preset: Preset,
    /// The random seed. The same seed gives the same scene
    #[arg(long, value_name = "N", default_value_t = Scenario::DEFAULT_SEED)]
    seed: u64,
    /// The duration of the scene, which plays in a loop
    #[arg(long, value_name = "N", default_value_t = Scenario::DEFAULT_DURATION_S)]
    seconds: f64,
    /// Use simulated detections instead of video, which avoids the rendering delay
    #[arg(long)]
    boxes: bool,
    #[command(flatten)]
    http: HttpArguments,
}

pub fn run_demo(arguments: Arguments, overrides: SettingOverrides, log_json: bool) -> anyhow::Result<()> {
    let Arguments { preset, seed, seconds, boxes, http } = arguments;
    let format = if boxes { SceneOutputFormat::Detections } else { SceneOutputFormat::Video };
    let demo = Demo::new(Scenario { seed, duration_s: seconds, ..Scenario::from_preset(preset) }, format)?;
    let web_options = http.build_web_options()?;
    print_line!("Simulating {seconds} s of {} cameras in the {}", demo.get_site().cameras.len(), demo.get_site().name)?;
    super::run_until_signal(async |cancellation| {
        Ok(demo.run_until_cancelled(overrides, web_options, log_json, print_map_url, &cancellation).await?)
    })
}

//! `crossview run`

use std::path::PathBuf;

use crossview_node::DEFAULT_SEED;
use crossview_site::SettingOverrides;
use crossview_tools::run::{GROUND_CSV_FILE_NAME, RunOptions, run_site};

use super::{coordinator::HttpArguments, stdout::print_line};

#[derive(clap::Args)]
pub struct Arguments {
    /// The site file
    #[arg(value_name = "SITE.toml")]
    site: PathBuf,
    /// The output directory for ground.csv, summary.json and each camera's CSV file
    #[arg(long, value_name = "DIR", required_unless_present = "serve")]
    out: Option<PathBuf>,
    /// Replace the output of an earlier run
    #[arg(long, requires = "out")]
    overwrite: bool,
    /// Use only these cameras
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    cameras: Vec<String>,
    /// Also write each camera's video, with boxes and ids drawn
    #[arg(long, requires = "out")]
    render: bool,
    /// Play recordings in real time, as if they were live
    #[arg(long)]
    real_time: bool,
    /// Play recordings in real time, in a loop until stopped
    #[arg(long = "loop")]
    looping: bool,
    /// Persist each node's scene prior and id counter in this directory between runs
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// The random seed. The same seed gives the same tracks
    #[arg(long, default_value_t = DEFAULT_SEED)]
    seed: u64,
    /// Override a setting
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Serve the live map and the HTTP API, playing recordings in real time
    #[arg(long, help_heading = "Map")]
    serve: bool,
    #[command(flatten, next_help_heading = "Map")]
    http: HttpArguments,
}

pub fn run_site_command(arguments: Arguments, overrides: SettingOverrides, log_json: bool) -> anyhow::Result<()> {
    let web_options = arguments.serve.then(|| arguments.http.build_web_options()).transpose()?;
    let options = RunOptions {
        site_path: arguments.site,
        setting_overrides: overrides.with_arguments(arguments.set),
        selected_cameras: arguments.cameras,
        seed: arguments.seed,
        output_directory: arguments.out,
        overwrite: arguments.overwrite,
        render_videos: arguments.render,
        state_directory: arguments.state,
        is_real_time: arguments.real_time,
        is_looping: arguments.looping,
        log_json,
    };
    let summary = super::run_until_signal(async |cancellation| {
        Ok(run_site(&options, web_options, print_map_url, &cancellation).await?)
    })?;
    if let Some((summary, directory)) = summary.zip(options.output_directory) {
        // The write fails if the terminal has hung up.
        _ = print_line!("{summary}\nThe tracks are in {}", directory.join(GROUND_CSV_FILE_NAME).display());
    }
    Ok(())
}

pub(super) fn print_map_url(url: &str) {
    // A write error must not stop the run.
    _ = print_line!("The map is at {url}\nPress Ctrl-C to stop.");
}

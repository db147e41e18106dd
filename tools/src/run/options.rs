//! The options of a run.

use std::path::PathBuf;

use crossview_site::SettingOverrides;

#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    pub site_path: PathBuf,
    /// Only its arguments are passed to the nodes, which inherit the environment of this process.
    pub setting_overrides: SettingOverrides,
    /// Empty selects all cameras.
    pub selected_cameras: Vec<String>,
    pub seed: u64,
    /// With `None`, no output files are written.
    pub output_directory: Option<PathBuf>,
    /// Replaces the output of an earlier run.
    pub overwrite: bool,
    /// Also writes an annotated video for each camera.
    pub render_videos: bool,
    /// Where the nodes persist their state between runs.
    pub state_directory: Option<PathBuf>,
    /// Plays recordings in real time, as if they were live.
    pub is_real_time: bool,
    /// Repeats recordings in real time until the run is cancelled.
    pub is_looping: bool,
    /// Makes the nodes write their logs as JSON lines.
    pub log_json: bool,
}

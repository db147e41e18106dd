//! Builds the `crossview node` command line for each camera of a run.

use std::{
    env,
    ffi::OsString,
    net::SocketAddr,
    path::{Path, PathBuf},
};

use tokio::process::Command;

use super::{error::RunError, options::RunOptions};

pub(super) struct NodeCommandBuilder<'a> {
    executable_path: PathBuf,
    options: &'a RunOptions,
    coordinator_address: Option<SocketAddr>,
}

impl<'a> NodeCommandBuilder<'a> {
    /// The nodes run the current executable, which must be `crossview`.
    pub fn new(options: &'a RunOptions, coordinator_address: Option<SocketAddr>) -> Result<Self, RunError> {
        let executable_path = env::current_exe().map_err(RunError::ExecutablePath)?;
        Ok(Self { executable_path, options, coordinator_address })
    }

    /// Each value is joined to its flag with `=`, so that a value with a leading dash is not parsed as a flag.
    pub fn build_command(&self, camera: &str) -> Command {
        let options = self.options;
        let switches =
            [("--overwrite", options.overwrite), ("--render", options.render_videos), ("--log-json", options.log_json)];
        let mut command = Command::new(&self.executable_path);
        command
            .args(["node", "--supervised", &format!("--camera={camera}"), &format!("--seed={}", options.seed)])
            .arg(format_path_argument("--site", &options.site_path))
            .args(options.output_directory.iter().map(|directory| format_path_argument("--out", directory)))
            .args(options.state_directory.iter().map(|directory| format_path_argument("--state", directory)))
            .args(options.setting_overrides.get_arguments().iter().map(|setting| format!("--set={setting}")))
            .args(options.selected_cameras.iter().map(|camera| format!("--only={camera}")))
            .args(switches.into_iter().filter_map(|(flag, is_set)| is_set.then_some(flag)))
            .args(self.coordinator_address.map(|address| format!("--coordinator={address}")))
            .env("RUST_LOG", env::var_os("RUST_LOG").unwrap_or("warn".into()));
        command
    }
}

fn format_path_argument(flag: &str, path: &Path) -> OsString {
    [flag.as_ref(), path.as_os_str()].join("=".as_ref())
}

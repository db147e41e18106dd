//! `crossview node`

use std::path::PathBuf;

use anyhow::{Context, bail};
use crossview_node::{
    DEFAULT_SEED, NodeOptions, PlaybackOptions, Repeat, run_node, set_stream_capture_options, validate_source_argument,
};
use crossview_proto::{get_unix_time_s, keys::Principal, tls::TransportSecurity};
use crossview_site::{SettingOverrides, Site, VideoSource};

#[derive(clap::Args)]
pub struct Arguments {
    /// The site file
    #[arg(long, value_name = "SITE.toml")]
    site: Option<PathBuf>,
    /// The name of this node's camera
    #[arg(long = "camera", value_name = "NAME")]
    camera_name: String,
    #[command(flatten)]
    uplink: super::uplink::Arguments,
    /// Write <camera>.csv in this directory. A live node appends to an existing file
    #[arg(long = "out", value_name = "DIR")]
    output_directory: Option<PathBuf>,
    /// Replace the files of an earlier run
    #[arg(long, requires = "output_directory")]
    overwrite: bool,
    /// Also write the video, annotated with boxes and ids
    #[arg(long, requires = "output_directory")]
    render: bool,
    /// Keep the scene prior, the id counter and the coordinator's assignment in this directory across restarts
    #[arg(long = "state", value_name = "DIR")]
    state_directory: Option<PathBuf>,
    /// Listen on this address instead of the camera's
    #[arg(long = "listen", value_name = "HOST:PORT")]
    listen_address: Option<String>,
    /// This camera's key file, or the directory that `crossview keys` created. Required unless all addresses are
    /// loopback [default: keys, beside the site file or else in the current directory]
    #[arg(long = "keys", value_name = "PATH")]
    keys_path: Option<PathBuf>,
    /// The file that contains the stream's password
    #[arg(long, value_name = "FILE")]
    password_file: Option<PathBuf>,
    /// Serve /metrics, /healthz and /readyz over HTTP on this address
    #[arg(long = "metrics", value_name = "HOST:PORT")]
    metrics_address: Option<String>,
    /// Play a recording in real time as if live, with its first frame at this time: Unix seconds, RFC 3339 or "now"
    #[arg(long = "play-from", value_name = "TIME", value_parser = parse_unix_time_s)]
    playback_start_s: Option<f64>,
    /// Repeat the recording with a period of SECONDS [default: its duration]
    #[arg(long = "loop", value_name = "SECONDS", requires = "playback_start_s")]
    loop_period_s: Option<Option<f64>>,
    /// The seed of the tracker's random number generators
    #[arg(long, default_value_t = DEFAULT_SEED)]
    seed: u64,
    /// Override a setting
    #[arg(long = "set", value_name = "KEY=VALUE")]
    overrides: Vec<String>,
    /// Run under the control of `crossview run`
    #[arg(long = "supervised", hide = true)]
    is_supervised: bool,
    /// The cameras that `crossview run` has selected [default: all]
    #[arg(long = "only", value_name = "NAME", hide = true)]
    selected_cameras: Vec<String>,
}

pub fn run_node_command(arguments: Arguments, overrides: SettingOverrides) -> anyhow::Result<()> {
    let overrides = overrides.with_arguments(arguments.overrides.clone());
    let site = arguments
        .site
        .as_ref()
        .map(|path| Site::load_selected_cameras(path, &overrides, &arguments.selected_cameras))
        .transpose()?;
    let camera = site.as_ref().map(|site| site.get_camera(&arguments.camera_name)).transpose()?;
    arguments.uplink.source.as_ref().map(validate_source_argument).transpose()?;
    let source = camera.map_or(&arguments.uplink.source, |camera| &camera.entry.source);
    if let Some(VideoSource::Stream(_)) = source {
        // SAFETY: no other thread has been started.
        #[allow(unsafe_code)]
        unsafe {
            set_stream_capture_options();
        }
    }
    let error_context = format!("camera {:?}", arguments.camera_name);
    super::run_until_signal(async |stop| {
        let options = arguments.build_options()?;
        let state_directory = options.state_directory.as_deref();
        let origin = arguments.uplink.into_site_origin(site, overrides, state_directory, &options.security)?;
        Ok(run_node(origin, options, stop).await?)
    })
    .context(error_context)
}

impl Arguments {
    fn build_options(&self) -> anyhow::Result<NodeOptions> {
        let security = if self.is_supervised {
            TransportSecurity::LoopbackOnly
        } else {
            let principal = Principal::Camera(self.camera_name.clone());
            TransportSecurity::load_for_principal(&principal, self.keys_path.as_deref(), self.site.as_deref())?
        };
        let repeat = match self.loop_period_s {
            None => Repeat::Never,
            Some(None) => Repeat::AtEnd,
            Some(Some(period_s)) => Repeat::Periodic { period_s },
        };
        Ok(NodeOptions {
            camera_name: self.camera_name.clone(),
            output_directory: self.output_directory.clone(),
            overwrite: self.overwrite,
            render: self.render,
            state_directory: self.state_directory.clone(),
            listen_address: self.listen_address.clone(),
            metrics_address: self.metrics_address.clone(),
            password_file: self.password_file.clone(),
            playback: self.playback_start_s.map(|start_utc_s| PlaybackOptions { start_utc_s, repeat }),
            seed: self.seed,
            is_supervised: self.is_supervised,
            security,
        })
    }
}

fn parse_unix_time_s(text: &str) -> anyhow::Result<f64> {
    match text.parse::<f64>() {
        Ok(time_s) if (0.0..1e10).contains(&time_s) => Ok(time_s),
        Ok(_) => bail!("it is not a Unix time in seconds"),
        Err(_) if text == "now" => Ok(get_unix_time_s()),
        Err(_) => Ok(text.parse::<jiff::Timestamp>()?.as_duration().as_secs_f64()),
    }
}

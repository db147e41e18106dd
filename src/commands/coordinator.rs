//! `crossview coordinator`

use std::path::{Path, PathBuf};

use anyhow::Context;
use crossview_coordinator::{
    daemon::{CoordinatorDaemon, CoordinatorOptions, DEFAULT_TICK_HZ},
    history::RecorderOptions,
    mqtt::MqttPublisherOptions,
    site_watcher::SiteFileWatcher,
    web::{DEFAULT_HTTP_ADDRESS, WebOptions},
};
use crossview_proto::{coordinator::DEFAULT_PORT, keys::Principal, tls::TransportSecurity};
use crossview_site::SettingOverrides;

use super::stdout::print_line;

#[derive(clap::Args)]
pub struct Arguments {
    /// The site file. It is reloaded when it changes
    #[arg(long, value_name = "SITE.toml")]
    site: PathBuf,
    /// The gRPC address for nodes and readers [default: 127.0.0.1:7400, or 0.0.0.0:7400 with a key]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
    /// The coordinator's key file, or the output directory of `crossview keys`. Required on a non-loopback address
    /// [default: keys, in the site file's directory]
    #[arg(long, value_name = "PATH")]
    keys: Option<PathBuf>,
    /// The directory in which camera numbers are stored [default: ~/.local/state/crossview]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// The tick rate of the site-wide stream, from 0.5 to 100
    #[arg(long, value_name = "HZ", default_value_t = DEFAULT_TICK_HZ, value_parser = parse_tick_rate)]
    rate: f64,
    /// Record tracks and events to rotating CSV files in this directory
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The limit on the total size of the recorded files. The oldest are deleted first
    #[arg(long, value_name = "MB", default_value_t = 1000, requires = "out")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=100_000_000))]
    out_limit_mb: u64,
    /// Override a setting on every node
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    #[command(flatten, next_help_heading = "Map and HTTP API")]
    http: HttpArguments,
    #[command(flatten, next_help_heading = "MQTT")]
    mqtt: MqttArguments,
}

#[derive(clap::Args, Default)]
pub struct HttpArguments {
    /// The HTTP address of the map. A non-loopback address requires a token [default: 127.0.0.1:7480]
    #[arg(long, value_name = "HOST:PORT")]
    http: Option<String>,
    /// A file containing the bearer token that clients must send. Alternatively, set CROSSVIEW_HTTP_TOKEN
    #[arg(long, value_name = "FILE")]
    http_token_file: Option<PathBuf>,
    /// Serve HTTPS with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "http_key")]
    http_cert: Option<PathBuf>,
    /// The PEM private key of --http-cert
    #[arg(long, value_name = "FILE", requires = "http_cert")]
    http_key: Option<PathBuf>,
}

#[derive(clap::Args)]
struct MqttArguments {
    /// Publish to this broker: mqtt://[USER@]HOST[:PORT][/PREFIX], or mqtts:// for TLS
    #[arg(long, value_name = "URL")]
    mqtt: Option<String>,
    /// A file containing the MQTT user's password. Alternatively, set CROSSVIEW_MQTT_PASSWORD
    #[arg(long, value_name = "FILE", requires = "mqtt")]
    mqtt_password_file: Option<PathBuf>,
    /// Trust this PEM CA certificate instead of the system's root certificates
    #[arg(long, value_name = "FILE", requires = "mqtt")]
    mqtt_ca: Option<PathBuf>,
}

pub fn run_coordinator(arguments: Arguments, overrides: SettingOverrides) -> anyhow::Result<()> {
    let state_directory = super::resolve_state_directory(arguments.state.as_deref())?;
    let overrides = overrides.with_arguments(arguments.set.clone());
    let (site, watcher) = SiteFileWatcher::open(&arguments.site, overrides, &state_directory)?;
    let options = arguments.into_options()?;
    super::run_until_signal(async |shutdown| {
        let mut coordinator = CoordinatorDaemon::start(site, options).await?;
        coordinator.watch_site_file(watcher);
        // Ignore a write error, such as a full disk when stdout is redirected to a log file.
        _ = print_line!("Nodes join at {}\nThe map is at {}", coordinator.grpc_address, coordinator.map_url);
        match shutdown.run_until_cancelled(coordinator.wait_for_failure()).await {
            Some(error) => Err(error.into()),
            None => Ok(()),
        }
    })
}

impl Arguments {
    fn into_options(self) -> anyhow::Result<CoordinatorOptions> {
        let security =
            TransportSecurity::load_for_principal(&Principal::Coordinator, self.keys.as_deref(), Some(&self.site))?;
        let host = security.get_default_listen_host();
        let MqttArguments { mqtt, mqtt_password_file, mqtt_ca } = self.mqtt;
        let password = load_secret("CROSSVIEW_MQTT_PASSWORD", mqtt_password_file.as_deref())?;
        Ok(CoordinatorOptions {
            listen_address: self.listen.unwrap_or_else(|| format!("{host}:{DEFAULT_PORT}")),
            security,
            web: self.http.build_web_options()?,
            tick_hz: self.rate,
            recording: self
                .out
                .map(|output_directory| RecorderOptions { output_directory, max_bytes: self.out_limit_mb * 1_000_000 }),
            mqtt: mqtt.map(|url| MqttPublisherOptions { url, password, ca_path: mqtt_ca }),
        })
    }
}

impl HttpArguments {
    pub fn build_web_options(&self) -> anyhow::Result<WebOptions> {
        Ok(WebOptions {
            address: self.http.clone().unwrap_or_else(|| DEFAULT_HTTP_ADDRESS.to_owned()),
            token: load_secret("CROSSVIEW_HTTP_TOKEN", self.http_token_file.as_deref())?,
            tls_paths: self.http_cert.clone().zip(self.http_key.clone()),
        })
    }
}

/// Reads a secret from `path` if given, otherwise from the environment. Other users could read a command-line argument.
fn load_secret(variable_name: &str, path: Option<&Path>) -> anyhow::Result<Option<String>> {
    let Some(path) = path else { return Ok(std::env::var(variable_name).ok().filter(|secret| !secret.is_empty())) };
    crossview_site::read_secret(path).map(Some).with_context(|| path.display().to_string())
}

fn parse_tick_rate(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|rate| (0.5..=100.0).contains(rate)).ok_or("expected a number from 0.5 to 100")
}

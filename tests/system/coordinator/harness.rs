//! A coordinator process with its site file, mock nodes and HTTP client.

use std::{
    fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::Command,
};

use crossview_proto::coordinator::{Health, Row};
use crossview_sim::{Preset, Scenario, Scene};
use crossview_site::file::SiteFile;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::Value;
use tempfile::TempDir;
use tokio::runtime::{self, Runtime};

use crate::support::{
    Daemon, build_crossview_command, build_http_client,
    mock_node::{MockNode, build_circular_motion_row},
    wait_until,
};

pub const STREAM_PASSWORD: &str = "hunter2";
pub const HTTP_TOKEN: &str = "correct-horse-battery";
/// A point on the counting line, which is also an edge of the zone.
pub const PLAZA_CENTRE: [f64; 2] = [10.0, 7.0];
const LINE_AND_ZONE_TOML: &str = r#"
[[line]]
name = "front door"
from = [10, 0]
to = [10, 15]

[[zone]]
name = "till"
polygon = [[10, 0], [20, 0], [20, 15], [10, 15]]
"#;
const EPHEMERAL_ADDRESS: &str = "127.0.0.1:0";
const MOCK_CLOCK_OFFSET_S: f64 = 3600.0;

/// Builds a site from the plaza's first cameras, renamed to `camera_names`. Each source contains `STREAM_PASSWORD`.
pub fn build_plaza_site(camera_names: &[&str]) -> SiteFile {
    let scene = Scene::new(Scenario::from_preset(Preset::Plaza)).unwrap();
    let cameras = scene.get_site().cameras.iter().zip(camera_names).map(|(camera, name)| {
        let mut entry = camera.entry.clone();
        entry.name = name.to_string();
        entry.source = Some(format!("rtsp://admin:{STREAM_PASSWORD}@127.0.0.1:1/stream").into());
        entry
    });
    SiteFile { name: Some("plaza".into()), cameras: cameras.collect(), ..toml::from_str(LINE_AND_ZONE_TOML).unwrap() }
}

pub fn write_site_file(site: &SiteFile, directory: &Path) {
    fs::write(directory.join("site.toml"), toml::to_string(site).unwrap()).unwrap();
}

/// Builds `crossview coordinator` for the site.toml in `directory`.
pub fn build_coordinator_command(directory: &Path, grpc_address: &str, http_address: &str) -> Command {
    let mut command = build_crossview_command(&["coordinator", "--site=site.toml", "--state=state"]);
    command.args(["--listen", grpc_address, "--http", http_address]).current_dir(directory);
    command
}

/// A coordinator that runs in a temporary directory, on ephemeral loopback ports.
pub struct TestCoordinator {
    pub process: Daemon,
    pub grpc_address: String,
    /// Ends with a slash.
    pub base_url: String,
    /// Runs the mock nodes and gRPC clients.
    pub runtime: Runtime,
    pub directory: TempDir,
}

impl TestCoordinator {
    pub fn start(site: &SiteFile, arguments: &[&str]) -> Self {
        Self::start_in_directory(tempfile::tempdir().unwrap(), site, arguments)
    }

    pub fn start_in_directory(directory: TempDir, site: &SiteFile, arguments: &[&str]) -> Self {
        write_site_file(site, directory.path());
        Self::start_with_existing_site_file(directory, arguments)
    }

    pub fn start_with_existing_site_file(directory: TempDir, arguments: &[&str]) -> Self {
        let mut command = build_coordinator_command(directory.path(), EPHEMERAL_ADDRESS, EPHEMERAL_ADDRESS);
        let process = Daemon::start(command.args(arguments));
        let grpc_address = process.wait_for_output("Nodes join at ");
        let base_url = process.wait_for_output("The map is at ");
        let runtime = runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        Self { process, grpc_address, base_url, runtime, directory }
    }

    /// Starts a new process on the same addresses, without extra arguments. The previous one must have exited.
    pub fn restart_process(&mut self) {
        let mut command = build_coordinator_command(self.directory.path(), &self.grpc_address, self.get_http_address());
        self.process = Daemon::start(&mut command);
        self.process.wait_for_output("The map is at ");
    }

    pub fn get_http_address(&self) -> &str {
        self.base_url.split('/').nth(2).unwrap()
    }

    pub fn resolve_path(&self, relative_path: &str) -> PathBuf {
        self.directory.path().join(relative_path)
    }

    pub fn replace_site_file(&self, site: &SiteFile) {
        write_site_file(site, self.directory.path());
    }

    pub fn fetch_text(&self, path: &str) -> String {
        self.fetch_body(path).read_to_string().unwrap()
    }

    pub fn fetch_json(&self, path: &str) -> Value {
        self.wait_for_json(path, |_| true)
    }

    /// Polls `path` until its JSON response satisfies `predicate`, and returns that response.
    #[track_caller]
    pub fn wait_for_json(&self, path: &str, predicate: impl Fn(&Value) -> bool) -> Value {
        wait_until(path, || serde_json::from_str(&self.fetch_text(path)).ok().filter(&predicate))
    }

    pub fn stream_json_lines(&self, path: &str) -> impl Iterator<Item = Value> + use<> {
        let lines = BufReader::new(self.fetch_body(path).into_reader()).lines();
        lines.map(|line| serde_json::from_str(&line.unwrap()).unwrap())
    }

    /// Spawns a mock node whose clock is `MOCK_CLOCK_OFFSET_S` ahead. It reports `build_rows(unix_time_s)`.
    pub fn spawn_mock_node(
        &self,
        camera_name: &str,
        health: Health,
        build_rows: impl Fn(f64) -> Vec<Row> + Send + 'static,
    ) {
        let node = MockNode { camera_name: camera_name.to_owned(), health, clock_offset_s: MOCK_CLOCK_OFFSET_S };
        self.runtime.spawn(node.run_session(self.grpc_address.clone(), build_rows));
    }

    /// Spawns a mock node with 13 tracks that circle `PLAZA_CENTRE`, so that line and zone events occur continually.
    pub fn spawn_mock_node_with_crowd(&self, camera_name: &str) {
        self.spawn_mock_node(camera_name, Health::default(), |time_s| {
            (1..=13).map(|id| build_circular_motion_row(id, PLAZA_CENTRE, time_s)).collect()
        });
    }

    fn fetch_body(&self, path: &str) -> ureq::Body {
        build_http_client().get(format!("{}{path}", self.base_url)).call().unwrap().into_body()
    }
}

/// Returns the elements of a JSON array, or an empty slice for any other value.
pub fn get_elements(value: &Value) -> &[Value] {
    value.as_array().map_or_default(Vec::as_slice)
}

/// Writes a CA certificate to ca.pem, and a server certificate and key for 127.0.0.1 to cert.pem and key.pem.
pub fn write_tls_certificates(directory: &Path) {
    let mut ca_parameters = CertificateParams::default();
    ca_parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    ca_parameters.distinguished_name.push(DnType::CommonName, "test authority");
    let ca = CertifiedIssuer::self_signed(ca_parameters, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&key, &ca).unwrap();
    for (file_name, pem) in [("ca.pem", ca.pem()), ("cert.pem", certificate.pem()), ("key.pem", key.serialize_pem())] {
        fs::write(directory.join(file_name), pem).unwrap();
    }
}

//! A temporary site whose nodes a test starts individually, as in a deployment.

use std::{
    collections::HashMap,
    net::TcpListener,
    path::{Path, PathBuf},
    process::Command,
    sync::atomic::{AtomicU8, Ordering},
};

use crossview_site::file::{CameraEntry, SiteFile};
use tempfile::TempDir;

use super::binary::build_crossview_command;

/// A copy of a scene's site file with free loopback addresses, and a temporary directory for output.
pub struct SiteFixture {
    pub site_file: SiteFile,
    directory: TempDir,
}

impl SiteFixture {
    /// Keeps the first `camera_count` cameras.
    pub fn from_scene(scene_directory: &Path, camera_count: usize) -> Self {
        // Each fixture has its own loopback address, so that no other test binds a port before the node does.
        static NEXT_FIXTURE_NUMBER: AtomicU8 = AtomicU8::new(1);
        let host =
            format!("127.{}.{}.2", 1 + std::process::id() % 250, NEXT_FIXTURE_NUMBER.fetch_add(1, Ordering::Relaxed));
        let mut site_file = SiteFile::read(&scene_directory.join("site.toml")).unwrap();
        site_file.cameras.truncate(camera_count);
        let listeners: Vec<_> = site_file.cameras.iter().map(|_| TcpListener::bind((&*host, 0)).unwrap()).collect();
        for (camera, listener) in site_file.cameras.iter_mut().zip(&listeners) {
            camera.address = Some(listener.local_addr().unwrap().to_string());
        }
        Self { site_file, directory: tempfile::tempdir().unwrap() }
    }

    pub fn get_camera_mut(&mut self, name: &str) -> &mut CameraEntry {
        self.site_file.cameras.iter_mut().find(|camera| camera.name == name).unwrap()
    }

    pub fn resolve_path(&self, relative_path: &str) -> PathBuf {
        self.directory.path().join(relative_path)
    }

    /// Saves `site_file`, and returns a `crossview node` command that writes to `out` and serves metrics.
    pub fn build_node_command(&self, camera: &str) -> Command {
        let mut command = build_crossview_command(&["node", "--camera", camera, "--metrics", "127.0.0.1:0", "--out"]);
        command.arg(self.resolve_path("out")).arg("--site").arg(self.save_site_file(camera));
        command
    }

    /// Saves `site_file`, and returns a `crossview run` command that writes to `out`.
    pub fn build_run_command(&self) -> Command {
        let mut command = build_crossview_command(&["run"]);
        command.arg(self.save_site_file("site")).arg("--out").arg(self.resolve_path("out"));
        command
    }

    /// Returns the complete rows that the camera's node has written so far.
    pub fn read_output_rows(&self, camera: &str) -> Vec<HashMap<String, String>> {
        let text = std::fs::read_to_string(self.resolve_path(&format!("out/{camera}.csv"))).unwrap_or_default();
        let complete_lines = text.rsplit_once('\n').unwrap_or_default().0;
        csv::Reader::from_reader(complete_lines.as_bytes()).deserialize().map(Result::unwrap).collect()
    }

    fn save_site_file(&self, file_stem: &str) -> PathBuf {
        let path = self.resolve_path(&format!("{file_stem}.toml"));
        std::fs::write(&path, toml::to_string(&self.site_file).unwrap()).unwrap();
        path
    }
}

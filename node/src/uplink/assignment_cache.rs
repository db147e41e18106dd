//! Converts the coordinator's assignments to sites, and stores the latest in `<camera>.assignment.toml`, so that a
//! node can start while the coordinator is down.

use std::path::{Path, PathBuf};

use crossview_proto::state_file;
use crossview_site::{DetectionSource, SettingOverrides, Site, SiteError, VideoSource, file::SiteFile};
use serde::{Deserialize, Serialize};

const FORMAT_VERSION: u32 = 1;

/// The part of a camera's configuration that is given on the node's own machine. It is never sent or stored.
pub struct LocalCameraConfig {
    pub source: Option<VideoSource>,
    /// Overrides the assignment's `detections`.
    pub detections: Option<DetectionSource>,
    pub overrides: SettingOverrides,
}

pub struct AssignmentCache {
    camera_name: String,
    local_config: LocalCameraConfig,
    path: PathBuf,
    cached: CachedAssignment,
}

/// The stored format. Keys are pinned, so that renaming a field cannot make existing files unreadable.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct CachedAssignment {
    #[serde(rename = "format")]
    format_version: u32,
    #[serde(rename = "coordinator")]
    coordinator_address: String,
    #[serde(rename = "listened_at")]
    listen_address: Option<String>,
    #[serde(rename = "site")]
    site_file: Option<SiteFile>,
}

impl AssignmentCache {
    /// Ignores a file that was written for another `coordinator_address`, because it belongs to another site.
    pub fn open(
        directory: &Path,
        coordinator_address: &str,
        camera_name: &str,
        local_config: LocalCameraConfig,
    ) -> Self {
        let path = directory.join(format!("{camera_name}.assignment.toml"));
        let cached = state_file::read_state::<CachedAssignment>(&path, FORMAT_VERSION)
            .inspect_err(|error| tracing::error!("{}: {error}; waiting for the coordinator", path.display()))
            .unwrap_or_default()
            .filter(|cached| cached.coordinator_address == coordinator_address)
            .unwrap_or_else(|| CachedAssignment {
                format_version: FORMAT_VERSION,
                coordinator_address: coordinator_address.to_owned(),
                ..CachedAssignment::default()
            });
        Self { camera_name: camera_name.to_owned(), local_config, path, cached }
    }

    /// Returns the address on which this node last accepted its neighbours.
    pub fn get_listen_address(&self) -> Option<String> {
        self.cached.listen_address.clone()
    }

    pub(super) fn set_listen_address(&mut self, address: &str) {
        self.store_if_changed(CachedAssignment { listen_address: Some(address.to_owned()), ..self.cached.clone() });
    }

    pub(super) fn load_cached_site(&self) -> Option<Site> {
        let site = self.build_site(self.cached.site_file.clone()?);
        tracing::info!("starting from {}", self.path.display());
        site.inspect_err(|error| tracing::error!("{}: {error}", self.path.display())).ok()
    }

    /// Parses the TOML `text` of an assignment, and caches it if it is valid.
    pub(super) fn apply_assignment(&mut self, text: &str) -> Result<Site, SiteError> {
        let mut site_file = SiteFile::parse(text, Path::new(""))?;
        // A restarted coordinator lacks the address of each node that has not rejoined, so use the cached one.
        for entry in &mut site_file.cameras {
            if entry.address.is_none() && entry.name != self.camera_name {
                let cached_entry = self.cached.site_file.as_ref().and_then(|file| file.get_camera(&entry.name).ok());
                entry.address = cached_entry.and_then(|cached_entry| cached_entry.address.clone());
            }
        }
        let site = self.build_site(site_file.clone())?;
        self.store_if_changed(CachedAssignment { site_file: Some(site_file), ..self.cached.clone() });
        Ok(site)
    }

    fn build_site(&self, mut site_file: SiteFile) -> Result<Site, SiteError> {
        let LocalCameraConfig { source, detections, overrides } = &self.local_config;
        site_file.get_camera(&self.camera_name)?;
        for entry in site_file.cameras.iter_mut().filter(|entry| entry.name == self.camera_name) {
            entry.source = source.clone();
            entry.detections = detections.clone().or(entry.detections.take());
        }
        // Addresses bypass validation, which rejects duplicates: a node may reuse the port of one that has exited.
        let addresses: Vec<_> = site_file.cameras.iter_mut().map(|entry| entry.address.take()).collect();
        let mut site = Site::from_file(site_file, overrides)?;
        site.cameras.iter_mut().zip(addresses).for_each(|(camera, address)| camera.entry.address = address);
        Ok(site)
    }

    fn store_if_changed(&mut self, assignment: CachedAssignment) {
        if assignment == self.cached {
            return;
        }
        self.cached = assignment;
        if let Err(error) = state_file::write_state(&self.path, &self.cached) {
            tracing::error!(
                "{}: {error}; tracking continues, but a restart needs the coordinator",
                self.path.display()
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_is_read_only_for_the_same_coordinator() {
        const TEXT: &str = r#"
            format = 1
            coordinator = "hub:7400"
            listened_at = "127.0.0.1:4000"
            [[site.camera]]
            name = "door"
        "#;
        let directory = tempfile::tempdir().unwrap();
        fs_err::write(directory.path().join("door.assignment.toml"), TEXT).unwrap();
        let open_cache = |coordinator_address| {
            let local_config =
                LocalCameraConfig { source: None, detections: None, overrides: SettingOverrides::default() };
            AssignmentCache::open(directory.path(), coordinator_address, "door", local_config)
        };
        let cache = open_cache("hub:7400");
        assert_eq!(cache.get_listen_address().as_deref(), Some("127.0.0.1:4000"));
        assert_eq!(cache.cached.site_file.unwrap().cameras[0].name, "door");
        assert!(open_cache("other:7400").cached.site_file.is_none());
    }
}

//! Converts a site's cameras and settings to the tracker's parameters.

use crossview_site::{Settings, Site, SiteCamera, file::DetectorConfig};
use crossview_tracker::{CameraConfig, TrackerConfig};

pub fn to_tracker_config(settings: &Settings) -> TrackerConfig {
    TrackerConfig {
        global_appearance: settings.global_appearance,
        local_filter: settings.local_filter,
        interaction: settings.interaction,
        scene_prior: settings.scene_prior,
        neighbour_measurements: settings.neighbour_measurements,
        chain_samples: settings.chain_samples,
        lost_after_s: settings.lost_after_s,
        remember_s: settings.remember_s,
    }
}

pub fn to_camera_config(camera: &SiteCamera) -> CameraConfig {
    CameraConfig {
        name: camera.get_name().to_owned(),
        number: camera.number,
        model: camera.model.clone(),
        coverage: camera.coverage.clone(),
        fps: camera.entry.fps,
        has_detector: camera.entry.detector != Some(DetectorConfig::None),
    }
}

pub fn collect_neighbour_configs(site: &Site, camera: &SiteCamera) -> Vec<CameraConfig> {
    site.iter_neighbours(camera).map(to_camera_config).collect()
}

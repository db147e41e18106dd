//! Site files for the deployment tests.

use std::{fs, path::Path};

use crossview_site::file::SiteFile;

use crate::support::get_plaza_detections_directory;

/// Builds a site from the plaza's first cameras and their detections, renamed to `camera_names`.
pub fn build_plaza_site(camera_names: &[&str]) -> SiteFile {
    let mut site = SiteFile::read(&get_plaza_detections_directory().join("site.toml")).unwrap();
    site.cameras.truncate(camera_names.len());
    site.cameras.iter_mut().zip(camera_names).for_each(|(camera, name)| camera.name = name.to_string());
    site
}

pub fn write_site_file(site: &SiteFile, directory: &Path) {
    fs::write(directory.join("site.toml"), toml::to_string(site).unwrap()).unwrap();
}

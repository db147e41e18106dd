//! Site files and control points for the calibration tests.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crossview_geometry::{CameraModel, Pixel};
use crossview_site::{ControlPoint, file::SiteFile};
use tempfile::TempDir;

/// Writes a modified copy of a scene's site file to a temporary directory. Returns the directory and the file's path.
pub fn write_modified_site(scene_directory: &Path, modify_site: impl FnOnce(&mut SiteFile)) -> (TempDir, PathBuf) {
    let mut site = SiteFile::read(&scene_directory.join("site.toml")).unwrap();
    modify_site(&mut site);
    let directory = tempfile::tempdir().unwrap();
    let site_path = directory.path().join("site.toml");
    // The comment lets tests check that saving a calibration preserves comments.
    fs::write(&site_path, format!("# Our plaza\n{}", toml::to_string(&site).unwrap())).unwrap();
    (directory, site_path)
}

pub fn read_camera_model(site_path: &Path, camera_name: &str) -> CameraModel {
    SiteFile::read(site_path).unwrap().get_camera(camera_name).unwrap().build_camera_model().unwrap()
}

/// Returns six exact control points for a 640×480 camera.
pub fn build_control_points(model: &CameraModel) -> Vec<ControlPoint> {
    let pixels = [[120.0, 430.0], [540.0, 440.0], [500.0, 250.0], [160.0, 240.0], [330.0, 370.0], [300.0, 210.0]];
    pixels
        .map(|[x, y]| ControlPoint { pixel: [x, y], ground: model.back_project_pixel(Pixel { x, y }).unwrap().into() })
        .to_vec()
}

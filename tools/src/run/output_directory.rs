//! The file names in a run's output directory, and the handling of files that already exist there.

use std::path::Path;

use crossview_proto::{camera_csv, output_file::OutputFileError};
use crossview_site::Site;
use fs_err::File;
use serde_json::Value;

use super::error::RunError;

pub const GROUND_CSV_FILE_NAME: &str = "ground.csv";
pub(super) const SUMMARY_FILE_NAME: &str = "summary.json";
pub(super) const EVENTS_FILE_NAME: &str = "events.csv";
pub(super) const TRAJECTORIES_FILE_NAME: &str = "trajectories.png";
pub(super) const HEAT_MAP_FILE_NAME: &str = "heatmap.png";

/// Fails if the run would replace a camera CSV file that no node wrote or, without `overwrite`, any existing file.
pub(super) fn validate_output_directory(directory: &Path, site: &Site, overwrite: bool) -> Result<(), RunError> {
    let iter_camera_paths = || site.cameras.iter().map(|camera| camera_csv::get_path(directory, camera.get_name()));
    if let Some(path) = iter_camera_paths().find(|path| has_unrecognised_header(path)) {
        return Err(OutputFileError::Unrecognised(path).into());
    }
    let site_wide_paths =
        [GROUND_CSV_FILE_NAME, SUMMARY_FILE_NAME, EVENTS_FILE_NAME, TRAJECTORIES_FILE_NAME, HEAT_MAP_FILE_NAME]
            .map(|name| directory.join(name));
    match site_wide_paths.into_iter().chain(iter_camera_paths()).find(|path| !overwrite && path.exists()) {
        Some(path) => Err(OutputFileError::AlreadyExists(path).into()),
        None => Ok(()),
    }
}

/// Removes the CSV files of cameras that are in the previous run's summary but not in `site`, because they could be
/// mistaken for this run's output.
pub(super) fn remove_stale_camera_files(directory: &Path, site: &Site) {
    let summary_json = fs_err::read(directory.join(SUMMARY_FILE_NAME)).unwrap_or_default();
    let previous_summary: Value = serde_json::from_slice(&summary_json).unwrap_or_default();
    let previous_cameras = previous_summary["nodes"].as_object().into_iter().flat_map(|nodes| nodes.keys());
    for camera in previous_cameras.filter(|camera| !camera.contains('/') && site.get_camera(camera).is_err()) {
        let path = camera_csv::get_path(directory, camera);
        if !has_unrecognised_header(&path) {
            fs_err::remove_file(path).ok();
        }
    }
}

/// Returns whether `path` is a readable file that no node wrote.
fn has_unrecognised_header(path: &Path) -> bool {
    File::open(path).and_then(camera_csv::starts_with_header).is_ok_and(|has_header| !has_header)
}

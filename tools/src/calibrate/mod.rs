//! Calibrates a camera, from control points on a web page or automatically, and saves the result in the site file.

pub mod auto_calibration;
mod detections;
mod error;
pub mod page;
mod site_file_editor;

use std::path::Path;

use crossview_site::Calibration;

pub use self::error::CalibrateError;
use self::{
    auto_calibration::{AutoCalibrationResult, estimate_calibration},
    detections::collect_detections,
};
use crate::{frame_reader::FrameReader, site_file::read_site_file};

/// Long enough for one person to walk through a whole room.
const DEFAULT_LIVE_CAPTURE_DURATION_S: f64 = 120.0;

/// Calibrates `camera` from the people whom both it and `reference_camera` see, and updates the site file.
///
/// `duration_s` limits the capture, and defaults to two minutes for live cameras or to the whole recording. Existing
/// intrinsics or an existing pose are replaced only if `overwrite` is set.
pub async fn auto_calibrate_camera(
    site_path: &Path,
    camera: &str,
    reference_camera: &str,
    duration_s: Option<f64>,
    overwrite: bool,
) -> Result<AutoCalibrationResult, CalibrateError> {
    let site_file = read_site_file(site_path)?;
    let target_entry = site_file.get_camera(camera)?;
    let reference_entry = site_file.get_camera(reference_camera)?;
    if target_entry.name == reference_entry.name {
        return Err(CalibrateError::SameReferenceCamera { camera: camera.to_owned() });
    }
    let reference_model = reference_entry.build_camera_model()?;
    if !overwrite && !target_entry.calibration.as_ref().is_none_or(has_only_image_size) {
        return Err(CalibrateError::CalibrationExists { camera: camera.to_owned() });
    }

    let target_reader = FrameReader::open_for_calibration(target_entry).await?;
    let reference_reader = FrameReader::open(reference_entry).await?;
    let (is_live, image_size) = (target_reader.is_live, target_reader.image_size);
    if is_live != reference_reader.is_live {
        let (camera, reference_camera) = (camera.to_owned(), reference_camera.to_owned());
        return Err(CalibrateError::MixedLiveAndRecorded { camera, reference_camera });
    }
    let duration_s = duration_s.unwrap_or(if is_live { DEFAULT_LIVE_CAPTURE_DURATION_S } else { f64::INFINITY });
    if is_live {
        tracing::info!("capturing for {duration_s} s; walk through the whole area that both cameras see");
    }
    let (target_frames, reference_frames) = futures::try_join!(
        collect_detections(target_reader, duration_s),
        collect_detections(reference_reader, duration_s)
    )?;

    let result = estimate_calibration(&reference_model, &reference_frames, image_size, &target_frames)?;
    site_file_editor::save_calibration(site_path, camera, &result.calibration)?;
    Ok(result)
}

fn has_only_image_size(calibration: &Calibration) -> bool {
    *calibration == Calibration { image_size: calibration.image_size, ..Calibration::default() }
}

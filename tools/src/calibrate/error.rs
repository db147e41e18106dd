//! The errors of `crossview calibrate`.

use std::io;

use crossview_coordinator::floor_plan::FloorPlanImageError;
use crossview_site::SiteError;

use super::auto_calibration::AutoCalibrationError;
use crate::frame_reader::FrameReaderError;

#[derive(Debug, thiserror::Error)]
pub enum CalibrateError {
    #[error(transparent)]
    Site(#[from] SiteError),
    #[error(transparent)]
    FloorPlan(#[from] FloorPlanImageError),
    #[error(transparent)]
    FrameReader(#[from] FrameReaderError),
    #[error("{0}. The site file is unchanged")]
    AutoCalibration(#[from] AutoCalibrationError),
    #[error("camera {camera:?}: --from must name another camera")]
    SameReferenceCamera { camera: String },
    #[error("camera {camera:?}: --from would replace its existing intrinsics or pose; add --overwrite")]
    CalibrationExists { camera: String },
    #[error("camera {camera:?}: this camera and {reference_camera:?} must both be live or both be recordings")]
    MixedLiveAndRecorded { camera: String, reference_camera: String },
    #[error("camera {camera:?}: it has no source, so there is no image for control points; use --from")]
    MissingSource { camera: String },
    #[error("cannot serve the calibration page on port {port}: {cause}")]
    Listen { port: u16, cause: io::Error },
}

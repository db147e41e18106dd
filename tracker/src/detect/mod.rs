//! Person detection without a trained model: background subtraction, then a fit of silhouettes whose size comes from
//! the calibration. The paper has no counterpart.

mod background;
mod blobs;
mod cell_states;
mod collect;
mod corruption;
mod detector;
mod fitter;
mod foreground;
mod ghosts;
mod grid;
mod height_correction;
mod hypothesis;
mod illumination;
mod person_scale;
mod residual;
mod silhouette;

pub use self::blobs::BlobDetector;
pub(crate) use self::{collect::collect_detections, detector::ForegroundDetector, foreground::ForegroundMask};

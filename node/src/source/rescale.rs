//! Converts boxes from source pixels to calibration pixels, which the tracker uses.

use crossview_geometry::PixelBox;
use crossview_site::file::{CameraEntry, DetectorConfig};
use crossview_tracker::{Detection, DetectionInput, Frame};
use crossview_types::PersonId;
use crossview_vision::Image;

use super::{error::SourceError, frame::CapturedFrame};

/// The relative difference within which aspect ratios count as equal. It admits 854×480 and 1920×1088 as 16:9.
const ASPECT_RATIO_TOLERANCE: f64 = 0.01;

/// Returns the number of image pixels per calibration pixel. Fails if the aspect ratios differ.
pub fn compute_image_scale(image_size: [u32; 2], calibration_size: [u32; 2]) -> Result<f64, SourceError> {
    let [x_scale, y_scale] = [0, 1].map(|axis| f64::from(image_size[axis]) / f64::from(calibration_size[axis]));
    ((x_scale / y_scale - 1.0).abs() < ASPECT_RATIO_TOLERANCE)
        .ok_or(SourceError::AspectRatioMismatch { image_size, calibration_size })?;
    Ok(x_scale)
}

/// A captured frame with its boxes in calibration pixels.
pub struct RescaledFrame<'a> {
    capture: &'a CapturedFrame,
    /// The number of source pixels per calibration pixel.
    pub scale: f64,
    detections: Option<Vec<Detection>>,
    first_boxes: Vec<(PersonId, PixelBox)>,
}

impl<'a> RescaledFrame<'a> {
    /// `detections` are in source pixels, and replace those of `capture`.
    pub fn new(
        capture: &'a CapturedFrame,
        detections: Option<Vec<Detection>>,
        calibration_size: [u32; 2],
    ) -> Result<Self, SourceError> {
        let scale =
            capture.image.as_ref().map_or(Ok(1.0), |image| compute_image_scale(image.get_size(), calibration_size))?;
        let rescale_detection =
            |Detection { bounds, score }| Detection { bounds: bounds.to_scaled(1.0 / scale), score };
        Ok(Self {
            capture,
            scale,
            detections: detections.map(|detections| detections.into_iter().map(rescale_detection).collect()),
            first_boxes: capture.first_boxes.iter().map(|(id, bounds)| (*id, bounds.to_scaled(1.0 / scale))).collect(),
        })
    }

    /// `entry` determines whether a frame without detections uses the foreground detector.
    pub fn to_tracker_frame(&self, entry: &CameraEntry, is_overloaded: bool) -> Frame<'_> {
        let uses_foreground =
            entry.detections.is_none() && matches!(entry.detector, None | Some(DetectorConfig::Background));
        Frame {
            time_s: self.capture.time_s,
            image: self.capture.image.as_deref().map(Image::as_view),
            detections: match &self.detections {
                Some(detections) => DetectionInput::Detected(detections),
                None if uses_foreground => DetectionInput::FromForeground,
                None => DetectionInput::None,
            },
            first_boxes: &self.first_boxes,
            is_overloaded,
        }
    }
}

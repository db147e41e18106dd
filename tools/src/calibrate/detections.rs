//! Collects a camera's detections as the input of auto-calibration.

use crossview_node::CapturedFrame;
use crossview_tracker::BlobDetector;

use super::auto_calibration::FrameDetections;
use crate::frame_reader::{FrameReader, FrameReaderError};

/// Most detections with a lower score are false positives.
const MIN_DETECTION_SCORE: f64 = 0.3;

/// Reads frames for up to `duration_s`. Uses the source's detections if it has any, and foreground blobs otherwise.
pub(super) async fn collect_detections(
    mut reader: FrameReader,
    duration_s: f64,
) -> Result<Vec<FrameDetections>, FrameReaderError> {
    let mut frames = Vec::<FrameDetections>::new();
    let mut blob_detector = BlobDetector::default();
    let end_time_s = reader.get_current_frame().time_s + duration_s;
    loop {
        let CapturedFrame { time_s, ref image, ref detections, .. } = *reader.get_current_frame();
        let scale =
            image.as_ref().map_or(1.0, |image| f64::from(reader.image_size[0]) / f64::from(image.get_size()[0]));
        let elapsed_s = frames.last().map_or(0.0, |previous_frame| time_s - previous_frame.time_s);
        let boxes = match (detections, image) {
            (Some(detections), _) => detections
                .iter()
                .filter(|detection| detection.score >= MIN_DETECTION_SCORE)
                .map(|detection| detection.bounds.to_scaled(scale))
                .collect(),
            (None, Some(image)) => blob_detector.detect_blobs(image.as_view(), reader.image_size, elapsed_s),
            (None, None) => Vec::new(),
        };
        frames.push(FrameDetections { time_s, boxes });
        if time_s >= end_time_s || !reader.read_next_frame().await? {
            return Ok(frames);
        }
    }
}

//! Collects a frame's detections, from an external detector or from the foreground detector.

use crossview_geometry::suppress_non_maxima;

use super::detector::ForegroundDetector;
use crate::{
    arena::{Arena, List},
    frame::{Detection, DetectionInput, Frame},
    prediction::PredictedTarget,
    report::Report,
};

/// Non-maximum suppression drops a box whose IoU with a higher-scoring one exceeds this. DETR-family detectors output
/// many such duplicates.
const NMS_IOU_THRESHOLD: f64 = 0.5;

/// Returns at most `Report::MAX_MEASUREMENTS` detections, in descending order of score. If `frame` has an image, it must
/// already have been passed to `foreground_detector.subtract_background`.
pub(crate) fn collect_detections<'a>(
    frame: &Frame,
    foreground_detector: &mut ForegroundDetector,
    targets: &[PredictedTarget],
    arena: &'a Arena,
) -> List<'a, Detection> {
    let mut detections = List::new_in(arena);
    match frame.detections {
        DetectionInput::Detected(external_detections) => detections.extend_from_slice(external_detections),
        DetectionInput::FromForeground if frame.image.is_some() => {
            detections.extend(foreground_detector.detect_people(targets));
        }
        DetectionInput::FromForeground | DetectionInput::None => {}
    }
    detections.sort_by(|a, b| b.score.total_cmp(&a.score));
    detections.truncate(Report::MAX_MEASUREMENTS);
    // Suppression needs an image: only appearance tracking can measure a person whose true detection is suppressed.
    if matches!(frame.detections, DetectionInput::Detected(_)) && frame.image.is_some() {
        let kept_count = suppress_non_maxima(&mut detections, |detection| detection.bounds, NMS_IOU_THRESHOLD);
        detections.truncate(kept_count);
    }
    detections
}

//! Selects the frames on which detections are used, according to the camera's `detect_every`.

use std::{num::NonZero, sync::Arc};

use crossview_site::{SiteCamera, file::DetectorConfig};
use crossview_tracker::Detection;
use crossview_vision::{NeuralDetector, VisionError};

use super::worker::DetectorWorker;
use crate::source::CapturedFrame;

pub struct DetectorScheduler {
    interval_frames: u64,
    /// The last frame that was submitted to the model, or whose external detections were used.
    last_frame_number: Option<u64>,
    pub(super) worker: Option<DetectorWorker>,
}

impl DetectorScheduler {
    /// Loads the camera's model, if it has one.
    pub fn open(camera: &SiteCamera) -> Result<Self, VisionError> {
        let worker = match &camera.entry.detector {
            Some(DetectorConfig::Model(model)) => {
                let mut detector = NeuralDetector::load(model, camera.model.get_image_size())?;
                Some(DetectorWorker::spawn(move |capture| {
                    capture.image.as_ref().map_or(Ok(vec![]), |image| detector.detect_people(image))
                }))
            }
            _ => None,
        };
        Ok(Self::new(camera.entry.detect_every.map_or(1, NonZero::get), worker))
    }

    pub(super) fn new(interval_frames: u64, worker: Option<DetectorWorker>) -> Self {
        Self { interval_frames, last_frame_number: None, worker }
    }

    /// Returns the detections for `capture` in source pixels, or `None` if no detector has a result for this frame.
    pub async fn poll_detections(
        &mut self,
        capture: &Arc<CapturedFrame>,
    ) -> Result<Option<Vec<Detection>>, VisionError> {
        let is_due =
            self.last_frame_number.is_none_or(|last| capture.frame_number.abs_diff(last) >= self.interval_frames);
        let Some(worker) = &mut self.worker else { return Ok(self.select_external_detections(capture, is_due)) };
        let late_detections = worker.poll_late_detections(capture)?;
        if is_due && !worker.is_busy() {
            self.last_frame_number = Some(capture.frame_number);
            return Ok(worker.submit_frame(capture).await?.or(late_detections));
        }
        Ok(late_detections)
    }

    fn select_external_detections(&mut self, capture: &CapturedFrame, is_due: bool) -> Option<Vec<Detection>> {
        let detections = capture.detections.as_ref()?;
        if detections.is_empty() {
            // A frame has no rows either if the scene was empty or if the detector skipped it. It counts as an empty
            // scene if it is a whole number of intervals from the last frame that was used.
            let frame_distance = capture.frame_number.abs_diff(self.last_frame_number.unwrap_or(1));
            return frame_distance.is_multiple_of(self.interval_frames).then(Vec::new);
        }
        is_due.then(|| {
            self.last_frame_number = Some(capture.frame_number);
            detections.clone()
        })
    }
}

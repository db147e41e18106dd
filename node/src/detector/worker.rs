//! Runs a neural model on its own thread, so that slow inference does not delay live frames.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use crossview_tracker::Detection;
use crossview_vision::{VisionError, propagate_detections};
use futures::FutureExt;
use tokio::sync::{
    mpsc,
    oneshot::{self, error::RecvError},
};

use crate::source::CapturedFrame;

/// A live frame waits this long for the model if the previous inference was faster, which avoids propagating boxes.
const MAX_INFERENCE_WAIT: Duration = Duration::from_millis(40);
/// The spacing of the frames through which late boxes are propagated. People move about one body width in this time.
const HISTORY_INTERVAL_S: f64 = 0.12;
/// Detections are discarded if they are later than this many history frames, which is at least 3 s.
const MAX_HISTORY_LENGTH: usize = 25;

type DetectionResult = Result<Vec<Detection>, VisionError>;

pub struct InferenceResponse {
    result: DetectionResult,
    duration: Duration,
}

pub struct DetectorWorker {
    requests: mpsc::UnboundedSender<(Arc<CapturedFrame>, oneshot::Sender<InferenceResponse>)>,
    /// At most one inference is in progress.
    pub(super) pending_response: Option<oneshot::Receiver<InferenceResponse>>,
    /// The frame of the pending inference, followed by a subsample of the later frames.
    frame_history: Vec<Arc<CapturedFrame>>,
    last_inference_duration: Duration,
}

impl DetectorWorker {
    pub fn spawn(mut detect_people: impl FnMut(&CapturedFrame) -> DetectionResult + Send + 'static) -> Self {
        let (requests, mut receiver) = mpsc::unbounded_channel::<(Arc<CapturedFrame>, oneshot::Sender<_>)>();
        std::thread::spawn(move || {
            while let Some((capture, response_sender)) = receiver.blocking_recv() {
                let start = Instant::now();
                let result = detect_people(&capture);
                response_sender.send(InferenceResponse { result, duration: start.elapsed() }).ok();
            }
        });
        Self { requests, pending_response: None, frame_history: Vec::new(), last_inference_duration: Duration::ZERO }
    }

    pub fn is_busy(&self) -> bool {
        self.pending_response.is_some()
    }

    /// Starts inference on `capture`. Returns `None` if the result is left for [`Self::poll_late_detections`].
    ///
    /// A lockstep replay always waits for the result, so that it is deterministic.
    pub async fn submit_frame(&mut self, capture: &Arc<CapturedFrame>) -> Result<Option<Vec<Detection>>, VisionError> {
        let (sender, mut receiver) = oneshot::channel();
        self.requests.send((capture.clone(), sender)).ok();
        let response = if capture.ready_time_s.is_none() {
            Some((&mut receiver).await)
        } else if self.last_inference_duration < MAX_INFERENCE_WAIT {
            tokio::time::timeout(MAX_INFERENCE_WAIT, &mut receiver).await.ok()
        } else {
            None
        };
        if response.is_none() {
            (self.pending_response, self.frame_history) = (Some(receiver), vec![capture.clone()]);
        }
        response.map(|response| self.handle_response(response)).transpose()
    }

    /// If the inference on an earlier frame has finished, returns its detections propagated to `capture`.
    pub fn poll_late_detections(
        &mut self,
        capture: &Arc<CapturedFrame>,
    ) -> Result<Option<Vec<Detection>>, VisionError> {
        let response = self.pending_response.as_mut().and_then(FutureExt::now_or_never);
        let is_sample_due =
            self.frame_history.last().is_some_and(|last| capture.time_s - last.time_s >= HISTORY_INTERVAL_S);
        if (response.is_some() || is_sample_due) && self.frame_history.len() <= MAX_HISTORY_LENGTH {
            self.frame_history.push(capture.clone());
        }
        let Some(response) = response else { return Ok(None) };
        self.pending_response = None;
        let detections = self.handle_response(response)?;
        let history = std::mem::take(&mut self.frame_history);
        if history.len() > MAX_HISTORY_LENGTH {
            tracing::warn!(
                "inference took {:.1?}, so its detections are too old to use; choose a smaller model",
                self.last_inference_duration
            );
            return Ok(None);
        }
        let images: Vec<_> = history.iter().filter_map(|frame| Some((frame.time_s, frame.image.as_deref()?))).collect();
        propagate_detections(&detections, &images).map(Some)
    }

    fn handle_response(&mut self, response: Result<InferenceResponse, RecvError>) -> DetectionResult {
        let response = response.expect("the inference thread runs until its request channel closes");
        self.last_inference_duration = response.duration;
        response.result
    }
}

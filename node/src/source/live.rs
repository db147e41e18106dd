//! Captures from a network stream or a video device, and reconnects indefinitely when it stalls or disconnects.

use std::{fmt, ops::ControlFlow, path::PathBuf, sync::mpsc::TryRecvError, time::Duration};

use crossview_site::{StreamUrl, VideoSource, file::CameraEntry};
use crossview_tracker::{Detection, MAX_REPORT_AGE_S};
use crossview_vision::{FrameCondition, LiveVideoStream, VisionError};

use super::{
    capture_time::CaptureTimeEstimator,
    error::SourceError,
    frame::{CapturedFrame, FrameSink},
    image_pool::ImagePool,
    piped_detections::DetectionBatchReceiver,
};
use crate::clock::MonotonicClock;

/// The reconnection delay doubles after each attempt that yields no frame, from the minimum up to the maximum.
const MIN_RECONNECT_DELAY: Duration = Duration::from_millis(250);
const MAX_RECONNECT_DELAY: Duration = Duration::from_secs(8);
/// Keeps the times of frames that arrive in a burst strictly increasing.
const MIN_FRAME_INTERVAL_S: f64 = 0.002;

pub struct LiveSource {
    location: StreamLocation,
    latency_s: f64,
}

enum StreamLocation {
    Url(StreamUrl),
    Device(PathBuf),
}

impl fmt::Display for StreamLocation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Url(url) => write!(formatter, "{url}"),
            Self::Device(path) => write!(formatter, "{}", path.display()),
        }
    }
}

/// The state that persists across reconnections.
#[derive(Default)]
struct CaptureState {
    frame_number: u64,
    /// The number of consecutive corrupted frames so far.
    skipped_frame_count: u64,
    time_s: f64,
    /// The error that ended the latest connection attempt, so that a repeated one is logged once.
    last_error: Option<String>,
    has_warned_of_decoder_delay: bool,
}

impl CaptureState {
    /// Counts one frame, and returns its numbering and time.
    fn advance_frame(&mut self, time_s: f64, is_intact: bool) -> CapturedFrame {
        let frame = CapturedFrame {
            frame_number: self.frame_number + 1,
            skipped_frame_count: self.skipped_frame_count,
            time_s: time_s.max(self.time_s + MIN_FRAME_INTERVAL_S),
            ..CapturedFrame::default()
        };
        (self.frame_number, self.time_s) = (frame.frame_number, frame.time_s);
        self.skipped_frame_count = if is_intact { 0 } else { self.skipped_frame_count + 1 };
        frame
    }
}

impl LiveSource {
    /// Returns `None` if the camera's source is neither a stream URL nor a device.
    pub fn from_entry(entry: &CameraEntry) -> Result<Option<Self>, SourceError> {
        let location = match entry.source.clone() {
            Some(VideoSource::Stream(url)) if url.needs_password() => {
                StreamLocation::Url(url.with_password(entry.read_stream_password()?))
            }
            Some(VideoSource::Stream(url)) => StreamLocation::Url(url),
            Some(VideoSource::Device(path)) => StreamLocation::Device(path),
            Some(VideoSource::Recording(_)) | None => return Ok(None),
        };
        Ok(Some(Self { location, latency_s: entry.latency_s.unwrap_or(0.0) }))
    }

    /// Attaches the latest of `batches` to the next frame. Capture ends when `batches` is closed.
    pub fn capture_frames(
        &self,
        batches: Option<DetectionBatchReceiver>,
        clock: MonotonicClock,
        send_frame: FrameSink,
    ) -> Result<(), SourceError> {
        let mut state = CaptureState::default();
        let mut reconnect_delay = MIN_RECONNECT_DELAY;
        loop {
            let initial_frame_number = state.frame_number;
            let cause = match self.run_connection(&mut state, batches.as_ref(), clock, send_frame) {
                Err(VisionError::NoVideo(cause)) => cause.to_string(),
                Err(VisionError::OpenCv(error)) => error.message,
                result => return Ok(result?),
            };
            if state.last_error.as_ref() != Some(&cause) {
                tracing::warn!("{}: {cause}; trying again until it reconnects", self.location);
            }
            state.last_error = Some(cause);
            reconnect_delay = if state.frame_number > initial_frame_number {
                MIN_RECONNECT_DELAY
            } else {
                MAX_RECONNECT_DELAY.min(2 * reconnect_delay)
            };
            std::thread::sleep(reconnect_delay);
        }
    }

    /// Connects once, and captures until an error occurs or either channel closes.
    fn run_connection(
        &self,
        state: &mut CaptureState,
        batches: Option<&DetectionBatchReceiver>,
        clock: MonotonicClock,
        send_frame: FrameSink,
    ) -> Result<(), VisionError> {
        let location = &self.location;
        let mut stream = match location {
            StreamLocation::Url(url) => LiveVideoStream::connect(url)?,
            StreamLocation::Device(path) => LiveVideoStream::open_device(path)?,
        };
        let mut estimator = CaptureTimeEstimator::new(stream.get_buffered_frame_count());
        let mut image_pool = ImagePool::default();
        let mut was_intact = false;
        loop {
            let (image, condition) = image_pool.fill_buffer(|image| stream.read_frame(image))?;
            let is_intact = condition == FrameCondition::Intact;
            let Some(time_s) = estimator.estimate_capture_time_s(stream.get_timestamp_s(), clock.get_time_s()) else {
                continue;
            };
            let buffered_count = stream.get_buffered_frame_count();
            if state.last_error.take().is_some() || state.frame_number == 0 {
                let [width, height] = image.get_size();
                tracing::info!("{location} is live, at {width}x{height}; the decoder buffers {buffered_count} frames");
            }
            if estimator.decoder_delay_s > MAX_REPORT_AGE_S && !state.has_warned_of_decoder_delay {
                state.has_warned_of_decoder_delay = true;
                tracing::warn!(
                    "{location}: the decoder buffers {buffered_count} frames ({:.1} s), so tracks are late and \
                     neighbours with less delay cannot use them; stream at a higher frame rate or as MJPEG, or use \
                     OpenCV 4.7 or later",
                    estimator.decoder_delay_s
                );
            }
            if was_intact && !is_intact {
                tracing::warn!("{location}: the image is corrupted; skipping frames until the stream recovers");
            }
            was_intact = is_intact;
            let ControlFlow::Continue(detections) = take_latest_detections(batches) else { return Ok(()) };
            let frame = state.advance_frame(time_s - self.latency_s, is_intact);
            if is_intact && !send_frame(CapturedFrame { image: Some(image), detections, ..frame }) {
                return Ok(());
            }
        }
    }
}

/// Drains `batches` and returns the detections of the last one, if any. Breaks if the channel is closed.
fn take_latest_detections(batches: Option<&DetectionBatchReceiver>) -> ControlFlow<(), Option<Vec<Detection>>> {
    let mut latest_detections = None;
    loop {
        match batches.map(DetectionBatchReceiver::try_recv) {
            Some(Ok(batch)) => latest_detections = Some(batch.detections),
            Some(Err(TryRecvError::Empty)) | None => return ControlFlow::Continue(latest_detections),
            Some(Err(TryRecvError::Disconnected)) => return ControlFlow::Break(()),
        }
    }
}

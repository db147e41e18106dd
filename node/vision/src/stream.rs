//! Live video: a network stream or a V4L2 device.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use crossview_site::StreamUrl;
use opencv::{
    core::{Vector, get_version_major, get_version_minor},
    prelude::*,
    videoio::{self, CAP_PROP_OPEN_TIMEOUT_MSEC, CAP_PROP_READ_TIMEOUT_MSEC, VideoCapture, VideoWriter},
};

use crate::{
    error::{LiveCaptureError, VisionError},
    ffmpeg::{get_online_processor_count, require_ffmpeg, take_decoder_log_state},
    image::Image,
};

/// A stream that sends nothing for this long has stalled. The open timeout is longer because it waits for a key frame.
const READ_TIMEOUT_MS: i32 = 4_000;
const OPEN_TIMEOUT_MS: i32 = 8_000;
/// New in OpenCV 4.7, so the bindings for 4.6 lack it.
const CAP_PROP_N_THREADS: i32 = 70;
/// If the decoder logs no key frames, corruption is assumed to end after the longest common key-frame interval.
const MAX_CORRUPTION_DURATION: Duration = Duration::from_secs(4);

/// Requires [`crate::redirect_library_logs`] and [`crate::set_stream_capture_options`] to have been called.
pub struct LiveVideoStream {
    video: VideoCapture,
    corruption: Option<CorruptedInterval>,
    buffered_frame_count: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameCondition {
    Intact,
    /// The frame follows a packet loss, and precedes the next key frame.
    Corrupted,
}

/// The frames between a packet loss and the next key frame.
struct CorruptedInterval {
    start_time: Instant,
    /// The frames that precede the key frame in the decoder's buffer, once it has received one.
    remaining_frame_count: Option<usize>,
}

impl LiveVideoStream {
    pub fn connect(url: &StreamUrl) -> Result<Self, VisionError> {
        require_ffmpeg()?;
        let mut options = Vector::from_slice(&[
            CAP_PROP_OPEN_TIMEOUT_MSEC,
            OPEN_TIMEOUT_MS,
            CAP_PROP_READ_TIMEOUT_MSEC,
            READ_TIMEOUT_MS,
        ]);
        let can_set_thread_count = (get_version_major(), get_version_minor()) >= (4, 7);
        options.extend([CAP_PROP_N_THREADS, 1].into_iter().filter(|_| can_set_thread_count));
        let mut stream = Self::open_capture(|| {
            VideoCapture::from_file_with_params(url.to_unredacted_string(), videoio::CAP_FFMPEG, &options)
        })?;
        // Each decoder thread but one buffers a frame, and the parser buffers one until the next frame begins.
        if stream.video.get(videoio::CAP_PROP_FOURCC)? as i32 != VideoWriter::fourcc('M', 'J', 'P', 'G')? {
            stream.buffered_frame_count = if can_set_thread_count { 1 } else { get_online_processor_count() };
        }
        Ok(stream)
    }

    pub fn open_device(path: &Path) -> Result<Self, VisionError> {
        std::fs::File::open(path).map_err(LiveCaptureError::Device)?;
        Self::open_capture(|| VideoCapture::from_file(path, videoio::CAP_V4L2))
    }

    fn open_capture(open: impl FnOnce() -> opencv::Result<VideoCapture>) -> Result<Self, VisionError> {
        take_decoder_log_state();
        // OpenCV's own error could quote the URL.
        match open().ok().filter(|video| video.is_opened().unwrap_or(false)) {
            Some(video) => Ok(Self { video, corruption: None, buffered_frame_count: 0 }),
            None => Err(LiveCaptureError::Open { decoder_error: take_decoder_log_state().first_error }.into()),
        }
    }

    /// Blocks until the next frame, and decodes it into `image`.
    pub fn read_frame(&mut self, image: &mut Image) -> Result<FrameCondition, VisionError> {
        let read_start = Instant::now();
        // When a read times out, OpenCV still returns the stale frames that its decoder buffered.
        if !self.video.read(&mut image.0)? || read_start.elapsed().as_millis() >= READ_TIMEOUT_MS as u128 {
            return Err(LiveCaptureError::Stalled.into());
        }
        let log_state = take_decoder_log_state();
        if log_state.has_corruption {
            self.corruption = Some(CorruptedInterval {
                start_time: self.corruption.take().map_or(read_start, |corruption| corruption.start_time),
                remaining_frame_count: None,
            });
        }
        if let Some(corruption) = &mut self.corruption {
            corruption.remaining_frame_count = corruption
                .remaining_frame_count
                .map(|count| count - 1)
                .or_else(|| log_state.has_key_frame.then_some(self.buffered_frame_count));
        }
        self.corruption.take_if(|corruption| {
            corruption.remaining_frame_count == Some(0) || corruption.start_time.elapsed() > MAX_CORRUPTION_DURATION
        });
        Ok(if self.corruption.is_none() { FrameCondition::Intact } else { FrameCondition::Corrupted })
    }

    /// The number of later frames that have already arrived when a frame is read.
    pub fn get_buffered_frame_count(&self) -> usize {
        self.buffered_frame_count
    }

    /// The camera's own timestamp for the frame last read, relative to an arbitrary origin.
    pub fn get_timestamp_s(&self) -> f64 {
        self.video.get(videoio::CAP_PROP_POS_MSEC).ok().filter(|ms| ms.is_finite()).unwrap_or(0.0) / 1e3
    }
}

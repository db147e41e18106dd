//! Reads a camera's frames through the same sources as its node. The camera need not be calibrated.

use std::{sync::Arc, time::Duration};

use crossview_node::{CapturedFrame, FrameReceiver, FrameSource, MonotonicClock, SourceError, compute_image_scale};
use crossview_proto::get_unix_time_s;
use crossview_site::{SiteError, file::CameraEntry};
use crossview_vision::Image;
use tokio::time::timeout;

/// A camera may take several seconds to respond, and as long again to send a key frame.
const FRAME_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Debug, thiserror::Error)]
pub enum FrameReaderError {
    #[error(transparent)]
    Site(#[from] SiteError),
    #[error("camera {camera:?}: {cause}")]
    Source { camera: String, cause: SourceError },
    #[error(
        "camera {camera:?}: timed out after {} s waiting for the first frame; check the address, user and password, \
         and that the camera is reachable from this machine",
        FRAME_TIMEOUT.as_secs()
    )]
    FirstFrameTimeout { camera: String },
    #[error("camera {camera:?}: it has no video, so its [camera.calibration] must give image_size")]
    MissingImageSize { camera: String },
}

pub(crate) struct FrameReader {
    camera: String,
    receiver: FrameReceiver,
    current_frame: Arc<CapturedFrame>,
    /// The calibration's image size if there is one, otherwise the first frame's, otherwise `[0, 0]`.
    pub image_size: [u32; 2],
    pub is_live: bool,
    pub fps: Option<f64>,
    pub frame_count: Option<u64>,
}

impl FrameReader {
    /// Waits for the first frame, and checks its aspect ratio against the calibration's.
    pub async fn open(entry: &CameraEntry) -> Result<Self, FrameReaderError> {
        entry.validate_entry()?;
        let add_camera_name = |cause| FrameReaderError::Source { camera: entry.name.clone(), cause };
        let source = FrameSource::from_entry(entry).map_err(add_camera_name)?;
        let (is_live, fps, frame_count) = (source.is_live(), source.get_fps(), source.get_frame_count());
        let mut receiver = source.start_capture(None, MonotonicClock::from_start_time_s(get_unix_time_s()));
        let current_frame = timeout(FRAME_TIMEOUT, receiver.receive_frame())
            .await
            .map_err(|_| FrameReaderError::FirstFrameTimeout { camera: entry.name.clone() })?
            .map_err(add_camera_name)?
            .unwrap_or_default();
        let frame_size = current_frame.image.as_deref().map(Image::get_size);
        if let Some((frame_size, calibration_size)) = frame_size.zip(entry.get_image_size()) {
            compute_image_scale(frame_size, calibration_size).map_err(add_camera_name)?;
        }
        let image_size = entry.get_image_size().or(frame_size).unwrap_or_default();
        Ok(Self { camera: entry.name.clone(), receiver, current_frame, image_size, is_live, fps, frame_count })
    }

    /// Opens a camera whose calibration will be replaced. Only the image size of that calibration is used, and only
    /// if its aspect ratio matches the frame's.
    pub async fn open_for_calibration(entry: &CameraEntry) -> Result<Self, FrameReaderError> {
        let mut reader = Self::open(&CameraEntry { calibration: None, ..entry.clone() }).await?;
        let matches_aspect_ratio = |size: &[u32; 2]| {
            reader.get_current_image().is_none_or(|image| compute_image_scale(image.get_size(), *size).is_ok())
        };
        reader.image_size = entry.get_image_size().filter(matches_aspect_ratio).unwrap_or(reader.image_size);
        if reader.image_size == [0, 0] {
            return Err(FrameReaderError::MissingImageSize { camera: entry.name.clone() });
        }
        Ok(reader)
    }

    pub fn get_current_frame(&self) -> &CapturedFrame {
        &self.current_frame
    }

    pub fn get_current_image(&self) -> Option<&Image> {
        self.current_frame.image.as_deref()
    }

    /// Advances by at least `duration_s`, or to the last frame.
    pub async fn skip_frames(&mut self, duration_s: f64) -> Result<(), FrameReaderError> {
        let end_time_s = self.current_frame.time_s + duration_s;
        while self.current_frame.time_s < end_time_s && self.read_next_frame().await? {}
        Ok(())
    }

    /// Returns `false` and keeps the current frame at the end of a recording, or if a live source times out.
    pub async fn read_next_frame(&mut self) -> Result<bool, FrameReaderError> {
        let frame_timeout = if self.is_live { FRAME_TIMEOUT } else { Duration::MAX };
        match timeout(frame_timeout, self.receiver.receive_frame()).await {
            Ok(Ok(Some(frame))) => {
                self.current_frame = frame;
                Ok(true)
            }
            Ok(Ok(None)) | Err(_) => Ok(false),
            Ok(Err(cause)) => Err(FrameReaderError::Source { camera: self.camera.clone(), cause }),
        }
    }
}

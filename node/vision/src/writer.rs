//! Encodes video files.

use std::path::Path;

use crossview_tracker::ImageView;
use opencv::{
    core::{Size, Vec3b},
    prelude::*,
    videoio::{CAP_FFMPEG, VideoWriter},
};

use crate::{error::VisionError, ffmpeg::require_ffmpeg};

/// Writes MPEG-4, which is cheap to encode and in every FFmpeg build. Dropping the writer finalises the file.
pub struct VideoFileWriter(VideoWriter);

impl VideoFileWriter {
    pub fn create(path: &Path, fps: f64, [width, height]: [u32; 2]) -> Result<Self, VisionError> {
        require_ffmpeg()?;
        let absolute = std::path::absolute(path)?;
        let (codec, size) = (VideoWriter::fourcc('m', 'p', '4', 'v')?, Size::new(width as i32, height as i32));
        let video = VideoWriter::new_with_backend(absolute, CAP_FFMPEG, codec, fps, size, true)?;
        if video.is_opened()? { Ok(Self(video)) } else { Err(VisionError::Unwritable(path.to_owned())) }
    }

    /// `image` must have the size that the file was created with.
    pub fn write_frame(&mut self, image: ImageView) -> Result<(), VisionError> {
        let mat = Mat::new_rows_cols_with_bytes::<Vec3b>(image.height as i32, image.width as i32, image.bgr)?;
        Ok(self.0.write(&mat)?)
    }
}

//! The video with each track's box and id drawn on it.

use std::path::PathBuf;

use crossview_proto::output_file::OutputFileError;
use crossview_tracker::TrackEstimate;
use crossview_vision::{Image, VideoFileWriter};

use super::existing_file::ExistingFilePolicy;
use crate::error::NodeError;

pub struct AnnotatedVideoWriter {
    path: PathBuf,
    fps: f64,
    /// Created at the first frame, which determines the image size.
    writer: Option<VideoFileWriter>,
}

impl AnnotatedVideoWriter {
    pub fn new(path: PathBuf, fps: f64, policy: ExistingFilePolicy) -> Result<Self, NodeError> {
        if policy != ExistingFilePolicy::Overwrite && path.exists() {
            return Err(OutputFileError::AlreadyExists(path).into());
        }
        Ok(Self { path, fps, writer: None })
    }

    pub fn write_frame(&mut self, mut image: Image, estimates: &[TrackEstimate]) -> Result<(), NodeError> {
        image.draw_tracks(estimates)?;
        let writer = match &mut self.writer {
            Some(writer) => writer,
            None => self.writer.insert(VideoFileWriter::create(&self.path, self.fps, image.get_size())?),
        };
        Ok(writer.write_frame(image.as_view())?)
    }
}

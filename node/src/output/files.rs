//! Opens the output files that a node's options ask for, and writes each frame to all of them.

use crossview_proto::get_unix_time_s;
use crossview_vision::Image;

use super::{existing_file::ExistingFilePolicy, track_csv::TrackCsvWriter, video::AnnotatedVideoWriter};
use crate::{error::NodeError, options::NodeOptions, tracked_frame::TrackedFrame};

/// The frame rate of the annotated video if that of the source is unknown.
const DEFAULT_VIDEO_FPS: f64 = 25.0;

pub struct OutputFiles {
    csv_writer: TrackCsvWriter,
    video_writer: Option<AnnotatedVideoWriter>,
}

impl OutputFiles {
    /// Returns `None` if `options` has no output directory.
    pub fn open(options: &NodeOptions, is_live: bool, source_fps: Option<f64>) -> Result<Option<Self>, NodeError> {
        let Some(directory) = &options.output_directory else { return Ok(None) };
        let policy = match (options.overwrite, is_live && !options.is_fresh_run()) {
            (true, _) => ExistingFilePolicy::Overwrite,
            (false, true) => ExistingFilePolicy::Append,
            (false, false) => ExistingFilePolicy::Reject,
        };
        // A video cannot be appended to, so each process puts its start time in the file name.
        let suffix =
            if policy == ExistingFilePolicy::Append { format!(".{}", get_unix_time_s() as u64) } else { String::new() };
        let video_path = directory.join(format!("{}{suffix}.tracked.mp4", options.camera_name));
        let video_writer = options
            .render
            .then(|| AnnotatedVideoWriter::new(video_path, source_fps.unwrap_or(DEFAULT_VIDEO_FPS), policy))
            .transpose()?;
        Ok(Some(Self { csv_writer: TrackCsvWriter::open(directory, &options.camera_name, policy)?, video_writer }))
    }

    pub fn write_frame(&mut self, frame: &TrackedFrame, image: Option<&Image>) -> Result<(), NodeError> {
        self.csv_writer.write_frame(frame);
        if let (Some(video_writer), Some(image)) = (&mut self.video_writer, image) {
            video_writer.write_frame(image.clone(), &frame.estimates)?;
        }
        Ok(())
    }

    /// Returns the number of frames that could not be written to the CSV file.
    pub fn get_unrecorded_frame_count(&self) -> u64 {
        self.csv_writer.unrecorded_frame_count
    }
}

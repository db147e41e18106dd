//! Reads frames from a video file or an image sequence, together with their files of boxes.

use std::path::{Path, PathBuf};

use crossview_site::{DetectionSource, VideoSource, file::CameraEntry, mot::MotRow};
use crossview_types::PersonId;
use crossview_vision::{Image, RecordingReader, VisionError};

use super::{
    error::SourceError,
    frame::{CapturedFrame, to_detection},
    image_pool::ImagePool,
    mot_files::{iter_frame_rows, read_detections, read_first_boxes},
    rescale::compute_image_scale,
};

/// A file's declared duration may be that of its audio track, which can be this much longer than the video.
const DURATION_TOLERANCE_S: f64 = 1.0;
/// Some containers estimate their frame count from their duration, with an error of up to this many frames.
const FRAME_COUNT_TOLERANCE: u64 = 2;

pub struct RecordedSource {
    pub fps: f64,
    pub frame_count: Option<u64>,
    video_path: Option<PathBuf>,
    /// True if the camera has no `fps`. The file's frame rate may then be variable.
    uses_file_timestamps: bool,
    detections: Option<Vec<MotRow>>,
    first_boxes: Vec<MotRow>,
}

impl RecordedSource {
    /// Ignores a live `source`, and `detections` from standard input.
    pub fn open(entry: &CameraEntry) -> Result<Self, SourceError> {
        let video_path = if let Some(VideoSource::Recording(path)) = &entry.source { Some(path.clone()) } else { None };
        let (reader, image_scale) = video_path.as_deref().map(|path| probe_video(path, entry)).transpose()?.unzip();
        let detections = entry
            .detections
            .as_ref()
            .and_then(DetectionSource::get_file_path)
            .map(|path| read_detections(path, entry, image_scale.unwrap_or(1.0)))
            .transpose()?;
        let frame_count = match (&reader, &detections) {
            (Some(reader), _) => reader.get_frame_count(),
            (None, Some(rows)) => Some(rows.last().map_or(0, |row| row.frame)),
            (None, None) => return Err(SourceError::MissingInput),
        };
        if let Some(first_row) = detections.iter().flatten().next()
            && let Some(frame_count) = frame_count
            && first_row.frame > frame_count
        {
            return Err(SourceError::DetectionsAfterVideoEnd { first_frame: first_row.frame, frame_count });
        }
        let fps = entry.fps.or_else(|| reader?.get_fps()).ok_or(SourceError::MissingFrameRate)?;
        let first_boxes = entry.first_boxes.as_deref().map(read_first_boxes).transpose()?.unwrap_or_default();
        Ok(Self { fps, frame_count, video_path, uses_file_timestamps: entry.fps.is_none(), detections, first_boxes })
    }

    /// Without a video, frames continue until `last_frame_number`, because a frame with no detections has no row.
    pub fn open_cursor(&self, last_frame_number: Option<u64>) -> Result<RecordingCursor<'_>, SourceError> {
        Ok(RecordingCursor {
            recording: self,
            reader: self.video_path.as_deref().map(RecordingReader::open).transpose()?,
            image_pool: ImagePool::default(),
            last_frame_number: last_frame_number.unwrap_or(0),
            frame_number: 0,
            time_s: -1.0 / self.fps,
            max_file_timestamp_s: 0.0,
        })
    }
}

/// One sequential pass through a recording.
pub struct RecordingCursor<'a> {
    recording: &'a RecordedSource,
    reader: Option<RecordingReader>,
    image_pool: ImagePool,
    last_frame_number: u64,
    /// The number of the most recently read frame, or 0.
    pub frame_number: u64,
    /// The time of the most recently read frame, or one interval before 0.
    pub time_s: f64,
    max_file_timestamp_s: f64,
}

impl RecordingCursor<'_> {
    /// Returns `None` at the end. Unless `needs_image`, the frame has no image.
    pub fn read_frame(&mut self, needs_image: bool) -> Result<Option<CapturedFrame>, SourceError> {
        let RecordedSource { fps, uses_file_timestamps, detections, first_boxes, .. } = self.recording;
        let (image, has_frame) = match &mut self.reader {
            Some(reader) if needs_image => {
                let (image, has_frame) = self.image_pool.fill_buffer(|image| reader.read_frame(image))?;
                (Some(image), has_frame)
            }
            Some(reader) => (None, reader.skip_frame()?),
            None => (None, self.frame_number < self.last_frame_number),
        };
        if !has_frame {
            self.warn_of_missing_frames();
            return Ok(None);
        }
        let timestamp_s = self.reader.as_ref().and_then(RecordingReader::get_timestamp_s);
        self.max_file_timestamp_s = self.max_file_timestamp_s.max(timestamp_s.unwrap_or(0.0));
        self.time_s = if *uses_file_timestamps {
            timestamp_s.filter(|&timestamp_s| timestamp_s > self.time_s).unwrap_or(self.time_s + 1.0 / fps)
        } else {
            self.frame_number as f64 / fps
        };
        self.frame_number += 1;
        let to_first_box = |row: &MotRow| Some((PersonId(row.id?), row.bounds));
        Ok(Some(CapturedFrame {
            frame_number: self.frame_number,
            // Rounded to the microseconds of the wire format, so that the neighbours hold exactly the same time.
            time_s: (self.time_s * 1e6).round() / 1e6,
            image,
            detections: detections
                .as_ref()
                .map(|rows| iter_frame_rows(rows, self.frame_number).map(to_detection).collect()),
            first_boxes: iter_frame_rows(first_boxes, self.frame_number).filter_map(to_first_box).collect(),
            ..CapturedFrame::default()
        }))
    }

    /// Fails with [`SourceError::Truncated`] if the pass has ended well before the video's declared length.
    ///
    /// Timestamps count as well as frames, because a variable-rate file may declare `duration × fps` frames.
    pub fn check_completeness(&self) -> Result<(), SourceError> {
        let file_fps = self.reader.as_ref().and_then(RecordingReader::get_fps);
        let Some((frame_count, fps)) = self.recording.frame_count.zip(file_fps) else { return Ok(()) };
        let declared_s = frame_count.saturating_sub(FRAME_COUNT_TOLERANCE) as f64 / fps;
        let read_s = self.max_file_timestamp_s.max(self.frame_number as f64 / fps);
        if declared_s - read_s > DURATION_TOLERANCE_S { Err(SourceError::Truncated) } else { Ok(()) }
    }

    fn warn_of_missing_frames(&self) {
        if let RecordedSource { video_path: Some(path), frame_count: Some(frame_count), .. } = self.recording
            && self.frame_number + FRAME_COUNT_TOLERANCE < *frame_count
        {
            tracing::warn!(
                "{}: only {} of its {frame_count} declared frames can be read",
                path.display(),
                self.frame_number
            );
        }
    }
}

/// Decodes the first frame, so that an invalid video is reported before any output is created.
///
/// Returns the reader, and the number of image pixels per calibration pixel.
fn probe_video(path: &Path, entry: &CameraEntry) -> Result<(RecordingReader, f64), SourceError> {
    let (mut reader, mut image) = (RecordingReader::open(path)?, Image::default());
    if !reader.read_frame(&mut image)? {
        return Err(VisionError::Undecodable(path.to_owned()).into());
    }
    if let Some([before_gap, after_gap]) = reader.find_numbering_gap().map(|paths| paths.map(Path::display)) {
        tracing::warn!(
            "images are missing between {before_gap} and {after_gap}; \
             fill the gap with copies, or this camera will be ahead of the others from that frame"
        );
    }
    Ok((reader, compute_image_scale(image.get_size(), entry.get_image_size().unwrap_or(image.get_size()))?))
}

//! Selects and starts the source that a camera's entry describes.

use crossview_proto::supervision::PlaybackSchedule;
use crossview_site::{DetectionSource, SiteCamera, file::CameraEntry};

use super::{
    error::SourceError,
    live::LiveSource,
    piped_detections::{forward_batches, spawn_batch_reader},
    playback::{play_in_real_time, replay_all_frames},
    receiver::FrameReceiver,
    recording::RecordedSource,
};
use crate::clock::MonotonicClock;

/// A camera's input, validated as far as is possible before capture starts.
pub struct FrameSource {
    kind: SourceKind,
    fps: Option<f64>,
}

enum SourceKind {
    Recording(RecordedSource),
    Live {
        video: LiveSource,
        has_piped_detections: bool,
    },
    /// Detections on standard input, with no video.
    PipedDetections {
        latency_s: f64,
    },
}

impl FrameSource {
    /// Does not connect to a live camera: it may be offline, in which case capture waits for it.
    pub fn open(camera: &SiteCamera) -> Result<Self, SourceError> {
        Self::from_entry(&camera.entry)
    }

    /// Like [`Self::open`], for a camera that may have no calibration yet.
    pub fn from_entry(entry: &CameraEntry) -> Result<Self, SourceError> {
        let has_piped_detections = entry.detections == Some(DetectionSource::Stdin);
        let has_box_file = entry.first_boxes.is_some() || matches!(entry.detections, Some(DetectionSource::File(_)));
        let kind = match LiveSource::from_entry(entry)? {
            Some(_) if has_box_file => return Err(SourceError::BoxFileWithLiveSource),
            Some(video) => SourceKind::Live { video, has_piped_detections },
            None if !has_piped_detections => SourceKind::Recording(RecordedSource::open(entry)?),
            None if entry.source.is_some() || has_box_file => return Err(SourceError::PipedDetectionsWithRecording),
            None => SourceKind::PipedDetections { latency_s: entry.latency_s.unwrap_or(0.0) },
        };
        let fps = if let SourceKind::Recording(recording) = &kind { Some(recording.fps) } else { entry.fps };
        Ok(Self { kind, fps })
    }

    /// Returns the camera's `fps`, or else the frame rate that its recording declares.
    pub fn get_fps(&self) -> Option<f64> {
        self.fps
    }

    /// Returns the frame count that a recording declares.
    pub fn get_frame_count(&self) -> Option<u64> {
        if let SourceKind::Recording(recording) = &self.kind { recording.frame_count } else { None }
    }

    pub fn get_duration_s(&self) -> Option<f64> {
        Some(self.get_frame_count()? as f64 / self.fps?)
    }

    pub fn is_live(&self) -> bool {
        !matches!(self.kind, SourceKind::Recording(_))
    }

    /// With a `playback` schedule, a recording plays in real time as if it were live.
    pub fn start_capture(self, playback: Option<PlaybackSchedule>, clock: MonotonicClock) -> FrameReceiver {
        let spawn_stdin_reader = move || spawn_batch_reader(std::io::stdin(), clock);
        match (self.kind, playback) {
            (SourceKind::Recording(recording), None) => {
                FrameReceiver::spawn_lossless(move |sink| replay_all_frames(&recording, sink))
            }
            (SourceKind::Recording(recording), Some(schedule)) => {
                FrameReceiver::spawn_latest_only(clock, move |sink| {
                    play_in_real_time(&recording, schedule, clock, sink)
                })
            }
            (SourceKind::Live { video, has_piped_detections }, _) => {
                FrameReceiver::spawn_latest_only(clock, move |sink| {
                    video.capture_frames(has_piped_detections.then(spawn_stdin_reader), clock, sink)
                })
            }
            (SourceKind::PipedDetections { latency_s }, _) => FrameReceiver::spawn_latest_only(clock, move |sink| {
                forward_batches(&spawn_stdin_reader(), self.fps, latency_s, clock, sink);
                Ok(())
            }),
        }
    }
}

//! The errors of a camera's input. Callers prefix each message with the camera's name.

use std::path::PathBuf;

use crossview_site::{DetectionValidationError, PasswordFileError, mot::MotError};
use crossview_types::PersonId;
use crossview_vision::VisionError;

#[derive(Debug, thiserror::Error)]
pub enum SourceError {
    #[error(transparent)]
    Vision(#[from] VisionError),
    #[error(transparent)]
    MotFile(#[from] MotError),
    #[error("it has neither a source nor detections")]
    MissingInput,
    #[error("its recording does not declare a frame rate, so the camera needs an fps")]
    MissingFrameRate,
    #[error("a live source cannot be combined with a file of detections or first_boxes; use detections = \"-\"")]
    BoxFileWithLiveSource,
    #[error("detections = \"-\" needs live input; the detections of a recording must be in a file")]
    PipedDetectionsWithRecording,
    #[error(transparent)]
    PasswordFile(#[from] PasswordFileError),
    #[error("{}: {cause}", path.display())]
    ImplausibleDetections { path: PathBuf, cause: DetectionValidationError },
    #[error(
        "its detections start at frame {first_frame}, and its video has {frame_count}; \
         use the video's frame numbers, which start at 1"
    )]
    DetectionsAfterVideoEnd { first_frame: u64, frame_count: u64 },
    #[error("{}: frame {frame} exceeds the limit of {limit}; frame numbers start at 1", path.display())]
    FrameNumberTooLarge { path: PathBuf, frame: u64, limit: u64 },
    #[error("{}: a box of frame {frame} has no id from 0 to {}", path.display(), PersonId::MAX.0)]
    InvalidFirstBoxId { path: PathBuf, frame: u64 },
    #[error("the recording is truncated")]
    Truncated,
    #[error(
        "the image is {}x{}, and the calibration is for {}x{}, which is a different aspect ratio; \
         stream at that aspect ratio, or calibrate again",
        image_size[0], image_size[1], calibration_size[0], calibration_size[1]
    )]
    AspectRatioMismatch { image_size: [u32; 2], calibration_size: [u32; 2] },
}

//! The errors of `crossview run`.

use std::{io, path::PathBuf, process::ExitStatus, time::Duration};

use crossview_coordinator::{daemon::StartError, floor_plan::FloorPlanImageError};
use crossview_proto::output_file::OutputFileError;
use crossview_site::SiteError;

use crate::plots::PlotError;

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error(transparent)]
    Site(#[from] SiteError),
    #[error(transparent)]
    FloorPlan(#[from] FloorPlanImageError),
    #[error(transparent)]
    Coordinator(#[from] StartError),
    #[error(transparent)]
    OutputFile(#[from] OutputFileError),
    /// An error from `fs_err`, whose message includes the path.
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("{}: {cause}", path.display())]
    CameraCsv { path: PathBuf, cause: csv::Error },
    #[error(transparent)]
    Plot(#[from] PlotError),
    #[error("cannot determine the path of this executable: {0}")]
    ExecutablePath(io::Error),
    #[error("cannot start the node of camera {camera:?}: {cause}")]
    Spawn { camera: String, cause: io::Error },
    #[error(
        "the node of camera {camera:?} failed ({})",
        exit_status.as_ref().map_or_else(ToString::to_string, ToString::to_string)
    )]
    NodeFailed { camera: String, exit_status: io::Result<ExitStatus> },
    #[error("timed out after {} s waiting for a message from cameras {cameras:?}", timeout.as_secs())]
    NodeTimeout { cameras: Vec<String>, timeout: Duration },
    #[error("camera {0:?} reads detections from standard input, which only `crossview node` supports")]
    StdinUnsupported(String),
    #[error("camera {0:?}: some frames could not be written to its output")]
    UnrecordedFrames(String),
    #[error("camera {0:?}: its recording is truncated; the available frames were tracked")]
    TruncatedRecording(String),
    #[error("cancelled before the end of the input")]
    Cancelled,
}

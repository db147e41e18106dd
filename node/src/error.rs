//! The errors that prevent a node from starting, or end it.

use std::ops::Range;

use crossview_proto::{output_file::OutputFileError, transport::TransportError};
use crossview_site::{PASSWORD_ENV_VAR, SiteError};
use crossview_vision::VisionError;

use crate::source::SourceError;

#[derive(Debug, thiserror::Error)]
pub enum NodeError {
    #[error(transparent)]
    Site(#[from] SiteError),
    #[error(transparent)]
    Source(#[from] SourceError),
    #[error(transparent)]
    Vision(#[from] VisionError),
    #[error(transparent)]
    Transport(#[from] TransportError),
    /// An error from `fs_err`, whose message includes the path.
    #[error(transparent)]
    File(#[from] std::io::Error),
    #[error("--metrics: {0}")]
    Metrics(TransportError),
    #[error(transparent)]
    OutputFile(#[from] OutputFileError),
    #[error("it has no address in the site file, so its neighbours cannot connect to it")]
    MissingAddress,
    #[error("its neighbour {0:?} has no address in the site file")]
    MissingNeighbourAddress(String),
    #[error(
        "--source contains a password, which every user of this machine can read; use --password-file or \
         {PASSWORD_ENV_VAR}, with {{password}} as a placeholder in a path or query"
    )]
    PasswordInSourceArgument,
    #[error("--loop needs a period, because the duration of the input is unknown")]
    UnknownLoopDuration,
    #[error("the --loop period is {period_s} s, and must be at least {} s and less than {} s", range_s.start, range_s.end)]
    InvalidLoopPeriod { period_s: f64, range_s: Range<f64> },
    #[error("{0} frames could not be written")]
    UnrecordedFrames(u64),
}

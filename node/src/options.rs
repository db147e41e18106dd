//! The options of one node process.

use std::{ops::Range, path::PathBuf};

use crossview_proto::{supervision::PlaybackSchedule, tls::TransportSecurity};
use crossview_site::VideoSource;

use crate::error::NodeError;

/// The default seed of the tracker's random number generators.
pub const DEFAULT_SEED: u64 = 1;
const LOOP_PERIOD_RANGE_S: Range<f64> = 0.1..1e9;

#[derive(Clone, Debug)]
pub struct NodeOptions {
    pub camera_name: String,
    pub output_directory: Option<PathBuf>,
    pub overwrite: bool,
    /// Whether to write the annotated video too.
    pub render: bool,
    pub state_directory: Option<PathBuf>,
    /// Overrides the camera's `address` as the address to bind.
    pub listen_address: Option<String>,
    pub metrics_address: Option<String>,
    /// Overrides the camera's `password_file`.
    pub password_file: Option<PathBuf>,
    pub playback: Option<PlaybackOptions>,
    pub seed: u64,
    /// Whether `crossview run` controls this process through standard input and output.
    pub is_supervised: bool,
    pub security: TransportSecurity,
}

impl NodeOptions {
    /// Returns whether all nodes of the site start together without saved state, so that serial numbers start at 1.
    pub(crate) fn is_fresh_run(&self) -> bool {
        self.is_supervised && self.state_directory.is_none()
    }
}

/// Plays a recording in real time, as if it were live.
#[derive(Clone, Copy, Debug)]
pub struct PlaybackOptions {
    /// The Unix time of the first frame.
    pub start_utc_s: f64,
    pub repeat: Repeat,
}

#[derive(Clone, Copy, Debug)]
pub enum Repeat {
    Never,
    /// The loop period is the duration of the recording.
    AtEnd,
    Periodic {
        period_s: f64,
    },
}

impl PlaybackOptions {
    /// `duration_s` is that of the recording, if it is known.
    pub(crate) fn to_schedule(self, duration_s: Option<f64>) -> Result<PlaybackSchedule, NodeError> {
        let validate_period = |period_s: f64| {
            (LOOP_PERIOD_RANGE_S.contains(&period_s).then_some(period_s))
                .ok_or(NodeError::InvalidLoopPeriod { period_s, range_s: LOOP_PERIOD_RANGE_S })
        };
        let loop_s = match self.repeat {
            Repeat::Never => None,
            Repeat::AtEnd => Some(validate_period(duration_s.ok_or(NodeError::UnknownLoopDuration)?)?),
            Repeat::Periodic { period_s } => Some(validate_period(period_s)?),
        };
        Ok(PlaybackSchedule { start_utc_s: self.start_utc_s, loop_s })
    }
}

/// Rejects a `--source` URL that contains a password, because the command line of a process is world-readable.
pub fn validate_source_argument(source: &VideoSource) -> Result<(), NodeError> {
    match source {
        VideoSource::Stream(url) if url.has_password() => Err(NodeError::PasswordInSourceArgument),
        _ => Ok(()),
    }
}

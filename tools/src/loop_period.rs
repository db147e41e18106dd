//! The period at which a site's recordings loop.

use crossview_node::{FrameSource, SourceError};
use crossview_site::{Site, SiteError};

#[derive(Debug, thiserror::Error)]
pub enum LoopPeriodError {
    #[error(transparent)]
    Site(#[from] SiteError),
    #[error("camera {camera:?}")]
    Source { camera: String, source: SourceError },
}

/// Opens the recordings of `camera_names` and returns their loop period, or `None` if none has a known duration.
pub fn probe_loop_period_s<'a>(
    site: &Site,
    camera_names: impl Iterator<Item = &'a str>,
) -> Result<Option<f64>, LoopPeriodError> {
    let mut durations_s = Vec::new();
    for name in camera_names {
        let frame_source = FrameSource::open(site.get_camera(name)?)
            .map_err(|source| LoopPeriodError::Source { camera: name.to_owned(), source })?;
        durations_s.extend(frame_source.get_duration_s());
    }
    Ok(select_loop_period_s(durations_s))
}

/// Recordings loop at the duration of the longest one, so that they stay synchronised.
pub(crate) fn select_loop_period_s(durations_s: impl IntoIterator<Item = f64>) -> Option<f64> {
    durations_s.into_iter().reduce(f64::max)
}

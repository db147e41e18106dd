//! Errors from loading the site file and its stored camera numbers.

use std::{io, path::PathBuf};

use crossview_proto::state_file::StateFileError;
use crossview_site::SiteError;

use crate::floor_plan::FloorPlanImageError;

#[derive(Debug, thiserror::Error)]
pub enum SiteLoadError {
    #[error(transparent)]
    Site(#[from] SiteError),
    #[error(transparent)]
    FloorPlan(#[from] FloorPlanImageError),
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{}: {cause}. Delete the file to renumber the cameras", path.display())]
    InvalidCameraNumberFile { path: PathBuf, cause: StateFileError },
}

//! Errors from building or writing a scene.

use std::{io, ops::RangeInclusive, path::PathBuf};

use crossview_site::SiteError;

#[derive(Debug, thiserror::Error)]
pub enum SimError {
    #[error("{parameter} is {value}, and must be from {} to {}", range.start(), range.end())]
    OutOfRange { parameter: &'static str, value: f64, range: RangeInclusive<f64> },
    #[error("the image size is {0}x{1}, but a video's width and height must be even")]
    OddImageSize(u32, u32),
    #[error("{} contains files that are not a simulated scene; choose an empty directory", .0.display())]
    DirectoryNotEmpty(PathBuf),
    #[error("{} has been edited and would be overwritten; choose another directory", .0.display())]
    SiteFileModified(PathBuf),
    #[error("failed to write the floor plan {}: {cause}", path.display())]
    FloorPlanImage { path: PathBuf, cause: image::ImageError },
    #[error(transparent)]
    Serialization(#[from] toml::ser::Error),
    /// From `fs_err`, so the message contains the path.
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Site(#[from] SiteError),
}

//! Errors in a site file.
//!
//! [`redact_credentials`](crate::redact_credentials) depends on the message text: it requires a space after each colon
//! that separates parts of a message.

use std::{
    io,
    path::{Path, PathBuf},
};

use crossview_types::MAX_CAMERAS;

use crate::{calibration::CalibrationError, detector::DetectorConfigError, floor::FloorError, settings::SettingsError};

/// The number of camera names that [`SiteError::NoSuchCamera`] lists.
const MAX_LISTED_CAMERAS: usize = 20;

#[derive(Debug, thiserror::Error)]
pub enum SiteError {
    #[error("{}: {cause}", path.display())]
    InFile { path: PathBuf, cause: Box<SiteError> },
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("line {line}: {message}")]
    Syntax { line: usize, message: String },
    #[error("name: another site has this name, and stores its camera numbers in {}", .0.display())]
    DuplicateName(PathBuf),
    #[error("settings: {0}")]
    Settings(SettingsError),
    #[error(transparent)]
    InvalidFloor(FloorError),
    #[error("a site must have from 1 to {MAX_CAMERAS} [[camera]] tables, and this one has {0}")]
    CameraCount(usize),
    #[error("camera {camera:?}: {cause}")]
    InvalidCameraEntry { camera: String, cause: CameraEntryError },
    #[error("camera {camera:?}: calibration: {cause}")]
    Calibration { camera: String, cause: CalibrationError },
    #[error(
        "camera {camera:?} has floor axes that are mirrored relative to those of {reference_camera:?}; \
         check for swapped points, swapped x and y, or a mirrored image"
    )]
    Mirrored { camera: String, reference_camera: String },
    #[error("{}", .0.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))]
    Multiple(Vec<SiteError>),
    #[error("the site has no camera named {name:?}; its cameras are {}", known_names.join(", "))]
    NoSuchCamera { name: String, known_names: Vec<String> },
}

/// An error in a `[[camera]]` table, outside its calibration.
#[derive(Debug, thiserror::Error)]
pub enum CameraEntryError {
    #[error("name is used as a file name, so it must have 1 to {max_bytes} bytes, no slash and no leading dot")]
    InvalidName { max_bytes: usize },
    #[error("{0}.csv is reserved for another output file")]
    ReservedName(String),
    #[error("number is {0}, and must be from 1 to {MAX_CAMERAS}")]
    NumberOutOfRange(u16),
    #[error("number {number} is already assigned to camera {other_camera:?}; choose another")]
    NumberAlreadyAssigned { number: u16, other_camera: String },
    #[error("fps is {0}, and must be from 0.1 to 1000")]
    FpsOutOfRange(f64),
    #[error("latency_s is {0}, and must be from 0 to 1")]
    LatencyOutOfRange(f64),
    #[error("address must be host:port, such as 192.0.2.7:7400; a stream URL belongs in source")]
    InvalidAddress,
    #[error("specify a detector model or detections, not both")]
    ModelWithDetections,
    #[error("detect_every needs a model or detections")]
    DetectEveryWithoutDetector,
    #[error(transparent)]
    Detector(#[from] DetectorConfigError),
    #[error("the {key} {value} is repeated: camera {other_camera:?} also has it, and it must be unique")]
    DuplicateValue { key: &'static str, value: String, other_camera: String },
    #[error("neighbours: {0}")]
    UnknownNeighbour(Box<SiteError>),
    /// The camera is an inline table, which `crossview calibrate` cannot edit.
    #[error("its calibration can be saved only in a [[camera]] table")]
    NotEditable,
}

impl SiteError {
    pub(crate) fn from_unknown_camera<'a>(name: &str, camera_names: impl Iterator<Item = &'a str>) -> Self {
        let mut camera_names = camera_names.map(str::to_owned);
        let mut known_names: Vec<String> = camera_names.by_ref().take(MAX_LISTED_CAMERAS).collect();
        known_names.extend(camera_names.next().map(|_| "and more".to_owned()));
        Self::NoSuchCamera { name: name.to_owned(), known_names }
    }

    /// Prefixes the message with the path of the site file.
    pub fn with_path(self, path: &Path) -> Self {
        Self::InFile { path: path.to_owned(), cause: Box::new(self) }
    }
}

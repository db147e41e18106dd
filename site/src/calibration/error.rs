//! Errors in a calibration, and in the files that it imports.

use std::{io, path::PathBuf};

use super::{control_points::ControlPointError, schema::MAX_IMAGE_SIDE_PX};

#[derive(Debug, thiserror::Error)]
pub enum CalibrationError {
    #[error("image_size must be the image's [width, height], each from 1 to {MAX_IMAGE_SIDE_PX}")]
    ImageSize,
    #[error("the camera has no extrinsics, projection, homography or points; run `crossview calibrate`")]
    MissingExtrinsics,
    #[error("specify exactly one of rvec and tvec (with camera_matrix), projection, homography and points")]
    InvalidKeyCombination,
    /// A calibration file cannot be read. The cause names its path.
    #[error(transparent)]
    Io(io::Error),
    #[error("{}: {cause}", path.display())]
    Import { path: PathBuf, cause: ImportError },
    #[error("camera_matrix must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]; MATLAB writes its transpose")]
    CameraMatrix,
    #[error("distortion has {0} values; OpenCV's model has 4, 5, 8 or 12, or 14 with no sensor tilt")]
    DistortionLength(usize),
    #[error("{0} contains a value that is not a finite number")]
    NotFinite(&'static str),
    #[error("{0} is singular: it does not map the image onto the floor")]
    Singular(&'static str),
    #[error(transparent)]
    ControlPoints(#[from] ControlPointError),
    #[error("homography appears to map the floor to pixels, not pixels to the floor; if so, set inverted = true")]
    Inverted,
    #[error(
        "the camera height would be {height_m:.0} m, so the lengths appear to be in {unit_name}; \
         convert them to metres, or set units = {unit_symbol:?}"
    )]
    UnitMismatch { height_m: f64, unit_name: &'static str, unit_symbol: &'static str },
    #[error("the camera would be only {0:.3} m above the floor; the floor must be z = 0, and lengths in metres")]
    CameraTooLow(f64),
    #[error("the image shows no floor on which a person is large enough to track; check that lengths are in metres")]
    EmptyCoverage,
}

/// An error in the contents of a file that `calibration.file` names.
#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error(transparent)]
    Xml(#[from] roxmltree::Error),
    #[error(transparent)]
    Yaml(#[from] saphyr_parser::ScanError),
    #[error("{0:.40} is not a number")]
    InvalidNumber(String),
    #[error("{key}: {cause}")]
    InKey { key: &'static str, cause: Box<ImportError> },
    #[error("{key} is invalid with these {value_count} values")]
    InvalidShape { key: &'static str, value_count: usize },
    #[error("the file has {0} numbers; expected 9 for a 3×3 matrix or 12 for a 3×4 matrix")]
    InvalidMatrixSize(usize),
    #[error("the file has none of camera_matrix, rvec, tvec, projection and homography")]
    NoCalibrationKeys,
    #[error("the file uses OpenCV's fisheye model; only the standard model is supported")]
    FisheyeModel,
    #[error("the Tsai parameter {0} is missing or is not a number")]
    InvalidTsaiParameter(&'static str),
    #[error(
        "the file is for a {}×{} image, and image_size is {}×{}",
        file_size[0], file_size[1], image_size[0], image_size[1]
    )]
    ImageSizeMismatch { file_size: [u32; 2], image_size: [u32; 2] },
    #[error("{0} conflicts with the value in the site file or another calibration file; keep one")]
    ConflictingKey(&'static str),
}

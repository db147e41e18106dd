//! The `[camera.calibration]` table of the site file. Field names are its keys.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Upper bound on the width and height in `image_size`.
pub(super) const MAX_IMAGE_SIDE_PX: u32 = 16_384;

/// A `[camera.calibration]` table, before validation. Matrices are lists of rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Calibration {
    /// Width and height, or `[0, 0]` if unknown.
    #[serde(default)]
    pub image_size: [u32; 2],
    /// Calibration files from other tools. [`Self::import_files`] moves their values into the other fields.
    pub file: Option<CalibrationFiles>,
    /// The unit of this calibration's lengths.
    pub units: Option<LengthUnit>,
    /// The intrinsic matrix K.
    pub camera_matrix: Option<[[f64; 3]; 3]>,
    /// Distortion coefficients, in OpenCV's order.
    pub distortion: Option<Vec<f64>>,
    /// The rotation from world to camera coordinates, as a Rodrigues vector.
    pub rvec: Option<[f64; 3]>,
    /// The translation from world to camera coordinates.
    pub tvec: Option<[f64; 3]>,
    /// From world coordinates to undistorted pixels.
    pub projection: Option<[[f64; 4]; 3]>,
    /// From undistorted pixels to the ground plane.
    pub homography: Option<[[f64; 3]; 3]>,
    /// Whether `homography` maps the ground plane to pixels instead.
    pub inverted: Option<bool>,
    pub points: Option<Vec<ControlPoint>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a path or a list of paths")]
pub enum CalibrationFiles {
    Single(PathBuf),
    Multiple(Vec<PathBuf>),
}

/// A correspondence between a pixel and a position on the ground plane.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ControlPoint {
    pub pixel: [f64; 2],
    pub ground: [f64; 2],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LengthUnit {
    #[default]
    M,
    Cm,
    Mm,
    Ft,
    In,
}

impl LengthUnit {
    /// The length of one unit in metres.
    pub fn to_metres(self) -> f64 {
        match self {
            Self::M => 1.0,
            Self::Cm => 0.01,
            Self::Mm => 0.001,
            Self::Ft => 0.3048,
            Self::In => 0.0254,
        }
    }
}

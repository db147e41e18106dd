//! A camera's calibration in its four forms (extrinsics, projection matrix, homography or control points), and their
//! conversion to one camera model.

mod control_points;
mod error;
mod homography;
mod import;
mod model;
mod schema;

pub use control_points::{ControlPointError, MIN_CONTROL_POINT_COUNT};
pub use error::{CalibrationError, ImportError};
pub use schema::{Calibration, CalibrationFiles, ControlPoint, LengthUnit};

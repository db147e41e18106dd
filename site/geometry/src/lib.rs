//! Camera model, bounding boxes, polygons and the body model.
//!
//! The ground plane (the floor) is z = 0, and z points up. Lengths are in metres. Pixel coordinates refer to a
//! camera's calibrated `image_size`, regardless of the resolution of its video.

mod body;
mod camera_model;
mod coverage;
mod lens;
mod matrix;
mod primitives;
mod quantile;
mod suppression;
mod truncation;

pub use body::{HEAD_OFFSET_M, TOE_OFFSET_M, compute_expected_box, offset_from_camera};
pub use camera_model::{CameraModel, PERSON_HEIGHT_M, PERSON_WIDTH_M};
pub use coverage::Coverage;
pub use lens::LensDistortion;
pub use matrix::invert_matrix;
pub use primitives::{GroundPoint, Pixel, PixelBox, Polygon, UndistortedPixel};
pub use quantile::{TotalOrder, select_median, select_quantile};
pub use suppression::suppress_non_maxima;
pub use truncation::{find_truncated_detection_edges, find_truncated_edges};

//! Finds the edges of a bounding box that the image border has clipped.

use crate::primitives::PixelBox;

/// A detection's edge counts as truncated within this fraction of the image height from the border.
const DETECTION_MARGIN_FRACTION: f64 = 0.01;

/// Whether the left, top, right and bottom edges of `bounds` are within `margin_px` of the border, or beyond it.
#[inline]
pub fn find_truncated_edges(bounds: &PixelBox, [width, height]: [f64; 2], margin_px: f64) -> [bool; 4] {
    [bounds.left, bounds.top, width - bounds.get_right(), height - bounds.get_bottom()]
        .map(|distance_px| distance_px < margin_px)
}

/// [`find_truncated_edges`] with the margin that a detector's boxes need.
#[inline]
pub fn find_truncated_detection_edges(bounds: &PixelBox, image_size: [f64; 2]) -> [bool; 4] {
    find_truncated_edges(bounds, image_size, DETECTION_MARGIN_FRACTION * image_size[1])
}

//! Non-maximum suppression.

use crate::primitives::PixelBox;

/// Keeps each item whose IoU with every earlier kept item is at most `max_iou`. `items` must be in descending order of
/// score. Moves the kept items to the front, in order, and returns their count.
#[must_use = "truncate `items` to the returned count"]
pub fn suppress_non_maxima<T>(items: &mut [T], get_bounds: impl Fn(&T) -> PixelBox, max_iou: f64) -> usize {
    let mut kept_count = 0;
    for index in 0..items.len() {
        let bounds = get_bounds(&items[index]);
        if items[..kept_count].iter().all(|kept| get_bounds(kept).compute_iou(&bounds) <= max_iou) {
            items.swap(kept_count, index);
            kept_count += 1;
        }
    }
    kept_count
}

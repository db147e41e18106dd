//! Order statistics, for robust estimates.

use std::cmp::Ordering;

/// A floating-point type, in the IEEE 754 total order.
pub trait TotalOrder: Copy {
    fn compare_total(&self, other: &Self) -> Ordering;
}

impl TotalOrder for f32 {
    #[inline]
    fn compare_total(&self, other: &Self) -> Ordering {
        self.total_cmp(other)
    }
}

impl TotalOrder for f64 {
    #[inline]
    fn compare_total(&self, other: &Self) -> Ordering {
        self.total_cmp(other)
    }
}

/// Returns the element of rank round((n − 1) × `fraction`), or `None` if `values` is empty. Reorders `values`.
pub fn select_quantile<T: TotalOrder>(values: &mut [T], fraction: f64) -> Option<T> {
    let rank = (values.len().checked_sub(1)? as f64 * fraction).round() as usize;
    Some(*values.select_nth_unstable_by(rank, T::compare_total).1)
}

/// Returns the median, which for an even count is the upper of the middle two elements. Reorders `values`.
pub fn select_median<T: TotalOrder>(values: &mut [T]) -> Option<T> {
    select_quantile(values, 0.5)
}

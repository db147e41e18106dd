//! Maximum-weight bipartite matching.

/// Returns the one-to-one (row, column) pairs with the greatest total weight, omitting pairs whose weight is not
/// positive. `compute_weight` is called exactly once for each pair.
pub fn solve_max_weight_matching(
    row_count: usize,
    column_count: usize,
    mut compute_weight: impl FnMut(usize, usize) -> f64,
) -> Vec<(usize, usize)> {
    let weights: Vec<f64> = (0..row_count * column_count)
        .map(|index| compute_weight(index / column_count, index % column_count).max(0.0))
        .collect();
    let (rows, columns) = lsap::solve(row_count, column_count, &weights, true).expect("weights are finite");
    rows.into_iter().zip(columns).filter(|(row, column)| weights[row * column_count + column] > 0.0).collect()
}

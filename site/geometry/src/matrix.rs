//! Matrix inversion with a scale-invariant singularity test.

use nalgebra::Matrix3;

/// A determinant below this fraction of the sum of its terms' magnitudes is treated as rounding error.
const SINGULARITY_TOLERANCE: f64 = 1e-11;

/// Returns the inverse of A if |det A| > `SINGULARITY_TOLERANCE` × perm |A|, where perm is the permanent.
///
/// Scaling a row or column scales both sides equally, so the test does not depend on their units.
pub fn invert_matrix(matrix: &Matrix3<f64>) -> Option<Matrix3<f64>> {
    let absolute = matrix.abs();
    let compute_term = |i: usize, j: usize, k: usize| {
        absolute[(0, i)] * (absolute[(1, j)] * absolute[(2, k)] + absolute[(1, k)] * absolute[(2, j)])
    };
    let permanent = compute_term(0, 1, 2) + compute_term(1, 0, 2) + compute_term(2, 0, 1);
    (matrix.determinant().abs() > SINGULARITY_TOLERANCE * permanent).then(|| matrix.try_inverse()).flatten()
}

//! The geodesic between two subspaces on the Grassmann manifold (equation 11).

use nalgebra::{DMatrix, DVector};

/// A principal angle with a smaller sine is treated as 0, since its tangent direction is undefined.
const MIN_SINE: f64 = 1e-7;
/// The iteration limit of the SVD and the eigendecomposition, far above what matrices of this size need.
pub const MAX_DECOMPOSITION_ITERATIONS: usize = 10_000;

/// The geodesic S(t) from span(S₁) to span(S₂), where Θ is the diagonal matrix of their principal angles:
///
/// ```text
/// S₁ᵀ S₂ = U cos(Θ) Vᵀ                          (SVD)
/// T      = (S₂ V − S₁ U cos Θ) sin(Θ)⁻¹
/// S(t)   = (S₁ U cos tΘ + T sin tΘ) Uᵀ
/// ```
///
/// It equals the paper's flow Q exp(tB) J, and needs no matrix exponential.
#[derive(Clone, Debug)]
pub struct Geodesic {
    /// S₁ U.
    principal_vectors: DMatrix<f64>,
    /// T.
    tangents: DMatrix<f64>,
    principal_angles: DVector<f64>,
    u_transpose: DMatrix<f64>,
}

impl Geodesic {
    /// `source` (S₁) and `target` (S₂) must have orthonormal columns. Returns `None` if the SVD does not converge.
    pub fn from_subspaces(source: &DMatrix<f64>, target: &DMatrix<f64>) -> Option<Self> {
        let svd = source.tr_mul(target).try_svd(true, true, f64::EPSILON, MAX_DECOMPOSITION_ITERATIONS)?;
        let (u, cosines) = (svd.u?, svd.singular_values);
        let principal_vectors = source * &u;
        let mut tangents = target * svd.v_t?.transpose() - &principal_vectors * DMatrix::from_diagonal(&cosines);
        let mut principal_angles = cosines;
        for (mut column, angle) in tangents.column_iter_mut().zip(principal_angles.iter_mut()) {
            let sine = column.norm();
            column *= if sine > MIN_SINE { 1.0 / sine } else { 0.0 };
            *angle = sine.atan2(*angle);
        }
        Some(Self { principal_vectors, tangents, principal_angles, u_transpose: u.transpose() })
    }

    /// Returns the orthonormal basis S(t). S(0) = S₁, and S(1) spans the same subspace as S₂.
    pub fn compute_basis_at(&self, t: f64) -> DMatrix<f64> {
        let build_diagonal =
            |function: fn(f64) -> f64| DMatrix::from_diagonal(&self.principal_angles.map(|angle| function(t * angle)));
        (&self.principal_vectors * build_diagonal(f64::cos) + &self.tangents * build_diagonal(f64::sin))
            * &self.u_transpose
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_pcg::Pcg32;

    use super::*;

    fn generate_basis(seed: u64) -> DMatrix<f64> {
        let mut rng = Pcg32::seed_from_u64(seed);
        DMatrix::from_fn(40, 17, |_, _| rng.random_range(-1.0..1.0)).qr().q()
    }

    /// The geodesic distance: the 2-norm of the principal angles.
    fn compute_distance(a: &DMatrix<f64>, b: &DMatrix<f64>) -> f64 {
        a.tr_mul(b).singular_values().map(|cosine| cosine.min(1.0).acos()).norm()
    }

    #[test]
    fn geodesic_joins_endpoints_with_orthonormal_bases_at_constant_speed() {
        for seed in 0..5 {
            let (source, target) = (generate_basis(seed), generate_basis(seed + 100));
            let geodesic = Geodesic::from_subspaces(&source, &target).unwrap();
            assert!((geodesic.compute_basis_at(0.0) - &source).norm() < 1e-9);
            assert!(
                (geodesic.compute_basis_at(1.0) * geodesic.compute_basis_at(1.0).transpose()
                    - &target * target.transpose())
                .norm()
                    < 1e-9
            );
            for t in [0.25, 0.5, 0.75, 1.0] {
                assert!(geodesic.compute_basis_at(t).is_orthogonal(1e-9));
                assert!(
                    (compute_distance(&geodesic.compute_basis_at(t - 0.25), &geodesic.compute_basis_at(t))
                        - compute_distance(&source, &target) / 4.0)
                        .abs()
                        < 1e-6
                );
            }
        }
    }

    #[test]
    fn geodesic_matches_exponential_flow_of_equation_11() {
        let mut rng = Pcg32::seed_from_u64(7);
        let a = DMatrix::from_fn(23, 17, |_, _| rng.random_range(-0.2..0.2));
        let mut b = DMatrix::zeros(40, 40);
        b.view_mut((0, 17), (17, 23)).copy_from(&a.transpose());
        b.view_mut((17, 0), (23, 17)).copy_from(&-a);
        let q = DMatrix::from_fn(40, 40, |_, _| rng.random_range(-1.0..1.0)).qr().q();
        let compute_flow = |t: f64| &q * (&b * t).exp() * DMatrix::identity(40, 17);
        let geodesic = Geodesic::from_subspaces(&compute_flow(0.0), &compute_flow(1.0)).unwrap();
        for t in [0.25, 0.5, 0.75] {
            assert!((geodesic.compute_basis_at(t) - compute_flow(t)).norm() < 1e-8);
        }
    }

    #[test]
    fn geodesic_between_equal_subspaces_is_constant() {
        let basis = generate_basis(1);
        assert!((Geodesic::from_subspaces(&basis, &basis).unwrap().compute_basis_at(0.5) - basis).norm() < 1e-7);
    }
}

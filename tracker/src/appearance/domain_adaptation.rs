//! Domain adaptation between the feature distributions of two cameras (section IV-A2).

use nalgebra::{DMatrix, DVector, SVector};

use super::{
    features::COLOUR_FEATURES,
    geodesic::{Geodesic, MAX_DECOMPOSITION_ITERATIONS},
};
use crate::report::Sample;

/// The dimension of each subspace: the paper's d.
const SUBSPACE_DIMENSION: usize = 17;
/// The geodesic parameters of the intermediate subspaces onto which samples are projected: the paper's m′.
const GEODESIC_PARAMETERS: [f64; 3] = [0.25, 0.5, 0.75];
const PROJECTION_COUNT: usize = SUBSPACE_DIMENSION * GEODESIC_PARAMETERS.len();
/// The effective sample count of the statistics. It spans several minutes, and therefore many people.
const MAX_SAMPLE_COUNT: f64 = 20_000.0;
/// Added to each variance, so that standardisation does not amplify a constant feature.
const QUANTISATION_VARIANCE: f64 = 4.0;
/// Scales the 36 HOG bins to the same total variance as the 4 colour features, which they would otherwise dominate.
const GRADIENT_WEIGHT: f64 = 1.0 / 3.0;

/// The first and second moments of a camera's positive samples, with exponential forgetting.
#[derive(Clone, Debug)]
pub struct DomainStatistics {
    sample_count: f64,
    sum: DVector<f64>,
    outer_product_sum: DMatrix<f64>,
}

impl Default for DomainStatistics {
    fn default() -> Self {
        Self {
            sample_count: 0.0,
            sum: DVector::zeros(Sample::FEATURE_COUNT),
            outer_product_sum: DMatrix::zeros(Sample::FEATURE_COUNT, Sample::FEATURE_COUNT),
        }
    }
}

impl DomainStatistics {
    pub fn add_samples(&mut self, samples: &[Sample]) {
        let decay = (MAX_SAMPLE_COUNT / self.sample_count).min(1.0);
        self.sample_count *= decay;
        self.sum *= decay;
        self.outer_product_sum *= decay;
        let mut features = DVector::zeros(Sample::FEATURE_COUNT);
        for sample in samples.iter().filter(|sample| sample.is_positive) {
            features.copy_from_slice(&sample.features.map(f64::from));
            self.sample_count += 1.0;
            self.sum += &features;
            self.outer_product_sum.ger(1.0, &features, &features, 1.0);
        }
    }

    fn compute_mean(&self) -> DVector<f64> {
        &self.sum / self.sample_count
    }

    /// Returns the standardising matrix D and the principal subspace S, or `None` if there are too few samples.
    ///
    /// ```text
    /// D = diag(weightᵢ / √(Σᵢᵢ + QUANTISATION_VARIANCE)),    Σ = E[x xᵀ] − μ μᵀ
    /// S = the d leading eigenvectors of D Σ D
    /// ```
    fn compute_scale_and_basis(&self) -> Option<(DMatrix<f64>, DMatrix<f64>)> {
        if self.sample_count <= SUBSPACE_DIMENSION as f64 {
            return None;
        }
        let covariance =
            &self.outer_product_sum / self.sample_count - self.compute_mean() * self.compute_mean().transpose();
        let scale = DMatrix::from_diagonal(&DVector::from_fn(Sample::FEATURE_COUNT, |feature, _| {
            let weight = if COLOUR_FEATURES.contains(&feature) { 1.0 } else { GRADIENT_WEIGHT };
            weight / (covariance[(feature, feature)] + QUANTISATION_VARIANCE).sqrt()
        }));
        let basis = compute_principal_subspace(&scale * covariance * &scale, SUBSPACE_DIMENSION)?;
        Some((scale, basis))
    }
}

fn compute_principal_subspace(covariance: DMatrix<f64>, dimension: usize) -> Option<DMatrix<f64>> {
    let eigen = covariance.try_symmetric_eigen(f64::EPSILON, MAX_DECOMPOSITION_ITERATIONS)?;
    let mut order: Vec<usize> = (0..eigen.eigenvalues.len()).collect();
    order.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
    Some(eigen.eigenvectors.select_columns(&order[..dimension]))
}

/// The linear maps along the geodesic S(t) from this camera's subspace (t = 0) to a neighbour's (t = 1).
#[derive(Clone, Debug)]
pub struct DomainTransform {
    /// S(t)ᵀ D_own for each intermediate t, stacked: maps this camera's features to their subspace coordinates.
    pub projection: DMatrix<f32>,
    /// A = D_own⁻¹ S(0) S(1)ᵀ D_neighbour. A sample keeps its coordinates while the basis moves along the geodesic.
    transport: DMatrix<f32>,
    /// b = μ_own − A μ_neighbour.
    offset: DVector<f32>,
}

impl DomainTransform {
    pub fn from_domains(own: &DomainStatistics, neighbour: &DomainStatistics) -> Option<Self> {
        let ((own_scale, own_basis), (neighbour_scale, neighbour_basis)) =
            (own.compute_scale_and_basis()?, neighbour.compute_scale_and_basis()?);
        let geodesic = Geodesic::from_subspaces(&own_basis, &neighbour_basis)?;
        let mut projection = DMatrix::zeros(PROJECTION_COUNT, Sample::FEATURE_COUNT);
        for (index, t) in GEODESIC_PARAMETERS.into_iter().enumerate() {
            projection
                .rows_mut(index * SUBSPACE_DIMENSION, SUBSPACE_DIMENSION)
                .copy_from(&geodesic.compute_basis_at(t).tr_mul(&own_scale));
        }
        let transport = own_scale.try_inverse()? * own_basis * geodesic.compute_basis_at(1.0).tr_mul(&neighbour_scale);
        let offset = own.compute_mean() - &transport * neighbour.compute_mean();
        Some(Self { projection: projection.cast(), transport: transport.cast(), offset: offset.cast() })
    }

    /// Maps a neighbour's sample x into this camera's feature space, as A x + b.
    pub fn transform_sample(&self, sample: &Sample) -> [f32; Sample::FEATURE_COUNT] {
        let mut transformed = SVector::<f32, { Sample::FEATURE_COUNT }>::from_column_slice(self.offset.as_slice());
        transformed.gemv(1.0, &self.transport, &SVector::from(sample.features.map(f32::from)), 1.0);
        transformed.into()
    }
}

#[cfg(test)]
mod tests {
    use std::array;

    use rand::{RngExt, SeedableRng};
    use rand_pcg::Pcg32;

    use super::*;

    #[test]
    fn principal_subspace_spans_axes_of_largest_variance() {
        let mut rng = Pcg32::seed_from_u64(1);
        let axes = DMatrix::from_fn(6, 6, |_, _| rng.random_range(-1.0..1.0)).qr().q();
        let variances = DMatrix::from_diagonal(&DVector::from_row_slice(&[1.0, 9.0, 2.0, 0.5, 7.0, 3.0]));
        let basis = compute_principal_subspace(&axes * variances * axes.transpose(), 2).unwrap();
        let expected = axes.select_columns(&[1, 4]);
        assert!((&basis * basis.transpose() - &expected * expected.transpose()).norm() < 1e-9);
    }

    #[test]
    fn transform_inverts_neighbour_colour_shift() {
        let mut rng = Pcg32::seed_from_u64(1);
        let generate_sample =
            |_| Sample { is_positive: true, band: 0, features: array::from_fn(|_| rng.random_range(40..140)) };
        let own_samples: Vec<Sample> = (0..2_000).map(generate_sample).collect();
        let shift_colours = |mut sample: Sample| {
            sample.features[COLOUR_FEATURES.start] += 70;
            sample.features[COLOUR_FEATURES.end - 1] /= 2;
            sample
        };
        let (mut own, mut neighbour) = (DomainStatistics::default(), DomainStatistics::default());
        own.add_samples(&own_samples);
        neighbour.add_samples(&own_samples.iter().copied().map(shift_colours).collect::<Vec<_>>());
        let transform = DomainTransform::from_domains(&own, &neighbour).unwrap();
        for sample in &own_samples[..20] {
            let transformed = transform.transform_sample(&shift_colours(*sample));
            assert!(
                COLOUR_FEATURES
                    .into_iter()
                    .all(|feature| (transformed[feature] - f32::from(sample.features[feature])).abs() < 4.0)
            );
        }
    }

    #[test]
    fn transform_is_none_with_too_few_samples() {
        assert!(DomainTransform::from_domains(&DomainStatistics::default(), &DomainStatistics::default()).is_none());
    }
}

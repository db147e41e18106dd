//! The global (cross-view) appearance model (section IV-A2): ensembles trained on projections along the geodesic.

use std::array;

use multiversion::multiversion;
use nalgebra::DMatrix;
use rand::{Rng, seq::IndexedRandom};

use super::{
    boosting::{BoostedEnsemble, DecisionStump, EXAMPLES_PER_CLASS, STUMP_COUNT},
    domain_adaptation::DomainTransform,
    features::{FeatureMaps, GLOBAL_FEATURES},
    grid::GRID_COLUMNS,
    local_model::{LocalBandModel, NegativeSampler},
};
use crate::report::Sample;

/// One height band's ensemble. Each stump stores its row of the projection matrix, so it remains valid when the domain
/// transform is recomputed.
#[derive(Clone, Debug)]
pub struct GlobalBandModel {
    stumps: [(DecisionStump, [f32; Sample::FEATURE_COUNT]); STUMP_COUNT],
}

impl GlobalBandModel {
    /// Trains on `neighbour_samples`, mapped into this camera's feature space by `transform`, and on this camera's
    /// examples. Half of the positives come from `local_band` if it is trained, and otherwise all are the neighbour's.
    ///
    /// Returns `None` if the neighbour sent no positives for `band`.
    pub fn train_ensemble(
        band: usize,
        neighbour_samples: &[Sample],
        transform: &DomainTransform,
        local_band: &LocalBandModel,
        sampler: NegativeSampler,
        rng: &mut impl Rng,
    ) -> Option<Self> {
        let [positives, negatives] = [true, false].map(|is_positive| {
            let samples = neighbour_samples
                .iter()
                .filter(|sample| usize::from(sample.band) == band && sample.is_positive == is_positive);
            samples.map(|sample| transform.transform_sample(sample)).collect::<Vec<_>>()
        });
        let get_global_features =
            |example: &[u8]| array::from_fn(|feature| f32::from(example[GLOBAL_FEATURES.start + feature]));
        let mut examples = DMatrix::zeros(Sample::FEATURE_COUNT, 2 * EXAMPLES_PER_CLASS);
        for slot in 0..EXAMPLES_PER_CLASS {
            let positive = if local_band.is_trained() && slot % 2 == 0 {
                get_global_features(&local_band.positives[slot])
            } else {
                *positives.choose(rng)?
            };
            let negative = match negatives.get(slot) {
                Some(transformed) => *transformed,
                None if local_band.is_trained() => get_global_features(&local_band.negatives[slot]),
                None => get_global_features(&sampler.sample_negative(slot, rng)),
            };
            examples.column_mut(slot).copy_from_slice(&positive);
            examples.column_mut(EXAMPLES_PER_CLASS + slot).copy_from_slice(&negative);
        }
        let projected = (&transform.projection * examples).transpose();
        let mut ensemble = BoostedEnsemble::default();
        ensemble.replace_oldest_stumps(STUMP_COUNT, projected.as_slice().as_chunks().0.as_chunks().0, rng);
        let get_direction =
            |stump: DecisionStump| array::from_fn(|feature| transform.projection[(stump.feature_index, feature)]);
        Some(Self { stumps: ensemble.stumps.map(|stump| (stump, get_direction(stump))) })
    }

    /// Returns F(x) = Σₘ fₘ(directionₘ · x) for each cell of `row`.
    pub fn compute_row_votes(&self, features: &FeatureMaps, row: usize) -> [f32; GRID_COLUMNS] {
        sum_row_votes(self, features, row)
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn sum_row_votes(model: &GlobalBandModel, features: &FeatureMaps, row: usize) -> [f32; GRID_COLUMNS] {
    let mut votes = [0.0; GRID_COLUMNS];
    let mut rows = [&[0.0; GRID_COLUMNS]; Sample::FEATURE_COUNT];
    for (feature, values) in GLOBAL_FEATURES.zip(&mut rows) {
        *values = &features.get_plane(feature).as_chunks().0[row];
    }
    // Two stumps per iteration give enough independent accumulators to hide the latency of each addition.
    for [(first, first_direction), (second, second_direction)] in model.stumps.as_chunks().0 {
        let (mut first_projection, mut second_projection) = ([0.0; GRID_COLUMNS], [0.0; GRID_COLUMNS]);
        for (feature, values) in rows.iter().enumerate() {
            for column in 0..GRID_COLUMNS {
                first_projection[column] += first_direction[feature] * values[column];
                second_projection[column] += second_direction[feature] * values[column];
            }
        }
        for (column, sum) in votes.iter_mut().enumerate() {
            *sum += first.compute_vote(first_projection[column]) + second.compute_vote(second_projection[column]);
        }
    }
    votes
}

//! The local appearance model (section IV-A1): ensembles trained online on this camera's own examples.

use std::array;

use multiversion::multiversion;
use rand::{Rng, RngExt, seq::IndexedRandom};

use super::{
    boosting::{BoostedEnsemble, EXAMPLES_PER_CLASS, FeatureColumn, STUMP_COUNT, STUMPS_REPLACED_PER_UPDATE},
    features::{FEATURE_COUNT, FeatureMaps, FeatureVector, LOCAL_FEATURES},
    grid::{BAND_COUNT, BODY_COLUMNS, GRID_COLUMNS, get_band_rows},
};

/// The number of examples per class that an update replaces: a tenth, to limit the effect of one bad frame.
const EXAMPLES_REPLACED_PER_UPDATE: usize = 6;
/// This many updates after the first replace more examples and stumps, since a track's first box is often inaccurate.
const WARM_UP_UPDATE_COUNT: usize = 3;

/// One height band's examples, and the ensemble trained on them.
#[derive(Clone, Debug)]
pub struct LocalBandModel {
    pub positives: [FeatureVector; EXAMPLES_PER_CLASS],
    pub negatives: [FeatureVector; EXAMPLES_PER_CLASS],
    ensemble: BoostedEnsemble,
    update_count: usize,
}

#[derive(Clone, Debug)]
pub struct LocalModel {
    pub bands: [LocalBandModel; BAND_COUNT],
}

impl Default for LocalModel {
    fn default() -> Self {
        let zeros = [[0; FEATURE_COUNT]; EXAMPLES_PER_CLASS];
        let band = LocalBandModel {
            positives: zeros,
            negatives: zeros,
            ensemble: BoostedEnsemble::default(),
            update_count: 0,
        };
        Self { bands: array::from_fn(|_| band.clone()) }
    }
}

impl LocalBandModel {
    pub fn is_trained(&self) -> bool {
        self.update_count > 0
    }

    /// Replaces some of the stored examples and the oldest stumps. New positives are drawn from `positive_cells`, which
    /// must not be empty.
    pub fn update_ensemble(
        &mut self,
        features: &FeatureMaps,
        positive_cells: &[usize],
        sampler: NegativeSampler,
        rng: &mut impl Rng,
    ) {
        let (example_count, stump_count) = match self.update_count {
            0 => (EXAMPLES_PER_CLASS, STUMP_COUNT),
            1..=WARM_UP_UPDATE_COUNT => (EXAMPLES_PER_CLASS / (self.update_count + 1), STUMP_COUNT / 2),
            _ => (EXAMPLES_REPLACED_PER_UPDATE, STUMPS_REPLACED_PER_UPDATE),
        };
        for slot in (self.update_count * EXAMPLES_REPLACED_PER_UPDATE..)
            .take(example_count)
            .map(|slot| slot % EXAMPLES_PER_CLASS)
        {
            self.positives[slot] =
                features.get_feature_vector(positive_cells[rng.random_range(0..positive_cells.len())]);
            self.negatives[slot] = sampler.sample_negative(slot, rng);
        }
        let mut columns: [FeatureColumn; LOCAL_FEATURES.end - LOCAL_FEATURES.start] =
            [[[0.0; EXAMPLES_PER_CLASS]; 2]; _];
        for (label, examples) in [&self.positives, &self.negatives].into_iter().enumerate() {
            for (slot, example) in examples.iter().enumerate() {
                columns
                    .iter_mut()
                    .zip(&example[LOCAL_FEATURES])
                    .for_each(|(column, &value)| column[label][slot] = value.into());
            }
        }
        self.ensemble.replace_oldest_stumps(stump_count, &columns, rng);
        self.update_count += 1;
    }

    /// Adds F(x) to each element of `votes`, which covers consecutive cells from `first_cell`.
    pub fn accumulate_votes(&self, features: &FeatureMaps, first_cell: usize, votes: &mut [f32]) {
        accumulate_ensemble_votes(&self.ensemble, features, first_cell, votes);
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn accumulate_ensemble_votes(ensemble: &BoostedEnsemble, features: &FeatureMaps, first_cell: usize, votes: &mut [f32]) {
    for stump in ensemble.stumps {
        let values = &features.get_plane(LOCAL_FEATURES.start + stump.feature_index)[first_cell..];
        votes.iter_mut().zip(values).for_each(|(sum, &value)| *sum += stump.compute_vote(value));
    }
}

/// The source of negative examples for one band of one target.
#[derive(Clone, Copy, Debug)]
pub struct NegativeSampler<'a> {
    pub band: usize,
    pub features: &'a FeatureMaps,
    /// Positives of nearby targets.
    pub hard_negatives: &'a [FeatureVector],
}

impl NegativeSampler<'_> {
    /// Returns a hard negative for an even `slot`, if there are any. Otherwise returns a cell in the band's rows, to
    /// the left or right of the target's box.
    pub fn sample_negative(&self, slot: usize, rng: &mut impl Rng) -> FeatureVector {
        if let Some(hard_negative) = self.hard_negatives.choose(rng).filter(|_| slot.is_multiple_of(2)) {
            return *hard_negative;
        }
        let edge_distance = rng.random_range(2..(GRID_COLUMNS - BODY_COLUMNS) / 2);
        let column = if rng.random() { edge_distance } else { GRID_COLUMNS - 1 - edge_distance };
        self.features.get_feature_vector(rng.random_range(get_band_rows(self.band)) * GRID_COLUMNS + column)
    }
}

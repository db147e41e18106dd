//! Online GentleBoost over decision stumps, and the likelihood that it gives (equation 9).
//!
//! For examples xᵢ with labels yᵢ = ±1, the ensemble is F(x) = Σₘ fₘ(x). Each new stump f is the weighted
//! least-squares fit to the labels:
//!
//! ```text
//! f = argmin Σᵢ wᵢ (yᵢ − f(xᵢ))²,    wᵢ = exp(−yᵢ F(xᵢ))
//! ```

use std::array;

use multiversion::multiversion;
use rand::{Rng, RngExt};

use crate::lanes::approximate_exp;

/// The number of weak learners in an ensemble, and the number that each update replaces, as in the paper.
pub const STUMP_COUNT: usize = 12;
pub const STUMPS_REPLACED_PER_UPDATE: usize = 2;
/// The number of positive training examples, and of negative ones.
pub const EXAMPLES_PER_CLASS: usize = 64;
/// The number of thresholds tried per feature. They are the values of random examples, so they suit any scale.
const THRESHOLD_COUNT: usize = 8;
/// The regulariser λ as a fraction of the total weight. It shrinks the vote of a leaf that has few examples.
const REGULARISATION_FRACTION: f32 = 0.02;
/// Upper bound on ln wᵢ, to limit the influence of mislabelled examples, which every box contains.
const MAX_LOG_WEIGHT: f32 = 2.0;

/// One feature's value in each example: the positives, then the negatives.
pub type FeatureColumn = [[f32; EXAMPLES_PER_CLASS]; 2];

#[derive(Clone, Copy, Debug, Default)]
pub struct DecisionStump {
    pub feature_index: usize,
    pub threshold: f32,
    pub vote_below: f32,
    pub vote_above: f32,
}

impl DecisionStump {
    #[inline(always)]
    pub fn compute_vote(&self, value: f32) -> f32 {
        if value > self.threshold { self.vote_above } else { self.vote_below }
    }
}

/// The sum of its votes, F(x), is half the log-odds that a cell shows the target. It is 0 until trained.
#[derive(Clone, Debug, Default)]
pub struct BoostedEnsemble {
    pub stumps: [DecisionStump; STUMP_COUNT],
    oldest_slot: usize,
}

impl BoostedEnsemble {
    /// Removes the `count` oldest stumps, and runs `count` boosting rounds on `columns` from the remaining ensemble.
    pub fn replace_oldest_stumps(&mut self, count: usize, columns: &[FeatureColumn], rng: &mut impl Rng) {
        let slots = (self.oldest_slot..self.oldest_slot + count).map(|slot| slot % STUMP_COUNT);
        slots.clone().for_each(|slot| self.stumps[slot] = DecisionStump::default());
        let mut margins = [[0.0; EXAMPLES_PER_CLASS]; 2];
        self.stumps.iter().for_each(|stump| accumulate_margins(&mut margins, stump, columns));
        for slot in slots {
            let threshold_examples = array::from_fn(|_| rng.random_range(0..2 * EXAMPLES_PER_CLASS));
            self.stumps[slot] = fit_stump(columns, &margins, &threshold_examples);
            accumulate_margins(&mut margins, &self.stumps[slot], columns);
        }
        self.oldest_slot = (self.oldest_slot + count) % STUMP_COUNT;
    }
}

/// Adds yᵢ f(xᵢ) to the margin of each example.
fn accumulate_margins(margins: &mut FeatureColumn, stump: &DecisionStump, columns: &[FeatureColumn]) {
    for ((margins, values), label) in margins.iter_mut().zip(&columns[stump.feature_index]).zip([1.0, -1.0]) {
        margins.iter_mut().zip(values).for_each(|(margin, &value)| *margin += label * stump.compute_vote(value));
    }
}

/// Returns the stump with the least weighted squared error, given the margins yᵢ F(xᵢ). The candidate thresholds are
/// each feature's values in the examples `threshold_examples`. With sums over the examples of one leaf:
///
/// ```text
/// vote = Σ wᵢ yᵢ / (Σ wᵢ + λ)
/// gain = Σ over both leaves of vote × Σ wᵢ yᵢ      (the reduction in the regularised error)
/// ```
#[multiversion(targets("x86_64+avx2"))]
fn fit_stump(
    columns: &[FeatureColumn],
    margins: &FeatureColumn,
    threshold_examples: &[usize; THRESHOLD_COUNT],
) -> DecisionStump {
    let mut weights = *margins;
    weights.as_flattened_mut().iter_mut().for_each(|margin| *margin = approximate_exp((-*margin).min(MAX_LOG_WEIGHT)));
    let [positive_total, negative_total] = weights.map(|weights| weights.iter().sum::<f32>());
    let regulariser = REGULARISATION_FRACTION * (positive_total + negative_total) + f32::MIN_POSITIVE;
    let mut best = (0.0, DecisionStump::default());
    for (feature, column) in columns.iter().enumerate() {
        let thresholds = threshold_examples.map(|example| column.as_flattened()[example]);
        let positive_above = sum_weights_above(&column[0], &weights[0], &thresholds);
        let negative_above = sum_weights_above(&column[1], &weights[1], &thresholds);
        for (lane, threshold) in thresholds.into_iter().enumerate() {
            let signed_above = positive_above[lane] - negative_above[lane];
            let total_above = positive_above[lane] + negative_above[lane];
            let signed_below = positive_total - negative_total - signed_above;
            let vote_above = signed_above / (total_above + regulariser);
            let vote_below = signed_below / (positive_total + negative_total - total_above + regulariser);
            let gain = vote_above * signed_above + vote_below * signed_below;
            if gain > best.0 {
                best = (gain, DecisionStump { feature_index: feature, threshold, vote_below, vote_above });
            }
        }
    }
    best.1
}

#[inline(always)]
fn sum_weights_above(
    values: &[f32; EXAMPLES_PER_CLASS],
    weights: &[f32; EXAMPLES_PER_CLASS],
    thresholds: &[f32; THRESHOLD_COUNT],
) -> [f32; THRESHOLD_COUNT] {
    let mut sums = [0.0; THRESHOLD_COUNT];
    for (&value, &weight) in values.iter().zip(weights) {
        for (sum, &threshold) in sums.iter_mut().zip(thresholds) {
            *sum += if value > threshold { weight } else { 0.0 };
        }
    }
    sums
}

/// p(y = 1 | x) = 1 / (1 + exp(−2F)), where F is `vote_sum`. This is equation 9 with H = 2F.
#[inline(always)]
pub fn compute_likelihood(vote_sum: f32) -> f32 {
    1.0 / (1.0 + approximate_exp(-2.0 * vote_sum))
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand_distr::StandardNormal;
    use rand_pcg::Pcg32;

    use super::*;

    /// Unit-variance Gaussians whose class means differ by `separation`, in `informative_feature` only.
    fn generate_examples(informative_feature: usize, separation: f32, rng: &mut Pcg32) -> [FeatureColumn; 3] {
        let get_mean = |feature, label| if feature == informative_feature && label == 0 { separation } else { 0.0 };
        array::from_fn(|feature| {
            array::from_fn(|label| array::from_fn(|_| get_mean(feature, label) + rng.sample::<f32, _>(StandardNormal)))
        })
    }

    fn measure_accuracy(
        ensemble: &BoostedEnsemble,
        informative_feature: usize,
        separation: f32,
        rng: &mut Pcg32,
    ) -> f32 {
        let count_correct = |_| {
            let (columns, mut margins) =
                (generate_examples(informative_feature, separation, rng), [[0.0; EXAMPLES_PER_CLASS]; 2]);
            ensemble.stumps.iter().for_each(|stump| accumulate_margins(&mut margins, stump, &columns));
            margins.as_flattened().iter().filter(|&&margin| margin > 0.0).count()
        };
        (0..50).map(count_correct).sum::<usize>() as f32 / (100 * EXAMPLES_PER_CLASS) as f32
    }

    #[test]
    fn accuracy_approaches_bayes_rate_before_and_after_concept_drift() {
        // The Bayes accuracy for two unit-variance Gaussians whose means differ by 3 is Φ(1.5) = 93.3%.
        let (mut ensemble, rng) = (BoostedEnsemble::default(), &mut Pcg32::seed_from_u64(1));
        ensemble.replace_oldest_stumps(STUMP_COUNT, &generate_examples(0, 3.0, rng), rng);
        assert!((0.88..0.945).contains(&measure_accuracy(&ensemble, 0, 3.0, rng)));
        assert!(measure_accuracy(&ensemble, 2, 3.0, rng) < 0.6);
        for _ in 0..STUMP_COUNT / STUMPS_REPLACED_PER_UPDATE {
            ensemble.replace_oldest_stumps(STUMPS_REPLACED_PER_UPDATE, &generate_examples(2, 3.0, rng), rng);
        }
        assert!((0.88..0.945).contains(&measure_accuracy(&ensemble, 2, 3.0, rng)));
    }

    #[test]
    fn likelihood_matches_logistic_function() {
        for vote_sum in (-240..=240).map(|tenths| tenths as f32 / 10.0) {
            assert!((compute_likelihood(vote_sum) - 1.0 / (1.0 + (-2.0 * vote_sum).exp())).abs() < 0.005, "{vote_sum}");
        }
    }
}

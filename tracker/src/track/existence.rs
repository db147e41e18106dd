//! A track's existence probability r, stored as the log-odds L = ln(r / (1 − r)), and track confirmation.

use crate::{
    associate::{birth::BIRTH_LOG_ODDS, hypothesis::Hypothesis},
    probability::compute_logistic,
};

/// T: the mean time for which a person stays in view.
const MEAN_DWELL_TIME_S: f64 = 30.0;
/// Fraction of the occluded-miss penalty, −ln(1 − Pd) × (1 − visibility), waived because consecutive misses are
/// correlated.
const OCCLUDED_MISS_DISCOUNT: f64 = 0.5;
/// Subtracted from L for a target that is outside every image. The next person to enter there is probably another one.
const OUT_OF_VIEW_PENALTY: f64 = 7.0;
/// A track is confirmed once L exceeds this.
const CONFIRMATION_LOG_ODDS: f64 = 1.2;
/// A confirmed track is output while L exceeds this.
const OUTPUT_LOG_ODDS: f64 = 0.6;
/// Lower bound on L for a confirmed track, so that it can be associated again after an occlusion.
const MIN_CONFIRMED_LOG_ODDS: f64 = -4.0;
const MAX_LOG_ODDS: f64 = 30.0;

#[derive(Clone, Copy, Debug)]
pub(super) struct Existence {
    log_odds: f64,
    is_confirmed: bool,
}

impl Default for Existence {
    fn default() -> Self {
        Self { log_odds: BIRTH_LOG_ODDS, is_confirmed: false }
    }
}

impl Existence {
    pub fn get_log_odds(&self) -> f64 {
        self.log_odds
    }

    pub fn is_confirmed(&self) -> bool {
        self.is_confirmed
    }

    pub fn is_above_confirmation_threshold(&self) -> bool {
        self.log_odds > CONFIRMATION_LOG_ODDS
    }

    pub fn is_above_output_threshold(&self) -> bool {
        self.log_odds > OUTPUT_LOG_ODDS
    }

    /// r ← r exp(−Δt / T), for Δt = `elapsed_s`.
    pub fn predict_survival(&mut self, elapsed_s: f64) {
        let probability = compute_logistic(self.log_odds) * (-elapsed_s / MEAN_DWELL_TIME_S).exp();
        self.log_odds = (probability / (1.0 - probability)).ln().min(MAX_LOG_ODDS);
    }

    /// L ← L + w (L' + discount − L), where w is `evidence_weight` and L' the posterior log-odds of `hypothesis`.
    ///
    /// For an existing track, L' − L is the log-likelihood ratio ln Λ. Only a confirmed track has the discount.
    pub fn apply_hypothesis(&mut self, hypothesis: &Hypothesis, evidence_weight: f64) {
        let discount =
            if self.is_confirmed { OCCLUDED_MISS_DISCOUNT * hypothesis.compute_occluded_miss_penalty() } else { 0.0 };
        self.log_odds += evidence_weight * (hypothesis.get_posterior_log_odds() + discount - self.log_odds);
    }

    pub fn add_log_odds(&mut self, increment: f64) {
        self.log_odds += increment;
    }

    pub fn penalise_out_of_view(&mut self, evidence_weight: f64) {
        self.log_odds -= evidence_weight * OUT_OF_VIEW_PENALTY;
    }

    pub fn set_certain(&mut self) {
        self.log_odds = MAX_LOG_ODDS;
    }

    /// Confirms the track whatever its evidence, and raises r to at least 0.5.
    pub fn force_confirmation(&mut self) {
        self.is_confirmed = true;
        self.log_odds = self.log_odds.max(0.0);
    }

    /// Confirmation is permanent.
    pub fn update_confirmation(&mut self) {
        self.is_confirmed |= self.is_above_confirmation_threshold();
        if self.is_confirmed {
            self.log_odds = self.log_odds.max(MIN_CONFIRMED_LOG_ODDS);
        }
    }
}

#[cfg(test)]
mod tests {
    use crossview_geometry::GroundPoint;

    use super::*;
    use crate::{arena::Arena, filter::kalman::GaussianState};

    #[test]
    fn existence_probability_halves_in_the_same_time_at_any_frame_rate() {
        let half_life_s = 30.0 * 2.0_f64.ln();
        for frame_count in [1, 200] {
            // r = 0.8 has odds of 4, and r = 0.4 has odds of 2/3.
            let mut existence = Existence { log_odds: 4.0_f64.ln(), is_confirmed: true };
            (0..frame_count).for_each(|_| existence.predict_survival(half_life_s / f64::from(frame_count)));
            assert!((existence.get_log_odds().exp() - 2.0 / 3.0).abs() < 1e-9, "{existence:?}");
        }
    }

    #[test]
    fn odds_follow_bayes_rule_and_confirmation_is_permanent() {
        let (arena, state) = (Arena::new(), GaussianState::from_position(GroundPoint::default(), 1.0));
        let mut existence = Existence { log_odds: 0.25_f64.ln(), is_confirmed: false };
        // The odds are multiplied by Λ^w. Confirmation needs odds of e^1.2 = 3.3, and then bounds them below by e⁻⁴.
        for (likelihood_ratio, evidence_weight, expected_odds, expected_confirmation) in
            [(12.0, 1.0, 3.0, false), (4.0, 0.5, 6.0, true), (0.1, 1.0, 0.6, true), (1e-6, 1.0, (-4.0_f64).exp(), true)]
        {
            let mut hypothesis = Hypothesis::new(Some(0), None, state, existence.get_log_odds(), &arena);
            hypothesis.fit.log_likelihood_ratio = f64::ln(likelihood_ratio);
            existence.apply_hypothesis(&hypothesis, evidence_weight);
            existence.update_confirmation();
            assert!((existence.get_log_odds().exp() - expected_odds).abs() < 1e-9, "{existence:?}");
            assert_eq!(existence.is_confirmed(), expected_confirmation, "{existence:?}");
        }
    }
}

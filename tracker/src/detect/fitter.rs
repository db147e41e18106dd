//! Greedily explains the foreground with the fewest upright silhouettes.
//!
//! Predicted targets are fitted first, so that a group keeps the arrangement that its tracks predict. New hypotheses
//! are then fitted to the residual foreground. Each hypothesis must explain foreground that the others cannot.

use super::{
    cell_states::CellStates,
    foreground::ForegroundMask,
    grid::{CellGrid, CellWindow},
    hypothesis::SilhouetteHypothesis,
    person_scale::{PersonScaleModel, SilhouetteTemplate},
    residual::{ResidualForeground, SilhouetteScore},
    silhouette::Silhouette,
};
use crate::{frame::Detection, prediction::PredictedTarget, report::Report};

/// The minimum support of a predicted target, even one that only another camera has measured.
const MIN_PREDICTED_SUPPORT: f32 = 0.07;
/// The minimum support of a new hypothesis. The third person of a close group has little more in any single view.
const MIN_NEW_SUPPORT: f32 = 0.14;
/// The support of an unoccluded person.
const UNOCCLUDED_SUPPORT: f32 = 0.45;
/// The detection score rises linearly from `MIN_SCORE` at `MIN_PREDICTED_SUPPORT` to `MAX_SCORE` at
/// `UNOCCLUDED_SUPPORT`.
const MIN_SCORE: f32 = 0.55;
const MAX_SCORE: f32 = 0.95;
/// The weight in the reference gain of a silhouette's part that is occluded or outside the image, so that a small
/// fragment is not detected as a person.
const INVISIBLE_WEIGHT: f32 = 0.3;
/// Added to every reference gain, because noise can fill a small silhouette.
const NOISE_GAIN_CELLS: f32 = 15.0;
/// The weight in the reference gain of an overlapping neighbour's excess size.
const LARGER_NEIGHBOUR_WEIGHT: f32 = 0.6;
/// How far the mask extends beyond a person, because a partly covered cell is foreground too.
const MASK_DILATION_CELLS: f32 = 0.5;
/// How far a silhouette extends beyond its box.
const SILHOUETTE_MARGIN_M: f32 = 0.1;

#[derive(Debug, Default)]
pub(super) struct SilhouetteFitter {
    hypotheses: Vec<SilhouetteHypothesis>,
    residual: ResidualForeground,
    residual_windows: Vec<CellWindow>,
    /// The templates that may still become new hypotheses in the current residual window.
    candidates: Vec<SilhouetteTemplate>,
    /// The index and previous value of each hypothesis that `update_support` has temporarily refitted.
    undo_log: Vec<(usize, SilhouetteHypothesis)>,
}

impl SilhouetteFitter {
    /// Replaces all hypotheses with those of `targets`, fitted nearest first.
    pub fn fit_predicted_targets(
        &mut self,
        foreground: &ForegroundMask,
        scale_model: &PersonScaleModel,
        targets: &[PredictedTarget],
    ) {
        self.residual.reset(foreground.grid);
        self.hypotheses.clear();
        self.hypotheses.extend(
            targets
                .iter()
                .filter_map(|target| SilhouetteHypothesis::from_prediction(target, scale_model, &foreground.grid)),
        );
        self.hypotheses.sort_unstable_by(|a, b| b.silhouette.cells_per_metre.total_cmp(&a.silhouette.cells_per_metre));
        self.hypotheses.iter().for_each(|hypothesis| self.residual.add_silhouette(&hypothesis.silhouette));
        for index in 0..self.hypotheses.len() {
            self.refit_hypothesis(index, foreground);
        }
        self.resolve_overlaps(0, foreground);
    }

    /// Adds hypotheses for the foreground that the existing ones leave unexplained.
    pub fn add_new_hypotheses(&mut self, foreground: &ForegroundMask, scale_model: &PersonScaleModel) {
        let (existing_count, mut windows) = (self.hypotheses.len(), std::mem::take(&mut self.residual_windows));
        self.residual.find_residual_windows(foreground, &mut windows);
        windows.iter().for_each(|window| self.add_hypotheses_in_window(window, foreground, scale_model));
        self.residual_windows = windows;
        if self.hypotheses.len() > existing_count {
            self.resolve_overlaps(existing_count, foreground);
        }
    }

    /// Yields the hypotheses that have a confirmed track or are moving. People enter a scene moving, so other static
    /// foreground is an object, a ghost or an artefact of corrupted video.
    pub fn iter_detections(&self, grid: &CellGrid, cells: &CellStates) -> impl Iterator<Item = Detection> {
        let is_person = |hypothesis: &&SilhouetteHypothesis| {
            hypothesis.is_confirmed || cells.has_motion(grid, hypothesis.silhouette.get_padded_window(grid, 0.0))
        };
        self.hypotheses.iter().filter(is_person).map(|&SilhouetteHypothesis { silhouette, support, .. }| {
            let fraction =
                ((support - MIN_PREDICTED_SUPPORT) / (UNOCCLUDED_SUPPORT - MIN_PREDICTED_SUPPORT)).clamp(0.0, 1.0);
            let (top, bottom) = (silhouette.top + MASK_DILATION_CELLS, silhouette.bottom - MASK_DILATION_CELLS);
            let bounds = Silhouette { top, bottom, ..silhouette }.to_pixel_box(grid);
            Detection { bounds, score: f64::from(MIN_SCORE + fraction * (MAX_SCORE - MIN_SCORE)) }
        })
    }

    pub fn iter_silhouettes(&self) -> impl Iterator<Item = &Silhouette> {
        self.hypotheses.iter().map(|hypothesis| &hypothesis.silhouette)
    }

    /// Fits one hypothesis to the residual of the others, and returns the increase in its gain.
    fn refit_hypothesis(&mut self, index: usize, foreground: &ForegroundMask) -> f32 {
        let hypothesis = &mut self.hypotheses[index];
        self.residual.remove_silhouette(&hypothesis.silhouette);
        let gain_increase = hypothesis.fit_to_foreground(&mut self.residual, foreground);
        self.residual.add_silhouette(&hypothesis.silhouette);
        gain_increase
    }

    fn are_overlapping(&self, index: usize, other_index: usize) -> bool {
        index != other_index
            && self.hypotheses[index]
                .silhouette
                .compute_padded_overlap_fraction(&self.hypotheses[other_index].silhouette)
                > 0.0
    }

    /// Refits each overlapping pair that includes a hypothesis from `first_new_index` on, updates the support of those
    /// pairs and of the new hypotheses, and prunes.
    fn resolve_overlaps(&mut self, first_new_index: usize, foreground: &ForegroundMask) {
        let hypothesis_count = self.hypotheses.len();
        let has_new_overlap = |fitter: &Self, index: usize| {
            (0..hypothesis_count).any(|other_index| {
                index.max(other_index) >= first_new_index && fitter.are_overlapping(index, other_index)
            })
        };
        for index in 0..hypothesis_count {
            if has_new_overlap(self, index) {
                self.refit_hypothesis(index, foreground);
            }
        }
        for index in 0..hypothesis_count {
            if index >= first_new_index || has_new_overlap(self, index) {
                self.update_support(index, foreground);
            }
        }
        self.prune_hypotheses(foreground);
    }

    /// support = (gain − recovered gain) / reference gain.
    ///
    /// The recovered gain is what the overlapping hypotheses would add if refitted without this one. Subtracting it
    /// keeps two silhouettes from each explaining one side of a wide person. It is computed only for marginal support.
    fn update_support(&mut self, index: usize, foreground: &ForegroundMask) {
        let SilhouetteHypothesis { silhouette, score, is_confirmed, .. } = self.hypotheses[index];
        let support_per_gain = 1.0 / compute_reference_gain(&silhouette, score, is_confirmed, &self.hypotheses);
        let mut recovered_gain = 0.0;
        if (MIN_PREDICTED_SUPPORT..UNOCCLUDED_SUPPORT).contains(&(score.gain * support_per_gain)) {
            self.residual.remove_silhouette(&silhouette);
            for other_index in 0..self.hypotheses.len() {
                if self.are_overlapping(index, other_index) {
                    self.undo_log.push((other_index, self.hypotheses[other_index]));
                    self.hypotheses[other_index] = self.hypotheses[other_index].relax_position_prior();
                    recovered_gain += self.refit_hypothesis(other_index, foreground);
                }
            }
            for (other_index, original) in self.undo_log.drain(..) {
                self.residual.remove_silhouette(&self.hypotheses[other_index].silhouette);
                self.residual.add_silhouette(&original.silhouette);
                self.hypotheses[other_index] = original;
            }
            self.residual.add_silhouette(&silhouette);
        }
        self.hypotheses[index].support = (score.gain - recovered_gain) * support_per_gain;
    }

    /// Removes the hypotheses with too little support, weakest first, since each removal may raise a neighbour's.
    fn prune_hypotheses(&mut self, foreground: &ForegroundMask) {
        let compute_margin = |hypothesis: &SilhouetteHypothesis| {
            hypothesis.support - if hypothesis.is_predicted() { MIN_PREDICTED_SUPPORT } else { MIN_NEW_SUPPORT }
        };
        while let Some(weakest_index) = (0..self.hypotheses.len())
            .filter(|&index| compute_margin(&self.hypotheses[index]) < 0.0)
            .min_by(|&a, &b| compute_margin(&self.hypotheses[a]).total_cmp(&compute_margin(&self.hypotheses[b])))
        {
            let removed = self.hypotheses.remove(weakest_index).silhouette;
            self.residual.remove_silhouette(&removed);
            for index in 0..self.hypotheses.len() {
                if removed.compute_padded_overlap_fraction(&self.hypotheses[index].silhouette) > 0.0 {
                    self.refit_hypothesis(index, foreground);
                    self.update_support(index, foreground);
                }
            }
        }
    }

    /// Adds the best candidate repeatedly, until none has more than `MIN_NEW_SUPPORT`.
    fn add_hypotheses_in_window(
        &mut self,
        residual_window: &CellWindow,
        foreground: &ForegroundMask,
        scale_model: &PersonScaleModel,
    ) {
        self.candidates.clear();
        self.candidates.extend(scale_model.iter_templates_in_window(residual_window));
        let windows = self
            .candidates
            .iter()
            .map(|template| template.silhouette.get_padded_window(&foreground.grid, SILHOUETTE_MARGIN_M));
        let Some(window) = windows.reduce(|union, window| union.compute_union(&window)) else { return };
        self.residual.build_integral_image(foreground, window.clone());
        while self.hypotheses.len() < Report::MAX_MEASUREMENTS
            && let Some(template) = self.take_best_candidate()
        {
            let mut hypothesis = SilhouetteHypothesis::from_template(template);
            hypothesis.fit_to_foreground(&mut self.residual, foreground);
            self.residual.add_silhouette(&hypothesis.silhouette);
            self.hypotheses.push(hypothesis);
            self.residual.build_integral_image(foreground, window.clone());
        }
    }

    /// Discards the candidates without enough support, then removes and returns the one that maximises
    /// gain / √`cells_per_metre`.
    fn take_best_candidate(&mut self) -> Option<SilhouetteTemplate> {
        let (mut best, mut retained_count) = (None, 0);
        self.candidates.retain(|SilhouetteTemplate { silhouette, .. }| {
            if !self.residual.has_residual_foreground(silhouette) {
                return false;
            }
            let score = self.residual.score_silhouette(silhouette);
            let is_supported =
                score.gain > MIN_NEW_SUPPORT * compute_reference_gain(silhouette, score, false, &self.hypotheses);
            // Ranking by gain would favour one large silhouette over a group, and by support a small one in a torso.
            let priority = score.gain / silhouette.cells_per_metre.sqrt();
            if is_supported && best.is_none_or(|(_, max_priority)| priority > max_priority) {
                best = Some((retained_count, priority));
            }
            retained_count += usize::from(is_supported);
            is_supported
        });
        best.map(|(index, _)| self.candidates.swap_remove(index))
    }
}

/// Returns the gain that corresponds to a support of 1:
///
/// ```text
/// (NOISE_GAIN_CELLS + G_visible + INVISIBLE_WEIGHT (G_max − G_visible)) (1 + LARGER_NEIGHBOUR_WEIGHT e)
/// e = max(0, maxⱼ ((sⱼ / s)ᵖ − 1) overlapⱼ)
/// ```
///
/// s is `cells_per_metre`, j runs over `hypotheses`, and p is 1 if `is_confirmed` and 2 otherwise. A larger neighbour
/// raises it because the foreground that a silhouette leaves unexplained is proportional to its size.
fn compute_reference_gain(
    silhouette: &Silhouette,
    score: SilhouetteScore,
    is_confirmed: bool,
    hypotheses: &[SilhouetteHypothesis],
) -> f32 {
    let compute_excess_size = |other: &SilhouetteHypothesis| {
        (other.silhouette.cells_per_metre / silhouette.cells_per_metre).powi(if is_confirmed { 1 } else { 2 }) - 1.0
    };
    let max_excess_size = hypotheses
        .iter()
        .map(|other| compute_excess_size(other) * silhouette.compute_padded_overlap_fraction(&other.silhouette))
        .fold(0.0, f32::max);
    (NOISE_GAIN_CELLS
        + score.max_visible_gain
        + INVISIBLE_WEIGHT * (silhouette.compute_max_gain() - score.max_visible_gain))
        * (1.0 + LARGER_NEIGHBOUR_WEIGHT * max_excess_size)
}

//! The hypothesis of one person, and the local search that fits its silhouette to the foreground.

use super::{
    foreground::ForegroundMask,
    grid::CellGrid,
    person_scale::{PersonScaleModel, SilhouetteTemplate},
    residual::{ResidualForeground, SilhouetteScore},
    silhouette::Silhouette,
};
use crate::prediction::PredictedTarget;

/// How far one fit may move a silhouette in the image, in metres at the person's depth.
const SEARCH_RADIUS_M: f32 = 0.4;
/// The step sizes of the search, from coarse to fine.
const STEP_SIZES_M: [f32; 3] = [0.16, 0.06, 0.025];
/// The standard deviation of people's heights, relative to the mean.
const RELATIVE_HEIGHT_SIGMA: f32 = 0.07;
/// The penalty for a height one standard deviation from the template's, as a fraction of the maximum gain.
const HEIGHT_PRIOR_WEIGHT: f32 = 0.011;
/// The corresponding penalty for position. It resolves ambiguous foreground, and barely moves a well-constrained fit.
const POSITION_PRIOR_WEIGHT: f32 = 0.012;
/// Inflates the position prior, because a duplicate track displaces the true one by several standard deviations.
const RELAXED_SIGMA_FACTOR: f32 = 4.0;
/// The position uncertainty from calibration and pose, added in quadrature to the track's.
const MIN_POSITION_SIGMA_M: f32 = 0.15;

#[derive(Clone, Copy, Debug)]
pub(super) struct SilhouetteHypothesis {
    pub silhouette: Silhouette,
    /// The score from the latest fit.
    pub score: SilhouetteScore,
    /// The gain that no other hypothesis could recover, as a fraction of the reference gain.
    pub support: f32,
    /// Whether it was predicted from a confirmed track.
    pub is_confirmed: bool,
    /// The template at the initial position, which is the mean of the prior.
    template: SilhouetteTemplate,
    /// The position prior's standard deviation in x and y, in cells. Infinite without a track.
    position_sigma: [f32; 2],
}

impl SilhouetteHypothesis {
    pub fn from_prediction(target: &PredictedTarget, scale_model: &PersonScaleModel, grid: &CellGrid) -> Option<Self> {
        let template = scale_model.compute_template_at(target.position)?;
        let min_sigma = MIN_POSITION_SIGMA_M * template.silhouette.cells_per_metre;
        let position_sigma =
            [0, 1].map(|axis| ((target.sigma_px[axis] / grid.cell_size_px[axis]) as f32).hypot(min_sigma));
        Some(Self { position_sigma, is_confirmed: target.is_confirmed, ..Self::from_template(template) })
    }

    pub fn from_template(template: SilhouetteTemplate) -> Self {
        Self {
            silhouette: template.silhouette,
            score: SilhouetteScore::default(),
            support: 0.0,
            is_confirmed: false,
            template,
            position_sigma: [f32::INFINITY; 2],
        }
    }

    pub fn is_predicted(&self) -> bool {
        self.position_sigma[0].is_finite()
    }

    pub fn relax_position_prior(self) -> Self {
        Self { position_sigma: self.position_sigma.map(|sigma| RELAXED_SIGMA_FACTOR * sigma), ..self }
    }

    /// Maximises gain − maximum gain × prior cost by pattern search, and returns the increase in gain. A step moves
    /// the silhouette sideways, in depth, or at only its top or bottom edge.
    pub fn fit_to_foreground(&mut self, residual: &mut ResidualForeground, foreground: &ForegroundMask) -> f32 {
        let (start, cells_per_metre) = (self.silhouette, self.template.silhouette.cells_per_metre);
        let max_gain = self.template.silhouette.compute_max_gain();
        residual.build_integral_image(foreground, start.get_padded_window(&foreground.grid, SEARCH_RADIUS_M));
        let compute_objective = |silhouette: &Silhouette| {
            residual.score_silhouette(silhouette).gain - max_gain * self.compute_prior_cost(silhouette)
        };
        let is_in_range = |silhouette: &Silhouette| {
            let offsets =
                [silhouette.centre_x - start.centre_x, silhouette.top - start.top, silhouette.bottom - start.bottom];
            offsets.iter().all(|offset| offset.abs() <= SEARCH_RADIUS_M * cells_per_metre)
        };
        let directions =
            [[1.0, 0.0, 0.0], [0.0, 1.0 - self.template.height_gradient, 1.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
        let initial_gain = residual.score_silhouette(&start).gain;
        let mut best = (start, initial_gain - max_gain * self.compute_prior_cost(&start));
        for step in STEP_SIZES_M.map(|step_m| step_m * cells_per_metre) {
            loop {
                let (current, current_objective) = best;
                for ([x, top, bottom], step) in
                    directions.into_iter().flat_map(|direction| [(direction, step), (direction, -step)])
                {
                    let silhouette = self.build_silhouette(
                        current.centre_x + step * x,
                        current.top + step * top,
                        current.bottom + step * bottom,
                    );
                    if is_in_range(&silhouette)
                        && let objective = compute_objective(&silhouette)
                        && objective > best.1
                    {
                        best = (silhouette, objective);
                    }
                }
                if best.1 <= current_objective {
                    break;
                }
            }
        }
        (self.silhouette, self.score) = (best.0, residual.score_silhouette(&best.0));
        self.score.gain - initial_gain
    }

    /// Returns the image scale of a person whose feet are at row `bottom`, relative to the template's.
    fn compute_relative_scale(&self, bottom: f32) -> f32 {
        let SilhouetteTemplate { silhouette, height_gradient } = self.template;
        (1.0 + height_gradient * (bottom - silhouette.bottom) / silhouette.get_height()).max(0.1)
    }

    fn build_silhouette(&self, centre_x: f32, top: f32, bottom: f32) -> Silhouette {
        let (prior_mean, scale) = (self.template.silhouette, self.compute_relative_scale(bottom));
        Silhouette {
            centre_x,
            top,
            bottom,
            top_offset_x: scale * prior_mean.top_offset_x,
            cells_per_metre: scale * prior_mean.cells_per_metre,
        }
    }

    /// `HEIGHT_PRIOR_WEIGHT` z_h² + `POSITION_PRIOR_WEIGHT` (z_x² + z_y²), where each z is a deviation from the
    /// template in standard deviations.
    fn compute_prior_cost(&self, silhouette: &Silhouette) -> f32 {
        let prior_mean = self.template.silhouette;
        let expected_height = self.compute_relative_scale(silhouette.bottom) * prior_mean.get_height();
        let z_height = (silhouette.get_height() / expected_height - 1.0) / RELATIVE_HEIGHT_SIGMA;
        let z_x = (silhouette.centre_x - prior_mean.centre_x) / self.position_sigma[0];
        let z_y = (silhouette.bottom - prior_mean.bottom) / self.position_sigma[1];
        HEIGHT_PRIOR_WEIGHT * z_height * z_height + POSITION_PRIOR_WEIGHT * (z_x * z_x + z_y * z_y)
    }
}

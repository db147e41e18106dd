//! One track's appearance model, and the confidence maps that it produces.

use std::collections::BTreeMap;

use multiversion::multiversion;

use super::{
    boosting::compute_likelihood,
    global_model::GlobalBandModel,
    grid::{BAND_COUNT, ConfidenceMaps, GRID_COLUMNS, SamplingGrid, TORSO_BAND},
    local_model::LocalModel,
    mean_shift::get_search_rows,
    patch::FeaturePatch,
};
use crate::prediction::TrackKey;

/// The lower bound on the foreground mask for a target that is part of the background model.
const ABSENT_FOREGROUND_FLOOR: f32 = 0.6;
/// Half the prior log-odds that a foreground cell in the search area belongs to the target.
const PRIOR_VOTE: f32 = 1.0;
/// The weight of the global ensemble's vote in a band that also has a trained local ensemble.
const GLOBAL_VOTE_WEIGHT: f32 = 0.3;

pub type ModelMap = BTreeMap<TrackKey, Box<AppearanceModel>>;

#[derive(Debug)]
pub struct AppearanceModel {
    pub local_model: LocalModel,
    pub global_bands: [Option<GlobalBandModel>; BAND_COUNT],
    /// The target was detected where the mask shows no foreground, having been stationary since the background model
    /// was initialised.
    pub is_absent_from_foreground: bool,
    /// Where this camera measured the target in the current frame.
    pub measured_grid: Option<SamplingGrid>,
    /// The score of the target's detection in the last detector run, or 0 if it had none.
    pub detection_score: f64,
    /// The time of the first of the current run of missed detections.
    pub missed_since_s: Option<f64>,
    pub local_trained_s: f64,
    pub global_trained_s: f64,
    pub last_shared_s: f64,
}

impl Default for AppearanceModel {
    fn default() -> Self {
        Self {
            local_model: LocalModel::default(),
            global_bands: Default::default(),
            is_absent_from_foreground: false,
            measured_grid: None,
            detection_score: 0.0,
            missed_since_s: None,
            local_trained_s: f64::MIN,
            global_trained_s: f64::MIN,
            last_shared_s: f64::MIN,
        }
    }
}

impl AppearanceModel {
    /// Whether the local model has been trained on the torso, which is the most discriminative band.
    pub fn is_trained(&self) -> bool {
        self.local_model.bands[TORSO_BAND].is_trained()
    }

    /// Records the outcome of a detector run. `score` is `None` for a missed detection.
    pub fn record_detection(&mut self, score: Option<f64>, time_s: f64) {
        self.detection_score = score.unwrap_or(0.0);
        self.missed_since_s = self.missed_since_s.or(Some(time_s)).filter(|_| score.is_none());
    }

    /// Computes each band's confidence in its search rows; the other rows of `buffer` are left unchanged.
    ///
    /// ```text
    /// confidence = foreground / (1 + exp(−2 (F + PRIOR_VOTE)))      (equation 9, masked)
    /// F = F_local + w (F_global − F_local)
    /// ```
    ///
    /// The weight w is 0 with no global ensemble, 1 with no trained local ensemble, and else `GLOBAL_VOTE_WEIGHT`.
    pub fn compute_confidence_maps<'a>(
        &self,
        patch: &FeaturePatch,
        use_global_model: bool,
        buffer: &'a mut ConfidenceMaps,
    ) -> &'a ConfidenceMaps {
        let foreground_floor = if self.is_absent_from_foreground { ABSENT_FOREGROUND_FLOOR } else { 0.0 };
        for (band, plane) in buffer.iter_mut().enumerate() {
            let (rows, local_band) = (get_search_rows(band), &self.local_model.bands[band]);
            let cells = rows.start * GRID_COLUMNS..rows.end * GRID_COLUMNS;
            let votes = &mut plane[cells.clone()];
            votes.fill(0.0);
            local_band.accumulate_votes(&patch.features, cells.start, votes);
            if let Some(global_band) = self.global_bands[band].as_ref().filter(|_| use_global_model) {
                let weight = if local_band.is_trained() { GLOBAL_VOTE_WEIGHT } else { 1.0 };
                // A HOG block spans nine rows, so the global votes of one row also serve for the next.
                for (row, row_pair) in rows.step_by(2).zip(votes.chunks_mut(2 * GRID_COLUMNS)) {
                    let global_votes = global_band.compute_row_votes(&patch.features, row);
                    for row_votes in row_pair.as_chunks_mut::<GRID_COLUMNS>().0 {
                        row_votes
                            .iter_mut()
                            .zip(global_votes)
                            .for_each(|(vote, global_vote)| *vote += weight * (global_vote - *vote));
                    }
                }
            } else if !local_band.is_trained() {
                // With no trained ensemble, all foreground has the same high confidence.
                votes.fill(1.0);
            }
            convert_votes_to_confidence(votes, &patch.foreground[cells], foreground_floor);
        }
        buffer
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn convert_votes_to_confidence(votes: &mut [f32], foreground: &[f32], foreground_floor: f32) {
    votes
        .iter_mut()
        .zip(foreground)
        .for_each(|(vote, mask)| *vote = compute_likelihood(*vote + PRIOR_VOTE) * mask.max(foreground_floor));
}

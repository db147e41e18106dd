//! Working memory that is reused for every target, so that a frame does not allocate.

use super::{
    features::FeatureVector,
    grid::{ConfidenceMaps, GRID_CELL_COUNT},
    mean_shift::MeanShiftSearch,
    patch::FeaturePatch,
    region::TargetRegion,
};

/// No field carries a result: a function that fills a buffer returns the filled part, and readers take it as an
/// argument.
#[derive(Debug)]
pub struct Scratch {
    pub patch: FeaturePatch,
    pub confidence_maps: ConfidenceMaps,
    pub search: MeanShiftSearch,
    pub training: TrainingScratch,
}

impl Default for Scratch {
    fn default() -> Self {
        Self {
            patch: FeaturePatch::default(),
            confidence_maps: [[0.0; GRID_CELL_COUNT]; _],
            search: MeanShiftSearch::default(),
            training: TrainingScratch::default(),
        }
    }
}

#[derive(Debug, Default)]
pub struct TrainingScratch {
    pub distractors: Vec<TargetRegion>,
    pub hard_negatives: Vec<FeatureVector>,
    pub positive_cells: Vec<usize>,
}

//! Tracking metrics: MOTA and IDF1 on the ground plane, and box overlap and centre error in each image.

mod boxes;
mod error;
mod matching;
mod table;
#[cfg(test)]
mod tests;
mod tracking;

pub use boxes::BoxScore;
pub use error::ScoreError;
pub use matching::solve_max_weight_matching;
pub use table::{GroundTrackTable, LabelledPosition};
pub use tracking::{TrackingEvaluator, TrackingMetrics};

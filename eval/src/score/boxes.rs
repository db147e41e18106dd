//! The image-plane metrics of the paper's tables I and II.

use std::{collections::HashMap, path::Path};

use crossview_geometry::PixelBox;
use crossview_site::mot;

use super::error::ScoreError;

/// Accumulates the error of boxes that are tracked from a first box. That box is an input, so it is not scored.
#[derive(Clone, Copy, Debug, Default)]
pub struct BoxScore {
    box_count: usize,
    iou_sum: f64,
    squared_error_sum_px2: f64,
}

impl BoxScore {
    /// Scores one camera up to `last_frame_number`. `truth_path` is MOTChallenge text, and `tracks_path` is a CSV file
    /// with frame, id and box columns.
    pub fn add_camera(
        &mut self,
        truth_path: &Path,
        tracks_path: &Path,
        last_frame_number: u64,
    ) -> Result<(), ScoreError> {
        let tracked_boxes: HashMap<_, _> =
            mot::read_rows(tracks_path)?.into_iter().map(|row| ((row.frame, row.id), row.bounds)).collect();
        // For each person id: the last frame number in the ground truth, and the estimated box in that frame.
        let mut last_estimates = HashMap::<Option<u64>, (u64, PixelBox)>::new();
        for truth in mot::read_rows(truth_path)?.into_iter().filter(|row| row.frame <= last_frame_number) {
            let previous = last_estimates.get(&truth.id).filter(|(frame_number, _)| frame_number + 1 == truth.frame);
            let Some(&(_, previous_box)) = previous else {
                last_estimates.insert(truth.id, (truth.frame, truth.bounds));
                continue;
            };
            let tracked_box = tracked_boxes.get(&(truth.frame, truth.id));
            let estimated_box = tracked_box.copied().unwrap_or(previous_box);
            last_estimates.insert(truth.id, (truth.frame, estimated_box));
            let (true_centre, estimated_centre) = (truth.bounds.get_centre(), estimated_box.get_centre());
            self.box_count += 1;
            self.iou_sum += tracked_box.map_or(0.0, |bounds| bounds.compute_iou(&truth.bounds));
            self.squared_error_sum_px2 +=
                (true_centre.x - estimated_centre.x).powi(2) + (true_centre.y - estimated_centre.y).powi(2);
        }
        Ok(())
    }

    /// The mean VOC score, area(B ∩ B_gt) / area(B ∪ B_gt) (equation 19). A missing box scores 0.
    pub fn compute_mean_iou(&self) -> f64 {
        self.iou_sum / self.box_count as f64
    }

    /// √(mean |c − c_gt|²) over the box centres c. A missing box is replaced by the person's previous box.
    pub fn compute_centre_rmse_px(&self) -> f64 {
        (self.squared_error_sum_px2 / self.box_count as f64).sqrt()
    }
}

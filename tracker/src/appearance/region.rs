//! A target's region in the current image, and the occlusion between regions.

use crossview_geometry::{CameraModel, GroundPoint, PERSON_HEIGHT_M, Pixel, PixelBox, find_truncated_edges};

use super::{
    context::FrameContext,
    grid::SamplingGrid,
    mean_shift::{MeanShiftMode, SearchPrior},
    patch::FeaturePatch,
};
use crate::prediction::{PredictedTarget, TrackKey};

/// From this shear on, the view is so nearly overhead that the body axis is ill-defined, and a shear of 0 is used.
const MAX_SHEAR: f64 = 0.5;
/// A box edge is truncated if it is within this fraction of the box's height from the image border.
const TRUNCATION_MARGIN: f64 = 0.02;
/// Widens an occluder's silhouette on each side, for arms and legs.
const OCCLUDER_MARGIN_COLUMNS: f32 = 0.5;
/// The presence weight of a target reaches 0 when no camera has measured it for this long.
const PRESENCE_TIMEOUT_S: f64 = 1.0;
/// A detection covers the whole body if the predicted height is less than this multiple of its height.
const MAX_FULL_BODY_HEIGHT_RATIO: f64 = 1.25;

#[derive(Clone, Copy, Debug)]
pub struct TargetRegion {
    pub track_key: TrackKey,
    pub grid: SamplingGrid,
    pub depth_m: f64,
    /// The opacity of the silhouette as an occluder, from 0 to 1. It is 1 once measured in this frame. Until then it
    /// is √max(1 − time since update / `PRESENCE_TIMEOUT_S`, 0) for a confirmed track, and 0 for a tentative one.
    pub presence_weight: f32,
    /// No confident detection supports the target, so it may be a duplicate track. Every verified target occludes it,
    /// and it masks none of them.
    pub is_unverified: bool,
    /// See [`SearchPrior::head_motion_ratio`].
    pub head_motion_ratio: f32,
}

impl TargetRegion {
    pub fn from_prediction(camera: &CameraModel, target: &PredictedTarget) -> Self {
        let presence_weight = if target.is_confirmed {
            (1.0 - target.time_since_update_s / PRESENCE_TIMEOUT_S).max(0.0).sqrt() as f32
        } else {
            0.0
        };
        let (shear, head_motion_ratio) = compute_perspective(camera, target.position).unwrap_or((0.0, 1.0));
        Self {
            track_key: target.key,
            grid: SamplingGrid { body_bounds: target.bounds, shear },
            depth_m: target.depth_m,
            presence_weight,
            is_unverified: false,
            head_motion_ratio: head_motion_ratio as f32,
        }
    }

    /// Moves the body onto `detection`, which the image border or an occluder may have truncated.
    pub fn align_to_detection(&mut self, detection: PixelBox, image_bounds: PixelBox) {
        let body = &mut self.grid.body_bounds;
        let [left, top, right, bottom] = find_truncated_target_edges(detection, image_bounds);
        body.left = match (left, right) {
            (true, false) => (detection.get_right() - body.width).min(detection.get_centre().x - body.width / 2.0),
            (false, true) => detection.left.max(detection.get_centre().x - body.width / 2.0),
            _ => detection.get_centre().x - body.width / 2.0,
        };
        match (top, bottom) {
            (true, true) => {}
            (true, false) => body.top = detection.get_bottom() - body.height.max(detection.height),
            (false, false) if detection.height * MAX_FULL_BODY_HEIGHT_RATIO > body.height => {
                (body.top, body.height) = (detection.top, detection.height)
            }
            _ => (body.top, body.height) = (detection.top, body.height.max(detection.height)),
        }
        self.presence_weight = 1.0;
    }

    /// Converts `sigma_px`, the standard deviations of the box centre in x and y, to a prior on the feet in cells.
    pub fn compute_search_prior(&self, sigma_px: [f64; 2]) -> SearchPrior {
        let [cell_width, cell_height] = self.grid.get_cell_size();
        // When the feet move by one row, the centre moves by (1 + head_motion_ratio) / 2 rows.
        let centre_px_per_row = cell_height * (1.0 + f64::from(self.head_motion_ratio)) / 2.0;
        SearchPrior {
            sigma: [sigma_px[0] / cell_width, sigma_px[1] / centre_px_per_row].map(|cells| cells as f32),
            head_motion_ratio: self.head_motion_ratio,
        }
    }

    /// Applies to `bounds` the translation and scale that take this region to `mode`.
    pub fn apply_mode_offset(&self, bounds: PixelBox, mode: &MeanShiftMode) -> PixelBox {
        let [cell_width, cell_height] = self.grid.get_cell_size();
        let head_dy = f64::from(mode.head_row_offset) * cell_height;
        let feet_dy = f64::from(mode.feet_row_offset) * cell_height;
        let dx = f64::from(mode.column_offset) * cell_width + self.grid.shear * (head_dy + feet_dy) / 2.0;
        let centre = Pixel { x: bounds.get_centre().x + dx, y: bounds.get_centre().y + (head_dy + feet_dy) / 2.0 };
        let scale = 1.0 + (feet_dy - head_dy) / self.grid.body_bounds.height;
        PixelBox::from_centre(centre, bounds.width * scale, bounds.height * scale)
    }

    /// The other `regions` whose body intersects this region's grid.
    pub fn iter_overlapping<'a>(&self, regions: &'a [Self]) -> impl Iterator<Item = &'a Self> + use<'a> {
        let extent = self.grid.get_extent();
        iter_other_regions(regions, self.track_key)
            .filter(move |other| other.grid.body_bounds.compute_intersection(&extent).is_some())
    }

    /// Computes the features and masks on this region's grid, with the silhouettes of the other `regions` masked.
    pub fn extract_patch<'a>(
        &self,
        frame: FrameContext,
        image_bounds: PixelBox,
        regions: &[Self],
        buffer: &'a mut FeaturePatch,
    ) -> &'a FeaturePatch {
        buffer.compute_masks(frame.foreground, image_bounds, &self.grid);
        buffer.compute_features(frame.image, image_bounds, &self.grid);
        self.mask_other_targets(regions, buffer);
        buffer
    }

    fn mask_other_targets(&self, regions: &[Self], patch: &mut FeaturePatch) {
        for other in self.iter_overlapping(regions) {
            if other.is_unverified && !self.is_unverified {
                continue;
            }
            let mask = if other.depth_m < self.depth_m || (self.is_unverified && !other.is_unverified) {
                &mut patch.occlusion_mask
            } else {
                &mut patch.farther_target_mask
            };
            self.grid.rasterise_silhouette(mask, &other.grid, OCCLUDER_MARGIN_COLUMNS, other.presence_weight);
        }
    }
}

/// The `regions` that have a positive presence weight, except that of track `key`.
pub fn iter_other_regions(regions: &[TargetRegion], key: TrackKey) -> impl Iterator<Item = &TargetRegion> {
    regions.iter().filter(move |other| other.track_key != key && other.presence_weight > 0.0)
}

/// Whether the left, top, right and bottom edges of `bounds` lie on the image border.
pub fn find_truncated_target_edges(bounds: PixelBox, image_bounds: PixelBox) -> [bool; 4] {
    find_truncated_edges(&bounds, [image_bounds.width, image_bounds.height], TRUNCATION_MARGIN * bounds.height)
}

/// Returns the shear and the head motion ratio of a person who stands at `position`.
fn compute_perspective(camera: &CameraModel, position: GroundPoint) -> Option<(f64, f64)> {
    let (feet, head) = (camera.project_point(position, 0.0)?, camera.project_point(position, PERSON_HEIGHT_M)?);
    let nearer_position = camera.back_project_pixel(Pixel { x: feet.x, y: feet.y + 1.0 })?;
    let head_motion_ratio = camera.project_point(nearer_position, PERSON_HEIGHT_M)?.y - head.y;
    let shear = (feet.x - head.x) / (feet.y - head.y);
    Some((if shear.abs() < MAX_SHEAR { shear } else { 0.0 }, head_motion_ratio.clamp(-0.5, 1.0)))
}

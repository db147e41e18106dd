//! Checks that a file of detections is consistent with the camera's calibration.

use std::ops::RangeInclusive;

use crossview_geometry::{CameraModel, PERSON_HEIGHT_M, PixelBox, select_median};

use crate::{camera_entry::CameraEntry, mot::MotRow};

/// A file with fewer boxes is not checked, because its statistics are inconclusive.
const MIN_BOX_COUNT: usize = 100;
/// A larger file is subsampled to at most this many boxes, to bound the time of the check.
const MAX_SAMPLE_COUNT: usize = 2_000;
/// The largest accepted fraction of boxes whose centre is right of or below the image.
const MAX_OUTSIDE_FRACTION: f64 = 0.15;
/// The accepted median height of people. The range is wide because the vertical scale of a homography is only
/// estimated. A calibration in feet that is read as metres is still outside it.
const MEDIAN_HEIGHT_RANGE_M: RangeInclusive<f64> = 0.6..=4.0;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum DetectionValidationError {
    #[error("the boxes appear to be fractions of the image size; specify them in pixels")]
    NormalisedCoordinates,
    #[error("the boxes appear to be left,top,right,bottom; expected left,top,width,height")]
    CornerCoordinates,
    #[error("many boxes are outside the {width}×{height} image; scale them to image_size")]
    OutsideImage { width: u32, height: u32 },
    /// `median_height_m` is infinite if the median person is above the horizon.
    #[error(
        "under the calibration, the median person is {}; \
         check that lengths are in metres, and that the boxes are for a {width}×{height} image",
        describe_height(*median_height_m)
    )]
    ImplausibleHeight { median_height_m: f64, width: u32, height: u32 },
}

impl CameraEntry {
    /// Fails if `rows` have a systematic error in format, scale or calibration. `scale` is the number of pixels in
    /// `rows` per calibrated pixel. Checks that need a calibration are skipped if the camera has no valid one.
    pub fn validate_detections(&self, rows: &[MotRow], scale: f64) -> Result<(), DetectionValidationError> {
        if rows.len() < MIN_BOX_COUNT {
            return Ok(());
        }
        let sampled_rows = rows.iter().step_by(rows.len().div_ceil(MAX_SAMPLE_COUNT));
        let boxes: Vec<PixelBox> = sampled_rows.map(|row| row.bounds.to_scaled(1.0 / scale)).collect();
        if compute_fraction(&boxes, |bounds| bounds.height * scale <= 1.0) > 0.9 {
            return Err(DetectionValidationError::NormalisedCoordinates);
        }
        if compute_fraction(&boxes, |bounds| bounds.width > bounds.left && bounds.height > bounds.top) == 1.0 {
            return Err(DetectionValidationError::CornerCoordinates);
        }
        let Some(image_size @ [width, height]) = self.get_image_size() else { return Ok(()) };
        let [right, bottom] = image_size.map(f64::from);
        let is_outside_image = |bounds: &PixelBox| bounds.get_centre().x > right || bounds.get_centre().y > bottom;
        if compute_fraction(&boxes, is_outside_image) > MAX_OUTSIDE_FRACTION {
            return Err(DetectionValidationError::OutsideImage { width, height });
        }
        let Ok(model) = self.build_camera_model() else { return Ok(()) };
        let median_height_m = compute_median_height_m(&model, &boxes);
        let is_plausible = MEDIAN_HEIGHT_RANGE_M.contains(&median_height_m);
        is_plausible.ok_or(DetectionValidationError::ImplausibleHeight { median_height_m, width, height })
    }
}

fn describe_height(height_m: f64) -> String {
    if height_m.is_finite() { format!("{height_m:.1} m tall") } else { "above the horizon".to_owned() }
}

fn compute_fraction(boxes: &[PixelBox], predicate: impl Fn(&PixelBox) -> bool) -> f64 {
    boxes.iter().filter(|bounds| predicate(bounds)).count() as f64 / boxes.len() as f64
}

/// The median of the people's heights, each estimated as `PERSON_HEIGHT_M` × box height / expected box height.
fn compute_median_height_m(model: &CameraModel, boxes: &[PixelBox]) -> f64 {
    let estimate_height_m = |bounds: &PixelBox| {
        let expected_box =
            model.project_person_box(model.back_project_pixel(bounds.get_bottom_centre())?, PERSON_HEIGHT_M)?;
        Some(PERSON_HEIGHT_M * bounds.height / expected_box.height)
    };
    // A foot point above the horizon implies an infinite distance, and so an infinite height.
    let mut heights_m: Vec<f64> =
        boxes.iter().map(|bounds| estimate_height_m(bounds).unwrap_or(f64::INFINITY)).collect();
    select_median(&mut heights_m).unwrap_or(f64::INFINITY)
}

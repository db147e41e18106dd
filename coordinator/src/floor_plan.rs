//! Validates the floor plan when a site is loaded, so that an unreadable image is reported before rendering.

use std::path::PathBuf;

use crossview_site::FloorPlan;
use image::{ImageError, ImageReader};

#[derive(Debug, thiserror::Error)]
#[error("floor_plan: {} must be a PNG or JPEG image: {cause}", path.display())]
pub struct FloorPlanImageError {
    path: PathBuf,
    cause: ImageError,
}

/// Checks that the header of `plan.image` can be decoded.
pub fn validate_floor_plan(plan: &FloorPlan) -> Result<(), FloorPlanImageError> {
    let reader = ImageReader::open(&plan.image).and_then(ImageReader::with_guessed_format);
    let dimensions = reader.map_err(ImageError::from).and_then(ImageReader::into_dimensions);
    dimensions.map(drop).map_err(|cause| FloorPlanImageError { path: plan.image.clone(), cause })
}

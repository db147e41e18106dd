//! The overlays on the camera image, in pixels. The server computes them with the tracker's own camera model.

use crossview_geometry::{CameraModel, GroundPoint, PERSON_HEIGHT_M, Pixel};
use crossview_site::ControlPoint;
use serde::Serialize;

/// The grid extends this far in each direction from the nearest vertex of the coverage polygon.
const GRID_HALF_EXTENT_M: i32 = 40;
/// Dense enough for a polyline to follow lens distortion.
const SAMPLES_PER_METRE: i32 = 4;

/// A person of height [`PERSON_HEIGHT_M`], shown as a scale reference. Field names are JSON keys.
#[derive(Serialize)]
pub(super) struct ReferencePersonOverlay {
    feet: [f64; 2],
    head: [f64; 2],
    px_per_m: f64,
    ground: GroundPoint,
}

/// Projects the lines of a one-metre ground grid, and returns a polyline for each visible segment.
pub(super) fn project_ground_grid(model: &CameraModel) -> Vec<Vec<[f64; 2]>> {
    let coverage = model.compute_coverage();
    let polygon = coverage.get_floor_polygon();
    let camera_position = model.get_ground_position();
    let vertices = polygon.0.iter().copied();
    let nearest_vertex = vertices
        .min_by(|a, b| a.compute_distance(camera_position).total_cmp(&b.compute_distance(camera_position)))
        .unwrap_or(camera_position);
    let project_offset = |dx: f64, dy: f64| {
        let position = GroundPoint { x: nearest_vertex.x.round() + dx, y: nearest_vertex.y.round() + dy };
        let pixel = model.project_point(position, 0.0).filter(|_| polygon.contains(position))?;
        Some([pixel.x, pixel.y].map(|coordinate| (coordinate * 10.0).round() / 10.0))
    };
    let max_sample_index = GRID_HALF_EXTENT_M * SAMPLES_PER_METRE;
    let iter_sample_offsets =
        || (-max_sample_index..=max_sample_index).map(|index| f64::from(index) / f64::from(SAMPLES_PER_METRE));
    let grid_lines = (-GRID_HALF_EXTENT_M..=GRID_HALF_EXTENT_M).map(f64::from).flat_map(|line_offset| {
        [
            iter_sample_offsets().map(|dx| project_offset(dx, line_offset)).collect::<Vec<_>>(),
            iter_sample_offsets().map(|dy| project_offset(line_offset, dy)).collect(),
        ]
    });
    grid_lines.flat_map(|samples| split_visible_segments(&samples)).collect()
}

fn split_visible_segments(samples: &[Option<[f64; 2]>]) -> Vec<Vec<[f64; 2]>> {
    let segments = samples.split(Option::is_none).filter(|segment| segment.len() > 1);
    segments.map(|segment| segment.iter().flatten().copied().collect()).collect()
}

/// Projects a person whose feet are at `pointer`, by default in the lower centre of the image.
pub(super) fn project_reference_person(
    model: &CameraModel,
    pointer: Option<[f64; 2]>,
) -> Option<ReferencePersonOverlay> {
    let image_bounds = model.get_image_bounds();
    let feet @ [x, y] = pointer.unwrap_or([image_bounds.width / 2.0, 0.75 * image_bounds.height]);
    let ground = model.back_project_pixel(Pixel { x, y })?;
    let head = model.project_point(ground, PERSON_HEIGHT_M)?;
    let px_per_m = model.get_focal_length_px() / model.compute_depth_m(ground, PERSON_HEIGHT_M / 2.0);
    Some(ReferencePersonOverlay { feet, head: [head.x, head.y], px_per_m, ground })
}

/// Returns the distance from each point's back-projected pixel to its ground position, or `None` above the horizon.
pub(super) fn compute_ground_errors_m(model: &CameraModel, points: &[ControlPoint]) -> Vec<Option<f64>> {
    let compute_error_m = |&ControlPoint { pixel: [x, y], ground }: &ControlPoint| {
        Some(model.back_project_pixel(Pixel { x, y })?.compute_distance(ground.into()))
    };
    points.iter().map(compute_error_m).collect()
}

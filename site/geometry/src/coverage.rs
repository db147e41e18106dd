//! The region of the ground plane in which a camera can track people.

use nalgebra::Vector3;

use crate::{
    camera_model::{CameraModel, PERSON_HEIGHT_M},
    primitives::{GroundPoint, Pixel, Polygon},
};

/// The smallest person that can be tracked, as a fraction of the image height.
const MIN_PERSON_HEIGHT_FRACTION: f64 = 1.0 / 24.0;
/// Lens distortion curves the image border, so its corners alone do not describe it.
const BORDER_SAMPLES_PER_SIDE: u32 = 6;
/// The number of steps in which a border sample is moved to the image centre, until it can be undistorted.
const BORDER_SHRINK_STEPS: u32 = 20;

/// The positions at which a person's feet or waist are in the image, and the person is large enough to track.
#[derive(Clone, Debug, PartialEq)]
pub struct Coverage {
    floor_polygon: Polygon,
    /// The positions at which the waist is in the image. Near the camera it extends beyond `floor_polygon`.
    waist_polygon: Polygon,
    /// The corners of the axis-aligned bounding box of both polygons.
    min_corner: GroundPoint,
    max_corner: GroundPoint,
}

impl CameraModel {
    pub fn compute_coverage(&self) -> Coverage {
        let floor_polygon = compute_visible_polygon(self, 0.0);
        let waist_polygon = compute_visible_polygon(self, PERSON_HEIGHT_M.min(self.get_height_m()) / 2.0);
        let reduce_vertices = |select: fn(f64, f64) -> f64| {
            let vertices = floor_polygon.0.iter().chain(&waist_polygon.0).copied();
            vertices.reduce(|a, b| GroundPoint { x: select(a.x, b.x), y: select(a.y, b.y) }).unwrap_or_default()
        };
        let (min_corner, max_corner) = (reduce_vertices(f64::min), reduce_vertices(f64::max));
        Coverage { floor_polygon, waist_polygon, min_corner, max_corner }
    }
}

impl Coverage {
    /// The visible part of the ground plane, out to the depth at which a person is too small to track.
    #[inline]
    pub fn get_floor_polygon(&self) -> &Polygon {
        &self.floor_polygon
    }

    #[inline]
    pub fn contains(&self, position: GroundPoint) -> bool {
        self.floor_polygon.contains(position) || self.waist_polygon.contains(position)
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let max_exceeds_min = |a: &Self, b: &Self| a.max_corner.x > b.min_corner.x && a.max_corner.y > b.min_corner.y;
        let overlaps_other =
            |polygon: &Polygon| polygon.overlaps(&other.floor_polygon) || polygon.overlaps(&other.waist_polygon);
        let bounds_overlap = max_exceeds_min(self, other) && max_exceeds_min(other, self);
        bounds_overlap && (overlaps_other(&self.floor_polygon) || overlaps_other(&self.waist_polygon))
    }
}

/// Back-projects the image border onto the plane z = `height_m`, and clips it at the maximum tracking depth.
///
/// With pᵢ the columns of the projection matrix, the plane maps to the image by H = [p₁ p₂ p₄ + z p₃], and
/// H⁻¹ (u, v, 1)ᵀ = (x, y, 1)ᵀ / d. The inverse depth 1/d is linear along the border, even across the horizon, so
/// Sutherland–Hodgman clipping applies in these homogeneous coordinates. A person is f × `PERSON_HEIGHT_M` / d pixels
/// tall, which gives the clipping condition
///
/// ```text
/// 1/d ≥ MIN_PERSON_HEIGHT_FRACTION × image height / (PERSON_HEIGHT_M × f)
/// ```
fn compute_visible_polygon(camera: &CameraModel, height_m: f64) -> Polygon {
    let projection = camera.get_projection_matrix();
    let mut plane_to_image = projection.remove_column(2);
    plane_to_image.set_column(2, &(projection.column(3) + height_m * projection.column(2)));
    let image_to_plane = plane_to_image.try_inverse().unwrap_or_default();
    let border: Vec<Vector3<f64>> = sample_image_border(camera).map(|pixel| image_to_plane * pixel).collect();
    let min_inverse_depth = MIN_PERSON_HEIGHT_FRACTION * camera.get_image_bounds().height
        / (PERSON_HEIGHT_M * camera.get_focal_length_px());

    let mut vertices = Vec::new();
    for (start, end) in border.iter().zip(border.iter().cycle().skip(1)) {
        if start.z >= min_inverse_depth {
            vertices.push(*start);
        }
        if (start.z >= min_inverse_depth) != (end.z >= min_inverse_depth) {
            vertices.push(start.lerp(end, (min_inverse_depth - start.z) / (end.z - start.z)));
        }
    }
    Polygon(vertices.iter().map(|vertex| GroundPoint { x: vertex.x / vertex.z, y: vertex.y / vertex.z }).collect())
}

/// Homogeneous undistorted pixels along the image border, clockwise from the top left. A sample outside the domain of
/// the distortion model is moved towards the image centre.
fn sample_image_border(camera: &CameraModel) -> impl Iterator<Item = Vector3<f64>> {
    let centre = camera.get_image_bounds().get_centre();
    // Each side of the square [−1, 1]² is parameterised by t in [−1, 1).
    let sides: [fn(f64) -> (f64, f64); 4] = [|t| (t, -1.0), |t| (1.0, t), |t| (-t, 1.0), |t| (-1.0, -t)];
    let parameters =
        (0..BORDER_SAMPLES_PER_SIDE).map(|step| 2.0 * f64::from(step) / f64::from(BORDER_SAMPLES_PER_SIDE) - 1.0);
    sides.into_iter().flat_map(move |side| parameters.clone().map(side)).filter_map(move |(x, y)| {
        let mut scales = (1..=BORDER_SHRINK_STEPS).rev().map(|step| f64::from(step) / f64::from(BORDER_SHRINK_STEPS));
        let to_pixel = |scale: f64| Pixel { x: centre.x * (1.0 + scale * x), y: centre.y * (1.0 + scale * y) };
        let undistorted = scales.find_map(|scale| camera.undistort_pixel(to_pixel(scale)))?;
        Some(Vector3::new(undistorted.x, undistorted.y, 1.0))
    })
}

//! The measurement model: a bounding box as four linear measurements of position and height, in metres.
//!
//! Each edge of an undistorted box is a plane through the camera centre. Equation 17 instead compares foot points
//! mapped by a homography, which discards the head and fails when the feet are occluded or outside the image.

use crossview_geometry::{
    CameraModel, GroundPoint, HEAD_OFFSET_M, PERSON_HEIGHT_M, PERSON_WIDTH_M, Pixel, TOE_OFFSET_M,
    find_truncated_detection_edges,
};
use nalgebra::RowVector4;

use super::{edge::Edge, model::SensorModel};
use crate::{
    filter::kalman::{GaussianState, ScalarMeasurement},
    report::Measurement,
};

/// Additional noise in the centre of a box that is truncated on its left or right.
const TRUNCATED_CENTRE_SIGMA_M: f64 = 0.3;
/// The relative increase of an edge's variance as the score falls from 1 to 0.
const VARIANCE_SCORE_SLOPE: f64 = 3.0;

/// A [`Measurement`] converted to the form that the filter uses.
///
/// A `Measurement` is a labelled box in pixels, as a camera reports it. Each node derives its own `Observation` from
/// it, in metres, using the camera's calibration, the bias and noise that this node has learned, and the box's age.
#[derive(Clone, Debug)]
pub(crate) struct Observation {
    pub measurement: Measurement,
    /// Indexed by [`Edge`], and corrected for the camera's learned bias.
    pub edges: [ScalarMeasurement; 4],
    /// Which edges the image border truncates.
    is_truncated: [bool; 4],
    /// The position from this box alone, without bias correction.
    pub position: GroundPoint,
}

impl Observation {
    /// Returns `None` for a box that no standing person can produce. `age_s` is the time since its capture.
    pub fn new(measurement: Measurement, sensor: &SensorModel, age_s: f64) -> Option<Self> {
        let camera = &sensor.camera_model;
        let (bounds, image_bounds) = (measurement.bounds, camera.get_image_bounds());
        let clipped = bounds.compute_intersection(&image_bounds)?;
        let Pixel { x, y } = clipped.get_centre();
        let undistort = |x, y| camera.undistort_pixel(Pixel { x, y });
        let (left, right) = (undistort(clipped.left, y)?.x, undistort(clipped.get_right(), y)?.x);
        let (top, bottom) = (undistort(x, clipped.top)?.y, undistort(x, clipped.get_bottom())?.y);
        let planes = compute_edge_planes(camera, [left, top, right, bottom]);

        let [is_left_truncated, is_top_truncated, is_right_truncated, is_bottom_truncated] =
            find_truncated_detection_edges(&bounds, [image_bounds.width, image_bounds.height]);
        let is_side_truncated = is_left_truncated || is_right_truncated;
        let is_truncated = [false, is_top_truncated, is_side_truncated, is_bottom_truncated];
        let pixel_size_m = PERSON_HEIGHT_M / (bottom - top);
        let mut edges = Edge::ALL.map(|edge| {
            let EdgePlane { coefficients, height_fraction, expected_value_m } = planes[edge as usize];
            let mut variance = (sensor.get_edge_variance(edge) + pixel_size_m * pixel_size_m)
                * (1.0 + VARIANCE_SCORE_SLOPE * (1.0 - measurement.score));
            if edge == Edge::Centre && is_side_truncated {
                variance += TRUNCATED_CENTRE_SIGMA_M.powi(2);
            }
            let normal = [coefficients[0], coefficients[1], coefficients[2] * height_fraction];
            ScalarMeasurement::from_delayed_plane(normal, expected_value_m - coefficients[3], variance, age_s)
        });

        let position = estimate_position(camera, &edges, is_truncated);
        camera.project_point_undistorted(position, PERSON_HEIGHT_M / 2.0)?;
        for edge in Edge::ALL {
            edges[edge as usize].value -= sensor.bias_and_noise.get_bias_m(edge);
        }
        Some(Self { measurement, edges, is_truncated, position })
    }

    pub fn is_untruncated(&self) -> bool {
        !self.is_truncated.contains(&true)
    }

    pub fn is_edge_truncated(&self, edge: Edge) -> bool {
        self.is_truncated[edge as usize]
    }
}

/// The equation `coefficients` · (x, y, `height_fraction` × height, 1) = `expected_value_m`.
#[derive(Clone, Copy)]
struct EdgePlane {
    coefficients: RowVector4<f64>,
    height_fraction: f64,
    expected_value_m: f64,
}

/// The planes of a box in undistorted pixels, indexed by [`Edge`].
///
/// With Pᵢ as row i of the projection matrix, the image line at coordinate u of axis i back-projects to the plane
/// u P₂ − Pᵢ. P₂ gives the depth, and the width in metres is depth × (right − left) / focal length.
fn compute_edge_planes(camera: &CameraModel, [left, top, right, bottom]: [f64; 4]) -> [EdgePlane; 4] {
    let projection = camera.get_projection_matrix();
    let back_project_line = |axis: usize, coordinate: f64| -> RowVector4<f64> {
        let plane = coordinate * projection.row(2) - projection.row(axis);
        plane / plane.fixed_columns::<3>(0).norm()
    };
    let centre = back_project_line(0, (left + right) / 2.0);
    let (head, feet) = (back_project_line(1, top), back_project_line(1, bottom));
    let width = projection.row(2) * (right - left) / camera.get_focal_length_px();
    let compute_horizontal_norm = |plane: RowVector4<f64>| plane.fixed_columns::<2>(0).norm();
    [
        (centre, 0.5, 0.0),
        (head, 1.0, -HEAD_OFFSET_M * compute_horizontal_norm(head)),
        (width, 0.5, PERSON_WIDTH_M),
        (feet, 0.0, TOE_OFFSET_M * compute_horizontal_norm(feet)),
    ]
    .map(|(coefficients, height_fraction, expected_value_m)| EdgePlane {
        coefficients,
        height_fraction,
        expected_value_m,
    })
}

/// The posterior mean of the position given `edges`, under a flat prior.
fn estimate_position(camera: &CameraModel, edges: &[ScalarMeasurement; 4], is_truncated: [bool; 4]) -> GroundPoint {
    const FLAT_PRIOR_SIGMA_M: f64 = 300.0;
    const TRUNCATED_EDGE_VARIANCE: f64 = 0.25;
    let mut state = GaussianState::from_position(camera.get_ground_position(), FLAT_PRIOR_SIGMA_M);
    for (edge, is_truncated) in edges.iter().zip(is_truncated) {
        let variance = edge.variance + if is_truncated { TRUNCATED_EDGE_VARIANCE } else { 0.0 };
        state.apply_innovation(&state.compute_innovation(edge), variance);
    }
    state.get_position()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{build_camera, measure_person};

    #[test]
    fn projected_box_is_located_at_the_true_position() {
        let sensor = SensorModel::new(&build_camera(1));
        for (x, y) in [(0.0, 8.0), (-3.0, 10.0), (4.0, 20.0)] {
            let observation = Observation::new(measure_person(x, y), &sensor, 0.0).unwrap();
            assert!(observation.is_untruncated());
            assert!(observation.position.compute_distance(GroundPoint { x, y }) < 0.05, "{observation:?}");
        }
    }

    #[test]
    fn box_across_the_image_border_is_truncated_and_box_outside_is_rejected() {
        let sensor = SensorModel::new(&build_camera(1));
        // The floor is visible from y = 3 m × 800 / 360 = 6.7 m.
        let observation = Observation::new(measure_person(0.0, 6.0), &sensor, 0.0).unwrap();
        assert_eq!(Edge::ALL.map(|edge| observation.is_edge_truncated(edge)), [false, false, false, true]);
        assert!(Observation::new(measure_person(20.0, 10.0), &sensor, 0.0).is_none());
    }
}

//! A simulated person detector.

use crossview_geometry::{CameraModel, Pixel, PixelBox};
use crossview_tracker::Detection;
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use crate::{
    camera::SimulatedCamera,
    ground_truth::GroundTruthPerson,
    math::{Vec2, smoothstep},
};

/// The body points at which visibility is tested: lateral offset in metres, and height as a fraction of the person's.
const SAMPLE_POINTS: [(f64, f64); 6] = [(0.0, 0.93), (0.15, 0.78), (-0.15, 0.66), (0.1, 0.5), (-0.1, 0.3), (0.08, 0.1)];
/// The sample points from this index onwards are on the legs.
const FIRST_LEG_SAMPLE_INDEX: usize = 4;
/// The standard deviation of each box edge, as a fraction of the box height. It doubles at full occlusion.
const EDGE_SIGMA_FRACTION: f64 = 0.02;
const FALSE_POSITIVES_PER_FRAME: f64 = 0.03;

/// Returns detections clipped to the image, in order of decreasing score.
///
/// The detection probability falls with occlusion, small size and darkness. Box edges have Gaussian noise, a box may
/// omit occluded legs, and there are occasional false positives.
pub fn simulate_detections(
    camera: &SimulatedCamera,
    people: &[GroundTruthPerson],
    is_dark: bool,
    rng: &mut impl Rng,
) -> Vec<Detection> {
    let image_bounds = camera.get_model().get_image_bounds();
    let is_in_image = |bounds: &PixelBox| bounds.compute_fraction_inside(&image_bounds) > 0.0;
    let (mut occluders, mut detections) = (Vec::new(), Vec::new());
    for person in camera.select_people_nearest_first(people) {
        let Some(mut bounds) = camera.compute_bounding_box(person).filter(is_in_image) else { continue };
        let visibility = test_sample_visibility(camera, person, &occluders);
        occluders.push(PixelBox::from_centre(bounds.get_centre(), 0.8 * bounds.width, bounds.height));
        let visible_fraction =
            visibility.iter().filter(|&&is_visible| is_visible).count() as f64 / SAMPLE_POINTS.len() as f64;
        let detectability =
            smoothstep(0.1, 0.7, visible_fraction) * smoothstep(0.02, 0.06, bounds.height / image_bounds.height);
        let detection_probability = detectability * if is_dark { 0.85 } else { 0.97 };
        if rng.random_bool(detection_probability) {
            if !visibility[FIRST_LEG_SAMPLE_INDEX..].contains(&true) && rng.random_bool(0.5) {
                bounds.height *= 0.65;
            }
            let score = 0.55 + 0.44 * visible_fraction - rng.random_range(0.0..0.1);
            let bounds = add_edge_noise(bounds, EDGE_SIGMA_FRACTION * (2.0 - visible_fraction), rng);
            detections.push(Detection { bounds, score });
        }
    }
    detections.extend(sample_false_positive(camera.get_model(), rng));
    let clip_to_image = |detection: Detection| {
        Some(Detection { bounds: detection.bounds.compute_intersection(&image_bounds)?, ..detection })
    };
    let mut detections: Vec<Detection> = detections.into_iter().filter_map(clip_to_image).collect();
    detections.sort_by(|a, b| b.score.total_cmp(&a.score));
    detections
}

fn sample_false_positive(model: &CameraModel, rng: &mut impl Rng) -> Option<Detection> {
    if !rng.random_bool(FALSE_POSITIVES_PER_FRAME) {
        return None;
    }
    let PixelBox { width, height, .. } = model.get_image_bounds();
    let position =
        model.back_project_pixel(Pixel { x: rng.random_range(0.0..width), y: rng.random_range(0.0..height) })?;
    let bounds = model.project_person_box(position, rng.random_range(1.2..2.0))?;
    Some(Detection { bounds, score: rng.random_range(0.4..0.75) })
}

/// Whether each of `SAMPLE_POINTS` is inside the image, outside `occluders`, and not behind static geometry.
fn test_sample_visibility(
    camera: &SimulatedCamera,
    person: &GroundTruthPerson,
    occluders: &[PixelBox],
) -> [bool; SAMPLE_POINTS.len()] {
    let position = person.get_position_vector();
    let view_direction = (position - camera.position.xy()).try_normalize(1e-9).unwrap_or_default();
    let lateral_axis = Vec2::new(-view_direction.y, view_direction.x);
    SAMPLE_POINTS.map(|(lateral_m, height_fraction)| {
        let point = (position + lateral_axis * lateral_m).push(height_fraction * person.get_height_m());
        camera.project_point(point).is_some_and(|(pixel, _)| {
            let contains_pixel = |bounds: &PixelBox| {
                (bounds.left..bounds.get_right()).contains(&pixel.x)
                    && (bounds.top..bounds.get_bottom()).contains(&pixel.y)
            };
            contains_pixel(&camera.get_model().get_image_bounds())
                && !occluders.iter().any(contains_pixel)
                && !camera.is_occluded(point)
        })
    })
}

fn add_edge_noise(bounds: PixelBox, sigma_fraction: f64, rng: &mut impl Rng) -> PixelBox {
    let [left, top, right, bottom] = [bounds.left, bounds.top, bounds.get_right(), bounds.get_bottom()]
        .map(|edge| edge + sigma_fraction * bounds.height * rng.sample::<f64, _>(StandardNormal));
    PixelBox { left, top, width: right - left, height: bottom - top }
}

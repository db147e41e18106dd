//! The grid search for a lost target in the foreground that no other target explains.

use crossview_geometry::{CameraModel, GroundPoint, PERSON_HEIGHT_M, Pixel, PixelBox, compute_expected_box};

use super::region::{TargetRegion, iter_other_regions};
use crate::{
    detect::ForegroundMask,
    prediction::{PredictedTarget, TrackKey},
};

/// The spacing of the candidate ground positions, and the search radius around the prediction (2 m).
const STEP_M: f64 = 0.25;
const RADIUS_STEPS: i32 = 8;
/// Where the foreground is sampled on a candidate box's vertical centre line, as fractions of its height from the top.
const PROBE_HEIGHT_FRACTIONS: [f64; 5] = [0.1, 0.25, 0.4, 0.55, 0.8];
const MIN_FOREGROUND_SCORE: f32 = 0.7;

/// Returns `target` moved to the position with the highest foreground score. Ties go to the nearest position.
pub fn find_redetection_candidate(
    camera: &CameraModel,
    foreground: &ForegroundMask,
    target: &PredictedTarget,
    regions: &[TargetRegion],
) -> Option<PredictedTarget> {
    let offsets = (-RADIUS_STEPS..=RADIUS_STEPS).flat_map(|x| (-RADIUS_STEPS..=RADIUS_STEPS).map(move |y| (x, y)));
    let candidates = offsets.filter(|(x, y)| x * x + y * y <= RADIUS_STEPS * RADIUS_STEPS).filter_map(|(x, y)| {
        let origin = target.position;
        let position = GroundPoint { x: origin.x + STEP_M * f64::from(x), y: origin.y + STEP_M * f64::from(y) };
        let bounds = compute_expected_box(camera, position, PERSON_HEIGHT_M)?;
        let score = compute_foreground_score(foreground, &bounds, target.key, regions);
        let proximity = -x * x - y * y;
        (score >= MIN_FOREGROUND_SCORE).then_some((score, proximity, PredictedTarget { position, bounds, ..*target }))
    });
    candidates.max_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1))).map(|(_, _, candidate)| candidate)
}

/// The mean foreground value at the probes of `bounds`. A probe inside the box of a track other than `key` counts as 0.
fn compute_foreground_score(
    foreground: &ForegroundMask,
    bounds: &PixelBox,
    key: TrackKey,
    regions: &[TargetRegion],
) -> f32 {
    let probes = PROBE_HEIGHT_FRACTIONS
        .map(|fraction| Pixel { x: bounds.get_centre().x, y: bounds.top + fraction * bounds.height });
    let is_unexplained = |probe: Pixel| {
        iter_other_regions(regions, key)
            .all(|other| PixelBox::from_centre(probe, 1.0, 1.0).compute_intersection(&other.grid.body_bounds).is_none())
    };
    let samples = probes.into_iter().map(|probe| (foreground.sample_pixel(probe), probe));
    samples.filter(|&(value, probe)| value > 0.0 && is_unexplained(probe)).map(|(value, _)| value).sum::<f32>()
        / PROBE_HEIGHT_FRACTIONS.len() as f32
}

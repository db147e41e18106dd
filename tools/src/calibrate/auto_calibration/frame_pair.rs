//! Pairs simultaneous frames of the reference camera and the target camera.

use std::ops::Range;

use crossview_geometry::{CameraModel, PixelBox, select_median};

use super::{
    body::{BodyEstimate, BoxEdges},
    ground_grid::{compute_cell_index, count_positions_by_cell},
};

/// More frame pairs increase the run time without improving accuracy.
const MAX_FRAME_PAIR_COUNT: usize = 500;
/// Maximum time difference between simultaneous frames. A pedestrian moves 0.1 m in this time.
const MAX_TIME_DIFFERENCE_S: f64 = 0.075;
/// Plausible range of the median person height. A homography determines heights only approximately, so a median
/// outside this range is a scale error of the reference camera.
const MEDIAN_HEIGHT_RANGE_M: [f64; 2] = [1.6, 1.85];
/// Plausible range of a person's height divided by the median height.
const RELATIVE_HEIGHT_RANGE: Range<f64> = 0.75..1.3;

/// The detections of one frame, in pixels of the calibration's image size.
#[derive(Clone, Debug)]
pub struct FrameDetections {
    pub time_s: f64,
    pub boxes: Vec<PixelBox>,
}

/// The unclipped detections of both cameras at one time.
#[derive(Clone)]
pub(super) struct FramePair {
    pub reference_people: Vec<BodyEstimate>,
    pub target_boxes: Vec<BoxEdges>,
}

/// Pairs each target frame at time t with the reference frame nearest to t + `time_offset_s`.
///
/// Omits pairs in which either camera has no detection, and subsamples the rest to [`MAX_FRAME_PAIR_COUNT`].
pub(super) fn pair_frames(
    reference_model: &CameraModel,
    reference_frames: &[FrameDetections],
    target_image_size: [u32; 2],
    target_frames: &[FrameDetections],
    time_offset_s: f64,
) -> Vec<FramePair> {
    // The offset need not be a multiple of the frame interval, so the tolerance grows with it.
    let tolerance_s = MAX_TIME_DIFFERENCE_S.max(time_offset_s.abs() / 2.0);
    let candidates: Vec<_> = target_frames
        .iter()
        .filter_map(|target| {
            Some((target, find_nearest_frame(reference_frames, target.time_s + time_offset_s, tolerance_s)?))
        })
        .filter(|(target, reference)| !target.boxes.is_empty() && !reference.boxes.is_empty())
        .collect();
    let sample_count = candidates.len().min(MAX_FRAME_PAIR_COUNT);
    let mut frame_pairs: Vec<FramePair> = (0..sample_count)
        .map(|index| candidates[index * candidates.len() / sample_count])
        .map(|(target, reference)| FramePair {
            reference_people: iter_unclipped_boxes(reference, reference_model.get_image_size())
                .filter_map(|edges| BodyEstimate::from_edges(reference_model, edges))
                .collect(),
            target_boxes: iter_unclipped_boxes(target, target_image_size).collect(),
        })
        .filter(|pair| !pair.reference_people.is_empty() && !pair.target_boxes.is_empty())
        .collect();
    filter_and_weight_people(&mut frame_pairs);
    frame_pairs
}

/// Pairs the reference people with target boxes from a different time, as a baseline. Any correspondence in the result
/// is coincidental or belongs to a static object.
pub(super) fn create_mismatched_pairs(frame_pairs: &[FramePair]) -> Vec<FramePair> {
    let shifted_pairs = frame_pairs.iter().cycle().skip(frame_pairs.len() * 3 / 8);
    frame_pairs
        .iter()
        .zip(shifted_pairs)
        .map(|(pair, shifted_pair)| FramePair {
            reference_people: pair.reference_people.clone(),
            target_boxes: shifted_pair.target_boxes.clone(),
        })
        .collect()
}

fn find_nearest_frame(frames: &[FrameDetections], time_s: f64, tolerance_s: f64) -> Option<&FrameDetections> {
    let next_index = frames.partition_point(|frame| frame.time_s < time_s);
    let compute_difference_s = |frame: &FrameDetections| (frame.time_s - time_s).abs();
    frames[next_index.saturating_sub(1)..]
        .iter()
        .take(2)
        .min_by(|a, b| compute_difference_s(a).total_cmp(&compute_difference_s(b)))
        .filter(|frame| compute_difference_s(frame) <= tolerance_s)
}

fn iter_unclipped_boxes(frame: &FrameDetections, image_size: [u32; 2]) -> impl Iterator<Item = BoxEdges> {
    frame.boxes.iter().filter_map(move |bounds| BoxEdges::from_unclipped_box(bounds, image_size))
}

/// Removes reference people of implausible height, and scales the heights so that their median is plausible.
///
/// Sets each weight to w = 1 / √n, where n is the number of observations in the person's ground grid cell, so that
/// stationary people do not dominate the fit.
fn filter_and_weight_people(frame_pairs: &mut [FramePair]) {
    let iter_people = || frame_pairs.iter().flat_map(|pair| &pair.reference_people);
    let mut heights_m: Vec<f64> = iter_people().map(|person| person.body.z).collect();
    let median_height_m = select_median(&mut heights_m).unwrap_or(1.0);
    let height_scale = median_height_m.clamp(MEDIAN_HEIGHT_RANGE_M[0], MEDIAN_HEIGHT_RANGE_M[1]) / median_height_m;
    let counts_by_cell = count_positions_by_cell(iter_people().map(BodyEstimate::get_position));
    for pair in frame_pairs {
        pair.reference_people.retain(|person| RELATIVE_HEIGHT_RANGE.contains(&(person.body.z / median_height_m)));
        for person in &mut pair.reference_people {
            person.body.z *= height_scale;
            person.weight = f64::from(counts_by_cell[&compute_cell_index(person.get_position())]).sqrt().recip();
        }
    }
}

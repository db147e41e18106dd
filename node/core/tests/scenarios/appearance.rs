//! Appearance-based tracking and re-identification on rendered images.

use std::collections::BTreeSet;

use crossview_geometry::PixelBox;
use crossview_tracker::Sample;
use crossview_types::PersonId;

use crate::video_simulation::{
    BLACK, ClothingColours, FrameResult, GREEN, InputMode, RED, Trajectory, VideoSimulation, compute_mean_iou,
};

/// The trajectory crosses the whole image of a camera that points at the origin from the south.
fn create_trajectory(colours: ClothingColours, start_s: f64) -> Trajectory {
    Trajectory { colours, start: [-6.0, 0.0], end: [6.0, 0.0], interval_s: [start_s, start_s + 8.0] }
}

fn create_crossing_simulation(input_mode: InputMode) -> VideoSimulation {
    let opposite = Trajectory { start: [6.0, 0.7], end: [-6.0, 0.7], ..create_trajectory(GREEN, 0.0) };
    let mut simulation = VideoSimulation::from_single_camera(input_mode, vec![create_trajectory(RED, 0.0), opposite]);
    simulation.cameras.push(([4.0, -9.0], [0.0, 0.0]));
    simulation
}

/// Returns the id of the best-matching estimate in each frame in which one has an IoU over 0.5 with the person.
fn collect_matched_ids(person_index: usize, results: &[FrameResult]) -> Vec<PersonId> {
    let find_matched_id = |result: &FrameResult| {
        let (_, true_box) = result.ground_truth.iter().find(|(index, _)| *index == person_index)?;
        let best = result
            .estimates
            .iter()
            .max_by(|a, b| a.bounds.compute_iou(true_box).total_cmp(&b.bounds.compute_iou(true_box)))?;
        (best.bounds.compute_iou(true_box) > 0.5).then_some(best.id)
    };
    results.iter().filter_map(find_matched_id).collect()
}

fn get_last_id(person_index: usize, results: &[FrameResult]) -> PersonId {
    *collect_matched_ids(person_index, results).last().expect("the person is matched in at least one frame")
}

#[test]
fn user_initialised_tracks_survive_a_crossing_at_any_frame_rate() {
    for fps in [5.0, 25.0] {
        let mean_iou = compute_mean_iou(
            &VideoSimulation { fps, ..create_crossing_simulation(InputMode::FirstBoxes) }.run_tracking(),
        );
        assert!(mean_iou > 0.7, "{mean_iou} at {fps} fps");
    }
}

#[test]
fn user_initialised_track_ends_when_the_person_leaves_the_image() {
    let results =
        VideoSimulation::from_single_camera(InputMode::FirstBoxes, vec![create_trajectory(RED, 0.0)]).run_tracking();
    let find_last_time_s =
        |predicate: fn(&FrameResult) -> bool| results.iter().rfind(|result| predicate(result)).unwrap().time_s;
    let deletion_delay_s = find_last_time_s(|result| !result.estimates.is_empty())
        - find_last_time_s(|result| !result.ground_truth.is_empty());
    assert!((0.0..0.5).contains(&deletion_delay_s), "{deletion_delay_s}");
}

#[test]
fn user_initialised_track_is_redetected_after_reversing_behind_an_occluder() {
    let outbound = Trajectory { end: [0.0, 0.0], interval_s: [0.0, 5.0], ..create_trajectory(RED, 0.0) };
    let mut simulation = VideoSimulation::from_single_camera(
        InputMode::FirstBoxes,
        vec![outbound, Trajectory { start: outbound.end, end: outbound.start, interval_s: [5.01, 10.0], ..outbound }],
    );
    simulation.occluder = PixelBox { left: 280.0, top: 0.0, width: 80.0, height: 480.0 };
    let results = simulation.run_tracking();
    let late_results: Vec<_> = results.into_iter().filter(|result| result.time_s > 7.0).collect();
    assert_eq!(collect_matched_ids(1, &late_results).into_iter().collect::<BTreeSet<_>>(), [PersonId(0)].into());
}

#[test]
fn global_appearance_is_deterministic_and_changes_the_tracks() {
    let run_with_setting = |setting: &str| {
        let results = VideoSimulation {
            overrides: vec![setting.to_owned()],
            ..create_crossing_simulation(InputMode::FirstBoxes)
        }
        .run_tracking();
        results.into_iter().map(|result| result.estimates).collect::<Vec<_>>()
    };
    let enabled = run_with_setting("global_appearance=true");
    assert!(enabled == run_with_setting("global_appearance=true"));
    assert!(enabled != run_with_setting("global_appearance=false"));
}

#[test]
fn appearance_maintains_tracks_between_sparse_detections() {
    let results = create_crossing_simulation(InputMode::Detector(7)).run_tracking();
    for person_index in 0..2 {
        let (ids, last) = (collect_matched_ids(person_index, &results), get_last_id(person_index, &results));
        let visible_count =
            results.iter().filter(|result| result.ground_truth.iter().any(|(index, _)| *index == person_index)).count();
        let matched_count = ids.iter().filter(|&&id| id == last).count();
        assert!(10 * matched_count >= 7 * visible_count, "{matched_count} of {visible_count}");
    }
    assert_ne!(get_last_id(0, &results), get_last_id(1, &results));
}

#[test]
fn returning_person_is_reidentified_and_a_new_person_is_not() {
    let trajectories = vec![
        create_trajectory(RED, 0.0),
        create_trajectory(GREEN, 3.0),
        create_trajectory(BLACK, 14.0),
        create_trajectory(RED, 17.0),
    ];
    let results = VideoSimulation::from_single_camera(InputMode::Detector(1), trajectories).run_tracking();
    assert_eq!(get_last_id(3, &results), get_last_id(0, &results));
    assert_eq!((0..3).map(|person_index| get_last_id(person_index, &results)).collect::<BTreeSet<_>>().len(), 3);
}

#[test]
fn ambiguous_appearance_is_not_reidentified() {
    let trajectories = vec![create_trajectory(RED, 0.0), create_trajectory(RED, 2.0), create_trajectory(RED, 13.0)];
    let results = VideoSimulation::from_single_camera(InputMode::Detector(1), trajectories).run_tracking();
    assert_eq!((0..3).map(|person_index| get_last_id(person_index, &results)).collect::<BTreeSet<_>>().len(), 3);
}

#[test]
fn reidentification_expires_after_remember_s() {
    let simulation = VideoSimulation::from_single_camera(
        InputMode::Detector(1),
        vec![create_trajectory(RED, 0.0), create_trajectory(RED, 12.0)],
    );
    for (setting, expects_same_id) in [("remember_s=10", true), ("remember_s=3", false), ("remember_s=0", false)] {
        let results = VideoSimulation { overrides: vec![setting.to_owned()], ..simulation.clone() }.run_tracking();
        assert_eq!(get_last_id(0, &results) == get_last_id(1, &results), expects_same_id, "{setting}");
    }
}

#[test]
fn person_is_reidentified_across_non_overlapping_neighbours() {
    let create_distant_trajectory =
        |colours, start_s| Trajectory { start: [14.0, 0.0], end: [26.0, 0.0], ..create_trajectory(colours, start_s) };
    let trajectories = vec![
        create_trajectory(RED, 0.0),
        create_trajectory(GREEN, 2.0),
        create_distant_trajectory(GREEN, 14.0),
        create_distant_trajectory(BLACK, 16.0),
        create_distant_trajectory(RED, 18.0),
    ];
    let mut simulation = VideoSimulation::from_single_camera(InputMode::Detector(1), trajectories);
    simulation.cameras.push(([20.0, -10.0], [20.0, 0.0]));
    let results = simulation.run_tracking();
    let ids: Vec<_> = (0..5).map(|person_index| get_last_id(person_index, &results)).collect();
    assert_eq!([ids[2], ids[4]], [ids[1], ids[0]]);
    assert!(!ids[..2].contains(&ids[3]));
}

#[test]
fn sample_traffic_stays_below_40_kbit_per_second_in_a_crowd() {
    let trajectories =
        (0..14).map(|index| create_trajectory([RED, GREEN, BLACK][index % 3], 0.6 * index as f64)).collect();
    let results =
        VideoSimulation { fps: 15.0, ..VideoSimulation::from_single_camera(InputMode::Detector(1), trajectories) }
            .run_tracking();
    let sample_count: usize =
        results.iter().flat_map(|result| &result.report.samples).map(|samples| samples.rows.len()).sum();
    let bits_per_second = (8 * (Sample::FEATURE_COUNT + 1) * sample_count) as f64 / results.last().unwrap().time_s;
    assert!((15_000.0..40_000.0).contains(&bits_per_second), "{bits_per_second}");
}

#[test]
fn overloaded_node_skips_work_and_still_tracks() {
    let simulation = create_crossing_simulation(InputMode::FirstBoxes);
    let overloaded_results = VideoSimulation { is_overloaded: true, ..simulation.clone() }.run_tracking();
    assert!(overloaded_results != simulation.run_tracking() && compute_mean_iou(&overloaded_results) > 0.7);
}

#[test]
fn tracker_does_not_allocate_in_steady_state() {
    for input_mode in [InputMode::FirstBoxes, InputMode::Detector(1), InputMode::Foreground] {
        let results = VideoSimulation { fps: 25.0, ..create_crossing_simulation(input_mode) }.run_tracking();
        let two_track_results: Vec<_> = results.iter().filter(|result| result.estimates.len() == 2).collect();
        // The other frames add a track or a grid cell, or exchange samples.
        let allocation_free_count = two_track_results.iter().filter(|result| result.allocation_count == 0).count();
        assert!(
            two_track_results.len() > 200 && 4 * allocation_free_count > 3 * two_track_results.len(),
            "{allocation_free_count} of {}",
            two_track_results.len()
        );
    }
}

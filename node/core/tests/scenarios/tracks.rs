//! Track continuity and identity with detector boxes as the only input.

use std::collections::BTreeSet;

use crossview_geometry::PixelBox;
use crossview_site::Settings;
use crossview_tracker::{Detection, TrackEstimate};
use crossview_types::{PersonId, UpdateSource};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

use crate::box_simulation::{BoxSimulation, compute_circular_positions, iter_frame_times};

fn collect_ids<'a>(estimates: impl IntoIterator<Item = &'a Vec<TrackEstimate>>) -> BTreeSet<PersonId> {
    estimates.into_iter().flatten().map(|estimate| estimate.id).collect()
}

fn find_nearest(estimates: &[TrackEstimate], position: [f64; 2]) -> &TrackEstimate {
    let compute_distance_m = |estimate: &TrackEstimate| estimate.position.compute_distance(position.into());
    let estimate = estimates
        .iter()
        .min_by(|a, b| compute_distance_m(a).total_cmp(&compute_distance_m(b)))
        .expect("there is at least one track");
    assert!(compute_distance_m(estimate) < 0.5, "{estimate:?} is 0.5 m or more from {position:?}");
    estimate
}

fn compute_crossing_positions(time_s: f64) -> [[f64; 2]; 2] {
    [[time_s - 4.0, 0.3], [4.0 - time_s, -0.3]]
}

#[test]
fn crossing_people_keep_their_ids_at_any_frame_rate_and_with_dropped_frames() {
    for (fps, kept_frame_count) in [(25.0, 5), (7.0, 5), (2.0, 5), (7.0, 3)] {
        let mut simulation = BoxSimulation::new(3);
        let mut id_pairs = BTreeSet::new();
        for (_, time_s) in iter_frame_times(fps, 0.0, 8.0).enumerate().filter(|(index, _)| index % 5 < kept_frame_count)
        {
            for estimates in
                simulation.track_positions(time_s, &compute_crossing_positions(time_s)).iter().filter(|_| time_s >= 1.0)
            {
                assert_eq!(estimates.len(), 2, "{fps} fps, at {time_s} s");
                id_pairs
                    .insert(compute_crossing_positions(time_s).map(|position| find_nearest(estimates, position).id));
            }
        }
        assert_eq!(id_pairs.len(), 1, "{fps} fps: {id_pairs:?}");
    }
}

#[test]
fn person_occluded_in_one_camera_is_tracked_from_neighbour_measurements() {
    let (mut simulation, mut all_estimates) = (BoxSimulation::new(3), Vec::new());
    for time_s in iter_frame_times(7.0, 0.0, 8.0) {
        let (position, is_occluded) = ([time_s - 4.0, 0.0], (2.0..6.0).contains(&time_s));
        let mut detections = simulation.simulate_detections(&[position]);
        detections[0].retain(|_| !is_occluded);
        let estimates = simulation.track_detections(time_s, &detections).swap_remove(0);
        if time_s >= 1.0 {
            assert_eq!(
                find_nearest(&estimates, position).update_source,
                if is_occluded { UpdateSource::SeenByNeighbour } else { UpdateSource::Seen }
            );
            all_estimates.push(estimates);
        }
    }
    assert_eq!(collect_ids(&all_estimates).len(), 1);
}

#[test]
fn occluded_legs_do_not_shift_the_ground_position() {
    let mut simulation = BoxSimulation::new(2);
    for time_s in iter_frame_times(7.0, 0.0, 6.0) {
        let position = [time_s - 3.0, 0.0];
        let mut detections = simulation.simulate_detections(&[position]);
        detections[0][0].bounds.height *= if time_s > 2.0 { 0.6 } else { 1.0 };
        for estimates in simulation.track_detections(time_s, &detections).iter().filter(|_| time_s >= 1.0) {
            assert_eq!((estimates.len(), find_nearest(estimates, position).update_source), (1, UpdateSource::Seen));
        }
    }
}

#[test]
fn undetected_track_is_predicted_and_ends_within_one_second() {
    let mut simulation = BoxSimulation::new(2);
    iter_frame_times(25.0, 0.0, 3.0)
        .for_each(|time_s| drop(simulation.track_positions(time_s, &[[time_s - 2.0, 0.0]])));
    let after: Vec<Vec<TrackEstimate>> =
        iter_frame_times(25.0, 3.0, 5.0).map(|time_s| simulation.track_positions(time_s, &[]).swap_remove(0)).collect();
    assert_eq!(after[0].len(), 1);
    assert!(after.iter().flatten().all(|estimate| estimate.update_source == UpdateSource::Predicted));
    assert!(after[25..].iter().all(Vec::is_empty));
}

#[test]
fn track_lost_away_from_an_entrance_recovers_its_id() {
    let mut simulation = BoxSimulation::new(2);
    let before: Vec<_> = iter_frame_times(7.0, 0.0, 5.0)
        .flat_map(|time_s| simulation.track_positions(time_s, &[[time_s - 5.0, 0.0]]))
        .collect();
    iter_frame_times(7.0, 5.0, 8.0).for_each(|time_s| drop(simulation.track_positions(time_s, &[])));
    let after: Vec<_> =
        iter_frame_times(7.0, 8.0, 10.0).flat_map(|time_s| simulation.track_positions(time_s, &[[0.8, 0.5]])).collect();
    assert_eq!(collect_ids(&before).len(), 1);
    assert_eq!(collect_ids(&after), collect_ids(&before));
}

#[test]
fn person_entering_where_another_just_left_gets_a_new_id() {
    for gap_s in [0.3, 1.0] {
        let mut simulation = BoxSimulation::new(1);
        let leaving: Vec<_> = iter_frame_times(7.0, 0.0, 6.0)
            .flat_map(|time_s| simulation.track_positions(time_s, &[[1.3 * time_s, 0.0]]))
            .collect();
        let entering: Vec<_> = iter_frame_times(7.0, 6.0, 11.0)
            .flat_map(|time_s| simulation.track_positions(time_s, &[[7.8 - 1.3 * (time_s - 6.0 - gap_s), 0.0]]))
            .collect();
        assert_eq!(collect_ids(&leaving).len(), 1);
        assert_ne!(collect_ids(entering.last()), collect_ids(&leaving), "{gap_s} s apart");
        assert_eq!(collect_ids(entering.last()).len(), 1);
    }
}

#[test]
fn calibration_bias_of_half_a_metre_gives_one_id_and_is_estimated() {
    let mut simulation = BoxSimulation::from_biases(&[0.0, 0.5], &Settings::default(), 1);
    let estimates: Vec<_> = iter_frame_times(7.0, 0.0, 180.0)
        .flat_map(|time_s| simulation.track_positions(time_s, &compute_circular_positions(time_s, 1)))
        .collect();
    assert_eq!(collect_ids(&estimates[14..]).len(), 1);
    let offset_m = simulation.cluster.nodes[0].get_sensor_diagnostics().nth(1).unwrap().offset_m[0];
    assert!((0.35..0.65).contains(&offset_m), "{offset_m}");
}

#[test]
fn only_the_miscalibrated_camera_is_flagged_as_an_outlier() {
    let mut simulation = BoxSimulation::from_biases(&[0.0, 0.0, 0.0, 1.5], &Settings::default(), 1);
    iter_frame_times(7.0, 0.0, 60.0)
        .for_each(|time_s| drop(simulation.track_positions(time_s, &compute_circular_positions(time_s, 3))));
    assert_eq!(collect_ids(&simulation.track_positions(60.0, &compute_circular_positions(60.0, 3))).len(), 3);
    for node in &simulation.cluster.nodes {
        let outlier_names: Vec<_> =
            node.get_sensor_diagnostics().filter(|sensor| sensor.is_outlier).map(|sensor| sensor.camera_name).collect();
        assert_eq!(outlier_names, ["c3".into()]);
    }
}

#[test]
fn restarted_node_adopts_the_ids_of_its_neighbour_and_reuses_none() {
    let mut simulation = BoxSimulation::new(2);
    let before: Vec<_> = iter_frame_times(7.0, 0.0, 4.0)
        .flat_map(|time_s| simulation.track_positions(time_s, &compute_crossing_positions(time_s - 1.0)))
        .collect();
    simulation.cluster.restart_node(0);
    let compute_positions = |time_s: f64| {
        [&compute_crossing_positions(time_s - 1.0)[..], &[[0.0, 3.0]][..usize::from(time_s > 5.0)]].concat()
    };
    let after = iter_frame_times(7.0, 4.0, 7.0)
        .map(|time_s| simulation.track_positions(time_s, &compute_positions(time_s)))
        .last()
        .unwrap();
    assert_eq!(collect_ids(&after).len(), 3);
    assert!(collect_ids(&after).is_superset(&collect_ids(before.last())));
    assert!(!collect_ids(&before).contains(&find_nearest(&after[0], [0.0, 3.0]).id));
}

fn track_circular_motion(seed: u64) -> Vec<Vec<TrackEstimate>> {
    let mut simulation = BoxSimulation::from_biases(&[0.0; 2], &Settings::default(), seed);
    iter_frame_times(7.0, 0.0, 10.0)
        .flat_map(|time_s| simulation.track_positions(time_s, &compute_circular_positions(time_s, 4)))
        .collect()
}

#[test]
fn tracks_are_deterministic_for_a_seed() {
    assert_eq!(track_circular_motion(3), track_circular_motion(3));
    assert_ne!(track_circular_motion(3), track_circular_motion(4));
}

fn generate_detection() -> impl Strategy<Value = Detection> {
    let generate_length = || prop_oneof![8 => -300.0..1600.0, 1 => Just(0.0), 1 => Just(1e-9), 1 => any::<f64>()];
    (generate_length(), generate_length(), generate_length(), generate_length(), 0.0..=1.0).prop_map(
        |(left, top, width, height, score)| Detection { bounds: PixelBox { left, top, width, height }, score },
    )
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn degenerate_boxes_give_finite_estimates_with_unique_ids(extra_boxes in vec(vec(generate_detection(), 0..8), 2)) {
        let mut simulation = BoxSimulation::new(2);
        for time_s in iter_frame_times(7.0, 0.0, 4.0) {
            let mut detections = simulation.simulate_detections(&compute_crossing_positions(time_s));
            detections.iter_mut().zip(&extra_boxes).for_each(|(valid, extra)| valid.extend(extra));
            for estimates in simulation.track_detections(time_s, &detections) {
                prop_assert_eq!(collect_ids([&estimates]).len(), estimates.len());
                for TrackEstimate { bounds, position, velocity_mps: [vx, vy], sigma_m, .. } in estimates {
                    let area = bounds.compute_area();
                    let values = [bounds.left, bounds.top, area, position.x, position.y, vx, vy, sigma_m];
                    prop_assert!(values.iter().all(|value| value.is_finite()));
                }
            }
        }
    }
}

#[test]
fn large_coordinate_offset_does_not_change_the_tracks() {
    const EASTING_M: f64 = 5e6;
    let [at_origin, shifted] = [0.0, EASTING_M].map(|bias_m| {
        let mut simulation = BoxSimulation::from_biases(&[bias_m; 3], &Settings::default(), 1);
        iter_frame_times(7.0, 0.0, 10.0)
            .map(|time_s| simulation.track_positions(time_s, &compute_circular_positions(time_s, 4)))
            .last()
            .unwrap()
            .remove(0)
    });
    assert_eq!((at_origin.len(), shifted.len()), (4, 4));
    for (expected, actual) in at_origin.iter().zip(shifted) {
        assert!(
            expected.id == actual.id && (actual.position.x - EASTING_M - expected.position.x).abs() < 0.05,
            "{expected:?} {actual:?}"
        );
    }
}

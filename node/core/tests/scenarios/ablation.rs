//! Ablation: each component of the method must reduce the error that it addresses, in a scenario designed for it.

use crossview_geometry::GroundPoint;
use crossview_site::Settings;
use crossview_tracker::TrackEstimate;

use crate::{
    box_simulation::{BoxSimulation, compute_circular_positions, iter_frame_times},
    video_simulation::{BLACK, GREEN, InputMode, RED, Trajectory, VideoSimulation, compute_mean_iou},
};

/// Each seeds both the trackers and the simulated noise.
const SEEDS: [u64; 5] = [1, 2, 3, 4, 5];
const FPS: f64 = 7.0;
/// A smaller reduction of the mean error is not counted as an effect.
const MIN_RELATIVE_REDUCTION: f64 = 0.05;

/// Asserts that `compute_error(is_enabled, seed)` is lower with the component enabled for every seed, and lower by
/// `MIN_RELATIVE_REDUCTION` on average.
#[track_caller]
fn assert_reduces_error(compute_error: impl Fn(bool, u64) -> f64) {
    let [enabled, disabled] = [true, false].map(|is_enabled| SEEDS.map(|seed| compute_error(is_enabled, seed)));
    let [enabled_mean, disabled_mean] = [enabled, disabled].map(compute_mean);
    println!("enabled: {enabled_mean:.4} {enabled:.4?}, disabled: {disabled_mean:.4} {disabled:.4?}");
    assert!(enabled.iter().zip(&disabled).all(|(enabled, disabled)| enabled < disabled));
    assert!(enabled_mean < (1.0 - MIN_RELATIVE_REDUCTION) * disabled_mean);
}

fn compute_mean(values: impl AsRef<[f64]>) -> f64 {
    values.as_ref().iter().sum::<f64>() / values.as_ref().len() as f64
}

fn create_simulation(camera_count: usize, settings: &Settings, seed: u64) -> BoxSimulation {
    BoxSimulation::from_biases(&vec![0.0; camera_count], settings, seed).with_noise_seed(seed)
}

/// Every box scenario has one person, so a missed or duplicated track fails the test rather than escaping the mean.
#[track_caller]
fn get_only_estimate(estimates: &[TrackEstimate]) -> TrackEstimate {
    assert_eq!(estimates.len(), 1, "{estimates:?}");
    estimates[0]
}

/// One camera measures depth poorly, and cameras at other bearings measure that direction well.
#[test]
fn neighbour_measurements_reduce_the_position_error() {
    assert_reduces_error(|neighbour_measurements, seed| {
        let mut simulation = create_simulation(3, &Settings { neighbour_measurements, ..Settings::default() }, seed);
        let mut errors_m = Vec::new();
        for time_s in iter_frame_times(FPS, 0.0, 20.0) {
            let positions = compute_circular_positions(time_s, 1);
            let estimates = simulation.track_positions(time_s, &positions);
            if time_s >= 1.0 {
                let estimate = get_only_estimate(&estimates[0]);
                errors_m.push(estimate.position.compute_distance(GroundPoint::from(positions[0])));
            }
        }
        compute_mean(errors_m)
    });
}

/// Returns the mean of 1 − IoU between the noise-free box and the estimate of camera 0, from `start_s` on, for a person
/// who walks in a circle. From that time, camera 0 has no detections if `is_occluded`.
fn compute_box_error(mut simulation: BoxSimulation, fps: f64, start_s: f64, is_occluded: bool) -> f64 {
    let mut errors = Vec::new();
    for time_s in iter_frame_times(fps, 0.0, start_s + 5.0) {
        let positions = compute_circular_positions(time_s, 1);
        let mut detections = simulation.simulate_detections(&positions);
        if is_occluded && time_s >= start_s {
            detections[0].clear();
        }
        let estimates = simulation.track_detections(time_s, &detections);
        if time_s >= start_s {
            let expected = simulation.compute_noise_free_box(0, positions[0]);
            errors.push(1.0 - get_only_estimate(&estimates[0]).bounds.compute_iou(&expected));
        }
    }
    compute_mean(errors)
}

/// The detector's noise is independent between frames, so filtering removes part of it. `interaction` is off, so that
/// the global chain cannot be the cause.
#[test]
fn local_filter_reduces_the_box_error_of_a_noisy_detector() {
    assert_reduces_error(|local_filter, seed| {
        let settings = Settings { local_filter, interaction: false, ..Settings::default() };
        compute_box_error(create_simulation(1, &settings, seed), 25.0, 1.0, false)
    });
}

/// With no measurements of its own, the local filter drifts unless the global chain corrects it (section IV-F).
#[test]
fn interaction_reduces_the_box_error_of_an_occluded_person() {
    assert_reduces_error(|interaction, seed| {
        let settings = Settings { interaction, ..Settings::default() };
        compute_box_error(create_simulation(3, &settings, seed), FPS, 3.0, true)
    });
}

/// People walk the same one-way lane in turn. A new track has too few measurements to determine its velocity, so the
/// velocities of the earlier people are informative.
#[test]
fn scene_prior_reduces_the_velocity_error_of_new_tracks() {
    const SPEED_MPS: f64 = 1.3;
    const TRAINING_PERSON_COUNT: u32 = 20;
    const SCORED_PERSON_COUNT: u32 = 10;
    const ARRIVAL_INTERVAL_S: f64 = 8.0;
    const WALK_DURATION_S: f64 = 4.0;
    const SCORED_TRACK_AGE_S: f64 = 1.0;
    assert_reduces_error(|scene_prior, seed| {
        let mut simulation = create_simulation(1, &Settings { scene_prior, ..Settings::default() }, seed);
        let mut errors_mps = Vec::new();
        for person_index in 0..TRAINING_PERSON_COUNT + SCORED_PERSON_COUNT {
            for age_s in iter_frame_times(FPS, 0.0, ARRIVAL_INTERVAL_S) {
                let position = (age_s < WALK_DURATION_S).then_some([SPEED_MPS * age_s - 2.5, 0.5]);
                let time_s = f64::from(person_index) * ARRIVAL_INTERVAL_S + age_s;
                let estimates = simulation.track_positions(time_s, position.as_slice()).remove(0);
                if person_index >= TRAINING_PERSON_COUNT && age_s <= SCORED_TRACK_AGE_S && !estimates.is_empty() {
                    let [vx, vy] = get_only_estimate(&estimates).velocity_mps;
                    errors_mps.push((vx - SPEED_MPS).hypot(vy));
                }
            }
        }
        compute_mean(errors_mps)
    });
}

/// Three people walk abreast, so they overlap throughout in camera 0, which is at their side and rarely has an
/// unoccluded view to train its local models on. Camera 1 faces them, sees them apart, and sends its samples.
fn create_overlap_simulation(global_appearance: bool, seed: u64) -> VideoSimulation {
    let create_trajectory = |colours, y, [start_x, end_x]: [f64; 2]| Trajectory {
        colours,
        start: [start_x, y],
        end: [end_x, y],
        interval_s: [0.0, 10.0],
    };
    VideoSimulation {
        cameras: vec![([0.0, -10.0], [0.0, 0.0]), ([13.0, 0.0], [0.0, 0.0])],
        trajectories: vec![
            create_trajectory(RED, -0.9, [-3.3, 3.3]),
            create_trajectory(GREEN, 0.0, [-3.3, 3.3]),
            create_trajectory(BLACK, 0.9, [-3.3, 3.3]),
        ],
        overrides: vec![format!("global_appearance={global_appearance}")],
        seed,
        ..VideoSimulation::from_single_camera(InputMode::FirstBoxes, Vec::new())
    }
}

#[test]
#[ignore = "known failure: the global model's votes do not improve mean-shift localisation; mean 1 − IoU is 0.132 \
            with it and 0.127 without"]
fn known_failure_global_appearance_reduces_the_box_error_of_overlapping_people() {
    assert_reduces_error(|global_appearance, seed| {
        let results = create_overlap_simulation(global_appearance, seed).run_tracking();
        let camera_0_results: Vec<_> = results.into_iter().step_by(2).collect();
        1.0 - compute_mean_iou(&camera_0_results)
    });
}

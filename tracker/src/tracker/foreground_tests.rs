//! Runs a whole tracker on synthetic video, with the foreground detector as its only source of detections.

use std::collections::BTreeSet;

use crossview_geometry::GroundPoint;
use crossview_site::Settings;

use super::Tracker;
use crate::{
    config::{CameraConfig, TrackerConfig},
    frame::{Frame, ImageView, TrackEstimate},
    synthetic_scene::{IlluminationGain, SyntheticScene, load_site},
};

struct Fixture {
    scene: SyntheticScene,
    tracker: Tracker,
}

impl Fixture {
    fn new(scene: SyntheticScene) -> Self {
        let camera_config = CameraConfig {
            name: scene.camera.get_name().to_owned(),
            number: scene.camera.number,
            model: scene.camera.model.clone(),
            coverage: scene.camera.coverage.clone(),
            fps: None,
            has_detector: true,
        };
        let Settings { chain_samples, lost_after_s, remember_s, .. } = load_site().settings;
        let config = TrackerConfig {
            global_appearance: true,
            local_filter: true,
            interaction: true,
            scene_prior: true,
            neighbour_measurements: true,
            chain_samples,
            lost_after_s,
            remember_s,
        };
        Self { scene, tracker: Tracker::new(&camera_config, &config, 1, 1) }
    }

    /// Returns every frame's estimates until `end_s`. `get_positions` maps the time to the people's ground positions.
    fn run_until(&mut self, end_s: f64, get_positions: impl Fn(f64) -> Vec<[f64; 2]>) -> Vec<Vec<TrackEstimate>> {
        let mut frames = Vec::new();
        while self.scene.get_time_s() < end_s {
            let (bgr, [width, height]) = (self.scene.render_next_frame(&get_positions), self.scene.image_size);
            let image = Some(ImageView { width, height, bgr: &bgr });
            let frame = Frame { time_s: self.scene.get_time_s(), image, ..Frame::default() };
            self.tracker.measure_frame(&frame, &mut |_| ());
            frames.push(self.tracker.fuse_frame(&frame, &mut |_| ()).to_vec());
        }
        frames
    }
}

/// The position of a person who enters from the left after about 1 s, and walks at 1.2 m/s until x = `final_x`.
fn get_walk_position(time_s: f64, final_x: f64) -> [f64; 2] {
    [(-6.5 + 1.2 * time_s).min(final_x), 8.0]
}

/// Asserts that every frame has one estimate, that all have the same id, and that the last is near `expected_position`.
#[track_caller]
fn assert_single_track(frames: &[Vec<TrackEstimate>], expected_position: [f64; 2]) {
    assert_eq!(frames.iter().position(|estimates| estimates.len() != 1), None, "expected one estimate in every frame");
    assert_eq!(frames.iter().map(|estimates| estimates[0].id).collect::<BTreeSet<_>>().len(), 1);
    let position = frames.last().unwrap()[0].position;
    assert!(position.compute_distance(expected_position.into()) < 0.3, "{position:?}, expected {expected_position:?}");
}

#[track_caller]
fn assert_no_tracks(frames: &[Vec<TrackEstimate>]) {
    assert_eq!(frames.iter().flatten().next(), None);
}

#[test]
fn walking_person_is_tracked_at_any_frame_rate_and_image_size() {
    for (image_size, fps) in [([160, 120], 25.0), ([640, 480], 7.0), ([1283, 961], 2.0)] {
        let mut fixture = Fixture::new(SyntheticScene::new(image_size, fps));
        fixture.run_until(3.5, |time_s| vec![get_walk_position(time_s, 9.0)]);
        let frames = fixture.run_until(6.0, |time_s| vec![get_walk_position(time_s, 9.0)]);
        assert_single_track(&frames, get_walk_position(fixture.scene.get_time_s(), 9.0));
    }
}

#[test]
fn noise_and_illumination_changes_initiate_no_tracks() {
    let light_switch: IlluminationGain = |time_s, x| if (4.0..8.0).contains(&time_s) { 0.15 + 0.2 * x } else { 1.0 };
    let cloud: IlluminationGain = |time_s, x| if x < 0.5 { 0.8 + 0.2 * (time_s * 0.8).cos() } else { 1.0 };
    let glare: IlluminationGain = |time_s, _| 1.0 + 0.15 * time_s;
    for (illumination, noise_amplitude) in [(light_switch, 3.0), (cloud, 3.0), (glare, 3.0), (|_, _| 0.5, 25.0)] {
        let mut fixture = Fixture::new(SyntheticScene { illumination, noise_amplitude, ..SyntheticScene::default() });
        assert_no_tracks(&fixture.run_until(12.0, |_| Vec::new()));
    }
}

#[test]
fn track_continues_through_a_step_change_in_illumination() {
    let illumination = |time_s, _| if time_s > 5.0 { 0.25 } else { 1.0 };
    let mut fixture = Fixture::new(SyntheticScene { illumination, ..SyntheticScene::default() });
    fixture.run_until(3.5, |time_s| vec![get_walk_position(time_s, 9.0)]);
    let frames = fixture.run_until(8.0, |time_s| vec![get_walk_position(time_s, 9.0)]);
    assert_single_track(&frames, get_walk_position(fixture.scene.get_time_s(), 9.0));
}

#[test]
fn person_static_for_minutes_in_changing_illumination_stays_tracked_and_leaves_no_ghost() {
    let illumination = |time_s: f64, x: f64| 1.0 - time_s / 240.0 * (0.3 + 0.4 * x) + 0.1 * (time_s / 9.0).sin();
    let mut fixture = Fixture::new(SyntheticScene { illumination, ..SyntheticScene::default() });
    fixture.run_until(4.0, |time_s| vec![get_walk_position(time_s, 0.0)]);
    assert_single_track(&fixture.run_until(240.0, |time_s| vec![get_walk_position(time_s, 0.0)]), [0.0, 8.0]);
    assert_single_track(&fixture.run_until(242.0, |time_s| vec![[1.2 * (time_s - 240.0), 8.0]]), [2.4, 8.0]);
    fixture.run_until(246.0, |time_s| vec![[1.2 * (time_s - 240.0), 8.0]]);
    assert_no_tracks(&fixture.run_until(250.0, |_| Vec::new()));
}

#[test]
fn track_does_not_transfer_to_a_static_person_shaped_object() {
    // One object is in the first frame, and another appears at 2 s. The person passes 0.4 m in front of both.
    let get_positions = |time_s: f64| {
        [[-1.0, 8.4], get_walk_position(time_s, 9.0), [1.5, 8.4]][..if time_s < 2.0 { 2 } else { 3 }].to_vec()
    };
    let mut fixture = Fixture::new(SyntheticScene::default());
    fixture.run_until(12.0, get_positions);
    assert_no_tracks(&fixture.run_until(20.0, get_positions));
}

#[test]
fn people_in_the_first_frame_are_tracked_and_leave_no_ghosts() {
    let get_positions = |time_s: f64| {
        let rows = [(6.0, 0.8), (9.5, -0.8), (17.0, 0.8)];
        let get_row = |(y, velocity_mps): (f64, f64)| [-1.6, 0.0, 1.6].map(|x| [x + velocity_mps * (time_s - 1.5), y]);
        rows.into_iter().flat_map(get_row).collect::<Vec<_>>()
    };
    let mut fixture = Fixture::new(SyntheticScene::new([320, 240], 10.0));
    let estimates = fixture.run_until(2.5, get_positions).pop().unwrap();
    assert_eq!(estimates.len(), 9);
    for expected in get_positions(fixture.scene.get_time_s()).into_iter().map(GroundPoint::from) {
        let is_tracked = estimates.iter().any(|estimate| estimate.position.compute_distance(expected) < 0.6);
        assert!(is_tracked, "no estimate within 0.6 m of {expected:?}");
    }
}

#[test]
fn smeared_frames_initiate_no_tracks() {
    let mut fixture = Fixture::new(SyntheticScene::default());
    fixture.run_until(2.0, |_| Vec::new());
    fixture.scene.is_smeared = true;
    assert_no_tracks(&fixture.run_until(5.0, |_| Vec::new()));
    fixture.scene.is_smeared = false;
    assert_no_tracks(&fixture.run_until(5.1, |_| Vec::new()));
}

#[test]
fn permanent_scene_change_initiates_no_tracks() {
    let mut fixture = Fixture::new(SyntheticScene::default());
    fixture.run_until(2.0, |_| Vec::new());
    fixture.scene.is_smeared = true;
    assert_no_tracks(&fixture.run_until(8.0, |_| Vec::new()));
}

#[test]
fn vertical_scale_error_of_the_calibration_is_learned_from_tracked_people() {
    for height_scale in [0.7, 1.35] {
        let mut fixture = Fixture::new(SyntheticScene { height_scale, ..SyntheticScene::new([320, 240], 5.0) });
        let get_position = |time_s: f64| [3.0 * (0.4 * time_s).sin(), 9.0];
        fixture.run_until(16.0, |time_s| vec![get_position(time_s)]);

        // With no targets, the detector searches with its learned scale, so the track's own height has no influence.
        let (scene, detector) = (&mut fixture.scene, &mut fixture.tracker.foreground_detector);
        let (bgr, [width, height]) = (scene.render_next_frame(|time_s| vec![get_position(time_s)]), scene.image_size);
        detector.subtract_background(ImageView { width, height, bgr: &bgr }, 1.0 / scene.fps, &[]);
        let detections: Vec<_> = detector.detect_people(&[]).collect();
        let expected = scene.compute_person_box(get_position(scene.get_time_s()));
        assert_eq!(detections.len(), 1);
        let relative_error = detections[0].bounds.height / expected.height - 1.0;
        assert!(relative_error.abs() < 0.06, "{detections:?}, expected {expected:?}");
    }
}

#[test]
fn changing_and_degenerate_image_sizes_initiate_no_tracks() {
    let mut fixture = Fixture::new(SyntheticScene::default());
    for (end_s, image_size) in (1..).zip([[1, 1], [2, 300], [4000, 3], [13, 7], [160, 120]]) {
        fixture.scene.image_size = image_size;
        assert_no_tracks(&fixture.run_until(f64::from(end_s), |_| Vec::new()));
    }
}

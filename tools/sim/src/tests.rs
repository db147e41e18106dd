use std::{
    assert_matches,
    collections::{BTreeMap, BTreeSet},
};

use crossview_geometry::GroundPoint;

use crate::{Preset, Scenario, Scene, SceneOutputFormat, SimError};

const PRESETS: [Preset; 3] = [Preset::Plaza, Preset::Corridor, Preset::Warehouse];

fn create_scene(preset: Preset, seed: u64, duration_s: f64) -> Scene {
    Scene::new(Scenario { seed, duration_s, fps: 5.0, image_size: [320, 240], ..Scenario::from_preset(preset) })
        .unwrap()
}

#[test]
fn same_seed_gives_identical_output_and_another_seed_differs() {
    let simulate_last_frame = |seed| {
        let scene = create_scene(Preset::Plaza, seed, 2.0);
        let frame = scene.generate_frames().last().unwrap();
        (scene.create_renderer(1).render_frame(&frame).bgr.to_vec(), scene.simulate_detections(1, &frame), frame)
    };
    assert!(simulate_last_frame(3) == simulate_last_frame(3));
    assert!(simulate_last_frame(3) != simulate_last_frame(4));
}

#[test]
fn trajectories_are_independent_of_frame_rate() {
    let sample_trajectories = |fps: f64| {
        let scene = Scene::new(Scenario { fps, ..Scenario::from_preset(Preset::Corridor) }).unwrap();
        scene.generate_frames().step_by(fps as usize).map(|frame| frame.people).collect::<Vec<_>>()
    };
    assert_eq!(sample_trajectories(2.0), sample_trajectories(25.0));
    assert_eq!(sample_trajectories(2.0), sample_trajectories(7.0));
}

#[test]
fn ground_truth_covers_evaluation_area_and_nobody_spawns_or_despawns_in_view() {
    for (preset, seed) in PRESETS.into_iter().flat_map(|preset| (1..=4).map(move |seed| (preset, seed))) {
        let scene = create_scene(preset, seed, 200.0);
        let (area, mut previous) = (scene.build_scoring_config().area, None::<(Vec<u64>, Vec<(u64, GroundPoint)>)>);
        for frame in scene.generate_frames() {
            let truth = scene.compute_ground_truth_positions(&frame);
            for person in frame.people.iter().filter(|person| area.contains(person.position)) {
                assert!(truth.contains(&(person.id, person.position)), "{preset:?} {seed}: {:?}", person.position);
            }
            let present_ids: Vec<u64> = frame.people.iter().map(|person| person.id).collect();
            if let Some((previous_ids, previous_truth)) = &previous {
                assert!(truth.iter().all(|(id, _)| previous_ids.contains(id)), "{preset:?} {seed}");
                assert!(previous_truth.iter().all(|(id, _)| present_ids.contains(id)), "{preset:?} {seed}");
            }
            previous = Some((present_ids, truth));
        }
    }
}

#[test]
fn people_pause_leave_and_return_without_stalling_or_colliding() {
    for preset in PRESETS {
        let scene = create_scene(preset, 5, 1800.0);
        let (mut visit_intervals, mut return_count, mut stationary_count, mut row_count) =
            (BTreeMap::<u64, (f64, f64)>::new(), 0, 0, 0);
        for frame in scene.generate_frames() {
            for (id, position) in scene.compute_ground_truth_positions(&frame) {
                let person = frame.people.iter().find(|person| person.id == id).unwrap();
                let (entry_s, last_seen_s) = visit_intervals.entry(id).or_insert((frame.time_s, frame.time_s));
                if frame.time_s - *last_seen_s > 3.0 {
                    (*entry_s, return_count) = (frame.time_s, return_count + 1);
                }
                *last_seen_s = frame.time_s;
                assert!(*last_seen_s - *entry_s < 150.0, "{preset:?}: stuck at {position:?}");
                let speed_mps = person.velocity_mps[0].hypot(person.velocity_mps[1]);
                assert!(speed_mps < 2.5, "{preset:?}: {speed_mps} m/s at {position:?}");
                (stationary_count, row_count) = (stationary_count + usize::from(speed_mps < 0.1), row_count + 1);
                let others = frame.people.iter().filter(|other| other.id != id);
                let nearest_m = others.map(|other| other.position.compute_distance(position)).fold(f64::MAX, f64::min);
                assert!(nearest_m > 0.2, "{preset:?}: {nearest_m} m apart at {position:?}");
            }
        }
        assert!(visit_intervals.len() > 100 && return_count > 50 && stationary_count > row_count / 30, "{preset:?}");
    }
}

#[test]
fn warehouse_camera_overlaps_only_adjacent_cameras() {
    for (seed, image_size) in [(1, [640, 480]), (2, [640, 480]), (3, [1920, 1080])] {
        let scene =
            Scene::new(Scenario { seed, camera_count: 100, image_size, ..Scenario::from_preset(Preset::Warehouse) })
                .unwrap();
        let get_grid_cell = |number: u16| (i32::from(number - 1) / 10, i32::from(number - 1) % 10);
        for camera in &scene.get_site().cameras {
            let (row, column) = get_grid_cell(camera.number);
            let is_adjacent =
                |(other_row, other_column): (i32, i32)| (other_row - row).abs().max((other_column - column).abs()) == 1;
            let neighbour_numbers: BTreeSet<u16> =
                scene.get_site().iter_neighbours(camera).map(|other| other.number).collect();
            assert_eq!(
                neighbour_numbers,
                (1..=100).filter(|&number| is_adjacent(get_grid_cell(number))).collect(),
                "{}",
                camera.get_name()
            );
        }
    }
}

#[test]
fn corridor_brightness_drops_at_half_duration() {
    let scene = create_scene(Preset::Corridor, 1, 2.0);
    let mut renderer = scene.create_renderer(0);
    let sum_pixel_levels = |frame| renderer.render_frame(&frame).bgr.iter().map(|&level| f64::from(level)).sum();
    let brightness: Vec<f64> = scene.generate_frames().map(sum_pixel_levels).collect();
    assert!(brightness[4] > 0.9 * brightness[0] && brightness[5] < 0.4 * brightness[4], "{brightness:?}");
}

#[test]
fn only_an_unmodified_simulated_scene_is_overwritten() {
    let directory = tempfile::tempdir().unwrap();
    create_scene(Preset::Plaza, 1, 1.0).write_to_directory(directory.path(), SceneOutputFormat::Detections).unwrap();
    create_scene(Preset::Corridor, 1, 1.0).write_to_directory(directory.path(), SceneOutputFormat::Detections).unwrap();
    assert!(directory.path().join("truth/cam5.txt").exists() && !directory.path().join("truth/cam6.txt").exists());

    create_scene(Preset::Plaza, 1, 1.0).write_with_floor_plan(directory.path(), SceneOutputFormat::Detections).unwrap();
    assert_matches!(
        create_scene(Preset::Plaza, 1, 1.0).write_to_directory(directory.path(), SceneOutputFormat::Detections),
        Err(SimError::SiteFileModified(_))
    );

    fs_err::write(directory.path().join("site.toml"), "name = 'mine'").unwrap();
    let result =
        create_scene(Preset::Plaza, 1, 1.0).write_to_directory(directory.path(), SceneOutputFormat::Detections);
    assert_matches!(result, Err(SimError::DirectoryNotEmpty(_)));
}

//! Applying a changed site to a running node.

use crossview_site::{Settings, Site};

use crate::box_simulation::{BoxSimulation, create_site, iter_frame_times};

const MIN_SERIAL: u64 = 500;

/// Returns two nodes that have tracked one person for 3 s.
fn start_simulation() -> BoxSimulation {
    let mut simulation = BoxSimulation::new(2);
    for time_s in iter_frame_times(7.0, 0.0, 3.0) {
        simulation.track_positions(time_s, &[[time_s - 3.0, 0.0]]);
    }
    simulation
}

/// Applies `site` to node 0, and returns the number of tracks that it predicts for an empty frame.
fn count_tracks_after_applying(simulation: &mut BoxSimulation, site: &Site) -> usize {
    simulation.cluster.nodes[0].apply_site(site, MIN_SERIAL).unwrap();
    simulation.track_positions(3.0, &[])[0].len()
}

#[test]
fn change_to_a_neighbour_keeps_the_tracks() {
    let mut simulation = start_simulation();
    assert_eq!(count_tracks_after_applying(&mut simulation, &create_site(&[0.0, 0.1], &Settings::default())), 1);
    assert!(simulation.cluster.nodes[0].export_state().next_serial < MIN_SERIAL);
}

#[test]
fn change_to_the_calibration_or_settings_replaces_the_tracker_and_keeps_the_scene_prior() {
    let changed_settings = Settings { interaction: false, ..Settings::default() };
    for site in [create_site(&[0.1, 0.0], &Settings::default()), create_site(&[0.0, 0.0], &changed_settings)] {
        let mut simulation = start_simulation();
        let old_state = simulation.cluster.nodes[0].export_state();
        assert_ne!(old_state.scene_prior, Default::default());
        assert_eq!(count_tracks_after_applying(&mut simulation, &site), 0);
        let new_state = simulation.cluster.nodes[0].export_state();
        assert_eq!((new_state.next_serial, new_state.scene_prior), (MIN_SERIAL, old_state.scene_prior));
    }
}

#[test]
fn removed_neighbour_loses_its_link_and_cannot_apply_the_site() {
    let (mut simulation, site) = (start_simulation(), create_site(&[0.0], &Settings::default()));
    let nodes = &mut simulation.cluster.nodes;
    nodes[0].apply_site(&site, MIN_SERIAL).unwrap();
    assert_eq!(nodes[0].get_links().lock().get_link_statuses(3.0, 0.0), []);
    assert!(nodes[1].apply_site(&site, MIN_SERIAL).is_err());
}

use crossview_geometry::Polygon;
use crossview_site::{CountingLine, Zone};

use super::*;

/// The line "door" lies along x = 0 with its inner side towards -x. The zone "till" spans x = 2 to 4.
fn build_floor() -> Floor {
    let vertices = [[2.0, -1.0], [4.0, -1.0], [4.0, 1.0], [2.0, 1.0]];
    Floor {
        plan: None,
        zones: vec![Zone { name: "till".into(), polygon: Polygon(vertices.map(Into::into).into()) }],
        lines: vec![CountingLine { name: "door".into(), from: [0.0, -1.0].into(), to: [0.0, 1.0].into() }],
    }
}

fn build_track(id: u64, x: f64, y: f64) -> MergedTrack<u8> {
    MergedTrack { id, position: [x, y].into(), velocity_mps: [0.0; 2], cameras: vec![1] }
}

fn build_frames_along_x(x_coordinates: &[f64]) -> Vec<Vec<MergedTrack<u8>>> {
    x_coordinates.iter().map(|&x| vec![build_track(7, x, 0.0)]).collect()
}

/// Returns the events, as CSV rows, of `frames` at 4 Hz followed by 20 empty frames that expire every trajectory.
fn collect_events(frames: Vec<Vec<MergedTrack<u8>>>) -> Vec<String> {
    let mut counter = SiteCounter::new(&build_floor());
    let frames = frames.into_iter().chain(vec![Vec::new(); 20]).zip(0..);
    let events = frames.flat_map(|(tracks, frame_index)| counter.update_counts(f64::from(frame_index) / 4.0, &tracks));
    events.map(|event| event_csv::format_event_fields(&event).join(",")).collect()
}

#[test]
fn jitter_across_a_line_counts_only_the_net_crossing() {
    assert_eq!(
        collect_events(build_frames_along_x(&[0.6, 0.1, -0.1, 0.1, -0.2, 0.2, -0.1, -0.6])),
        ["cross,door,7,in,"]
    );
    assert_eq!(collect_events(build_frames_along_x(&[0.6, 0.1, -0.1, 0.1, -0.2, 0.2, 0.6])), [""; 0]);
    assert_eq!(
        collect_events(build_frames_along_x(&[0.6, 0.0, -0.6, 0.0, 0.6])),
        ["cross,door,7,in,", "cross,door,7,out,"]
    );
}

#[test]
fn path_around_a_line_endpoint_is_not_a_crossing() {
    let collect_path_events =
        |positions: &[[f64; 2]]| collect_events(positions.iter().map(|&[x, y]| vec![build_track(7, x, y)]).collect());
    assert_eq!(collect_path_events(&[[0.5, 0.5], [0.3, 1.1], [-0.3, 1.1], [-0.5, 0.5]]), [""; 0]);
    assert_eq!(collect_path_events(&[[0.5, 0.9], [-0.1, 0.9], [-0.1, 1.1], [0.5, 1.1]]), [""; 0]);
}

#[test]
fn simultaneous_crossings_are_counted_separately() {
    let parallel = [0.6, 0.1, -0.5].map(|x| vec![build_track(1, x, 0.0), build_track(2, x, 0.3)]);
    assert_eq!(collect_events(parallel.into()).len(), 2);
    let opposite = [0.6, 0.1, -0.5].map(|x| vec![build_track(1, x, 0.0), build_track(2, -x, 0.3)]);
    assert_eq!(collect_events(opposite.into()), ["cross,door,1,in,", "cross,door,2,out,"]);
}

#[test]
fn id_switch_at_a_line_or_in_a_zone_is_counted_once() {
    let crossing =
        vec![vec![build_track(1, 0.7, 0.0)], vec![build_track(1, 0.3, 0.0)], vec![], vec![build_track(2, -0.4, 0.0)]];
    assert_eq!(collect_events(crossing), ["cross,door,2,in,"]);
    let visit = [(1, 1.5), (1, 2.5), (2, 3.0), (2, 3.5), (2, 4.5)].map(|(id, x)| vec![build_track(id, x, 0.0)]);
    assert_eq!(collect_events(visit.into()), ["enter,till,1,,", "leave,till,2,,0.500"]);
}

#[test]
fn duplicate_tracks_from_two_cameras_are_counted_once() {
    let duplicates = [0.6, 0.1, -0.5]
        .map(|x| vec![build_track(1, x, 0.0), MergedTrack { cameras: vec![2], ..build_track(2, x, 0.2) }]);
    assert_eq!(collect_events(duplicates.into()), ["cross,door,1,in,"]);
}

#[test]
fn position_jump_or_prediction_across_a_line_is_not_a_crossing() {
    assert_eq!(collect_events(build_frames_along_x(&[1.0, 1.0, -4.0, -4.0])), [""; 0]);
    let predicted =
        vec![vec![build_track(7, 0.4, 0.0)], vec![MergedTrack { cameras: vec![], ..build_track(7, -0.4, 0.0) }]];
    assert_eq!(collect_events(predicted), [""; 0]);
}

#[test]
fn track_that_ends_within_the_hysteresis_past_a_line_is_a_crossing() {
    assert_eq!(collect_events(build_frames_along_x(&[0.6, 0.2, -0.1])), ["cross,door,7,in,"]);
}

#[test]
fn jitter_at_a_zone_edge_is_one_visit_only_after_the_minimum_dwell() {
    assert_eq!(collect_events(build_frames_along_x(&[1.5, 2.1, 1.9, 2.1, 1.5])), [""; 0]);
    let visit = build_frames_along_x(&[2.1, 2.1, 2.1, 2.1, 2.1, 1.9, 2.1, 1.8, 2.1]);
    assert_eq!(collect_events(visit), ["enter,till,7,,", "leave,till,7,,2.000"]);
}

#[test]
fn set_floor_resets_only_the_counts_of_modified_zones_and_lines() {
    let mut counter = SiteCounter::new(&build_floor());
    for (tracks, frame_index) in build_frames_along_x(&[-0.5, 1.0, 3.0]).iter().zip(0..) {
        counter.update_counts(f64::from(frame_index), tracks);
    }
    let mut modified_floor = build_floor();
    modified_floor.lines[0].to.y = 2.0;
    assert_eq!(counter.get_line_counts()[0].crossed_out, 1);
    counter.set_floor(&modified_floor);
    assert_eq!((counter.get_zone_counts()[0].occupancy, counter.get_line_counts()[0].crossed_out), (1, 0));
}

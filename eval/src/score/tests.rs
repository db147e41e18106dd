use crossview_geometry::{GroundPoint, Polygon};
use crossview_sim::ScoringConfig;

use super::{TrackingEvaluator, TrackingMetrics};

fn create_evaluator() -> TrackingEvaluator {
    let area = Polygon([[0.0, 0.0], [9.0, 0.0], [9.0, 9.0], [0.0, 9.0]].map(GroundPoint::from).into());
    TrackingEvaluator::new(ScoringConfig { fps: 1.0, area })
}

/// One person is in the area in `frame_numbers`. `get_track_id` gives the track, if any, that is 0.5 m from them.
fn evaluate_frames(frame_numbers: impl Iterator<Item = u64>, get_track_id: fn(u64) -> Option<u64>) -> TrackingMetrics {
    let mut evaluator = create_evaluator();
    for frame_number in frame_numbers {
        // Person 2 is outside the area, so their track, 99, must be ignored although it is inside.
        let truth = [(1, [4.0, 4.0].into()), (2, [-0.2, 4.0].into())];
        let track = get_track_id(frame_number).map(|id| (id, [4.5, 4.0].into()));
        let tracks: Vec<_> = track.into_iter().chain([(99, [0.2, 4.0].into())]).collect();
        evaluator.add_frame(frame_number, &truth, &tracks);
    }
    evaluator.compute_metrics()
}

#[test]
fn one_miss_and_one_id_switch_give_the_defined_metrics() {
    let metrics = evaluate_frames(1..=10, |frame_number| (frame_number != 7).then_some(frame_number / 7));
    assert_eq!((metrics.false_negative_count, metrics.id_switch_count, metrics.false_positive_count), (1, 1, 0));
    assert_eq!((metrics.mota, metrics.mean_error_m), (80.0, 0.5));
    assert_eq!(metrics.idf1, 200.0 * 6.0 / 19.0);
}

#[test]
fn new_id_for_a_returning_person_lowers_only_person_idf1() {
    let iter_frame_numbers = || (1..=5).chain(21..=25);
    let same_id = evaluate_frames(iter_frame_numbers(), |_| Some(1));
    let new_id = evaluate_frames(iter_frame_numbers(), |frame_number| Some(frame_number / 20));
    assert_eq!((same_id.mota, same_id.idf1, same_id.person_idf1), (100.0, 100.0, 100.0));
    assert_eq!((new_id.mota, new_id.idf1, new_id.person_idf1), (100.0, 100.0, 50.0));
}

#[test]
fn evaluation_area_includes_every_edge_and_corner() {
    let count_scored_positions = |positions: &[[f64; 2]]| {
        let truth: Vec<_> = (1..).zip(positions.iter().copied().map(GroundPoint::from)).collect();
        let mut evaluator = create_evaluator();
        evaluator.add_frame(1, &truth, &[]);
        evaluator.compute_metrics().ground_truth_count
    };
    assert_eq!(count_scored_positions(&[[0.0, 4.0], [9.0, 4.0], [4.0, 0.0], [4.0, 9.0], [0.0, 0.0], [9.0, 9.0]]), 6);
    assert_eq!(count_scored_positions(&[[9.001, 4.0], [4.0, -0.001], [10.0, 9.0], [0.0, -1.0]]), 0);
}

//! Leaderless id consensus: the nodes converge on one id per person.
//!
//! Every box votes for the label that its sender gave it, and every node counts the same votes in the same way.
//! A track's id can change in any frame, which is how the two sides of a network partition converge again.

use crate::{
    arena::{Arena, CollectIn, List},
    id::{IdAllocator, Label},
    track::state::Track,
};

/// The age at which a label's votes count about half. Older labels win, so a restarted node adopts its neighbours' ids.
const HALF_WEIGHT_AGE_S: f64 = 2.0;
/// Gives labels of age zero a nonzero priority, so that their votes rank them.
const AGE_OFFSET_S: f64 = 0.05;

struct LabelCandidate {
    is_track_confirmed: bool,
    /// Total vote weight × (age + `AGE_OFFSET_S`) / (age + `HALF_WEIGHT_AGE_S`).
    priority: f64,
    label: Label,
    track_index: usize,
}

/// Assigns labels to tracks one to one, greedily: confirmed tracks first, then in descending order of priority. A track
/// whose candidate labels are all taken gets a new id.
pub(crate) fn run_id_consensus(tracks: &mut [Track], id_allocator: &mut IdAllocator, now_s: f64, arena: &Arena) {
    let has_fixed_id = |track: &Track| track.get_initiation().has_fixed_id();
    let mut candidates = List::new_in(arena);
    for (track_index, track) in tracks.iter_mut().enumerate().filter(|(_, track)| !has_fixed_id(track)) {
        for (label, weight) in track.get_label_state_mut().take_label_candidates(arena) {
            let age_s = (now_s - label.allocated_s).max(0.0);
            let priority = weight * (age_s + AGE_OFFSET_S) / (age_s + HALF_WEIGHT_AGE_S);
            candidates.push(LabelCandidate { is_track_confirmed: track.is_confirmed(), priority, label, track_index });
        }
    }
    candidates.sort_unstable_by(|a, b| {
        (b.is_track_confirmed.cmp(&a.is_track_confirmed))
            .then(b.priority.total_cmp(&a.priority))
            .then((a.label.id, a.track_index).cmp(&(b.label.id, b.track_index)))
    });
    let mut assigned_ids: List<_> =
        tracks.iter().filter(|track| has_fixed_id(track)).map(Track::get_id).collect_in(arena);
    assigned_ids.sort_unstable();
    for LabelCandidate { label, track_index, .. } in candidates {
        let label_state = tracks[track_index].get_label_state_mut();
        if label_state.get_label().is_none()
            && let Err(insertion_index) = assigned_ids.binary_search(&label.id)
        {
            assigned_ids.insert(insertion_index, label.id);
            label_state.set_label(label);
        }
    }
    for label_state in tracks.iter_mut().map(Track::get_label_state_mut) {
        if label_state.get_label().is_none() {
            label_state.set_label(id_allocator.allocate_label(now_s));
        }
    }
}

#[cfg(test)]
mod tests {
    use crossview_geometry::GroundPoint;
    use crossview_types::PersonId;

    use super::*;
    use crate::{filter::kalman::GaussianState, fixtures::measure_person, report::Measurement, track::list::TrackList};

    const NOW_S: f64 = 100.0;

    /// A camera number, and the box of that camera with the label `id` of age `age_s`.
    fn build_vote(camera_number: u16, id: u64, age_s: f64) -> (u16, Measurement) {
        (camera_number, Measurement { id: PersonId(id), allocated_s: NOW_S - age_s, ..measure_person(0.0, 10.0) })
    }

    /// The ids of one new track per element of `votes_by_track`. This node's next new id is 50009.
    fn compute_ids(votes_by_track: &[&[(u16, Measurement)]]) -> Vec<u64> {
        let mut tracks = TrackList::default();
        for votes in votes_by_track {
            let track = tracks.add_track(GaussianState::from_position(GroundPoint { x: 0.0, y: 10.0 }, 1.0), NOW_S);
            for (camera_number, measurement) in *votes {
                track.get_label_state_mut().record_vote(*camera_number, Some(measurement), 0.1, NOW_S);
            }
        }
        run_id_consensus(&mut tracks, &mut IdAllocator::new(9, 5), NOW_S, &Arena::new());
        tracks.iter().map(|track| track.get_id().0).collect()
    }

    #[test]
    fn majority_label_wins_in_any_order_of_votes() {
        let mut votes = [build_vote(1, 11, 10.0), build_vote(2, 22, 10.0), build_vote(3, 22, 10.0)];
        for _ in 0..votes.len() {
            assert_eq!(compute_ids(&[&votes]), [22]);
            votes.rotate_left(1);
        }
    }

    #[test]
    fn tie_goes_to_the_lower_camera_number() {
        assert_eq!(compute_ids(&[&[build_vote(2, 11, 10.0), build_vote(1, 22, 10.0)]]), [22]);
    }

    #[test]
    fn old_label_outvotes_two_cameras_below_the_hand_computed_age() {
        // Camera 3 has 1.033 × 60.05 / 62 = 1.001, and the others 2.15 (age + 0.05) / (age + 2): equal at 1.65 s.
        for (age_s, expected) in [(1.6, 22), (1.7, 11)] {
            let votes = [build_vote(1, 11, age_s), build_vote(2, 11, age_s), build_vote(3, 22, 60.0)];
            assert_eq!(compute_ids(&[&votes]), [expected]);
        }
    }

    #[test]
    fn reidentified_label_outvotes_the_majority() {
        let mut votes = [1, 2, 3, 4].map(|camera_number| build_vote(camera_number, 11, 10.0));
        votes[3].1 = Measurement { id: PersonId(22), is_reidentified: true, ..votes[3].1 };
        assert_eq!(compute_ids(&[&votes]), [22]);
    }

    #[test]
    fn contested_label_goes_to_one_track_and_the_others_fall_back() {
        let [first, second, third] = [1, 2, 3].map(|camera_number| build_vote(camera_number, 11, 10.0));
        let alternative = build_vote(4, 22, 10.0);
        assert_eq!(compute_ids(&[&[first], &[second, third], &[first, alternative]]), [50_009, 11, 22]);
    }
}

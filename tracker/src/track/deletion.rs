//! Track deletion. `lost_after_s` is the site's deletion timeout, and `latency_s` extends every timeout.

use super::list::TrackList;

/// The deletion timeout of a tentative track.
const TENTATIVE_TIMEOUT_S: f64 = 0.3;
/// A tentative track is deleted once its existence log-odds fall to this.
const TENTATIVE_DELETION_LOG_ODDS: f64 = -7.0;
/// Before the prediction, a track is deleted if it has had no measurement for this multiple of its deletion timeout.
const STALE_TIMEOUT_FACTOR: f64 = 2.0;

/// Deletes, after the update, the tracks that have timed out and the tentative tracks that are probably clutter.
pub(crate) fn delete_tracks(tracks: &mut TrackList, now_s: f64, lost_after_s: f64, latency_s: f64) {
    tracks.retain_tracks(|track| {
        let unobserved_s = track.get_time_since_update_s(now_s) - latency_s;
        if track.is_confirmed() {
            unobserved_s <= track.get_initiation().get_deletion_timeout_s(lost_after_s)
        } else {
            track.get_existence_log_odds() > TENTATIVE_DELETION_LOG_ODDS && unobserved_s <= TENTATIVE_TIMEOUT_S
        }
    });
}

/// Deletes, before the prediction, the tracks whose states are obsolete after a long gap between frames.
pub(crate) fn delete_stale_tracks(tracks: &mut TrackList, now_s: f64, lost_after_s: f64, latency_s: f64) {
    tracks.retain_tracks(|track| {
        let timeout_s = track.get_initiation().get_deletion_timeout_s(lost_after_s);
        track.get_time_since_update_s(now_s) <= STALE_TIMEOUT_FACTOR * timeout_s + latency_s
    });
}

#[cfg(test)]
mod tests {
    use crossview_geometry::GroundPoint;
    use crossview_types::PersonId;

    use super::*;
    use crate::{filter::kalman::GaussianState, id::Label};

    #[test]
    fn tentative_confirmed_and_first_box_tracks_are_deleted_after_their_timeouts() {
        let (mut tracks, state) =
            (TrackList::default(), GaussianState::from_position(GroundPoint { x: 0.0, y: 0.0 }, 1.0));
        tracks.add_track(state, 0.0).confirm_from_first_box(Label { id: PersonId(1), allocated_s: 0.0 });
        tracks.add_track(state, 0.0).add_existence_log_odds(10.0);
        tracks[1].update_confirmation(0.0, 0.0);
        tracks.add_track(state, 0.0);
        tracks.add_track(state, 0.0).add_existence_log_odds(-2.0);
        // With a latency of 0.1 s and `lost_after_s` = 2, the timeouts end at 0.4 s, 2.1 s and 6.1 s.
        for (now_s, expected_count) in [(0.39, 3), (0.41, 2), (2.09, 2), (2.11, 1), (6.09, 1), (6.11, 0)] {
            delete_tracks(&mut tracks, now_s, 2.0, 0.1);
            assert!(tracks.iter().map(|track| track.get_key().0).eq(1..=expected_count), "at {now_s} s");
        }
    }
}

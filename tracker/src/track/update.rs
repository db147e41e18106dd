//! The prediction and the update of all tracks in one frame.

use super::{initiation::initiate_track, list::TrackList, state::Track};
use crate::{
    arena::{Arena, CollectIn, List},
    associate::hypothesis::Hypothesis,
    filter::imcmc::{Imcmc, ImcmcFrame},
    sensor::scan::{PreparedScan, compute_joint_evidence_weight},
};

/// s: two people cannot stand much closer than this.
const MIN_SEPARATION_M: f64 = 0.33;
/// The duplicate penalty is negligible beyond this multiple of `MIN_SEPARATION_M`.
const MAX_DUPLICATE_SEPARATION_RATIO: f64 = 3.0;
/// p: the probability that a track at the exact position of a stronger track is its duplicate.
const MAX_DUPLICATE_PROBABILITY: f64 = 0.99;

pub(crate) fn predict_tracks(tracks: &mut [Track], elapsed_s: f64) {
    tracks.iter_mut().for_each(|track| track.predict_state(elapsed_s));
}

/// Applies each hypothesis to its track, which is initiated first for a birth hypothesis, and penalises duplicates.
pub(crate) fn update_tracks(
    tracks: &mut TrackList,
    hypotheses: &[Hypothesis],
    scans: &[PreparedScan],
    own_camera_number: u16,
    now_s: f64,
    arena: &Arena,
) {
    let evidence_weight = compute_joint_evidence_weight(scans);
    for hypothesis in hypotheses {
        let track = match hypothesis.track_index {
            Some(index) => Some(&mut tracks[index]),
            None => initiate_track(tracks, hypothesis, now_s),
        };
        if let Some(track) = track {
            track.apply_hypothesis(hypothesis, scans, own_camera_number, evidence_weight, now_s);
        }
    }
    penalise_duplicates(tracks, evidence_weight, arena);
}

/// Of two tracks at one position, the one with the lower existence log-odds probably follows a second box of the same
/// person. Each stronger track at a distance d adds `evidence_weight` × ln(1 − p exp(−(d / s)²)) to its log-odds.
fn penalise_duplicates(tracks: &mut [Track], evidence_weight: f64, arena: &Arena) {
    let compute_increment = |track: &Track| -> f64 {
        let position = track.get_state().get_position();
        tracks
            .iter()
            .filter(|other| other.get_existence_log_odds() > track.get_existence_log_odds().max(0.0))
            .map(|other| other.get_state().get_position().compute_distance(position) / MIN_SEPARATION_M)
            .filter(|&ratio| ratio < MAX_DUPLICATE_SEPARATION_RATIO)
            .map(|ratio| (1.0 - MAX_DUPLICATE_PROBABILITY * (-ratio * ratio).exp()).ln())
            .sum()
    };
    let increments: List<_> = tracks.iter().map(compute_increment).collect_in(arena);
    for (track, increment) in tracks.iter_mut().zip(increments) {
        track.add_existence_log_odds(evidence_weight * increment);
    }
}

/// Track confirmation: confirms each tentative track whose existence log-odds exceed the threshold.
pub(crate) fn confirm_tracks(tracks: &mut [Track], now_s: f64, latency_s: f64) {
    tracks.iter_mut().for_each(|track| track.update_confirmation(now_s, latency_s));
}

/// Runs the interacting Markov chains of each confirmed track.
pub(crate) fn refine_tracks(tracks: &mut [Track], imcmc: &mut Imcmc, frame: &ImcmcFrame) {
    imcmc.select_frame_variates();
    for track in tracks.iter_mut().filter(|track| track.is_confirmed()) {
        track.refine_state(imcmc, frame);
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::LN_10;

    use crossview_geometry::GroundPoint;

    use super::*;
    use crate::filter::kalman::GaussianState;

    #[test]
    fn only_a_track_near_a_stronger_probable_track_is_penalised() {
        // Each case is x, and the log-odds before and after. With an evidence weight of 0.5, the penalty is
        // 0.5 ln 0.01 = −ln 10 at a distance of 0, and 0.5 ln(1 − 0.99 / e) = −0.226436 at 0.33 m.
        let cases = [
            (0.0, 5.0, 5.0),
            (0.0, 3.0, 3.0 - LN_10),
            (10.0, 5.0, 5.0),
            (10.33, 3.0, 3.0 - 0.226_436),
            (20.0, 5.0, 5.0),
            (21.0, 3.0, 3.0),
            (30.0, -1.0, -1.0),
            (30.0, -2.0, -2.0),
        ];
        let mut tracks = TrackList::default();
        for (x, log_odds, _) in cases {
            let track = tracks.add_track(GaussianState::from_position(GroundPoint { x, y: 0.0 }, 0.1), 0.0);
            track.add_existence_log_odds(log_odds - track.get_existence_log_odds());
        }
        penalise_duplicates(&mut tracks, 0.5, &Arena::new());
        for (track, (x, _, expected)) in tracks.iter().zip(cases) {
            let actual = track.get_existence_log_odds();
            assert!((actual - expected).abs() < 1e-6, "x = {x}: expected {expected}, got {actual}");
        }
    }
}

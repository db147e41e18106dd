//! All tracks of one node.

use std::ops::{Deref, DerefMut};

use crossview_types::PersonId;

use super::state::Track;
use crate::{
    arena::{Arena, CollectIn, List},
    associate::hypothesis::Hypothesis,
    filter::kalman::GaussianState,
    initiation_rules::Initiation,
    prediction::TrackKey,
};

/// In ascending order of key.
#[derive(Default)]
pub(crate) struct TrackList {
    tracks: Vec<Track>,
    last_key: u64,
}

impl TrackList {
    /// Appends a tentative track with no label.
    pub fn add_track(&mut self, state: GaussianState, now_s: f64) -> &mut Track {
        self.last_key += 1;
        self.tracks.push_mut(Track::new(TrackKey(self.last_key), state, now_s))
    }

    pub fn retain_tracks(&mut self, predicate: impl FnMut(&Track) -> bool) {
        self.tracks.retain(predicate);
    }

    pub fn find_track(&self, key: TrackKey) -> Option<&Track> {
        self.tracks.binary_search_by_key(&key, Track::get_key).ok().map(|index| &self.tracks[index])
    }

    pub(super) fn find_first_box_track(&self, id: PersonId) -> Option<&Track> {
        self.tracks.iter().find(|track| track.get_initiation() == Initiation::FirstBox && track.get_id() == id)
    }

    pub fn iter_active(&self, now_s: f64, latency_s: f64) -> impl Iterator<Item = &Track> {
        self.tracks.iter().filter(move |track| track.is_active(now_s, latency_s))
    }

    /// One hypothesis per track, in the same order, with no boxes associated yet.
    pub fn build_hypotheses<'a>(&self, arena: &'a Arena) -> List<'a, Hypothesis<'a>> {
        let build_hypothesis = |(index, track): (usize, &Track)| {
            Hypothesis::new(
                Some(index),
                Some(track.get_id()),
                *track.get_state(),
                track.get_existence_log_odds(),
                arena,
            )
        };
        self.tracks.iter().enumerate().map(build_hypothesis).collect_in(arena)
    }
}

impl Deref for TrackList {
    type Target = [Track];

    fn deref(&self) -> &[Track] {
        &self.tracks
    }
}

impl DerefMut for TrackList {
    fn deref_mut(&mut self) -> &mut [Track] {
        &mut self.tracks
    }
}

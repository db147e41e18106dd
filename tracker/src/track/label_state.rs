//! The identity of one track: its label, and the evidence that can still change it.

use crossview_geometry::GroundPoint;

use super::label_votes::LabelVotes;
use crate::{
    arena::{Arena, List},
    id::Label,
    report::Measurement,
};

#[derive(Clone, Debug)]
pub(crate) struct LabelState {
    /// `None` only between track initiation and id consensus in the same frame, and during id consensus.
    label: Option<Label>,
    votes: LabelVotes,
    /// Present while the track can still be linked to a lost track.
    origin: Option<TrackOrigin>,
}

/// Where and when a track was initiated.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TrackOrigin {
    pub position: GroundPoint,
    pub time_s: f64,
}

impl LabelState {
    pub(super) fn new(origin: TrackOrigin) -> Self {
        Self { label: None, votes: LabelVotes::default(), origin: Some(origin) }
    }

    pub fn get_label(&self) -> Option<Label> {
        self.label
    }

    pub fn set_label(&mut self, label: Label) {
        self.label = Some(label);
    }

    /// Records one scan of one camera. `measurement` is the track's box in that scan, or `None` for a miss.
    pub fn record_vote(&mut self, camera_number: u16, measurement: Option<&Measurement>, interval_s: f64, now_s: f64) {
        self.votes.record_vote(camera_number, measurement, interval_s, now_s);
    }

    /// Clears the label, and returns the candidates for the next one, including itself, with their total vote weights.
    pub fn take_label_candidates<'a>(&mut self, arena: &'a Arena) -> List<'a, (Label, f64)> {
        self.votes.sum_by_label(self.label.take(), arena)
    }

    pub fn get_origin(&self) -> Option<TrackOrigin> {
        self.origin
    }

    /// Removes and returns the origin once it is older than `max_age_s`.
    pub fn take_expired_origin(&mut self, now_s: f64, max_age_s: f64) -> Option<TrackOrigin> {
        self.origin.take_if(|origin| now_s - origin.time_s > max_age_s)
    }

    /// Makes the track the continuation of the lost track that had `label`.
    pub fn inherit_label(&mut self, label: Label) {
        self.votes.transfer_to_label(label);
        (self.label, self.origin) = (Some(label), None);
    }
}

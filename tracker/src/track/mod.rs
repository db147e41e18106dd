//! Track management: track initiation, the update from an association hypothesis, the existence probability, track
//! deletion, and the tracks' projection into this camera's image.

pub(crate) mod deletion;
mod existence;
pub(crate) mod initiation;
pub(crate) mod label_state;
mod label_votes;
pub(crate) mod list;
mod measurement_history;
pub(crate) mod projection;
pub(crate) mod state;
pub(crate) mod update;

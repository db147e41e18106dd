//! Which id each track has: id consensus among the nodes, and the linking of new tracks to lost ones.

pub(crate) mod agreement;
mod entrances;
pub(crate) mod id_consensus;
pub(crate) mod labelling;
pub(crate) mod lost_tracks;

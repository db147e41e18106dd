//! Data association: which boxes, across all cameras, belong to which target. The paper takes this as given.

pub(crate) mod associator;
pub(crate) mod birth;
pub(crate) mod detections;
mod gating;
pub(crate) mod hypothesis;
mod leave_one_out;

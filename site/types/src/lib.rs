//! Person ids and update sources, shared by the tracker, the node and the coordinator.

mod person_id;
mod update_source;

pub use person_id::{MAX_CAMERAS, PersonId};
pub use update_source::UpdateSource;

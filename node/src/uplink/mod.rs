//! The connection to the coordinator, which receives assignments and sends tracks. Tracking never waits for it.

mod assignment_cache;
mod client;
mod handle;
mod messages;

pub use assignment_cache::{AssignmentCache, LocalCameraConfig};
pub use handle::CoordinatorUplink;
pub use messages::RunningNode;

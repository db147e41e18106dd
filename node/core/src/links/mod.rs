//! The peer protocol of a node: what to send, what to accept, and how long to wait for the neighbours' reports.

mod clock_offset;
mod inbox;
mod link;
mod peer_links;
mod protocol;
mod reject_reason;
#[cfg(test)]
mod tests;
mod wire;

pub use link::LinkStatus;
pub use peer_links::{PeerLinks, SendCursor, SharedLinks};
pub use protocol::{HEARTBEAT_INTERVAL_S, SyncMode};
pub use reject_reason::RejectReason;

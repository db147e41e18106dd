//! The protocol parameters that both ends of a link share.

use crossview_tracker::TIME_TOLERANCE_S;

/// The interval between the empty envelopes on an idle link.
pub const HEARTBEAT_INTERVAL_S: f64 = 0.5;
/// The capacity of the outbox, which is resent on a new connection, and of each neighbour's inbox.
pub const MAX_QUEUED_REPORTS: usize = 256;
/// The rate limit for one live neighbour, and also the largest burst.
pub const MAX_MESSAGES_PER_SECOND: f64 = 500.0;

/// How a node synchronises its frames with the neighbours' frames.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SyncMode {
    /// The recordings share one time base. Each frame waits for each neighbour until it is silent for `timeout_s`.
    Lockstep { timeout_s: f64 },
    /// Clock offsets are estimated, and a frame waits only briefly, for reports that are predicted to be due.
    Live,
}

impl SyncMode {
    /// Returns the difference within which two capture times count as simultaneous.
    ///
    /// The live value is the error of the clock offset estimate, during which a pedestrian moves 14 mm.
    pub(super) fn get_time_tolerance_s(self) -> f64 {
        if self == Self::Live { 0.01 } else { TIME_TOLERANCE_S }
    }
}

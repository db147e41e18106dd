//! The reasons for discarding a received envelope.

use super::protocol::MAX_MESSAGES_PER_SECOND;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum RejectReason {
    #[error("the sender is not a neighbour, or does not match its certificate")]
    UnauthorisedSender,
    #[error("one node is live and the other replays a recording in lockstep")]
    SyncModeMismatch,
    #[error("the sender exceeds {MAX_MESSAGES_PER_SECOND} messages per second")]
    RateLimitExceeded,
    #[error("the message cannot be decoded, or exceeds a size limit")]
    InvalidSize,
    #[error("a box, score, label or id is out of range")]
    InvalidValue,
    #[error("a timestamp is out of range")]
    InvalidTimestamp,
}

impl RejectReason {
    /// Returns the `reason` label of the metric `refused_messages_total`. These values are a public interface.
    pub fn get_metric_label(self) -> &'static str {
        match self {
            Self::UnauthorisedSender => "stranger",
            Self::SyncModeMismatch => "timing",
            Self::RateLimitExceeded => "flood",
            Self::InvalidSize => "size",
            Self::InvalidValue => "value",
            Self::InvalidTimestamp => "time",
        }
    }
}

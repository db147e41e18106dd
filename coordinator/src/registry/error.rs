//! Why the registry rejects a join request or a message.

#[derive(Debug, thiserror::Error)]
pub enum OpenSessionError {
    #[error("the site has no camera named {0:?}")]
    UnknownCamera(String),
    #[error("another node is running as camera {0:?}")]
    AlreadyConnected(String),
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum MessageError {
    #[error("the message is of an unexpected type or has a field out of range")]
    Invalid,
    #[error("a newer session replaced this one, or its camera was removed")]
    SessionExpired,
}

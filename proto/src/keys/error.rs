//! Errors in reading or issuing credentials.

use std::{io, path::PathBuf};

use super::principal::Principal;

#[derive(Debug, thiserror::Error)]
pub enum CredentialsError {
    /// The cause names the path.
    #[error(transparent)]
    Read(io::Error),
    #[error("cannot create {}: {cause}", path.display())]
    Create { path: PathBuf, cause: io::Error },
    #[error("{}: not a key file from `crossview keys`, or truncated", .0.display())]
    Malformed(PathBuf),
    #[error("{}: expected the key of {expected}, but found the key of {actual}", path.display())]
    PrincipalMismatch { path: PathBuf, actual: Principal, expected: Principal },
    #[error(
        "{}: this key was issued by another certificate authority; restore its authority.pem, or remove the key",
        .0.display()
    )]
    AuthorityMismatch(PathBuf),
    #[error("cannot generate a certificate: {0}")]
    Certificate(#[from] rcgen::Error),
}

//! A site's certificate authority, and the credentials that it issues to each camera, the coordinator and a reader.
//!
//! A key file is one PEM file with the private key, the principal's certificate and the authority's certificate, in
//! that order.

mod authority;
mod credentials;
mod error;
mod pem;
mod principal;

use std::path::{Path, PathBuf};

pub use authority::{CertificateAuthority, IssuedCredentials};
pub use credentials::Credentials;
pub use error::CredentialsError;
pub use principal::Principal;

/// Returns the default keys directory of the site at `site_path`, which is beside the site file.
pub fn get_default_keys_directory(site_path: &Path) -> PathBuf {
    site_path.with_file_name("keys")
}

//! The contents of a key file.

use std::{fmt, path::Path};

use rcgen::KeyPair;
use tokio_rustls::rustls::pki_types::CertificateDer;

use super::{
    error::CredentialsError,
    pem::{find_last_certificate, parse_certificates},
    principal::Principal,
};

/// A principal's private key and certificate, and the certificate of the authority that it trusts.
#[derive(Clone)]
pub struct Credentials {
    pub principal: Principal,
    pem: String,
    authority_certificate: CertificateDer<'static>,
}

impl Credentials {
    /// Reads the credentials of `principal`. `path` is a key file, or a directory that `crossview keys` created.
    pub fn read_for_principal(principal: &Principal, path: &Path) -> Result<Self, CredentialsError> {
        let path = principal.resolve_credentials_path(path);
        let credentials = Self::read_file(&path)?;
        if credentials.principal != *principal {
            let (actual, expected) = (credentials.principal, principal.clone());
            return Err(CredentialsError::PrincipalMismatch { path, actual, expected });
        }
        Ok(credentials)
    }

    /// Reads a key file of any principal.
    pub fn read_file(path: &Path) -> Result<Self, CredentialsError> {
        let pem = fs_err::read_to_string(path).map_err(CredentialsError::Read)?;
        Self::from_pem(pem).ok_or_else(|| CredentialsError::Malformed(path.to_owned()))
    }

    /// The complete key file, including the private key.
    pub fn get_pem(&self) -> &str {
        &self.pem
    }

    pub(crate) fn get_authority_pem(&self) -> &str {
        find_last_certificate(&self.pem)
    }

    pub(super) fn get_authority_certificate(&self) -> &CertificateDer<'static> {
        &self.authority_certificate
    }

    fn from_pem(pem: String) -> Option<Self> {
        KeyPair::from_pem(&pem).ok()?;
        let [certificate, authority_certificate] = parse_certificates(&pem)?.try_into().ok()?;
        Some(Self { principal: Principal::from_certificate(&certificate)?, pem, authority_certificate })
    }
}

/// Omits the key material.
impl fmt::Debug for Credentials {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Credentials").field("principal", &self.principal).finish_non_exhaustive()
    }
}

//! Extracts certificates from PEM text.

use tokio_rustls::rustls::pki_types::{CertificateDer, pem::PemObject};

/// Returns `None` if any certificate in `pem` is malformed.
pub(super) fn parse_certificates(pem: &str) -> Option<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<_, _>>().ok()
}

/// The suffix of `pem` from its last certificate. In a key file and in the authority's file, that is the authority's
/// certificate.
pub(super) fn find_last_certificate(pem: &str) -> &str {
    &pem[pem.rfind("-----BEGIN CERTIFICATE-----").unwrap_or(pem.len())..]
}

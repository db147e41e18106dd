//! Loads the HTTPS certificate and private key.

use std::{
    error::Error,
    path::{Path, PathBuf},
    sync::Arc,
};

use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use crossview_proto::tls::{HANDSHAKE_TIMEOUT, create_crypto_provider};
use tokio_rustls::rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

#[derive(Debug, thiserror::Error)]
#[error("{}: not usable for TLS: {cause}", path.display())]
pub struct TlsConfigError {
    path: PathBuf,
    cause: Box<dyn Error + Send + Sync>,
}

impl TlsConfigError {
    fn new(path: &Path, cause: impl Error + Send + Sync + 'static) -> Self {
        Self { path: path.to_owned(), cause: Box::new(cause) }
    }
}

pub fn create_tls_acceptor(chain_path: &Path, key_path: &Path) -> Result<RustlsAcceptor, TlsConfigError> {
    let chain = CertificateDer::pem_file_iter(chain_path)
        .and_then(Iterator::collect)
        .map_err(|cause| TlsConfigError::new(chain_path, cause))?;
    let key = PrivateKeyDer::from_pem_file(key_path).map_err(|cause| TlsConfigError::new(key_path, cause))?;
    let config = ServerConfig::builder_with_provider(create_crypto_provider())
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|cause| TlsConfigError::new(chain_path, cause))?;
    Ok(RustlsAcceptor::new(RustlsConfig::from_config(Arc::new(config))).handshake_timeout(HANDSHAKE_TIMEOUT))
}

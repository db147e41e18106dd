//! Authentication. With credentials, every connection uses mutual TLS. Without them, only loopback is allowed.

use std::{
    net::{IpAddr, SocketAddr},
    path::Path,
    sync::Arc,
    time::Duration,
};

use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tonic::{
    Request, Status,
    transport::{Certificate, ClientTlsConfig, Endpoint, Identity, Server, ServerTlsConfig},
};

use crate::keys::{Credentials, CredentialsError, Principal, get_default_keys_directory};

/// Long enough for a slow board on poor Wi-Fi. A client that connects and sends nothing is disconnected after it.
pub const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// The provider for TLS that tonic does not configure: the map's server and the MQTT client.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but the gRPC connections also use it")]
pub fn create_crypto_provider() -> Arc<CryptoProvider> {
    ring::default_provider().into()
}

#[derive(Clone, Debug)]
pub enum TransportSecurity {
    /// Plaintext, which is allowed only on loopback addresses.
    LoopbackOnly,
    MutualTls(Credentials),
}

#[derive(Debug, thiserror::Error)]
pub enum SecurityError {
    #[error(
        "{0} is not a loopback address, so the connection needs mutual TLS. \
         Create keys with `crossview keys SITE.toml`, and pass this program's key with --keys"
    )]
    CredentialsRequired(String),
    #[error("cannot configure the transport for {address}")]
    TransportSetup { address: String, source: tonic::transport::Error },
}

/// The identity of the client that sent a request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ClientIdentity {
    /// A process on this host, connected to a server without credentials. It is trusted as any principal.
    Local,
    Authenticated(Principal),
}

impl TransportSecurity {
    /// Loads the credentials of `principal` from `keys_path`.
    ///
    /// Without `keys_path`, uses the default directory of `crossview keys`, next to `site_path` or else in the current
    /// directory. If that has no credentials for `principal`, only loopback connections are allowed.
    pub fn load_for_principal(
        principal: &Principal,
        keys_path: Option<&Path>,
        site_path: Option<&Path>,
    ) -> Result<Self, CredentialsError> {
        let default_directory = get_default_keys_directory(site_path.unwrap_or(Path::new("")));
        let has_default_credentials =
            || default_directory.is_dir() && principal.resolve_credentials_path(&default_directory).exists();
        Ok(match keys_path.or_else(|| has_default_credentials().then_some(&*default_directory)) {
            Some(path) => Self::MutualTls(Credentials::read_for_principal(principal, path)?),
            None => Self::LoopbackOnly,
        })
    }

    /// Returns the host to listen on if no address is given. Listening on all interfaces is safe only with mutual TLS.
    pub fn get_default_listen_host(&self) -> &'static str {
        match self {
            Self::LoopbackOnly => "127.0.0.1",
            Self::MutualTls(_) => "0.0.0.0",
        }
    }

    /// Returns a builder for a server that will listen at `address`.
    pub fn build_server(&self, address: SocketAddr) -> Result<Server, SecurityError> {
        match self {
            Self::LoopbackOnly if address.ip().to_canonical().is_loopback() => Ok(Server::builder()),
            Self::LoopbackOnly => Err(SecurityError::CredentialsRequired(address.to_string())),
            Self::MutualTls(credentials) => {
                let tls_config = ServerTlsConfig::new()
                    .identity(build_identity(credentials))
                    .client_ca_root(build_authority_certificate(credentials));
                (Server::builder().tls_config(tls_config.timeout(HANDSHAKE_TIMEOUT)))
                    .map_err(|source| SecurityError::TransportSetup { address: address.to_string(), source })
            }
        }
    }

    /// Returns an endpoint for `address`, which is `host:port`. With TLS, the server must authenticate as `principal`.
    pub fn build_endpoint(&self, address: &str, principal: &Principal) -> Result<Endpoint, SecurityError> {
        let wrap_error = |source| SecurityError::TransportSetup { address: address.to_owned(), source };
        match self {
            Self::LoopbackOnly => {
                let endpoint = Endpoint::from_shared(format!("http://{address}")).map_err(wrap_error)?;
                let is_local = endpoint.uri().host().is_some_and(is_loopback);
                is_local.then_some(endpoint).ok_or_else(|| SecurityError::CredentialsRequired(address.to_owned()))
            }
            Self::MutualTls(credentials) => {
                let tls_config = ClientTlsConfig::new()
                    .identity(build_identity(credentials))
                    .ca_certificate(build_authority_certificate(credentials));
                let tls_config = tls_config.domain_name(principal.get_server_name()).timeout(HANDSHAKE_TIMEOUT);
                Endpoint::from_shared(format!("https://{address}"))
                    .and_then(|endpoint| endpoint.tls_config(tls_config))
                    .map_err(wrap_error)
            }
        }
    }

    pub fn authenticate_client<T>(&self, request: &Request<T>) -> Result<ClientIdentity, Status> {
        match self {
            Self::LoopbackOnly => Ok(ClientIdentity::Local),
            Self::MutualTls(_) => (request.peer_certs().and_then(|chain| Principal::from_certificate(chain.first()?)))
                .map(ClientIdentity::Authenticated)
                .ok_or_else(|| {
                    Status::unauthenticated("the certificate does not identify a camera, coordinator or reader")
                }),
        }
    }
}

impl ClientIdentity {
    /// Returns `PermissionDenied` if the client is authenticated as a principal other than `expected`.
    pub fn require_principal(&self, expected: &Principal) -> Result<(), Status> {
        match self {
            Self::Authenticated(actual) if actual != expected => Err(Status::permission_denied(format!(
                "the request needs the key of {expected}, but used the key of {actual}"
            ))),
            _ => Ok(()),
        }
    }
}

pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.to_canonical().is_loopback())
}

fn build_identity(credentials: &Credentials) -> Identity {
    Identity::from_pem(credentials.get_pem(), credentials.get_pem())
}

fn build_authority_certificate(credentials: &Credentials) -> Certificate {
    Certificate::from_pem(credentials.get_authority_pem())
}

//! The gRPC health check of a node or the coordinator.

use std::{path::Path, time::Duration};

use crossview_proto::{
    keys::{Credentials, CredentialsError, Principal},
    tls::TransportSecurity,
    transport::{self, TransportError},
};
use tokio::time::{error::Elapsed, timeout};
use tonic::transport::Channel;
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum HealthError {
    #[error(transparent)]
    Credentials(#[from] CredentialsError),
    #[error(transparent)]
    Transport(#[from] TransportError),
    #[error("no response from {address}")]
    NoResponse { address: String, source: HealthRequestError },
    #[error("{address} is {}", status.as_str_name())]
    NotServing { address: String, status: ServingStatus },
}

#[derive(Debug, thiserror::Error)]
pub enum HealthRequestError {
    #[error(transparent)]
    Timeout(#[from] Elapsed),
    #[error("{}", transport::format_root_cause(.0))]
    Rpc(tonic::Status),
}

/// Fails unless the server at `address` reports `SERVING`. `key_file` is that server's own, if it uses mutual TLS.
pub async fn check_health(address: &str, key_file: Option<&Path>) -> Result<ServingStatus, HealthError> {
    let credentials = key_file.map(Credentials::read_file).transpose()?;
    let principal = credentials.as_ref().map_or(Principal::Coordinator, |credentials| credentials.principal.clone());
    let security = credentials.map_or(TransportSecurity::LoopbackOnly, TransportSecurity::MutualTls);
    let endpoint = transport::build_endpoint(&security, address, &principal)?;
    match fetch_serving_status(endpoint.connect_lazy()).await {
        Ok(status @ ServingStatus::Serving) => Ok(status),
        Ok(status) => Err(HealthError::NotServing { address: address.to_owned(), status }),
        Err(source) => Err(HealthError::NoResponse { address: address.to_owned(), source }),
    }
}

async fn fetch_serving_status(channel: Channel) -> Result<ServingStatus, HealthRequestError> {
    let response = timeout(REQUEST_TIMEOUT, HealthClient::new(channel).check(HealthCheckRequest::default())).await?;
    Ok(response.map_err(HealthRequestError::Rpc)?.get_ref().status())
}

//! Requests the site status from a running coordinator.

use std::{error::Error, iter, path::Path, time::Duration};

use crossview_proto::{
    coordinator::{GetStatusRequest, SiteStatus, site_client::SiteClient},
    keys::{CredentialsError, Principal},
    tls::TransportSecurity,
    transport::{self, TransportError},
};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum StatusError {
    #[error(transparent)]
    Credentials(#[from] CredentialsError),
    #[error(transparent)]
    Transport(#[from] TransportError),
    #[error("{}", find_root_cause(.0))]
    Connect(tonic::transport::Error),
    #[error("{}. Check that this is the coordinator's gRPC address, and whether it requires --keys", .0.message())]
    Request(tonic::Status),
}

/// `address` is the coordinator's gRPC `host:port`. `keys_path` is the reader's key file, or a keys directory.
pub async fn fetch_status(address: &str, keys_path: Option<&Path>) -> Result<SiteStatus, StatusError> {
    let security = TransportSecurity::load_for_principal(&Principal::Reader, keys_path, None)?;
    let endpoint = transport::build_endpoint(&security, address, &Principal::Coordinator)?;
    let channel = endpoint.timeout(REQUEST_TIMEOUT).connect().await.map_err(StatusError::Connect)?;
    let response = SiteClient::new(channel).max_decoding_message_size(usize::MAX).get_status(GetStatusRequest {}).await;
    Ok(response.map_err(StatusError::Request)?.into_inner())
}

fn find_root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    iter::successors(error.source(), |&cause| cause.source()).last().unwrap_or(error)
}

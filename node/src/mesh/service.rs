//! The receiving side of the links.

use std::error::Error;

use crossview_node_core::links::RejectReason;
use crossview_proto::{
    keys::Principal,
    peer::{
        Envelope, Receipt,
        peer_server::{Peer, PeerServer},
    },
    tls::TransportSecurity,
    transport::MAX_MESSAGE_BYTES,
};
use tonic::{Code, Request, Response, Status, Streaming};

use super::peer_mesh::PeerMesh;

pub fn create_peer_service(mesh: PeerMesh, security: TransportSecurity) -> PeerServer<impl Peer> {
    PeerServer::new(PeerService { mesh, security }).max_decoding_message_size(MAX_MESSAGE_BYTES)
}

struct PeerService {
    mesh: PeerMesh,
    security: TransportSecurity,
}

#[tonic::async_trait]
impl Peer for PeerService {
    async fn share(&self, request: Request<Streaming<Envelope>>) -> Result<Response<Receipt>, Status> {
        let record_rejection = |reason| self.mesh.lock_links().record_rejection(reason);
        let client = self
            .security
            .authenticate_client(&request)
            .inspect_err(|_| record_rejection(RejectReason::UnauthorisedSender))?;
        let mut envelopes = request.into_inner();
        loop {
            let envelope = envelopes.message().await.inspect_err(|status| {
                // A connection error has a source. An error from tonic's own decoding has none.
                if status.source().is_none() && status.code() != Code::Cancelled {
                    record_rejection(RejectReason::InvalidSize);
                }
            })?;
            let Some(envelope) = envelope else { return Ok(Response::new(Receipt {})) };
            client
                .require_principal(&Principal::Camera(envelope.sender.clone()))
                .inspect_err(|_| record_rejection(RejectReason::UnauthorisedSender))?;
            if let Err(reason) = self.mesh.receive_envelope(&envelope) {
                match get_closing_code(reason) {
                    Some(code) => return Err(Status::new(code, reason.to_string())),
                    None => tracing::debug!("rejected a message from {}: {reason}", envelope.sender),
                }
            }
        }
    }
}

/// Returns the status code that ends the call, or `None` if only the envelope is discarded.
fn get_closing_code(reason: RejectReason) -> Option<Code> {
    match reason {
        RejectReason::UnauthorisedSender => Some(Code::PermissionDenied),
        RejectReason::SyncModeMismatch => Some(Code::FailedPrecondition),
        RejectReason::RateLimitExceeded => Some(Code::ResourceExhausted),
        RejectReason::InvalidSize | RejectReason::InvalidValue | RejectReason::InvalidTimestamp => None,
    }
}

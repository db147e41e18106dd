//! The sending side of a link.

use std::time::Duration;

use crossview_proto::{peer::peer_client::PeerClient, transport::format_root_cause};
use tonic::transport::Channel;

use super::peer_mesh::PeerMesh;

/// Short enough that a restored link carries reports again within a second.
const RECONNECT_INTERVAL: Duration = Duration::from_millis(250);

/// Streams envelopes to `neighbour`, reconnecting after each failure, until the links are finished.
pub async fn stream_to_peer(mesh: PeerMesh, neighbour: String, channel: Channel) {
    let mut client = PeerClient::new(channel);
    let mut previous_error = None;
    loop {
        // The interval runs from the start of the attempt, so an attempt that timed out is retried immediately.
        let retry_timer = tokio::time::sleep(RECONNECT_INTERVAL);
        let result = client.share(mesh.create_envelope_stream(neighbour.clone())).await;
        if mesh.lock_links().is_finished() {
            return;
        }
        let error = result.err().map(|status| format_root_cause(&status));
        if error != previous_error
            && let Some(cause) = &error
        {
            tracing::info!("the link to {neighbour} is down: {cause}; reconnecting");
        }
        previous_error = error;
        retry_timer.await;
    }
}

//! The gRPC transport of the peer links: one streaming call to each neighbour, and one from each.

mod client;
mod connector;
mod peer_mesh;
mod service;

pub use client::stream_to_peer;
pub(crate) use connector::PeerConnector;
pub use peer_mesh::PeerMesh;
pub use service::create_peer_service;

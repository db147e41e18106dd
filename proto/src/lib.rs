//! Protobuf schemas, the gRPC transport, TLS credentials and stored formats.

use std::time::UNIX_EPOCH;

pub mod camera_csv;
pub mod coordinator;
pub mod keys;
pub mod output_file;
pub mod state_file;
pub mod supervision;
pub mod tls;
pub mod transport;

/// The messages and service that neighbouring nodes use.
pub mod peer {
    tonic::include_proto!("crossview.peer.v1");
}

/// The Unix time of this host's wall clock.
pub fn get_unix_time_s() -> f64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}

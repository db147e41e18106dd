//! Builds every gRPC server and channel, so that all have the same limits and keepalive settings.

use std::{convert::Infallible, error::Error, io, iter, mem, net::SocketAddr, time::Duration};

use futures::Stream;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
};
use tonic::{
    Status,
    transport::{Endpoint, Server},
};

use crate::{
    keys::Principal,
    tls::{HANDSHAKE_TIMEOUT, SecurityError, TransportSecurity},
};

/// Sufficient for two frames of 1,000 people with their samples. Each service sets it as its decoding limit.
pub const MAX_MESSAGE_BYTES: usize = 1 << 20;
/// Without HTTP/2 pings, a connection that a network partition has cut stays open indefinitely.
const PING_INTERVAL: Duration = Duration::from_secs(1);
const PING_TIMEOUT: Duration = Duration::from_secs(3);
/// TCP retransmits with exponential backoff, so a new connection attempt detects a restored link sooner.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_STREAMS_PER_CONNECTION: u32 = 16;
/// Without free file descriptors, `accept` fails immediately, so retrying without a delay would be a busy loop.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
pub enum TransportError {
    #[error("cannot listen on {address}: {cause}")]
    Listen { address: String, cause: io::Error },
    #[error(transparent)]
    Security(#[from] SecurityError),
}

/// A TCP listener that yields a connection once it is readable, and closes it if that takes longer than
/// `HANDSHAKE_TIMEOUT`.
pub struct ConnectionListener {
    pub address: SocketAddr,
    listener: TcpListener,
    pending_connections: JoinSet<Option<(TcpStream, SocketAddr)>>,
    has_logged_accept_error: bool,
}

/// Binds `address`, which is `host:port`, and raises the process's open file limit.
pub async fn bind_listener(address: &str) -> Result<ConnectionListener, TransportError> {
    raise_open_file_limit();
    let wrap_error = |cause| TransportError::Listen { address: address.to_owned(), cause };
    let listener = TcpListener::bind(address).await.map_err(wrap_error)?;
    Ok(ConnectionListener {
        address: listener.local_addr().map_err(wrap_error)?,
        listener,
        pending_connections: JoinSet::new(),
        has_logged_accept_error: false,
    })
}

/// Raises the soft limit on open files, usually 1,024, to the hard limit. Each connection uses one descriptor.
pub fn raise_open_file_limit() {
    let limit = getrlimit(Resource::Nofile);
    _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
}

impl ConnectionListener {
    pub async fn accept(&mut self) -> (TcpStream, SocketAddr) {
        loop {
            tokio::select! {
                biased;
                Some(result) = self.pending_connections.join_next() => {
                    if let Ok(Some(connection)) = result {
                        return connection;
                    }
                }
                accepted = self.listener.accept() => match accepted {
                    Ok((stream, peer_address)) => {
                        self.pending_connections.spawn(wait_until_readable(stream, peer_address));
                    }
                    Err(cause) => {
                        if !mem::replace(&mut self.has_logged_accept_error, true) {
                            tracing::warn!("cannot accept a connection on {}: {cause}; retrying", self.address);
                        }
                        tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
                    }
                },
            }
        }
    }

    /// The accepted connections, for a server's `serve_with_incoming`.
    pub fn into_stream(self) -> impl Stream<Item = Result<TcpStream, Infallible>> {
        futures::stream::unfold(self, |mut listener| async { Some((Ok(listener.accept().await.0), listener)) })
    }
}

async fn wait_until_readable(stream: TcpStream, peer_address: SocketAddr) -> Option<(TcpStream, SocketAddr)> {
    _ = stream.set_nodelay(true);
    tokio::time::timeout(HANDSHAKE_TIMEOUT, stream.peek(&mut [0])).await.ok()?.ok()?;
    Some((stream, peer_address))
}

/// Returns a builder for a server that will listen at `address`.
pub fn build_server(security: &TransportSecurity, address: SocketAddr) -> Result<Server, TransportError> {
    Ok(security
        .build_server(address)?
        .http2_keepalive_interval(Some(PING_INTERVAL))
        .http2_keepalive_timeout(Some(PING_TIMEOUT))
        .max_concurrent_streams(MAX_STREAMS_PER_CONNECTION))
}

/// Returns an endpoint for the server of `principal` at `address`, which is `host:port`.
pub fn build_endpoint(
    security: &TransportSecurity,
    address: &str,
    principal: &Principal,
) -> Result<Endpoint, TransportError> {
    Ok(security
        .build_endpoint(address, principal)?
        .connect_timeout(CONNECT_TIMEOUT)
        .http2_keep_alive_interval(PING_INTERVAL)
        .keep_alive_timeout(PING_TIMEOUT)
        .keep_alive_while_idle(true))
}

/// The message of the innermost cause of `status`. The outer errors report only a generic transport failure.
pub fn format_root_cause(status: &Status) -> String {
    let root_cause = iter::successors(status.source(), |&cause| cause.source()).last();
    root_cause.map_or_else(|| status.message().to_owned(), ToString::to_string)
}

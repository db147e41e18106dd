//! The `Coordinator` gRPC service, through which nodes receive assignments and report their tracks.

use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use crossview_proto::{
    coordinator::{FromNode, Poll, ToNode, coordinator_server, from_node, to_node},
    get_unix_time_s,
    keys::Principal,
    tls::TransportSecurity,
};
use crossview_site::file::SiteFile;
use futures::{StreamExt, stream, stream::BoxStream};
use tokio::{sync::watch, time::MissedTickBehavior};
use tokio_stream::wrappers::{IntervalStream, WatchStream};
use tonic::{Request, Response, Result, Status, Streaming};

use crate::{
    registry::{MessageError, OpenSessionError, SessionToken},
    state::CoordinatorState,
};

const POLL_INTERVAL: Duration = Duration::from_secs(1);
const HELLO_TIMEOUT: Duration = Duration::from_secs(10);
/// Twice the frame rate of the fastest camera.
const MAX_MESSAGES_PER_SECOND: u32 = 2_000;

type OutboundStream = BoxStream<'static, Result<ToNode>>;

pub struct NodeService {
    pub state: Arc<CoordinatorState>,
    pub security: TransportSecurity,
}

#[tonic::async_trait]
impl coordinator_server::Coordinator for NodeService {
    type JoinStream = OutboundStream;

    async fn join(&self, request: Request<Streaming<FromNode>>) -> Result<Response<OutboundStream>> {
        let client = self.security.authenticate_client(&request)?;
        let remote_ip = request.remote_addr().map(|address| address.ip());
        let mut inbound = request.into_inner();
        let first_message = tokio::time::timeout(HELLO_TIMEOUT, inbound.message()).await.unwrap_or(Ok(None))?;
        let Some(from_node::Body::Hello(hello)) = first_message.and_then(|message| message.body) else {
            return Err(Status::invalid_argument("the first message must be a Hello"));
        };
        let state = self.state.clone();
        let (token, assignments) = client
            .require_principal(&Principal::Camera(hello.camera.clone()))
            .and_then(|()| Ok(state.lock_registry().open_session(hello.camera, state.get_monotonic_time_s())?))
            .inspect_err(|_| _ = state.metrics.rejected_count.inc())?;
        tracing::info!(camera = token.camera_name, "joined");
        tokio::spawn(async move {
            receive_messages(&state, &token, remote_ip, inbound).await;
            state.lock_registry().close_session(&token);
            tracing::info!(camera = token.camera_name, "left");
        });
        Ok(Response::new(create_outbound_stream(self.state.clone(), assignments)))
    }
}

impl From<OpenSessionError> for Status {
    fn from(error: OpenSessionError) -> Self {
        match error {
            OpenSessionError::UnknownCamera(_) => Self::not_found(error.to_string()),
            OpenSessionError::AlreadyConnected(_) => Self::already_exists(error.to_string()),
        }
    }
}

/// Interleaves assignments and polls. Messages are generated on demand, so none are queued for a slow node.
fn create_outbound_stream(state: Arc<CoordinatorState>, assignments: watch::Receiver<SiteFile>) -> OutboundStream {
    let serialise_assignment = |assignment: SiteFile| {
        toml::to_string(&assignment)
            .map(to_node::Body::AssignmentToml)
            .map_err(|error| Status::internal(error.to_string()))
    };
    let assignments = WatchStream::new(assignments)
        .map(serialise_assignment)
        .chain(stream::iter([Err(Status::aborted("the coordinator closed this node's session"))]));
    let mut interval = tokio::time::interval(POLL_INTERVAL);
    interval.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let polls = IntervalStream::new(interval)
        .map(move |_| Ok(to_node::Body::Poll(Poll { sent_s: state.get_monotonic_time_s() })));
    stream::select(assignments, polls).map(|result| result.map(|body| ToNode { body: Some(body) })).boxed()
}

/// Returns when the node disconnects or exceeds `MAX_MESSAGES_PER_SECOND`, or when its session expires.
async fn receive_messages(
    state: &CoordinatorState,
    token: &SessionToken,
    remote_ip: Option<IpAddr>,
    mut inbound: Streaming<FromNode>,
) {
    let (mut window_start_s, mut window_message_count) = (0.0, 0);
    while let Ok(Some(message)) = inbound.message().await {
        let now_s = state.get_monotonic_time_s();
        if now_s.floor() != window_start_s {
            (window_start_s, window_message_count) = (now_s.floor(), 0);
        }
        window_message_count += 1;
        let result = match message.body {
            Some(from_node::Body::Rows(frame)) => state.lock_registry().record_frame(token, frame, now_s),
            Some(from_node::Body::Health(mut health)) => {
                health.address = resolve_listen_address(&health.address, remote_ip).unwrap_or_default();
                state.lock_registry().record_health(token, health, now_s, get_unix_time_s())
            }
            _ => Err(MessageError::Invalid),
        };
        let exceeds_rate_limit = window_message_count > MAX_MESSAGES_PER_SECOND;
        state.metrics.message_count.inc();
        if result == Err(MessageError::Invalid) || exceeds_rate_limit {
            state.metrics.rejected_count.inc();
        }
        if result == Err(MessageError::SessionExpired) || exceeds_rate_limit {
            return;
        }
    }
}

/// Replaces an unspecified host in `listen_address`, such as `0.0.0.0`, with `remote_ip`.
fn resolve_listen_address(listen_address: &str, remote_ip: Option<IpAddr>) -> Option<String> {
    let address: SocketAddr = listen_address.parse().ok()?;
    let ip = if address.ip().is_unspecified() { remote_ip?.to_canonical() } else { address.ip() };
    Some(SocketAddr::new(ip, address.port()).to_string())
}

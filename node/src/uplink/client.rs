//! The uplink task, which keeps a `Join` call to the coordinator open.

use std::{sync::Arc, time::Duration};

use crossview_proto::{
    coordinator::{FromNode, Hello, Poll, coordinator_client::CoordinatorClient, from_node, to_node},
    get_unix_time_s,
    transport::format_root_cause,
};
use crossview_site::Site;
use futures::{StreamExt, stream, stream::BoxStream};
use tokio::sync::{mpsc, watch};
use tokio_stream::wrappers::{BroadcastStream, ReceiverStream};
use tonic::{Code, Status, transport::Channel};

use super::{
    assignment_cache::AssignmentCache,
    messages::{RunningNode, build_health_message, build_rows_message},
};
use crate::{clock::MonotonicClock, tracked_frame::TrackedFrame};

const RECONNECT_DELAY: Duration = Duration::from_millis(500);
/// If the first call gets no response in this time, the node starts from its cached assignment.
const FIRST_RESPONSE_TIMEOUT: Duration = Duration::from_secs(1);
/// Messages that do not fit in the queue of a slow connection are dropped.
const SEND_QUEUE_CAPACITY: usize = 8;

pub struct UplinkClient {
    coordinator_address: String,
    camera_name: String,
    client: CoordinatorClient<Channel>,
    clock: MonotonicClock,
    assignment_cache: Option<AssignmentCache>,
    running_node: watch::Receiver<Option<RunningNode>>,
    assigned_site: watch::Sender<Option<Site>>,
    /// The outcome of the latest attempt, so that a repeated error is logged once. `None` before the first outcome.
    last_status_code: Option<Code>,
}

impl UplinkClient {
    pub fn new(
        coordinator_address: &str,
        camera_name: &str,
        channel: Channel,
        assignment_cache: Option<AssignmentCache>,
        running_node: watch::Receiver<Option<RunningNode>>,
        assigned_site: watch::Sender<Option<Site>>,
    ) -> Self {
        Self {
            coordinator_address: coordinator_address.to_owned(),
            camera_name: camera_name.to_owned(),
            client: CoordinatorClient::new(channel),
            clock: MonotonicClock::from_start_time_s(get_unix_time_s()),
            assignment_cache,
            running_node,
            assigned_site,
            last_status_code: None,
        }
    }

    /// Reconnects after each failure, and never returns.
    pub async fn run_sessions(mut self) {
        loop {
            let Err(status) = self.run_session().await;
            if self.last_status_code.replace(status.code()) != Some(status.code()) {
                let cause = format_root_cause(&status);
                tracing::warn!("the coordinator at {}: {cause}; trying again", self.coordinator_address);
            }
            // The cache replaces an unreachable coordinator, but must not override one that rejects this node.
            let is_rejected = matches!(status.code(), Code::NotFound | Code::AlreadyExists | Code::PermissionDenied);
            if !is_rejected
                && self.assigned_site.borrow().is_none()
                && let Some(site) = self.assignment_cache.as_ref().and_then(AssignmentCache::load_cached_site)
            {
                _ = self.assigned_site.send(Some(site));
            }
            tokio::time::sleep(RECONNECT_DELAY).await;
        }
    }

    async fn run_session(&mut self) -> Result<!, Status> {
        let (queue_sender, queue_receiver) = mpsc::channel(SEND_QUEUE_CAPACITY);
        let send_message = |body| _ = queue_sender.try_send(FromNode { body: Some(body) });
        send_message(from_node::Body::Hello(Hello { camera: self.camera_name.clone() }));
        let timeout = if self.last_status_code.is_none() { FIRST_RESPONSE_TIMEOUT } else { Duration::MAX };
        let response = tokio::time::timeout(timeout, self.client.join(ReceiverStream::new(queue_receiver))).await;
        let mut inbound = response.map_err(|_| Status::unavailable("timed out waiting for a response"))??.into_inner();
        tracing::info!("joined the coordinator at {}", self.coordinator_address);
        self.last_status_code = Some(Code::Ok);

        let (mut frames, mut last_poll) = (self.attach_to_node(), None);
        loop {
            tokio::select! {
                message = inbound.message() => {
                    match message?.ok_or_else(|| Status::unavailable("it closed the stream"))?.body {
                        Some(to_node::Body::AssignmentToml(text)) => self.handle_assignment(&text),
                        Some(to_node::Body::Poll(poll)) => send_message(self.answer_poll(*last_poll.insert(poll))),
                        None => {}
                    }
                }
                Some(frame) = frames.next() => {
                    let is_live = self.running_node.borrow().as_ref().is_some_and(|node| node.is_live);
                    send_message(build_rows_message(&frame, is_live, self.clock));
                }
                Ok(()) = self.running_node.changed() => {
                    frames = self.attach_to_node();
                    // Send the listen address now, so that the neighbours need not wait for the next poll.
                    if let Some(poll) = last_poll {
                        send_message(self.answer_poll(poll));
                    }
                }
            }
        }
    }

    fn handle_assignment(&mut self, text: &str) {
        let Some(cache) = &mut self.assignment_cache else { return };
        match cache.apply_assignment(text) {
            Ok(site) if self.assigned_site.borrow().as_ref() == Some(&site) => {}
            Ok(site) => _ = self.assigned_site.send(Some(site)),
            Err(error) => tracing::error!("rejected the coordinator's assignment: {error}"),
        }
    }

    /// Caches the node's listen address and subscribes to its frames. The stream is pending if it has not started.
    fn attach_to_node(&mut self) -> BoxStream<'static, Arc<TrackedFrame>> {
        let Some(node) = self.running_node.borrow_and_update().clone() else { return stream::pending().boxed() };
        if let Some(cache) = &mut self.assignment_cache {
            cache.set_listen_address(&node.listen_address);
        }
        BroadcastStream::new(node.monitor.subscribe_to_frames()).flat_map(stream::iter).boxed()
    }

    fn answer_poll(&self, poll: Poll) -> from_node::Body {
        build_health_message(poll, self.running_node.borrow().as_ref(), self.clock)
    }
}

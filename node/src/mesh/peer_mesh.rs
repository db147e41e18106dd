//! Connects the IO-free links to a clock and to tokio's wake-ups.

use std::{
    sync::{Arc, MutexGuard},
    time::Duration,
};

use crossview_node_core::links::{HEARTBEAT_INTERVAL_S, PeerLinks, RejectReason, SendCursor, SharedLinks};
use crossview_proto::peer::Envelope;
use futures::Stream;
use tokio::{
    sync::{Notify, watch},
    time::timeout,
};

use crate::clock::MonotonicClock;

/// A handle that the event loop and the gRPC tasks share.
#[derive(Clone)]
pub struct PeerMesh {
    links: SharedLinks,
    clock: MonotonicClock,
    outbox_changed: watch::Sender<()>,
    envelope_received: Arc<Notify>,
}

impl PeerMesh {
    pub fn new(links: SharedLinks, clock: MonotonicClock) -> Self {
        Self { links, clock, outbox_changed: watch::Sender::new(()), envelope_received: Arc::default() }
    }

    pub fn lock_links(&self) -> MutexGuard<'_, PeerLinks> {
        self.links.lock()
    }

    /// Sends the queued reports, and waits for those of the neighbours.
    ///
    /// `poll_deadline_s` takes the current time and returns the time until which to wait, or `None` to end the wait.
    /// It is called again after each received envelope, and at the deadline.
    pub async fn exchange_reports(&self, mut poll_deadline_s: impl FnMut(f64) -> Option<f64>) {
        self.outbox_changed.send_replace(());
        // The gRPC tasks may run on this thread. The first yield lets them send, and the second lets them receive.
        tokio::task::yield_now().await;
        tokio::task::yield_now().await;
        while let Some(deadline_s) = poll_deadline_s(self.clock.get_time_s()) {
            timeout(self.clock.get_duration_until(deadline_s), self.envelope_received.notified()).await.ok();
        }
    }

    /// Makes each outgoing stream send its remaining reports and end.
    pub(super) fn finish_streams(&self) {
        self.lock_links().mark_finished();
        self.outbox_changed.send_replace(());
    }

    pub(super) fn receive_envelope(&self, envelope: &Envelope) -> Result<(), RejectReason> {
        self.lock_links().receive_envelope(envelope, self.clock.get_time_s())?;
        self.envelope_received.notify_one();
        Ok(())
    }

    /// Each envelope is built when the connection polls for it, so none is queued behind a slow neighbour.
    pub(super) fn create_envelope_stream(&self, neighbour: String) -> impl Stream<Item = Envelope> + use<> {
        let initial_state = (self.clone(), neighbour, SendCursor::default(), self.outbox_changed.subscribe());
        futures::stream::unfold(initial_state, |(mesh, neighbour, mut cursor, mut outbox_changed)| async move {
            while !cursor.is_finished {
                let (now_s, wall_clock_offset_s) = (mesh.clock.get_time_s(), mesh.clock.get_wall_clock_offset_s());
                let envelope =
                    mesh.lock_links().build_next_envelope(&neighbour, &mut cursor, now_s, wall_clock_offset_s);
                if let Some(envelope) = envelope {
                    return Some((envelope, (mesh, neighbour, cursor, outbox_changed)));
                }
                timeout(Duration::from_secs_f64(HEARTBEAT_INTERVAL_S), outbox_changed.changed()).await.ok();
            }
            None
        })
    }
}

//! The state of the link to one neighbour: its incarnation, rate limit, wait deadline and counters.

use crossview_proto::{peer::Envelope, supervision::ByteCounts};
use prost::Message;

use super::{
    inbox::PeerInbox,
    protocol::{HEARTBEAT_INTERVAL_S, MAX_MESSAGES_PER_SECOND, SyncMode},
    reject_reason::RejectReason,
    wire::decode_envelope,
};

/// A link counts as down after this long without a message.
const LINK_TIMEOUT_S: f64 = 4.0 * HEARTBEAT_INTERVAL_S;
/// How long a live frame waits for a report that is due. It leaves 30 ms of the 50 ms latency budget for tracking.
pub const MAX_LIVE_WAIT_S: f64 = 0.02;
/// In lockstep, a neighbour that still sends heartbeats may itself be waiting for a failed node. The total wait for it
/// is therefore limited to this multiple of the timeout.
const RESPONSIVE_NEIGHBOUR_TIMEOUT_FACTOR: f64 = 6.0;

#[derive(Clone, Debug, PartialEq)]
pub struct LinkStatus {
    pub neighbour: String,
    /// Whether the neighbour has sent a message within the link timeout, and has not finished.
    pub is_up: bool,
    /// The neighbour's wall clock minus this node's.
    pub clock_offset_s: Option<f64>,
    pub round_trip_s: Option<f64>,
    pub sent_bytes: ByteCounts,
    pub received_bytes: u64,
    /// The number of waits for a report that timed out.
    pub timeout_count: u64,
}

#[derive(Debug, Default)]
pub struct Link {
    pub inbox: PeerInbox,
    /// The neighbour's incarnation.
    pub incarnation: Option<u32>,
    previous_incarnation: Option<u32>,
    /// A wait timed out and the neighbour has not caught up since, so frames do not wait for it.
    pub is_lagging: bool,
    /// The leaky bucket of the rate limit: the time at which the messages so far will have drained.
    bucket_empty_time_s: f64,
    pub sent_bytes: ByteCounts,
    received_bytes: u64,
    pub timeout_count: u64,
}

impl Link {
    pub fn receive_envelope(
        &mut self,
        envelope: &Envelope,
        sync_mode: SyncMode,
        local_incarnation: u32,
        now_s: f64,
    ) -> Result<(), RejectReason> {
        self.received_bytes += envelope.encoded_len() as u64;
        if sync_mode == SyncMode::Live {
            (self.bucket_empty_time_s < now_s + 1.0).ok_or(RejectReason::RateLimitExceeded)?;
            self.bucket_empty_time_s = self.bucket_empty_time_s.max(now_s) + 1.0 / MAX_MESSAGES_PER_SECOND;
        }
        let reports = decode_envelope(envelope, sync_mode)?;
        if self.incarnation != Some(envelope.life) {
            // A delayed message from before a restart must not be mistaken for another restart.
            if self.previous_incarnation == Some(envelope.life) && self.has_recent_message(now_s) {
                return Ok(());
            }
            self.previous_incarnation = self.incarnation.replace(envelope.life);
            self.inbox = PeerInbox::default();
        }
        if let Some(clock) = envelope.clock {
            self.inbox.update_clock_offset(clock, local_incarnation, now_s)?;
        }
        for (sequence, report) in reports {
            self.inbox.insert_report(sequence, report);
        }
        (self.inbox.last_receive_time_s, self.inbox.is_finished) = (Some(now_s), envelope.last);
        Ok(())
    }

    /// Returns `None` if the report for the frame at `frame_time_s` has arrived, or is not expected.
    pub fn compute_deadline_s(&self, sync_mode: SyncMode, frame_time_s: f64, wait_start_s: f64) -> Option<f64> {
        let tolerance_s = sync_mode.get_time_tolerance_s();
        let has_arrived =
            self.inbox.get_latest_capture_time_s().is_some_and(|latest_s| latest_s >= frame_time_s - tolerance_s);
        if has_arrived || self.inbox.is_finished || self.is_lagging {
            return None;
        }
        match sync_mode {
            SyncMode::Lockstep { timeout_s } => {
                let silence_start_s =
                    self.inbox.last_receive_time_s.map_or(wait_start_s, |received_s| received_s.max(wait_start_s));
                Some((silence_start_s + timeout_s).min(wait_start_s + RESPONSIVE_NEIGHBOUR_TIMEOUT_FACTOR * timeout_s))
            }
            SyncMode::Live => {
                let is_due = (frame_time_s - MAX_LIVE_WAIT_S..=frame_time_s + tolerance_s)
                    .contains(&self.inbox.predict_next_capture_time_s()?);
                is_due.then_some(wait_start_s + MAX_LIVE_WAIT_S)
            }
        }
    }

    pub fn get_status(&self, neighbour: &str, now_s: f64, wall_clock_offset_s: f64) -> LinkStatus {
        let inbox = &self.inbox;
        LinkStatus {
            neighbour: neighbour.to_owned(),
            is_up: !inbox.is_finished && self.has_recent_message(now_s),
            clock_offset_s: inbox
                .clock_offset
                .estimate_offset_s()
                .map(|offset_s| offset_s + inbox.wall_clock_offset_s - wall_clock_offset_s),
            round_trip_s: inbox.clock_offset.estimate_round_trip_s(),
            sent_bytes: self.sent_bytes,
            received_bytes: self.received_bytes,
            timeout_count: self.timeout_count,
        }
    }

    fn has_recent_message(&self, now_s: f64) -> bool {
        self.inbox.last_receive_time_s.is_some_and(|received_s| now_s < received_s + LINK_TIMEOUT_S)
    }
}

//! The links of one node to all of its neighbours, and their common outbox.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use crossview_proto::peer::{self, Envelope};
use crossview_tracker::Report;

use super::{
    link::{Link, LinkStatus},
    protocol::{HEARTBEAT_INTERVAL_S, MAX_QUEUED_REPORTS, SyncMode},
    reject_reason::RejectReason,
    wire::{count_bytes_by_kind, encode_report, to_microseconds},
};

/// A live report is not sent later than this after the source delivered its frame.
const MAX_SEND_DELAY_S: f64 = 2.0;

/// A handle to a node's [`PeerLinks`], shared by the core and the transport.
#[derive(Clone, Debug)]
pub struct SharedLinks(Arc<Mutex<PeerLinks>>);

impl SharedLinks {
    pub fn new(links: PeerLinks) -> Self {
        Self(Arc::new(Mutex::new(links)))
    }

    pub fn lock(&self) -> MutexGuard<'_, PeerLinks> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The position of one connection in the outbox.
///
/// The default is the start of the outbox, so a new connection resends what the previous one may have lost.
#[derive(Debug, Default)]
pub struct SendCursor {
    next_sequence: u64,
    last_send_time_s: Option<f64>,
    /// Whether the final envelope has been built.
    pub is_finished: bool,
}

#[derive(Debug)]
pub struct PeerLinks {
    camera_name: String,
    incarnation: u32,
    sync_mode: SyncMode,
    /// By the neighbour's name.
    links: BTreeMap<String, Link>,
    pub(super) outbox: VecDeque<peer::Report>,
    /// The age of the latest frame when its source delivered it. Buffering in a decoder can make this seconds.
    source_delay_s: f64,
    is_finished: bool,
    rejection_counts: BTreeMap<RejectReason, u64>,
}

impl PeerLinks {
    /// `incarnation` must differ from that of the camera's previous process.
    pub fn new(camera_name: &str, incarnation: u32, sync_mode: SyncMode) -> Self {
        Self {
            camera_name: camera_name.to_owned(),
            incarnation,
            sync_mode,
            links: BTreeMap::new(),
            outbox: VecDeque::new(),
            source_delay_s: 0.0,
            is_finished: false,
            rejection_counts: BTreeMap::new(),
        }
    }

    /// Keeps the state of each link whose neighbour is still in `names`.
    pub fn set_neighbours(&mut self, names: &[String]) {
        self.links = names.iter().map(|name| (name.clone(), self.links.remove(name).unwrap_or_default())).collect();
    }

    /// `source_delay_s` is the age of the report's frame when its source delivered it.
    pub fn enqueue_report(&mut self, report: &Report, source_delay_s: f64) {
        self.source_delay_s = source_delay_s;
        let sequence = self.outbox.back().map_or(0, |last| last.sequence + 1);
        self.outbox.push_back(encode_report(report, sequence));
        self.outbox.retain_back(MAX_QUEUED_REPORTS);
    }

    /// Marks the end of the frames. Each connection then ends with an envelope that tells the neighbour not to wait.
    pub fn mark_finished(&mut self) {
        self.is_finished = true;
    }

    pub fn is_finished(&self) -> bool {
        self.is_finished
    }

    /// Returns the next envelope for `neighbour`, or `None` if no report, heartbeat or final envelope is due.
    pub fn build_next_envelope(
        &mut self,
        neighbour: &str,
        cursor: &mut SendCursor,
        now_s: f64,
        wall_clock_offset_s: f64,
    ) -> Option<Envelope> {
        let (link, is_live) = (self.links.get_mut(neighbour)?, self.sync_mode == SyncMode::Live);
        let expiry_cutoff_us = to_microseconds(now_s - self.source_delay_s - MAX_SEND_DELAY_S);
        let is_expired = |report: &peer::Report| is_live && report.captured_us <= expiry_cutoff_us;
        let index = self.outbox.partition_point(|report| report.sequence < cursor.next_sequence || is_expired(report));
        let report = self.outbox.get(index);
        let is_final = self.is_finished && report.is_none();
        let has_sent_recently = cursor.last_send_time_s.is_some_and(|sent_s| now_s < sent_s + HEARTBEAT_INTERVAL_S);
        if report.is_none() && !is_final && has_sent_recently {
            return None;
        }
        let next_sequence = report.map_or(cursor.next_sequence, |report| report.sequence + 1);
        *cursor = SendCursor { next_sequence, last_send_time_s: Some(now_s), is_finished: is_final };

        // A live envelope repeats the previous frame's measurements, so that one lost envelope loses none.
        let repeated_report = index
            .checked_sub(1)
            .filter(|_| is_live && report.is_some())
            .map(|previous_index| &self.outbox[previous_index])
            .filter(|previous| !is_expired(previous))
            .map(|previous| peer::Report { samples: Vec::new(), ..previous.clone() });
        let clock = is_live.then(|| peer::Clock {
            sent_us: to_microseconds(now_s),
            wall_shift_us: to_microseconds(wall_clock_offset_s),
            least_lag_us: link.inbox.clock_offset.get_min_lag_s().map(to_microseconds),
            lag_life: link.incarnation.unwrap_or_default(),
        });
        let envelope = Envelope {
            sender: self.camera_name.clone(),
            life: self.incarnation,
            clock,
            reports: repeated_report.into_iter().chain(report.cloned()).collect(),
            last: is_final,
        };
        link.sent_bytes += count_bytes_by_kind(&envelope);
        Some(envelope)
    }

    /// Accepts the whole envelope, or else discards all of it and counts the rejection.
    pub fn receive_envelope(&mut self, envelope: &Envelope, now_s: f64) -> Result<(), RejectReason> {
        let link = self.links.get_mut(&envelope.sender).ok_or(RejectReason::UnauthorisedSender);
        link.and_then(|link| link.receive_envelope(envelope, self.sync_mode, self.incarnation, now_s))
            .inspect_err(|&reason| self.record_rejection(reason))
    }

    pub fn record_rejection(&mut self, reason: RejectReason) {
        *self.rejection_counts.entry(reason).or_default() += 1;
    }

    /// Returns the earliest deadline of the reports that the frame at `frame_time_s` still awaits, or `None`.
    ///
    /// A neighbour whose deadline has passed is counted and marked as lagging.
    pub fn poll_wait_deadline_s(&mut self, frame_time_s: f64, wait_start_s: f64, now_s: f64) -> Option<f64> {
        let poll_link = |(neighbour, link): (&String, &mut Link)| {
            let deadline_s = link.compute_deadline_s(self.sync_mode, frame_time_s, wait_start_s)?;
            if now_s < deadline_s {
                return Some(deadline_s);
            }
            link.timeout_count += 1;
            link.is_lagging = true;
            if self.sync_mode != SyncMode::Live {
                tracing::warn!(
                    "{}: timed out waiting for the report of {neighbour} at {frame_time_s:.2} s; continuing without it",
                    self.camera_name
                );
            }
            None
        };
        self.links.iter_mut().filter_map(poll_link).reduce(f64::min)
    }

    /// Passes each report captured up to `frame_time_s` to `on_report`, with its sender's name.
    ///
    /// Times are converted to this node's clock. The order is by sender and then by time, regardless of arrival.
    pub fn deliver_reports(&mut self, frame_time_s: f64, mut on_report: impl FnMut(&str, Report)) {
        for (neighbour, link) in &mut self.links {
            while let Some(report) = link.inbox.pop_due_report(frame_time_s, self.sync_mode.get_time_tolerance_s()) {
                // In lockstep, only a report for this frame clears the flag. In live mode, any report does.
                link.is_lagging &= self.sync_mode != SyncMode::Live && report.time_s < frame_time_s;
                on_report(neighbour, report);
            }
        }
    }

    pub fn get_link_statuses(&self, now_s: f64, wall_clock_offset_s: f64) -> Vec<LinkStatus> {
        self.links.iter().map(|(neighbour, link)| link.get_status(neighbour, now_s, wall_clock_offset_s)).collect()
    }

    pub fn get_rejection_counts(&self) -> &BTreeMap<RejectReason, u64> {
        &self.rejection_counts
    }
}

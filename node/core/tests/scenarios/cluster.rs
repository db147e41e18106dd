//! One node per camera of a site, in lockstep, connected by a lossless in-memory network.

use std::collections::BTreeMap;

use crossview_node_core::{
    NodeConfig, NodeCore, TrackerState,
    links::{PeerLinks, SendCursor, SyncMode},
};
use crossview_proto::peer::Envelope;
use crossview_site::Site;
use crossview_tracker::{Frame, Report, TrackEstimate};
use prost::Message;

const SYNC_MODE: SyncMode = SyncMode::Lockstep { timeout_s: 10.0 };

/// The result of one frame on one node.
#[derive(Debug, PartialEq)]
pub struct StepOutput {
    pub report: Report,
    pub estimates: Vec<TrackEstimate>,
    /// The heap allocations of the step, without those of encoding and decoding messages.
    pub allocation_count: u64,
}

pub struct Cluster {
    pub site: Site,
    pub nodes: Vec<NodeCore>,
    seed: u64,
    incarnation: u32,
    /// By the indices of the sender and the receiver.
    cursors: BTreeMap<(usize, usize), SendCursor>,
}

impl Cluster {
    pub fn new(site: Site, seed: u64) -> Self {
        let mut cluster = Self { site, nodes: Vec::new(), seed, incarnation: 1, cursors: BTreeMap::new() };
        cluster.nodes = (0..cluster.site.cameras.len()).map(|index| cluster.create_node(index)).collect();
        cluster
    }

    /// Replaces a node by one with no saved state, and resets its connections.
    pub fn restart_node(&mut self, index: usize) {
        self.incarnation += 1;
        self.nodes[index] = self.create_node(index);
        self.cursors.retain(|&(sender, receiver), _| sender != index && receiver != index);
    }

    /// Runs one step on every node. `frames` is by camera, and all have the same time.
    pub fn process_frames(&mut self, frames: &[Frame]) -> Vec<StepOutput> {
        // Like a recorded source, round to the resolution of the wire, so that all nodes hold identical times.
        let time_s = (frames[0].time_s * 1e6).round() / 1e6;
        let mut started_steps = Vec::new();
        for (node, &frame) in self.nodes.iter_mut().zip(frames) {
            let ((pending, report), allocation_count) =
                count_allocations(|| node.begin_frame(Frame { time_s, ..frame }, 0.0, drop));
            started_steps.push((pending, report.clone(), allocation_count - count_encoding_allocations(report)));
        }
        self.exchange_envelopes(time_s);
        let mut outputs = Vec::new();
        for (node, (mut pending, report, begin_allocation_count)) in self.nodes.iter_mut().zip(started_steps) {
            assert_eq!(node.poll_wait_deadline_s(&mut pending, time_s), None, "a report is missing at {time_s} s");
            let (estimates, finish_allocation_count) = count_allocations(|| node.finish_frame(pending, drop));
            let allocation_count = begin_allocation_count + finish_allocation_count;
            outputs.push(StepOutput { report, estimates: estimates.to_vec(), allocation_count });
        }
        outputs
    }

    fn create_node(&self, index: usize) -> NodeCore {
        let config = NodeConfig {
            camera_name: self.site.cameras[index].get_name(),
            sync_mode: SYNC_MODE,
            incarnation: self.incarnation,
            seed: self.seed,
            min_serial: 1,
        };
        NodeCore::new(&self.site, config, TrackerState::default()).unwrap()
    }

    fn exchange_envelopes(&mut self, now_s: f64) {
        for (sender_index, sender) in self.nodes.iter().enumerate() {
            let mut links = sender.get_links().lock();
            for (receiver_index, receiver) in self.nodes.iter().enumerate() {
                let cursor = self.cursors.entry((sender_index, receiver_index)).or_default();
                let receiver_name = receiver.get_camera().get_name();
                while let Some(envelope) = links.build_next_envelope(receiver_name, cursor, now_s, 0.0) {
                    let envelope = Envelope::decode(envelope.encode_to_vec().as_slice()).unwrap();
                    receiver.get_links().lock().receive_envelope(&envelope, now_s).unwrap();
                }
            }
        }
    }
}

/// Returns the number of allocations that encoding `report` takes, by repeating it on separate links.
fn count_encoding_allocations(report: &Report) -> u64 {
    let mut links = PeerLinks::new("", 0, SYNC_MODE);
    // The first report also allocates the outbox.
    links.enqueue_report(&Report::default(), 0.0);
    count_allocations(|| links.enqueue_report(report, 0.0)).1
}

fn count_allocations<T>(function: impl FnOnce() -> T) -> (T, u64) {
    let mut result = None;
    let allocations = allocation_counter::measure(|| result = Some(function()));
    (result.expect("`measure` calls its closure"), allocations.count_total)
}

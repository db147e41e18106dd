//! A discrete-event simulation of live nodes: the real `NodeCore`s, on a virtual clock and a simulated network.

use std::{collections::BTreeMap, iter, ops::Range};

use crossview_node_core::{
    NodeConfig, NodeCore, PendingFrame, TrackerState,
    links::{HEARTBEAT_INTERVAL_S, SendCursor, SyncMode},
};
use crossview_proto::peer::Envelope;
use crossview_tracker::{DetectionInput, Frame};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::{
    cluster_output::{ClusterOutput, OutputFrame},
    dataset::Dataset,
    fault_schedule::{FaultSchedule, Outage},
};

const START_UTC_S: f64 = 1.8e9;
/// The one-way delay of an idle local network.
const MIN_DELAY_S: f64 = 0.001;
/// The longest time that gRPC takes to reconnect after a partition, as measured under turmoil.
const PARTITION_RECONNECT_DELAY_S: f64 = 1.05;
/// The interval at which a node retries a refused connection.
const RESTART_RECONNECT_DELAY_S: f64 = 0.25;

enum Event {
    Start,
    Capture { frame_index: usize },
    Heartbeat,
    WaitDeadline,
    Arrival(Box<Envelope>),
}

struct VirtualNode<'a> {
    core: NodeCore,
    /// By the neighbour's index.
    cursors: BTreeMap<usize, SendCursor>,
    /// The frame that awaits the neighbours' reports, with its index.
    pending_frame: Option<(usize, PendingFrame<'a>)>,
}

struct VirtualCluster<'a> {
    dataset: &'a Dataset,
    faults: &'a FaultSchedule,
    rng: Pcg64Mcg,
    now_s: f64,
    /// Each event and its camera, by time in microseconds and then in order of insertion.
    event_queue: BTreeMap<(i64, u64), (usize, Event)>,
    event_count: u64,
    /// By camera. A killed node is `None`.
    nodes: Vec<Option<VirtualNode<'a>>>,
    output: ClusterOutput<'a>,
}

/// Runs one node per camera over the whole of `dataset`. Processing takes no virtual time.
pub fn simulate_cluster<'a>(dataset: &'a Dataset, faults: &'a FaultSchedule) -> ClusterOutput<'a> {
    let mut cluster = VirtualCluster {
        dataset,
        faults,
        rng: Pcg64Mcg::seed_from_u64(faults.seed),
        now_s: 0.0,
        event_queue: BTreeMap::new(),
        event_count: 0,
        nodes: dataset.frames.iter().map(|_| None).collect(),
        output: ClusterOutput::new(dataset),
    };
    for (camera, frames) in dataset.frames.iter().enumerate() {
        cluster.schedule_event(0.0, camera, Event::Start);
        for (frame_index, frame) in frames.iter().enumerate() {
            cluster.schedule_event(frame.time_s, camera, Event::Capture { frame_index });
        }
        let heartbeat_times_s = (1..).map(|index| f64::from(index) * HEARTBEAT_INTERVAL_S);
        for time_s in heartbeat_times_s.take_while(|&time_s| time_s < frames.last().unwrap().time_s) {
            cluster.schedule_event(time_s, camera, Event::Heartbeat);
        }
    }
    for kill in &faults.kills {
        cluster.schedule_event(kill.interval_s.end, kill.camera, Event::Start);
    }
    while let Some(((now_us, _), (camera, event))) = cluster.event_queue.pop_first() {
        cluster.now_s = now_us as f64 / 1e6;
        cluster.handle_event(camera, event);
    }
    cluster.output
}

impl VirtualCluster<'_> {
    fn schedule_event(&mut self, time_s: f64, camera: usize, event: Event) {
        self.event_count += 1;
        self.event_queue.insert(((time_s * 1e6).ceil() as i64, self.event_count), (camera, event));
    }

    fn handle_event(&mut self, camera: usize, event: Event) {
        let is_active = |outage: &&Outage| outage.camera == camera && outage.interval_s.contains(&self.now_s);
        if self.faults.kills.iter().any(|kill| is_active(&kill)) {
            self.nodes[camera] = None;
            return;
        }
        if let Some(pause) = self.faults.pauses.iter().find(is_active) {
            // The kernel buffers the messages of a paused process, but a camera does not buffer frames.
            if !matches!(event, Event::Capture { .. }) {
                self.schedule_event(pause.interval_s.end, camera, event);
            }
            return;
        }
        let clock_s = self.read_clock_s(camera);
        match (event, &mut self.nodes[camera]) {
            (Event::Start, _) => self.start_node(camera),
            (_, None) => return,
            (Event::Capture { frame_index }, Some(node)) if node.pending_frame.is_none() => {
                let detections = DetectionInput::Detected(&self.dataset.frames[camera][frame_index].detections);
                let frame = Frame { time_s: clock_s, detections, ..Frame::default() };
                node.pending_frame = Some((frame_index, node.core.begin_frame(frame, 0.0, drop).0));
                self.send_envelopes(camera);
            }
            (Event::Heartbeat, _) => self.send_envelopes(camera),
            (Event::Arrival(envelope), Some(node)) => {
                _ = node.core.get_links().lock().receive_envelope(&envelope, clock_s)
            }
            // A frame that is captured while the previous one is pending is dropped.
            (Event::WaitDeadline | Event::Capture { .. }, _) => {}
        }
        self.poll_pending_frame(camera);
    }

    fn read_clock_s(&self, camera: usize) -> f64 {
        START_UTC_S + self.now_s + self.faults.compute_clock_offset_s(camera, self.now_s)
    }

    fn start_node(&mut self, camera: usize) {
        let (site, incarnation) = (&self.dataset.site, (self.now_s * 1e3) as u32 + 1);
        let config = NodeConfig {
            camera_name: site.cameras[camera].get_name(),
            sync_mode: SyncMode::Live,
            incarnation,
            seed: self.faults.seed,
            min_serial: incarnation.into(),
        };
        let core = NodeCore::new(site, config, TrackerState::default()).unwrap();
        let is_neighbour = |&other: &usize| site.cameras[camera].neighbours.contains(&site.cameras[other].entry.name);
        let cursors = (0..site.cameras.len()).filter(is_neighbour).map(|other| (other, SendCursor::default()));
        self.nodes[camera] = Some(VirtualNode { core, cursors: cursors.collect(), pending_frame: None });
    }

    fn send_envelopes(&mut self, sender: usize) {
        let (clock_s, now_s, faults) = (self.read_clock_s(sender), self.now_s, self.faults);
        let Some(VirtualNode { core, cursors, .. }) = &mut self.nodes[sender] else { return };
        let mut outgoing = Vec::new();
        for (&receiver, cursor) in cursors {
            if is_disconnected(faults, sender, receiver, now_s) {
                *cursor = SendCursor::default();
                continue;
            }
            let (name, mut links) = (self.dataset.site.cameras[receiver].get_name(), core.get_links().lock());
            let envelopes = iter::from_fn(|| links.build_next_envelope(name, cursor, clock_s, 0.0));
            outgoing.extend(envelopes.map(|envelope| (receiver, envelope)));
        }
        for (receiver, envelope) in outgoing {
            let copy_count = usize::from(!self.rng.random_bool(faults.loss_probability))
                + usize::from(self.rng.random_bool(faults.duplication_probability));
            for _ in 0..copy_count {
                let delay_s = faults.delay_s + faults.jitter_s * self.rng.random_range(-1.0..1.0);
                let arrival = Event::Arrival(Box::new(envelope.clone()));
                self.schedule_event(now_s + delay_s.max(MIN_DELAY_S), receiver, arrival);
            }
        }
    }

    /// Finishes the camera's pending frame, or schedules the deadline of its wait.
    fn poll_pending_frame(&mut self, camera: usize) {
        let clock_s = self.read_clock_s(camera);
        let Some(VirtualNode { core, pending_frame, .. }) = &mut self.nodes[camera] else { return };
        let Some((frame_index, mut pending)) = pending_frame.take() else { return };
        if let Some(deadline_s) = core.poll_wait_deadline_s(&mut pending, clock_s) {
            *pending_frame = Some((frame_index, pending));
            return self.schedule_event(self.now_s + deadline_s - clock_s + 1e-6, camera, Event::WaitDeadline);
        }
        let estimates = core.finish_frame(pending, drop).to_vec();
        let capture_time_s = self.dataset.frames[camera][frame_index].time_s;
        let latency_s = self.now_s - capture_time_s;
        self.output.frames[camera].push(OutputFrame { capture_time_s, latency_s, estimates });
    }
}

/// A connection is down during a partition or a kill of its receiver, and then until it has been reopened.
fn is_disconnected(faults: &FaultSchedule, sender: usize, receiver: usize, now_s: f64) -> bool {
    let is_down = |interval_s: &Range<f64>, reconnect_delay_s: f64| {
        (interval_s.start..interval_s.end + reconnect_delay_s).contains(&now_s)
    };
    let is_partitioned = faults.partitions.iter().any(|partition| {
        partition.senders.contains(&sender)
            && partition.receivers.contains(&receiver)
            && is_down(&partition.interval_s, PARTITION_RECONNECT_DELAY_S)
    });
    is_partitioned
        || faults
            .kills
            .iter()
            .any(|kill| kill.camera == receiver && is_down(&kill.interval_s, RESTART_RECONNECT_DELAY_S))
}

//! Runs three nodes for 24 simulated hours, and compares their work and memory use early and late in the run.
//!
//! Work is counted rather than timed, so that the result does not depend on the machine's load.

use crossview_node_core::{
    NodeConfig, NodeCore, TrackerState,
    links::{SendCursor, SyncMode},
};
use crossview_sim::{Preset, Scenario, Scene};
use crossview_site::Site;
use crossview_tracker::{Detection, DetectionInput, Frame};
use procfs::process::Process;
use prost::Message;

const HOUR_COUNT: usize = 24;
const FPS: usize = 2;
const FRAMES_PER_HOUR: usize = 3600 * FPS;
/// The scene prior allocates its cells during the first hour, so that hour is not compared.
const WARM_UP_HOUR_COUNT: usize = 1;
/// The length of each of the two windows that are compared.
const WINDOW_HOUR_COUNT: usize = 4;
/// The limit on each counter's ratio of the last window to the first.
const MAX_GROWTH_RATIO: f64 = 1.1;

/// The totals of all nodes over one hour.
#[derive(Clone, Copy, Debug, Default)]
struct HourlyCounters {
    allocation_count: u64,
    allocated_bytes: u64,
    estimate_count: u64,
    sent_bytes: u64,
    /// The heap memory that the nodes hold at the end of the hour.
    heap_bytes: u64,
    /// The process's `RssAnon` at the end of the hour. It excludes the shared libraries, which would mask a slow leak.
    resident_kb: u64,
}

struct SoakNode {
    core: NodeCore,
    /// By the receiver's index.
    cursors: Vec<SendCursor>,
}

#[test]
#[ignore = "run by `make faults`, in its own process"]
fn work_per_frame_and_memory_do_not_grow_over_24_hours() {
    let scene = Scene::new(Scenario {
        camera_count: 3,
        duration_s: HOUR_COUNT as f64 * 3600.0,
        fps: FPS as f64,
        ..Scenario::from_preset(Preset::Plaza)
    })
    .unwrap();
    let mut nodes = Vec::new();
    let mut heap_bytes = allocation_counter::measure(|| nodes = create_nodes(scene.get_site())).bytes_current;
    let mut hours = [HourlyCounters::default(); HOUR_COUNT];
    for (frame_index, frame) in scene.generate_frames().enumerate() {
        let detections: Vec<_> = (0..nodes.len()).map(|camera| scene.simulate_detections(camera, &frame)).collect();
        let counters = &mut hours[frame_index / FRAMES_PER_HOUR];
        let allocations =
            allocation_counter::measure(|| process_frames(&mut nodes, frame.time_s + 10.0, &detections, counters));
        counters.allocation_count += allocations.count_total;
        counters.allocated_bytes += allocations.bytes_total;
        heap_bytes += allocations.bytes_current;
        if (frame_index + 1).is_multiple_of(FRAMES_PER_HOUR) {
            counters.heap_bytes = heap_bytes.try_into().unwrap();
            counters.resident_kb = Process::myself().unwrap().status().unwrap().rssanon.unwrap();
        }
    }

    let id_count: u64 = nodes.iter().map(|node| node.core.export_state().next_serial).sum();
    println!("{HOUR_COUNT} hours, {id_count} ids");
    let growth_ratios = [
        ("allocations", compute_growth_ratio(&hours, |hour| hour.allocation_count)),
        ("allocated bytes", compute_growth_ratio(&hours, |hour| hour.allocated_bytes)),
        ("track estimates", compute_growth_ratio(&hours, |hour| hour.estimate_count)),
        ("sent bytes", compute_growth_ratio(&hours, |hour| hour.sent_bytes)),
        ("heap memory", compute_growth_ratio(&hours, |hour| hour.heap_bytes)),
        ("resident memory", compute_growth_ratio(&hours, |hour| hour.resident_kb)),
    ];
    for (name, ratio) in growth_ratios {
        println!("{name}: {:+.1}%", 100.0 * (ratio - 1.0));
    }
    assert!(growth_ratios.iter().all(|&(_, ratio)| ratio < MAX_GROWTH_RATIO), "{hours:#?}");
}

fn create_nodes(site: &Site) -> Vec<SoakNode> {
    let create_node = |camera_name| {
        let config = NodeConfig { camera_name, sync_mode: SyncMode::Live, incarnation: 1, seed: 1, min_serial: 1 };
        let core = NodeCore::new(site, config, TrackerState::default()).unwrap();
        SoakNode { core, cursors: site.cameras.iter().map(|_| SendCursor::default()).collect() }
    };
    site.cameras.iter().map(|camera| create_node(camera.get_name())).collect()
}

/// Runs one step on every node, over a network with no loss or delay. `detections` is by camera.
fn process_frames(nodes: &mut [SoakNode], time_s: f64, detections: &[Vec<Detection>], counters: &mut HourlyCounters) {
    let (mut pending_frames, mut envelopes) = (Vec::new(), Vec::new());
    for (sender, detections) in detections.iter().enumerate() {
        let frame = Frame { time_s, detections: DetectionInput::Detected(detections), ..Frame::default() };
        pending_frames.push(nodes[sender].core.begin_frame(frame, 0.0, drop).0);
        for receiver in 0..nodes.len() {
            // This fails only if `sender` is `receiver`.
            let Ok([SoakNode { core, cursors }, other]) = nodes.get_disjoint_mut([sender, receiver]) else { continue };
            let name = other.core.get_camera().get_name();
            let envelope = core.get_links().lock().build_next_envelope(name, &mut cursors[receiver], time_s, 0.0);
            envelopes.extend(envelope.map(|envelope| (receiver, envelope)));
        }
    }
    for (receiver, envelope) in envelopes {
        counters.sent_bytes += envelope.encoded_len() as u64;
        nodes[receiver].core.get_links().lock().receive_envelope(&envelope, time_s).unwrap();
    }
    for (node, pending) in nodes.iter_mut().zip(pending_frames) {
        counters.estimate_count += node.core.finish_frame(pending, drop).len() as u64;
    }
}

/// Returns a counter's sum over the last window, divided by its sum over the first window after the warm-up.
fn compute_growth_ratio(hours: &[HourlyCounters], get_counter: fn(&HourlyCounters) -> u64) -> f64 {
    let sum_window = |start: usize| hours[start..][..WINDOW_HOUR_COUNT].iter().map(get_counter).sum::<u64>() as f64;
    sum_window(HOUR_COUNT - WINDOW_HOUR_COUNT) / sum_window(WARM_UP_HOUR_COUNT)
}

//! The statistics and results of a running node. A slow reader cannot delay tracking.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use crossview_node_core::links::{LinkStatus, RejectReason, SharedLinks};
use crossview_tracker::SensorDiagnostics;
use prometheus_client::metrics::{family::Family, histogram::Histogram};
use tokio::sync::broadcast;

use super::profiler::NodeStage;
use crate::{clock::MonotonicClock, tracked_frame::TrackedFrame};

/// A subscriber that lags by more frames than this loses the oldest ones.
const FRAME_CHANNEL_CAPACITY: usize = 64;
/// The window of the mean frame rate. A camera with no frame in it counts as stalled.
const RATE_WINDOW_S: f64 = 5.0;
const HISTOGRAM_BUCKETS_S: [f64; 11] = [0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0];
/// Latencies are clamped to this, which bounds the size of `frame_counts_by_latency_ms`.
const MAX_LATENCY_MS: u32 = 10_000;

#[derive(Clone, Debug)]
pub struct NodeStatusSnapshot {
    pub frame_count: u64,
    pub dropped_frame_count: u64,
    /// Zero while the camera is stalled.
    pub fps: f64,
    pub links: Vec<LinkStatus>,
    pub rejection_counts: BTreeMap<RejectReason, u64>,
    pub sensor_diagnostics: Vec<SensorDiagnostics>,
}

#[derive(Clone)]
pub struct NodeMonitor {
    links: SharedLinks,
    clock: MonotonicClock,
    statistics: Arc<Mutex<FrameStatistics>>,
    frame_sender: broadcast::Sender<Arc<TrackedFrame>>,
    pub(super) latency_histograms: LatencyHistograms,
}

#[derive(Clone)]
pub struct LatencyHistograms {
    pub total: Histogram,
    pub by_stage: Family<[(&'static str, &'static str); 1], Histogram>,
}

#[derive(Default)]
struct FrameStatistics {
    frame_count: u64,
    dropped_frame_count: u64,
    /// The completion times of the frames within [`RATE_WINDOW_S`] of the latest one.
    recent_frame_times_s: VecDeque<f64>,
    sensor_diagnostics: Vec<SensorDiagnostics>,
    frame_counts_by_latency_ms: BTreeMap<u32, u64>,
}

impl FrameStatistics {
    fn compute_fps(&self, now_s: f64) -> f64 {
        let times_s = &self.recent_frame_times_s;
        match (times_s.front(), times_s.back()) {
            (Some(first_s), Some(last_s)) if now_s < last_s + RATE_WINDOW_S => match times_s.len() {
                1 => 1.0 / RATE_WINDOW_S,
                frame_count => (frame_count - 1) as f64 / (last_s - first_s),
            },
            _ => 0.0,
        }
    }
}

impl NodeMonitor {
    pub fn new(links: SharedLinks, clock: MonotonicClock) -> Self {
        let create_histogram: fn() -> Histogram = || Histogram::new(HISTOGRAM_BUCKETS_S);
        Self {
            links,
            clock,
            statistics: Arc::default(),
            frame_sender: broadcast::Sender::new(FRAME_CHANNEL_CAPACITY),
            latency_histograms: LatencyHistograms {
                total: create_histogram(),
                by_stage: Family::new_with_constructor(create_histogram),
            },
        }
    }

    /// The receiver gets each later frame, including those with no tracks.
    pub fn subscribe_to_frames(&self) -> broadcast::Receiver<Arc<TrackedFrame>> {
        self.frame_sender.subscribe()
    }

    pub fn get_status(&self) -> NodeStatusSnapshot {
        let (statistics, links) = (self.lock_statistics(), self.links.lock());
        let now_s = self.clock.get_time_s();
        NodeStatusSnapshot {
            frame_count: statistics.frame_count,
            dropped_frame_count: statistics.dropped_frame_count,
            fps: statistics.compute_fps(now_s),
            links: links.get_link_statuses(now_s, self.clock.get_wall_clock_offset_s()),
            rejection_counts: links.get_rejection_counts().clone(),
            sensor_diagnostics: statistics.sensor_diagnostics.clone(),
        }
    }

    pub fn is_receiving_frames(&self) -> bool {
        self.lock_statistics().compute_fps(self.clock.get_time_s()) > 0.0
    }

    /// Returns the 99th percentile of the time from a decoded frame to its tracks, or `None` in a lockstep replay.
    pub fn compute_latency_p99_ms(&self) -> Option<u32> {
        let statistics = self.lock_statistics();
        let mut tail_count = 0;
        statistics.frame_counts_by_latency_ms.iter().rev().find_map(|(&latency_ms, frame_count)| {
            tail_count += frame_count;
            (tail_count * 100 > statistics.frame_count).then_some(latency_ms)
        })
    }

    /// Records the total latency of a live frame, and the duration of each of its stages.
    pub fn record_latency(&self, latency_s: f64, stage_durations_s: impl Iterator<Item = (NodeStage, f64)>) {
        self.latency_histograms.total.observe(latency_s);
        for (stage, duration_s) in stage_durations_s {
            self.latency_histograms.by_stage.get_or_create(&[("stage", stage.get_label())]).observe(duration_s);
        }
        let latency_ms = MAX_LATENCY_MS.min((latency_s * 1e3).ceil() as u32);
        *self.lock_statistics().frame_counts_by_latency_ms.entry(latency_ms).or_default() += 1;
    }

    /// `dropped_frame_count` is the total since the node started.
    pub fn publish_frame(
        &self,
        frame: &TrackedFrame,
        dropped_frame_count: u64,
        sensor_diagnostics: impl Iterator<Item = SensorDiagnostics>,
    ) {
        let (mut statistics, now_s) = (self.lock_statistics(), self.clock.get_time_s());
        statistics.frame_count += 1;
        statistics.dropped_frame_count = dropped_frame_count;
        statistics.sensor_diagnostics.clear();
        statistics.sensor_diagnostics.extend(sensor_diagnostics);
        statistics.recent_frame_times_s.push_back(now_s);
        while statistics.recent_frame_times_s.pop_front_if(|time_s| *time_s < now_s - RATE_WINDOW_S).is_some() {}
        if self.frame_sender.receiver_count() > 0 {
            self.frame_sender.send(Arc::new(frame.clone())).ok();
        }
    }

    fn lock_statistics(&self) -> MutexGuard<'_, FrameStatistics> {
        self.statistics.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

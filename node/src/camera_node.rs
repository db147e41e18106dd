//! The event loop that drives a [`NodeCore`] from a frame source, for both replay and live input.

use std::{sync::Arc, time::Duration};

use crossview_node_core::{NodeConfig, NodeCore, compute_min_serial, links::SyncMode};
use crossview_proto::{
    get_unix_time_s,
    supervision::{NodeSummary, PlaybackSchedule},
    tls::TransportSecurity,
    transport::{self, ConnectionListener},
};
use crossview_site::{Site, file::CameraEntry};
use crossview_tracker::TrackEstimate;
use futures::FutureExt;
use tokio::{sync::watch, task::JoinSet, time::Instant};
use tokio_util::sync::CancellationToken;

use crate::{
    clock::MonotonicClock,
    detector::DetectorScheduler,
    error::NodeError,
    load_shedder::LoadShedder,
    mesh::{PeerConnector, PeerMesh, create_peer_service},
    options::NodeOptions,
    output::OutputFiles,
    source::{CapturedFrame, FrameReceiver, FrameSource, RescaledFrame},
    state::NodeStateFile,
    telemetry::{NodeMonitor, NodeStage, StageProfiler, build_summary, report_health},
    tracked_frame::TrackedFrame,
};

/// The interval at which the state is saved and overload is logged.
const MAINTENANCE_INTERVAL: Duration = Duration::from_secs(60);
/// The time for the remaining reports to reach the neighbours after the source has ended.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);
/// Replaces [`DRAIN_TIMEOUT`] once the node has been told to stop.
const CANCELLED_DRAIN_TIMEOUT: Duration = Duration::from_millis(500);
/// A paced replay that falls further behind than this, as when it waits for a neighbour, does not catch up.
const MAX_PACING_LAG_S: f64 = 0.1;

/// The opened inputs of a node, and the rate at which to read a recording.
pub struct NodeInput {
    pub source: FrameSource,
    pub detector: DetectorScheduler,
    /// Plays a recording in real time, as if it were live.
    pub playback: Option<PlaybackSchedule>,
    /// Limits a lockstep replay to real time, which a coordinator needs because it counts by its clock.
    pub is_paced: bool,
}

pub struct CameraNode {
    core: NodeCore,
    /// The entry with which the node started. Its source and detector stay in use after the site changes.
    initial_entry: CameraEntry,
    is_live: bool,
    is_paced: bool,
    is_fresh_run: bool,
    security: TransportSecurity,
    clock: MonotonicClock,
    frame_receiver: FrameReceiver,
    detector: DetectorScheduler,
    load_shedder: LoadShedder,
    mesh: PeerMesh,
    connector: PeerConnector,
    /// A buffer that is reused for each frame.
    tracked_frame: TrackedFrame,
    output_files: Option<OutputFiles>,
    state_file: Option<NodeStateFile>,
    monitor: NodeMonitor,
    profiler: StageProfiler,
}

impl CameraNode {
    /// Starts the source and connects to the neighbours. Must be called within a tokio runtime.
    pub fn new(site: &Site, input: NodeInput, options: &NodeOptions) -> Result<Self, NodeError> {
        let NodeInput { source, detector, playback, is_paced } = input;
        let camera_name = &options.camera_name;
        let is_live = source.is_live() || playback.is_some();
        let clock = MonotonicClock::from_start_time_s(get_unix_time_s());
        let state_file = options
            .state_directory
            .as_deref()
            .map(|directory| NodeStateFile::new(directory, camera_name))
            .transpose()?;
        let lockstep = SyncMode::Lockstep { timeout_s: site.settings.replay_patience_s };
        let config = NodeConfig {
            camera_name,
            sync_mode: if is_live { SyncMode::Live } else { lockstep },
            // The low 32 bits of the start time in microseconds.
            incarnation: (clock.get_time_s() * 1e6) as u64 as u32,
            seed: options.seed,
            min_serial: get_min_serial(options.is_fresh_run()),
        };
        let state = state_file.as_ref().and_then(NodeStateFile::load_state).unwrap_or_default();
        let core = NodeCore::new(site, config, state)?;

        let mesh = PeerMesh::new(core.get_links().clone(), clock);
        let mut connector = PeerConnector::new(mesh.clone(), options.security.clone());
        connector.set_neighbours(site.iter_neighbours(core.get_camera()))?;
        let initial_entry = core.get_camera().entry.clone();
        if options.render && initial_entry.source.is_none() {
            tracing::warn!("camera {camera_name:?} has detections and no video, so --render writes nothing for it");
        }
        Ok(Self {
            output_files: OutputFiles::open(options, is_live, source.get_fps())?,
            frame_receiver: source.start_capture(playback, clock),
            monitor: NodeMonitor::new(core.get_links().clone(), clock),
            core,
            initial_entry,
            is_live,
            is_paced: is_paced && !is_live,
            is_fresh_run: options.is_fresh_run(),
            security: options.security.clone(),
            clock,
            detector,
            load_shedder: LoadShedder::default(),
            mesh,
            connector,
            tracked_frame: TrackedFrame::default(),
            state_file,
            profiler: StageProfiler::default(),
        })
    }

    pub fn get_monitor(&self) -> NodeMonitor {
        self.monitor.clone()
    }

    /// Returns whether the frames are live, or played as if they were.
    pub fn is_live(&self) -> bool {
        self.is_live
    }

    /// Tracks until the source ends or `stop` is cancelled, and applies each site from `site_updates`.
    pub async fn run_until_stopped(
        mut self,
        listener: ConnectionListener,
        site_updates: watch::Receiver<Site>,
        stop: CancellationToken,
    ) -> Result<NodeSummary, NodeError> {
        let (health_reporter, health_service) = tonic_health::server::health_reporter();
        let server = transport::build_server(&self.security, listener.address)?
            .add_service(create_peer_service(self.mesh.clone(), self.security.clone()))
            .add_service(health_service);
        let mut server_tasks = JoinSet::new();
        server_tasks.spawn(server.serve_with_incoming(listener.into_stream()).map(drop));
        server_tasks.spawn(report_health(health_reporter, self.get_monitor()));
        self.profiler.record_stage(NodeStage::Startup);
        let result = stop.run_until_cancelled(self.run_event_loop(site_updates)).await;

        let cancellation = async {
            tokio::time::sleep(CANCELLED_DRAIN_TIMEOUT).await;
            stop.cancelled().await
        };
        tokio::select! { () = self.connector.drain_connections(DRAIN_TIMEOUT) => {}, () = cancellation => {} }
        if let Some(state_file) = &self.state_file {
            state_file.save_state(self.core.export_state());
        }
        result.transpose()?;
        self.profiler.record_stage(NodeStage::LINKS);
        Ok(NodeSummary {
            unrecorded_frames: self.output_files.as_ref().map_or_default(OutputFiles::get_unrecorded_frame_count),
            cut_short: self.frame_receiver.is_truncated,
            ..build_summary(&self.monitor, &self.profiler, self.core.get_id_agreement())
        })
    }

    async fn run_event_loop(&mut self, mut site_updates: watch::Receiver<Site>) -> Result<(), NodeError> {
        let mut maintenance = tokio::time::interval_at(Instant::now() + MAINTENANCE_INTERVAL, MAINTENANCE_INTERVAL);
        // The clock time at which a paced replay is considered to have started.
        let mut replay_start_s = f64::NEG_INFINITY;
        loop {
            tokio::select! {
                capture = self.frame_receiver.receive_frame() => {
                    let Some(capture) = capture? else { return Ok(()) };
                    if self.is_paced {
                        tokio::time::sleep(self.clock.get_duration_until(replay_start_s + capture.time_s)).await;
                    }
                    self.process_frame(&capture, &site_updates).await?;
                    replay_start_s = replay_start_s.max(self.clock.get_time_s() - capture.time_s - MAX_PACING_LAG_S);
                }
                Ok(()) = site_updates.changed() => {
                    if let Err(error) = self.apply_site(&site_updates.borrow_and_update()) {
                        tracing::error!("cannot apply the new assignment: {error}");
                    }
                }
                _ = maintenance.tick() => self.run_maintenance(),
            }
        }
    }

    /// Takes one frame from detection through the core's step to the outputs.
    async fn process_frame(
        &mut self,
        capture: &Arc<CapturedFrame>,
        site_updates: &watch::Receiver<Site>,
    ) -> Result<(), NodeError> {
        let is_overloaded = self.load_shedder.detect_overload(capture, self.clock.get_time_s());
        let detections = self.detector.poll_detections(capture).await?;
        let rescaled = RescaledFrame::new(capture, detections, self.core.get_camera().model.get_image_size())?;
        let frame = rescaled.to_tracker_frame(&self.initial_entry, is_overloaded);
        let source_delay_s = capture.ready_time_s.map_or(0.0, |ready_time_s| ready_time_s - capture.time_s);

        self.profiler.record_stage(NodeStage::Idle);
        let mut on_stage_end = |stage| self.profiler.record_stage(NodeStage::Step(stage));
        let (mut pending, _) = self.core.begin_frame(frame, source_delay_s, &mut on_stage_end);
        tokio::select! {
            biased;
            () = self.mesh.exchange_reports(|now_s| self.core.poll_wait_deadline_s(&mut pending, now_s)) => {}
            // A replay may be waiting for a neighbour whose address has yet to arrive.
            never = self.connector.watch_site_updates(site_updates.clone(), &self.initial_entry.name) => never,
        }
        let estimates = self.core.finish_frame(pending, on_stage_end);

        let to_source_pixels =
            |estimate: &TrackEstimate| TrackEstimate { bounds: estimate.bounds.to_scaled(rescaled.scale), ..*estimate };
        self.tracked_frame.estimates.clear();
        self.tracked_frame.estimates.extend(estimates.iter().map(to_source_pixels));
        self.emit_frame(capture)
    }

    fn emit_frame(&mut self, capture: &CapturedFrame) -> Result<(), NodeError> {
        let wall_clock_offset_s = if self.is_live { self.clock.get_wall_clock_offset_s() } else { 0.0 };
        self.tracked_frame.frame_number = capture.frame_number;
        self.tracked_frame.time_s = capture.time_s + wall_clock_offset_s;
        if let Some(output_files) = &mut self.output_files {
            output_files.write_frame(&self.tracked_frame, capture.image.as_deref())?;
        }
        let dropped_frame_count = self.frame_receiver.dropped_frame_count;
        self.monitor.publish_frame(&self.tracked_frame, dropped_frame_count, self.core.get_sensor_diagnostics());
        self.profiler.record_stage(NodeStage::Output);
        if let Some(ready_time_s) = capture.ready_time_s {
            self.monitor.record_latency(self.clock.get_time_s() - ready_time_s, self.profiler.take_frame_durations_s());
        }
        Ok(())
    }

    fn apply_site(&mut self, site: &Site) -> Result<(), NodeError> {
        self.core.apply_site(site, get_min_serial(self.is_fresh_run))?;
        let camera = self.core.get_camera();
        if extract_input_fields(&camera.entry) != extract_input_fields(&self.initial_entry) {
            tracing::warn!("the camera's input or detector has changed, which takes effect when its node restarts");
        }
        Ok(self.connector.set_neighbours(site.iter_neighbours(camera))?)
    }

    fn run_maintenance(&mut self) {
        if let Some(state_file) = self.state_file.clone() {
            let state = self.core.export_state();
            tokio::task::spawn_blocking(move || state_file.save_state(state));
        }
        if let Some(summary) = self.load_shedder.take_overload_summary(self.frame_receiver.dropped_frame_count) {
            tracing::warn!("overloaded in the last minute: {summary}");
        }
    }
}

fn get_min_serial(is_fresh_run: bool) -> u64 {
    if is_fresh_run { 1 } else { compute_min_serial(get_unix_time_s()) }
}

/// Returns `entry` without the fields that can change while the node runs.
fn extract_input_fields(entry: &CameraEntry) -> CameraEntry {
    CameraEntry { number: None, address: None, neighbours: None, calibration: None, ..entry.clone() }
}

//! The state machine of one node: its tracker, its links, and the per-frame step that connects them.

use crossview_site::{Settings, Site, SiteCamera, SiteError};
use crossview_tracker::{Frame, IdAgreement, Report, SensorDiagnostics, TrackEstimate, Tracker, TrackerStage};

use crate::{
    config::{collect_neighbour_configs, to_camera_config, to_tracker_config},
    links::{PeerLinks, SharedLinks, SyncMode},
    tracker_state::TrackerState,
};

#[derive(Clone, Copy, Debug)]
pub struct NodeConfig<'a> {
    pub camera_name: &'a str,
    pub sync_mode: SyncMode,
    /// Must differ from that of the camera's previous process, so that the neighbours detect the restart.
    pub incarnation: u32,
    /// The seed of the tracker's random number generators.
    pub seed: u64,
    /// A lower bound for the serial numbers of new ids. See [`compute_min_serial`](crate::compute_min_serial).
    pub min_serial: u64,
}

/// A stage of the step. The core has no clock, so it signals the end of each stage and the caller times it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StepStage {
    Tracker(TrackerStage),
    /// From the end of the measurement until the neighbours' reports have been passed to the tracker.
    Links,
}

/// A frame that has been measured and published, but not yet fused.
///
/// Only [`NodeCore::begin_frame`] creates one and [`NodeCore::finish_frame`] consumes it, so a frame cannot be fused
/// before it is measured, or twice.
#[must_use = "pass it to `NodeCore::finish_frame`"]
#[derive(Debug)]
pub struct PendingFrame<'a> {
    frame: Frame<'a>,
    wait_start_s: Option<f64>,
}

/// The tracker and the links of one camera. For each frame, the caller:
///
/// 1. calls [`begin_frame`](Self::begin_frame);
/// 2. moves envelopes between [`get_links`](Self::get_links) and the network until
///    [`poll_wait_deadline_s`](Self::poll_wait_deadline_s) returns `None`;
/// 3. calls [`finish_frame`](Self::finish_frame).
///
/// The links are unlocked while the tracker measures and fuses, so a transport may use them at any time.
pub struct NodeCore {
    camera: SiteCamera,
    settings: Settings,
    seed: u64,
    tracker: Tracker,
    links: SharedLinks,
}

impl NodeCore {
    /// Fails if `site` has no camera named `config.camera_name`.
    pub fn new(site: &Site, config: NodeConfig, state: TrackerState) -> Result<Self, SiteError> {
        let camera = site.get_camera(config.camera_name)?;
        let mut core = Self {
            camera: camera.clone(),
            settings: site.settings.clone(),
            seed: config.seed,
            tracker: create_tracker(camera, &site.settings, config.seed, config.min_serial, state),
            links: SharedLinks::new(PeerLinks::new(camera.get_name(), config.incarnation, config.sync_mode)),
        };
        core.update_neighbours(site);
        Ok(core)
    }

    /// Reconfigures the tracker and the links. Fails, changing nothing, if `site` no longer has this camera.
    ///
    /// Tracks are kept unless this camera's calibration or number, or the settings, have changed. The tracker is then
    /// replaced by one that inherits its [`TrackerState`] and allocates no serial number below `min_serial`.
    pub fn apply_site(&mut self, site: &Site, min_serial: u64) -> Result<(), SiteError> {
        let camera = site.get_camera(self.camera.get_name())?;
        if (&camera.model, camera.number, &site.settings) != (&self.camera.model, self.camera.number, &self.settings) {
            self.tracker = create_tracker(camera, &site.settings, self.seed, min_serial, self.export_state());
        }
        (self.camera, self.settings) = (camera.clone(), site.settings.clone());
        self.update_neighbours(site);
        Ok(())
    }

    /// Measures the people in `frame`, and queues the resulting report for the neighbours. Also returns that report.
    ///
    /// `source_delay_s` is the age of the frame when its source delivered it.
    pub fn begin_frame<'a>(
        &mut self,
        frame: Frame<'a>,
        source_delay_s: f64,
        mut on_stage_end: impl FnMut(StepStage),
    ) -> (PendingFrame<'a>, &Report) {
        let report = self.tracker.measure_frame(&frame, &mut |stage| on_stage_end(StepStage::Tracker(stage)));
        self.links.lock().enqueue_report(report, source_delay_s);
        (PendingFrame { frame, wait_start_s: None }, report)
    }

    /// Returns the time until which to wait for the neighbours' reports, or `None` if the frame can be finished.
    ///
    /// Timeouts count from the first call. Call it again whenever an envelope arrives or the deadline passes.
    pub fn poll_wait_deadline_s(&mut self, pending: &mut PendingFrame, now_s: f64) -> Option<f64> {
        let wait_start_s = *pending.wait_start_s.get_or_insert(now_s);
        self.links.lock().poll_wait_deadline_s(pending.frame.time_s, wait_start_s, now_s)
    }

    /// Fuses the frame's measurements with the neighbours' reports that are due, and returns the tracks.
    pub fn finish_frame(&mut self, pending: PendingFrame, mut on_stage_end: impl FnMut(StepStage)) -> &[TrackEstimate] {
        let (frame, tracker) = (pending.frame, &mut self.tracker);
        self.links.lock().deliver_reports(frame.time_s, |sender, report| tracker.receive_report(sender, report));
        on_stage_end(StepStage::Links);
        tracker.fuse_frame(&frame, &mut |stage| on_stage_end(StepStage::Tracker(stage)))
    }

    pub fn get_links(&self) -> &SharedLinks {
        &self.links
    }

    /// Returns this node's camera in the most recently applied site.
    pub fn get_camera(&self) -> &SiteCamera {
        &self.camera
    }

    pub fn get_id_agreement(&self) -> IdAgreement {
        self.tracker.get_id_agreement()
    }

    /// Returns the diagnostics of this camera, followed by those of its neighbours.
    pub fn get_sensor_diagnostics(&self) -> impl Iterator<Item = SensorDiagnostics> {
        self.tracker.get_sensor_diagnostics()
    }

    pub fn export_state(&self) -> TrackerState {
        TrackerState {
            next_serial: self.tracker.get_next_serial(),
            scene_prior: self.tracker.get_scene_prior().clone(),
        }
    }

    fn update_neighbours(&mut self, site: &Site) {
        self.tracker.set_neighbours(&collect_neighbour_configs(site, &self.camera));
        self.links.lock().set_neighbours(&self.camera.neighbours);
    }
}

/// No id is reused if either `state` is lost or the clock behind `min_serial` is set back.
fn create_tracker(
    camera: &SiteCamera,
    settings: &Settings,
    seed: u64,
    min_serial: u64,
    state: TrackerState,
) -> Tracker {
    let first_serial = min_serial.max(state.next_serial);
    let mut tracker = Tracker::new(&to_camera_config(camera), &to_tracker_config(settings), seed, first_serial);
    tracker.set_scene_prior(state.scene_prior);
    tracker
}

//! The two steps of each frame: measuring this camera's frame, and fusing the scans of all cameras.

use crate::{
    appearance::{AppearanceTracker, FrameContext},
    arena::{Arena, CollectIn, List},
    associate::{associator::associate_scans, detections::associate_detections, hypothesis::Hypothesis},
    config::{CameraConfig, TrackerConfig},
    detect::{ForegroundDetector, collect_detections},
    filter::{
        imcmc::{Imcmc, ImcmcFrame},
        scene_prior::ScenePrior,
    },
    first_box::FirstBoxWidthScale,
    frame::{Frame, TrackEstimate, TrackerStage},
    id::IdAllocator,
    identity::{
        agreement::IdAgreement, id_consensus::run_id_consensus, labelling::label_detection,
        lost_tracks::LostTrackLinker,
    },
    neighbours::NeighbourQueues,
    prediction::PredictedTarget,
    report::Report,
    sensor::{diagnostics::SensorDiagnostics, learning::learn_sensor_models, scan::Scan, set::SensorSet},
    track::{
        deletion::{delete_stale_tracks, delete_tracks},
        initiation::{initiate_track_from_first_box, initiate_tracks_from_first_box_scans},
        list::TrackList,
        projection::{build_estimate, compute_predicted_targets},
        state::Track,
        update::{confirm_tracks, predict_tracks, refine_tracks, update_tracks},
    },
};

/// The interval before the first frame, if the camera has no configured frame rate.
const DEFAULT_FRAME_INTERVAL_S: f64 = 0.1;
const MIN_FRAME_INTERVAL_S: f64 = 0.001;
/// The scene prior learns only from tracks whose velocity variance is below this, in m²/s².
const MAX_LEARNING_VELOCITY_VARIANCE: f64 = 0.5;

/// For each frame, call [`measure_frame`](Self::measure_frame) and send its report to the neighbours, pass theirs
/// to [`receive_report`](Self::receive_report), and then call [`fuse_frame`](Self::fuse_frame) with the same frame.
pub struct Tracker {
    config: TrackerConfig,
    foreground_detector: ForegroundDetector,
    appearance: AppearanceTracker,
    neighbour_queues: NeighbourQueues,
    sensors: SensorSet,
    tracks: TrackList,
    imcmc: Imcmc,
    scene_prior: ScenePrior,
    first_box_width: FirstBoxWidthScale,
    id_allocator: IdAllocator,
    id_agreement: IdAgreement,
    lost_track_linker: LostTrackLinker,
    last_frame_time_s: Option<f64>,
    frame_interval_s: f64,
    // The remaining fields hold the current frame's data, and are reused to avoid allocation.
    targets: Vec<PredictedTarget>,
    report: Report,
    estimates: Vec<TrackEstimate>,
    arena: Arena,
}

impl Tracker {
    /// `first_serial` must exceed the serial number of every id that this camera has allocated before.
    pub fn new(camera: &CameraConfig, config: &TrackerConfig, seed: u64, first_serial: u64) -> Self {
        Self {
            config: config.clone(),
            foreground_detector: ForegroundDetector::new(&camera.model),
            appearance: AppearanceTracker::new(&camera.model, config, seed),
            neighbour_queues: NeighbourQueues::default(),
            sensors: SensorSet::new(camera),
            tracks: TrackList::default(),
            imcmc: Imcmc::new(&camera.model, config, seed),
            scene_prior: ScenePrior::default(),
            first_box_width: FirstBoxWidthScale::default(),
            id_allocator: IdAllocator::new(camera.number, first_serial),
            id_agreement: IdAgreement::default(),
            lost_track_linker: LostTrackLinker::default(),
            last_frame_time_s: None,
            frame_interval_s: camera.fps.map_or(DEFAULT_FRAME_INTERVAL_S, f64::recip),
            targets: Vec::new(),
            report: Report::default(),
            estimates: Vec::new(),
            arena: Arena::new(),
        }
    }

    /// Detects and measures the people in this camera's frame. Calls `on_stage_end` at the end of each stage.
    pub fn measure_frame(&mut self, frame: &Frame, on_stage_end: &mut impl FnMut(TrackerStage)) -> &Report {
        self.start_frame(frame.time_s);
        let Self { foreground_detector, appearance, sensors, tracks, first_box_width, id_allocator, targets, .. } =
            self;
        let (sensor, now_s, arena) = (sensors.get_own_model(), frame.time_s, &self.arena);

        let initiate_track =
            |&first_box| initiate_track_from_first_box(tracks, first_box_width, sensor, first_box, now_s);
        let first_boxes: List<_> = frame.first_boxes.iter().filter_map(initiate_track).collect_in(arena);
        compute_predicted_targets(tracks, &sensor.camera_model, now_s, arena)[..].clone_into(targets);
        if let Some(image) = frame.image {
            foreground_detector.subtract_background(image, self.frame_interval_s, targets);
        }
        let frame = &Frame { detections: foreground_detector.throttle_detection(frame.detections), ..*frame };
        let detections = collect_detections(frame, foreground_detector, targets, arena);
        on_stage_end(TrackerStage::Detect);

        let track_keys = tracks.iter().map(Track::get_key);
        let mut detections = associate_detections(&detections, sensor, track_keys, tracks.build_hypotheses(arena));
        detections.extend(first_boxes);
        on_stage_end(TrackerStage::Associate);

        if let Some(context) = FrameContext::from_frame(frame, foreground_detector.get_foreground()) {
            detections = appearance.measure_targets(context, frame.detections, targets, &detections, arena);
        }
        if let Some(samples) = appearance.take_samples_to_share(now_s, targets) {
            self.report.samples.push(samples);
            sensors.record_samples_from(sensor.camera_number);
        }
        on_stage_end(TrackerStage::Appearance);

        self.report.measurements.extend(detections.iter().take(Report::MAX_MEASUREMENTS).map(|detection| {
            let reidentified_label = detection.track_key.and_then(|key| appearance.get_reidentified_label(key));
            label_detection(detection, reidentified_label, tracks, id_allocator, now_s)
        }));
        &self.report
    }

    /// Queues a neighbour's report, whose times are on this node's clock. Reports may be late, duplicated or reordered.
    pub fn receive_report(&mut self, camera_name: &str, report: Report) {
        self.neighbour_queues.insert_report(camera_name, report);
    }

    /// Fuses this frame's measurements with those received from the neighbours so far. It never waits for a report.
    pub fn fuse_frame(&mut self, frame: &Frame, on_stage_end: &mut impl FnMut(TrackerStage)) -> &[TrackEstimate] {
        self.fuse_scans(frame.time_s);
        self.assign_ids(frame.time_s);
        on_stage_end(TrackerStage::Associate);
        self.run_markov_chains();
        on_stage_end(TrackerStage::Estimate);
        self.learn_scene_prior(frame.time_s);
        self.learn_appearance(frame);
        on_stage_end(TrackerStage::Learn);
        self.collect_estimates(frame.time_s)
    }

    /// Can be called at any time. Existing tracks are kept.
    pub fn set_neighbours(&mut self, neighbours: &[CameraConfig]) {
        self.sensors.set_neighbours(neighbours);
        self.neighbour_queues.set_neighbours(neighbours);
    }

    pub fn get_id_agreement(&self) -> IdAgreement {
        self.id_agreement
    }

    /// The diagnostics of this camera, followed by those of its neighbours.
    pub fn get_sensor_diagnostics(&self) -> impl Iterator<Item = SensorDiagnostics> {
        self.sensors.get_models().iter().map(|sensor| sensor.get_diagnostics())
    }

    /// The `first_serial` for this camera's tracker after a restart.
    pub fn get_next_serial(&self) -> u64 {
        self.id_allocator.get_next_serial()
    }

    pub fn get_scene_prior(&self) -> &ScenePrior {
        &self.scene_prior
    }

    /// Has no effect if the `scene_prior` setting is off.
    pub fn set_scene_prior(&mut self, scene_prior: ScenePrior) {
        if self.config.scene_prior {
            self.scene_prior = scene_prior;
        }
    }

    /// Predicts the tracks to `now_s`, and clears the previous frame's data.
    fn start_frame(&mut self, now_s: f64) {
        if let Some(previous_time_s) = self.last_frame_time_s.replace(now_s) {
            self.frame_interval_s = (now_s - previous_time_s).max(MIN_FRAME_INTERVAL_S);
        }
        delete_stale_tracks(&mut self.tracks, now_s, self.config.lost_after_s, self.sensors.get_latency_s());
        predict_tracks(&mut self.tracks, self.frame_interval_s);
        self.appearance.advance_to(now_s);
        self.report.time_s = now_s;
        self.report.measurements.clear();
        self.report.samples.clear();
        self.arena.reset();
    }

    /// Collects the scans of all cameras, and runs data association, the track update and track management.
    fn fuse_scans(&mut self, now_s: f64) {
        let Self { sensors, tracks, config, .. } = self;
        let (camera_number, arena) = (sensors.get_own_model().camera_number, &self.arena);
        let neighbour_reports = self.neighbour_queues.take_due_reports(now_s, self.frame_interval_s, arena);
        for (sender_number, samples) in neighbour_reports.iter_samples() {
            self.appearance.receive_samples(now_s, sender_number, samples);
            sensors.record_samples_from(sender_number);
        }
        let (mut scans, measurements) = (List::new_in(arena), &self.report.measurements);
        // A corrupted frame with no measurements is not evidence of absence.
        if !(measurements.is_empty() && self.foreground_detector.get_foreground().is_corrupted()) {
            scans.push(Scan { camera_number, measurements, age_s: 0.0, interval_s: self.frame_interval_s });
        }
        if config.neighbour_measurements {
            scans.extend(neighbour_reports.iter_scans(now_s));
        }
        for measurement in scans.iter().flat_map(|scan| scan.measurements) {
            self.id_allocator.reserve_id(measurement.id);
        }

        let scans = sensors.prepare_scans(&mut scans, arena);
        initiate_tracks_from_first_box_scans(tracks, &scans, now_s);
        let hypotheses = associate_scans(&scans, tracks.build_hypotheses(arena), &self.scene_prior);
        self.id_agreement.count_labels(tracks, &hypotheses, &scans, camera_number);
        learn_sensor_models(sensors, hypotheses.iter().map(Hypothesis::to_associated_target), &scans, arena);
        update_tracks(tracks, &hypotheses, &scans, camera_number, now_s, arena);
        confirm_tracks(tracks, now_s, sensors.get_latency_s());
        delete_tracks(tracks, now_s, config.lost_after_s, sensors.get_latency_s());
    }

    fn assign_ids(&mut self, now_s: f64) {
        run_id_consensus(&mut self.tracks, &mut self.id_allocator, now_s, &self.arena);
        self.lost_track_linker.link_tracks(&mut self.tracks, &self.sensors, now_s, &self.arena);
    }

    fn run_markov_chains(&mut self) {
        let Self { targets, scene_prior, arena, .. } = self;
        let frame = ImcmcFrame { targets, scene_prior, elapsed_s: self.frame_interval_s, arena };
        refine_tracks(&mut self.tracks, &mut self.imcmc, &frame);
    }

    fn learn_scene_prior(&mut self, now_s: f64) {
        if !self.config.scene_prior {
            return;
        }
        for state in self.tracks.iter_active(now_s, self.sensors.get_latency_s()).map(Track::get_state) {
            if state.get_velocity_variance() < MAX_LEARNING_VELOCITY_VARIANCE {
                self.scene_prior.add_sample(state.get_position(), state.get_velocity(), self.frame_interval_s);
            }
        }
    }

    fn learn_appearance(&mut self, frame: &Frame) {
        let Some(context) = FrameContext::from_frame(frame, self.foreground_detector.get_foreground()) else { return };
        let (camera, arena) = (&self.sensors.get_own_model().camera_model, &self.arena);
        let targets = compute_predicted_targets(&self.tracks, camera, frame.time_s, arena);
        let active_tracks = self.tracks.iter_active(frame.time_s, self.sensors.get_latency_s());
        let active_ids: List<_> = active_tracks.map(Track::get_id).collect_in(arena);
        self.appearance.update_models(context, &targets, &active_ids);
    }

    fn collect_estimates(&mut self, now_s: f64) -> &[TrackEstimate] {
        let camera = &self.sensors.get_own_model().camera_model;
        let active_tracks = self.tracks.iter_active(now_s, self.sensors.get_latency_s());
        self.estimates.clear();
        self.estimates.extend(active_tracks.filter_map(|track| build_estimate(track, camera, &self.first_box_width)));
        &self.estimates
    }
}

#[cfg(test)]
mod foreground_tests;

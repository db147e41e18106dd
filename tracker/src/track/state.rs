//! One track: its filter state, existence probability, measurement history and label.

use crossview_geometry::PixelBox;
use crossview_types::{PersonId, UpdateSource};

use super::{
    existence::Existence,
    label_state::{LabelState, TrackOrigin},
    measurement_history::MeasurementHistory,
};
use crate::{
    associate::hypothesis::Hypothesis,
    filter::{
        imcmc::{FilterState, Imcmc, ImcmcFrame},
        kalman::GaussianState,
    },
    first_box,
    id::Label,
    initiation_rules::Initiation,
    prediction::TrackKey,
    sensor::scan::PreparedScan,
};

/// How long a track that no camera measures is still output.
const MAX_COAST_TIME_S: f64 = 0.45;

#[derive(Clone, Debug)]
pub(crate) struct Track {
    key: TrackKey,
    initiation: Initiation,
    filter_state: FilterState,
    existence: Existence,
    history: MeasurementHistory,
    label_state: LabelState,
    /// The state and capture time of the last measurement at which the existence was above the confirmation threshold.
    last_confident_state: Option<(GaussianState, f64)>,
}

impl Track {
    /// A tentative track with no label.
    pub(super) fn new(key: TrackKey, state: GaussianState, now_s: f64) -> Self {
        Self {
            key,
            initiation: Initiation::Automatic,
            filter_state: FilterState { global: state, local: None },
            existence: Existence::default(),
            history: MeasurementHistory::new(now_s),
            label_state: LabelState::new(TrackOrigin { position: state.get_position(), time_s: now_s }),
            last_confident_state: None,
        }
    }

    pub fn get_key(&self) -> TrackKey {
        self.key
    }

    pub fn get_initiation(&self) -> Initiation {
        self.initiation
    }

    pub fn get_state(&self) -> &GaussianState {
        &self.filter_state.global
    }

    pub fn get_last_confident_state(&self) -> Option<(GaussianState, f64)> {
        self.last_confident_state
    }

    /// The local filter's box, not clipped to the image.
    pub(super) fn get_filtered_box(&self) -> Option<PixelBox> {
        self.filter_state.local.map(|filter| filter.get_bounds())
    }

    /// This camera's box in the current frame.
    pub(super) fn get_measured_box(&self) -> Option<PixelBox> {
        self.history.get_measured_box()
    }

    /// The time since the capture of the newest box from any camera.
    pub(super) fn get_time_since_update_s(&self, now_s: f64) -> f64 {
        now_s - self.history.get_last_measured_s()
    }

    pub(super) fn get_existence_log_odds(&self) -> f64 {
        self.existence.get_log_odds()
    }

    pub fn is_confirmed(&self) -> bool {
        self.existence.is_confirmed()
    }

    /// Whether the track is confirmed, probably exists, and was measured recently. Only active tracks are output.
    pub fn is_active(&self, now_s: f64, latency_s: f64) -> bool {
        self.is_confirmed()
            && self.existence.is_above_output_threshold()
            && self.get_time_since_update_s(now_s) <= MAX_COAST_TIME_S + latency_s
    }

    pub(super) fn get_update_source(&self) -> UpdateSource {
        self.history.get_update_source()
    }

    pub fn get_label(&self) -> Label {
        self.label_state.get_label().expect("id consensus labels every track in the frame of its initiation")
    }

    pub fn get_id(&self) -> PersonId {
        self.get_label().id
    }

    pub fn get_label_state(&self) -> &LabelState {
        &self.label_state
    }

    pub fn get_label_state_mut(&mut self) -> &mut LabelState {
        &mut self.label_state
    }

    pub(super) fn predict_state(&mut self, elapsed_s: f64) {
        self.filter_state.global.predict_state(elapsed_s);
        self.existence.predict_survival(elapsed_s);
        self.history.clear_measured_box();
    }

    /// Applies this frame's detections and misses. `evidence_weight` is their weight relative to an independent frame.
    pub(super) fn apply_hypothesis(
        &mut self,
        hypothesis: &Hypothesis,
        scans: &[PreparedScan],
        own_camera_number: u16,
        evidence_weight: f64,
        now_s: f64,
    ) {
        self.filter_state.global = hypothesis.fit.state;
        self.existence.apply_hypothesis(hypothesis, evidence_weight);
        for (scan, association) in scans.iter().zip(&hypothesis.associations) {
            let observation = scan.get_observation(association);
            let measurement = observation.map(|observation| &observation.measurement);
            self.label_state.record_vote(scan.sensor.camera_number, measurement, scan.interval_s, now_s);
            self.history.record_scan(scan, observation, own_camera_number, now_s);
            if first_box::proves_existence(scan, association) {
                self.existence.set_certain();
            }
        }
        if !self.history.is_detected_by_neighbour() && hypothesis.is_out_of_view() {
            self.existence.penalise_out_of_view(evidence_weight);
        }
    }

    pub(super) fn add_existence_log_odds(&mut self, increment: f64) {
        self.existence.add_log_odds(increment);
    }

    pub(super) fn update_confirmation(&mut self, now_s: f64, latency_s: f64) {
        self.existence.update_confirmation();
        if self.existence.is_above_confirmation_threshold() && self.get_time_since_update_s(now_s) <= latency_s {
            self.last_confident_state = Some((self.filter_state.global, self.history.get_last_measured_s()));
        }
    }

    pub(super) fn refine_state(&mut self, imcmc: &mut Imcmc, frame: &ImcmcFrame) {
        imcmc.estimate_state(self.key, &mut self.filter_state, self.history.get_measured_box(), frame);
    }

    pub(super) fn reset_filters(&mut self, state: GaussianState) {
        self.filter_state = FilterState { global: state, local: None };
    }

    /// Confirms the track, and fixes its label at that of the user's first box.
    pub(super) fn confirm_from_first_box(&mut self, label: Label) {
        self.initiation = Initiation::FirstBox;
        self.label_state.set_label(label);
        self.existence.force_confirmation();
    }
}

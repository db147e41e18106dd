//! Localisation, before fusion: mean shift for each target, initialised from its detection or else its prediction.

use std::array;

use crossview_geometry::{CameraModel, PixelBox};

use super::{
    context::FrameContext,
    grid::{BAND_COUNT, iter_band_cells},
    mean_shift::MeanShiftMode,
    model::{AppearanceModel, ModelMap},
    patch::FeaturePatch,
    redetection::find_redetection_candidate,
    region::{TargetRegion, find_truncated_target_edges},
    scratch::Scratch,
    trainer::{Trainer, TrainingInput},
};
use crate::{
    arena::{Arena, CollectIn, List},
    frame::DetectionInput,
    id::Label,
    prediction::{AssociatedDetection, PredictedTarget},
};

/// The lower bounds for accepting a mean-shift mode.
#[derive(Clone, Copy, Debug)]
struct ModeThresholds {
    /// On the mean confidence ζ.
    confidence: f32,
    visible_fraction: f32,
}

impl ModeThresholds {
    fn rejects_mode(self, mode: &MeanShiftMode) -> bool {
        mode.confidence < self.confidence || mode.visible_fraction < self.visible_fraction
    }
}

/// The occlusion test (section IV-F). The paper's ζ < 0.1 is a mean over the whole box, of which the silhouette covers
/// two thirds and a pedestrian less than half. A smaller visible fraction does not determine the position.
const OCCLUSION_THRESHOLDS: ModeThresholds = ModeThresholds { confidence: 0.2, visible_fraction: 0.35 };
/// For a target whose last detection was missing or had a low score.
const UNVERIFIED_THRESHOLDS: ModeThresholds = ModeThresholds { confidence: 0.4, visible_fraction: 0.5 };
const REDETECTION_THRESHOLDS: ModeThresholds = ModeThresholds { confidence: 0.5, visible_fraction: 0.8 };

/// How long appearance alone measures a target that the detector misses. The foreground also contains other objects.
const MISSED_DETECTION_TIMEOUT_S: f64 = 2.5;
/// A target whose last detection had a lower score is unverified.
const MIN_VERIFYING_SCORE: f64 = 0.5;
/// A measurement with no detection has the score min(ζ / `FULL_SCORE_CONFIDENCE`, 1).
const FULL_SCORE_CONFIDENCE: f32 = 0.55;
/// A target is absent from the foreground if the mask covers less than this fraction of its visible silhouette.
const MIN_FOREGROUND_FRACTION: f32 = 0.3;

// Standard deviations of the search prior, in box heights.
/// Around a trained detector's box, which locates edges that the foreground mask misses.
const DETECTOR_SIGMA: f64 = 0.006;
/// Around a box that was fitted to the foreground, which is less accurate than the confidence map.
const FOREGROUND_SIGMA: f64 = 0.03;
/// Added in quadrature to the prediction's, for body sway and this camera's bias relative to the others.
const PREDICTION_SIGMA: f64 = 0.04;
/// Around a redetection candidate.
const REDETECTION_SIGMA: f64 = 0.15;

/// The result for one target.
#[derive(Clone, Copy, Debug)]
pub struct Localisation {
    pub measurement: AssociatedDetection,
    /// The whole body at the measured position, not clipped to the image.
    pub region: TargetRegion,
    /// The target's label, if it was lost and has been redetected away from its prediction.
    pub redetected_label: Option<Label>,
}

/// Localises the targets of one frame.
pub struct Localiser<'a> {
    pub camera: &'a CameraModel,
    pub frame: FrameContext<'a>,
    pub input: DetectionInput<'a>,
    pub is_global_model_enabled: bool,
    pub models: &'a mut ModelMap,
    /// Global models are trained on demand, just before they are evaluated.
    pub trainer: &'a mut Trainer,
}

impl Localiser<'_> {
    /// Returns a result for each of `targets` that has a detection or an accepted mode, by increasing depth.
    pub fn localise_targets<'b>(
        &mut self,
        targets: &[PredictedTarget],
        detections: &[AssociatedDetection],
        scratch: &mut Scratch,
        arena: &'b Arena,
    ) -> List<'b, Localisation> {
        let target_detections: List<_> = targets
            .iter()
            .map(|target| detections.iter().find(|detection| detection.track_key == Some(target.key)))
            .collect_in(arena);
        let mut regions: List<_> = targets
            .iter()
            .zip(&target_detections)
            .map(|(target, &detection)| self.initialise_region(target, detection))
            .collect_in(arena);
        // Nearest first, so that the occlusion mask of each target uses the measured regions of its occluders.
        let mut depth_order: List<_> = (0..targets.len()).collect_in(arena);
        depth_order.sort_unstable_by(|&a, &b| targets[a].depth_m.total_cmp(&targets[b].depth_m));
        let mut localisations = List::with_capacity_in(targets.len(), arena);
        for index in depth_order {
            let (target, region) = (&targets[index], regions[index]);
            let localisation = match target_detections[index] {
                Some(detection) => Some(self.refine_detection(target, detection, region, &regions, scratch)),
                None => self
                    .localise_from_prediction(target, region, &regions, scratch)
                    .or_else(|| self.redetect_target(target, &regions, scratch)),
            };
            if let Some(localisation) = localisation {
                self.get_model_mut(target).measured_grid = Some(localisation.region.grid);
                regions[index] = localisation.region;
                localisations.push(localisation);
            }
        }
        localisations
    }

    /// Records this frame's `detection` in the target's model, and returns the region from which the search starts.
    fn initialise_region(&mut self, target: &PredictedTarget, detection: Option<&AssociatedDetection>) -> TargetRegion {
        let mut region = TargetRegion::from_prediction(self.camera, target);
        if let Some(detection) = detection {
            region.align_to_detection(detection.bounds, self.camera.get_image_bounds());
        }
        let model = self.models.entry(target.key).or_default();
        model.measured_grid = None;
        if !matches!(self.input, DetectionInput::None) {
            model.record_detection(detection.map(|detection| detection.score), self.frame.time_s);
        }
        region.is_unverified = target.initiation.requires_detections() && model.detection_score < MIN_VERIFYING_SCORE;
        region
    }

    /// Moves `detection` to the mean-shift mode, or leaves it unchanged if the target is occluded.
    fn refine_detection(
        &mut self,
        target: &PredictedTarget,
        detection: &AssociatedDetection,
        mut region: TargetRegion,
        regions: &[TargetRegion],
        scratch: &mut Scratch,
    ) -> Localisation {
        let is_from_foreground = matches!(self.input, DetectionInput::FromForeground);
        let sigma = if is_from_foreground { FOREGROUND_SIGMA } else { DETECTOR_SIGMA };
        let body_bounds = region.grid.body_bounds;
        let (mode, patch) = self.search_region(target, &region, [sigma * body_bounds.height; 2], regions, scratch);
        // Only a trained detector or a user's box is evidence of a target that the foreground mask misses.
        self.get_model_mut(target).is_absent_from_foreground = !is_from_foreground && is_absent_from_foreground(patch);
        let mut measurement = *detection;
        if !OCCLUSION_THRESHOLDS.rejects_mode(&mode) {
            let shifted_bounds = region.apply_mode_offset(detection.bounds, &mode);
            measurement.bounds =
                restore_truncated_edges(shifted_bounds, detection.bounds, self.camera.get_image_bounds());
            region.grid.body_bounds = region.apply_mode_offset(body_bounds, &mode);
        }
        Localisation { measurement, region, redetected_label: None }
    }

    fn localise_from_prediction(
        &mut self,
        target: &PredictedTarget,
        region: TargetRegion,
        regions: &[TargetRegion],
        scratch: &mut Scratch,
    ) -> Option<Localisation> {
        let is_within_timeout = |missed_since_s| self.frame.time_s - missed_since_s <= MISSED_DETECTION_TIMEOUT_S;
        let thresholds = if !region.is_unverified {
            OCCLUSION_THRESHOLDS
        } else if target.is_confirmed && self.models[&target.key].missed_since_s.is_none_or(is_within_timeout) {
            UNVERIFIED_THRESHOLDS
        } else {
            return None;
        };
        let sigma_px = target.sigma_px.map(|sigma| sigma.hypot(PREDICTION_SIGMA * region.grid.body_bounds.height));
        let (mode, patch) = self.search_region(target, &region, sigma_px, regions, scratch);
        if !is_absent_from_foreground(patch) {
            self.get_model_mut(target).is_absent_from_foreground = false;
        }
        if thresholds.rejects_mode(&mode) {
            return None;
        }
        self.build_localisation(region, &mode, f64::from((mode.confidence / FULL_SCORE_CONFIDENCE).min(1.0)))
    }

    /// Searches the nearby foreground for a lost target that no detector will find again.
    fn redetect_target(
        &mut self,
        target: &PredictedTarget,
        regions: &[TargetRegion],
        scratch: &mut Scratch,
    ) -> Option<Localisation> {
        if !target.initiation.is_redetection_due(target.time_since_update_s) {
            return None;
        }
        let candidate = find_redetection_candidate(self.camera, self.frame.foreground, target, regions)?;
        let region = TargetRegion { is_unverified: true, ..TargetRegion::from_prediction(self.camera, &candidate) };
        let sigma_px = [REDETECTION_SIGMA * region.grid.body_bounds.height; 2];
        let (mode, _) = self.search_region(target, &region, sigma_px, regions, scratch);
        if REDETECTION_THRESHOLDS.rejects_mode(&mode) {
            return None;
        }
        let localisation = self.build_localisation(TargetRegion { is_unverified: false, ..region }, &mode, 1.0)?;
        Some(Localisation { redetected_label: Some(target.get_label()), ..localisation })
    }

    /// Runs mean shift around `region`, under a Gaussian prior with standard deviations `sigma_px` in x and y. Returns
    /// the mode and the patch that was searched.
    fn search_region<'s>(
        &mut self,
        target: &PredictedTarget,
        region: &TargetRegion,
        sigma_px: [f64; 2],
        regions: &[TargetRegion],
        scratch: &'s mut Scratch,
    ) -> (MeanShiftMode, &'s FeaturePatch) {
        let patch = region.extract_patch(self.frame, self.camera.get_image_bounds(), regions, &mut scratch.patch);
        // The global model costs ten times the local one, and adds nothing for a trained target with no other nearby.
        let is_ambiguous = !self.models[&target.key].is_trained() || region.iter_overlapping(regions).next().is_some();
        let use_global_model = self.is_global_model_enabled && is_ambiguous && !self.frame.is_overloaded;
        if use_global_model {
            let input = TrainingInput { time_s: self.frame.time_s, region, regions, patch };
            self.trainer.update_global_model(target.id, input, self.models, &mut scratch.training);
        }
        let confidence_maps =
            self.models[&target.key].compute_confidence_maps(patch, use_global_model, &mut scratch.confidence_maps);
        (scratch.search.find_mode(confidence_maps, patch, &region.compute_search_prior(sigma_px)), patch)
    }

    /// Moves `region` to `mode`. Returns `None` if it then lies outside the image.
    fn build_localisation(&self, mut region: TargetRegion, mode: &MeanShiftMode, score: f64) -> Option<Localisation> {
        region.grid.body_bounds = region.apply_mode_offset(region.grid.body_bounds, mode);
        region.presence_weight = 1.0;
        let bounds = region.grid.body_bounds.compute_intersection(&self.camera.get_image_bounds())?;
        let measurement = AssociatedDetection { track_key: Some(region.track_key), bounds, score };
        Some(Localisation { measurement, region, redetected_label: None })
    }

    fn get_model_mut(&mut self, target: &PredictedTarget) -> &mut AppearanceModel {
        self.models.entry(target.key).or_default()
    }
}

/// Tests Σ (1 − occlusion) × (foreground − `MIN_FOREGROUND_FRACTION`) < 0 over the silhouette at the patch's centre.
fn is_absent_from_foreground(patch: &FeaturePatch) -> bool {
    let compute_excess =
        |cell: usize| (1.0 - patch.occlusion_mask[cell]) * (patch.foreground[cell] - MIN_FOREGROUND_FRACTION);
    (0..BAND_COUNT).flat_map(iter_band_cells).map(compute_excess).sum::<f32>() < 0.0
}

/// Returns `shifted` with each edge that `original` has on the image border restored, so that fusion still treats that
/// edge as truncated.
fn restore_truncated_edges(shifted: PixelBox, original: PixelBox, image_bounds: PixelBox) -> PixelBox {
    let get_edges = |bounds: PixelBox| [bounds.left, bounds.top, bounds.get_right(), bounds.get_bottom()];
    let is_truncated = find_truncated_target_edges(original, image_bounds);
    let [left, top, right, bottom] =
        array::from_fn(|edge| get_edges(if is_truncated[edge] { original } else { shifted })[edge]);
    let restored = PixelBox { left, top, width: right - left, height: bottom - top };
    restored.compute_intersection(&image_bounds).unwrap_or(original)
}

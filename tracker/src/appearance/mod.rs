//! Appearance modelling (sections IV-A and IV-F of the paper).
//!
//! [`AppearanceTracker`] holds one appearance model per track and connects three stages:
//!
//! 1. Before fusion, the [`Localiser`] measures each target by mean shift on its model's confidence maps.
//! 2. After fusion, the [`Trainer`] updates the model of each unoccluded target and returns its colour descriptor.
//! 3. The [`Reidentifier`] compares those descriptors with a gallery, and overrides the labels of mislabelled tracks.

mod boosting;
mod context;
mod descriptor;
mod domain_adaptation;
mod features;
mod gallery;
mod geodesic;
mod global_model;
mod grid;
mod local_model;
mod localiser;
mod mean_shift;
mod model;
mod patch;
mod redetection;
mod region;
mod reidentifier;
mod sample_exchange;
mod scratch;
mod trainer;

use crossview_geometry::CameraModel;
use crossview_types::PersonId;

pub(crate) use self::context::FrameContext;
use self::{
    localiser::Localiser,
    model::ModelMap,
    region::TargetRegion,
    reidentifier::Reidentifier,
    scratch::Scratch,
    trainer::{Trainer, select_training_region},
};
use crate::{
    arena::{Arena, CollectIn, List},
    config::TrackerConfig,
    frame::DetectionInput,
    id::Label,
    prediction::{AssociatedDetection, PredictedTarget, TrackKey, find_target},
    report::Samples,
};

#[derive(Debug)]
pub(crate) struct AppearanceTracker {
    camera: CameraModel,
    is_global_model_enabled: bool,
    models: ModelMap,
    trainer: Trainer,
    reidentifier: Reidentifier,
    /// This frame's detections that belong to no predicted target. Fusion may initiate tracks from them, whose models
    /// are then trained on these boxes.
    unassociated_detections: Vec<AssociatedDetection>,
    /// Local to `update_models`; a field only to reuse its allocation.
    training_regions: Vec<TargetRegion>,
    scratch: Box<Scratch>,
}

impl AppearanceTracker {
    pub fn new(camera: &CameraModel, config: &TrackerConfig, seed: u64) -> Self {
        Self {
            camera: camera.clone(),
            is_global_model_enabled: config.global_appearance,
            models: ModelMap::new(),
            trainer: Trainer::new(camera.get_image_bounds(), seed),
            reidentifier: Reidentifier::new(config.remember_s),
            unassociated_detections: Vec::new(),
            training_regions: Vec::new(),
            scratch: Box::default(),
        }
    }

    /// Must be called on every frame, so that descriptors and samples also expire on frames with no image.
    pub fn advance_to(&mut self, time_s: f64) {
        self.reidentifier.advance_to(time_s);
        self.trainer.remove_expired_samples(time_s);
    }

    /// Returns the boxes that this camera reports: the `detections` that belong to none of `targets`, then one
    /// measurement of each target that was localised. `input` is the source of `detections`.
    ///
    /// On a corrupted frame, returns `detections` unchanged.
    pub fn measure_targets<'a>(
        &mut self,
        frame: FrameContext,
        input: DetectionInput,
        targets: &[PredictedTarget],
        detections: &[AssociatedDetection],
        arena: &'a Arena,
    ) -> List<'a, AssociatedDetection> {
        if frame.foreground.is_corrupted() {
            return detections.iter().copied().collect_in(arena);
        }
        let is_unassociated =
            |detection: &&AssociatedDetection| detection.track_key.and_then(|key| find_target(targets, key)).is_none();
        self.unassociated_detections.clear();
        self.unassociated_detections.extend(detections.iter().filter(is_unassociated));

        let mut localiser = Localiser {
            camera: &self.camera,
            frame,
            input,
            is_global_model_enabled: self.is_global_model_enabled,
            models: &mut self.models,
            trainer: &mut self.trainer,
        };
        let localisations = localiser.localise_targets(targets, detections, &mut self.scratch, arena);
        for localisation in &localisations {
            if let Some(label) = localisation.redetected_label {
                self.reidentifier.set_label_override(localisation.region.track_key, label);
            }
        }
        let measurements = localisations.iter().map(|localisation| localisation.measurement);
        self.unassociated_detections.iter().copied().chain(measurements).collect_in(arena)
    }

    /// Trains the models of `targets`, which are the fused estimates, runs re-identification on them, and deletes all
    /// other models. `active_ids` are the ids of the active tracks, including those outside this camera's image.
    pub fn update_models(&mut self, frame: FrameContext, targets: &[PredictedTarget], active_ids: &[PersonId]) {
        self.models.retain(|&key, _| find_target(targets, key).is_some());
        self.reidentifier.synchronise_track_ids(targets, active_ids);
        if frame.foreground.is_corrupted() {
            return;
        }
        let regions = &mut self.training_regions;
        regions.clear();
        regions.extend(targets.iter().map(|target| {
            let model = self.models.entry(target.key).or_default();
            select_training_region(&self.camera, frame.time_s, target, &self.unassociated_detections, model)
        }));
        for (target, region) in targets.iter().zip(regions.iter()) {
            let descriptor =
                self.trainer.update_local_model(frame, region, regions, &mut self.models, &mut self.scratch);
            if let Some(descriptor) = descriptor {
                self.reidentifier.process_observation(target, &descriptor, targets, active_ids);
            }
        }
    }

    /// Returns the training samples of one of `targets` for the neighbours, subject to the rate limits.
    pub fn take_samples_to_share(&mut self, time_s: f64, targets: &[PredictedTarget]) -> Option<Samples> {
        self.trainer.take_samples_to_share(time_s, targets, &mut self.models)
    }

    pub fn receive_samples(&mut self, time_s: f64, camera_number: u16, samples: &Samples) {
        self.trainer.receive_samples(time_s, camera_number, samples);
        self.reidentifier.receive_samples(time_s, camera_number, samples);
    }

    /// Returns the label to report in place of the track's own, if its target was just re-identified.
    pub fn get_reidentified_label(&self, key: TrackKey) -> Option<Label> {
        self.reidentifier.get_label_override(key)
    }
}

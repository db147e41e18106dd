//! Online training of the local and global models: when to train, and on which examples.

use std::ops::Range;

use crossview_geometry::{CameraModel, PixelBox};
use crossview_types::PersonId;
use rand::{Rng, SeedableRng, seq::IndexedRandom};
use rand_pcg::Pcg32;

use super::{
    context::FrameContext,
    descriptor::ColourDescriptor,
    features::FeatureVector,
    global_model::GlobalBandModel,
    grid::{BAND_COUNT, GRID_COLUMNS, iter_band_cells},
    local_model::NegativeSampler,
    model::{AppearanceModel, ModelMap},
    patch::FeaturePatch,
    region::{TargetRegion, iter_other_regions},
    sample_exchange::SampleExchange,
    scratch::{Scratch, TrainingScratch},
};
use crate::{
    prediction::{AssociatedDetection, PredictedTarget},
    report::Samples,
};

/// The minimum interval between updates of a local model: every frame at 7 fps, and every fourth at 25 fps.
/// Appearance changes no faster.
const LOCAL_UPDATE_INTERVAL_S: f64 = 0.13;
/// The same for a trained model on an overloaded node. At a longer interval, the re-identifier would treat each
/// observation as the first after an occlusion.
const OVERLOADED_LOCAL_UPDATE_INTERVAL_S: f64 = 0.3;
/// The same for a global model. Samples that are 3 s old train it as well as new ones.
const GLOBAL_UPDATE_INTERVAL_S: f64 = 3.0;
/// The minimum interval between two transmissions of one target's samples.
const TARGET_SHARING_INTERVAL_S: f64 = 2.0;
/// A trained model is not updated while other boxes cover more than this fraction of the target's box.
const MAX_COVERED_FRACTION: f64 = 0.15;
/// A band is trained only if at least this fraction of its cells are positives.
const MIN_POSITIVE_FRACTION: f32 = 0.25;
/// A measured box is used for training only if it has at least this IoU with the fused estimate.
const MIN_FUSED_IOU: f64 = 0.5;
/// The number of nearest targets in the image that supply hard negatives, being the likeliest to be confused with it.
const MAX_DISTRACTORS: usize = 3;
const HARD_NEGATIVES_PER_DISTRACTOR: usize = 8;
/// The colour descriptor uses only the central columns of the body, which contain no background.
const DESCRIPTOR_COLUMNS: Range<usize> = GRID_COLUMNS / 2 - 3..GRID_COLUMNS / 2 + 3;

/// One target in one frame.
#[derive(Clone, Copy, Debug)]
pub struct TrainingInput<'a> {
    pub time_s: f64,
    pub region: &'a TargetRegion,
    /// The regions of all targets.
    pub regions: &'a [TargetRegion],
    /// The patch of `region`.
    pub patch: &'a FeaturePatch,
}

#[derive(Debug)]
pub struct Trainer {
    image_bounds: PixelBox,
    exchange: SampleExchange,
    rng: Pcg32,
}

impl Trainer {
    pub fn new(image_bounds: PixelBox, seed: u64) -> Self {
        Self { image_bounds, exchange: SampleExchange::default(), rng: Pcg32::seed_from_u64(seed) }
    }

    /// Trains the local model of the target in `region`, if this camera measured it and an update is due. `regions`
    /// are those of all targets.
    ///
    /// Returns the target's colour descriptor if the model was trained and the target is unoccluded.
    pub fn update_local_model(
        &mut self,
        frame: FrameContext,
        region: &TargetRegion,
        regions: &[TargetRegion],
        models: &mut ModelMap,
        scratch: &mut Scratch,
    ) -> Option<ColourDescriptor> {
        let model = &models[&region.track_key];
        let covered_fractions = region
            .iter_overlapping(regions)
            .map(|other| region.grid.body_bounds.compute_fraction_inside(&other.grid.body_bounds));
        let is_unoccluded = covered_fractions.sum::<f64>() <= MAX_COVERED_FRACTION;
        let interval_s = if frame.is_overloaded && model.is_trained() {
            OVERLOADED_LOCAL_UPDATE_INTERVAL_S
        } else {
            LOCAL_UPDATE_INTERVAL_S
        };
        let should_train = model.measured_grid.is_some()
            && frame.time_s - model.local_trained_s >= interval_s
            && (is_unoccluded || !model.is_trained());
        if !should_train {
            return None;
        }
        let patch = region.extract_patch(frame, self.image_bounds, regions, &mut scratch.patch);
        let input = TrainingInput { time_s: frame.time_s, region, regions, patch };
        let descriptor = self.train_local_bands(input, models, &mut scratch.training);
        is_unoccluded.then_some(descriptor)
    }

    /// Trains each band that has enough positive cells in `patch`, and returns the descriptor of those bands.
    fn train_local_bands(
        &mut self,
        TrainingInput { time_s, region, regions, patch }: TrainingInput,
        models: &mut ModelMap,
        scratch: &mut TrainingScratch,
    ) -> ColourDescriptor {
        let distractors = find_distractors(region, regions, &mut scratch.distractors);
        let mut descriptor = ColourDescriptor::default();
        for band in 0..BAND_COUNT {
            let hard_negatives =
                sample_hard_negatives(band, distractors, models, &mut self.rng, &mut scratch.hard_negatives);
            let model = models.entry(region.track_key).or_default();
            let positive_cells = find_positive_cells(band, patch, model, &mut scratch.positive_cells);
            if positive_cells.len() as f32 >= MIN_POSITIVE_FRACTION * iter_band_cells(band).count() as f32 {
                let sampler = NegativeSampler { band, features: &patch.features, hard_negatives };
                model.local_model.bands[band].update_ensemble(&patch.features, positive_cells, sampler, &mut self.rng);
                model.local_trained_s = time_s;
                let central_cells =
                    positive_cells.iter().filter(|&&cell| DESCRIPTOR_COLUMNS.contains(&(cell % GRID_COLUMNS)));
                descriptor.set_band(band, central_cells.map(|&cell| patch.features.get_colour(cell)));
            }
        }
        descriptor
    }

    /// Retrains the global model of the target in `region` and `patch`, if an update is due and a neighbour has sent
    /// samples of `id` since the last one.
    pub fn update_global_model(
        &mut self,
        id: PersonId,
        TrainingInput { time_s, region, regions, patch }: TrainingInput,
        models: &mut ModelMap,
        scratch: &mut TrainingScratch,
    ) {
        let trained_s = models[&region.track_key].global_trained_s;
        if time_s - trained_s < GLOBAL_UPDATE_INTERVAL_S {
            return;
        }
        let Some((transform, samples)) = self.exchange.get_samples_since(id, trained_s, time_s) else { return };
        let distractors = find_distractors(region, regions, &mut scratch.distractors);
        for band in 0..BAND_COUNT {
            let hard_negatives =
                sample_hard_negatives(band, distractors, models, &mut self.rng, &mut scratch.hard_negatives);
            let sampler = NegativeSampler { band, features: &patch.features, hard_negatives };
            let model = models.entry(region.track_key).or_default();
            let local_band = &model.local_model.bands[band];
            model.global_bands[band] =
                GlobalBandModel::train_ensemble(band, samples, transform, local_band, sampler, &mut self.rng);
            model.global_trained_s = time_s;
        }
    }

    /// Draws samples of the least recently shared confirmed target that was trained since, subject to the rate limits.
    pub fn take_samples_to_share(
        &mut self,
        time_s: f64,
        targets: &[PredictedTarget],
        models: &mut ModelMap,
    ) -> Option<Samples> {
        if !self.exchange.is_sharing_allowed(time_s) {
            return None;
        }
        let candidates = targets.iter().filter(|target| target.is_confirmed).filter_map(|target| {
            let model = models.get(&target.key)?;
            let has_new_examples = model.is_trained() && model.local_trained_s > model.last_shared_s;
            let is_due = time_s - model.last_shared_s >= TARGET_SHARING_INTERVAL_S;
            (has_new_examples && is_due).then_some((model.last_shared_s, target))
        });
        let (_, target) = candidates.min_by(|a, b| a.0.total_cmp(&b.0))?;
        let model = models.get_mut(&target.key)?;
        model.last_shared_s = time_s;
        Some(self.exchange.draw_samples_to_share(time_s, target.id, &model.local_model, &mut self.rng))
    }

    pub fn receive_samples(&mut self, time_s: f64, camera_number: u16, samples: &Samples) {
        self.exchange.receive_samples(time_s, camera_number, samples);
    }

    pub fn remove_expired_samples(&mut self, time_s: f64) {
        self.exchange.remove_expired(time_s);
    }
}

/// Returns the region at the first of these that agrees with the fused estimate `target`: this camera's measurement of
/// it, or one of `unassociated_detections`. That becomes `model.measured_grid`. If none agrees, returns the region of
/// the estimate itself and clears `model.measured_grid`, so that the target only occludes others and is not trained.
pub fn select_training_region(
    camera: &CameraModel,
    time_s: f64,
    target: &PredictedTarget,
    unassociated_detections: &[AssociatedDetection],
    model: &mut AppearanceModel,
) -> TargetRegion {
    let (mut region, image_bounds) = (TargetRegion::from_prediction(camera, target), camera.get_image_bounds());
    let clip_to_image = |bounds: &PixelBox| bounds.compute_intersection(&image_bounds).unwrap_or_default();
    let matches_estimate =
        |bounds: &PixelBox| clip_to_image(bounds).compute_iou(&clip_to_image(&target.bounds)) >= MIN_FUSED_IOU;
    model.measured_grid.take_if(|grid| !matches_estimate(&grid.body_bounds));
    if let Some(grid) = model.measured_grid {
        region.grid = grid;
    } else if let Some(detection) = unassociated_detections.iter().find(|detection| matches_estimate(&detection.bounds))
    {
        region.align_to_detection(detection.bounds, image_bounds);
        model.record_detection(Some(detection.score), time_s);
        model.measured_grid = Some(region.grid);
    }
    region
}

/// Returns up to `MAX_DISTRACTORS` other regions that are nearest to `region` in the image.
fn find_distractors<'a>(
    region: &TargetRegion,
    regions: &[TargetRegion],
    buffer: &'a mut Vec<TargetRegion>,
) -> &'a [TargetRegion] {
    let compute_distance = |other: &TargetRegion| {
        let (centre, other_centre) = (region.grid.body_bounds.get_centre(), other.grid.body_bounds.get_centre());
        (centre.x - other_centre.x).hypot(centre.y - other_centre.y)
    };
    buffer.clear();
    buffer.extend(iter_other_regions(regions, region.track_key));
    if buffer.len() > MAX_DISTRACTORS {
        buffer.select_nth_unstable_by(MAX_DISTRACTORS, |a, b| compute_distance(a).total_cmp(&compute_distance(b)));
        buffer.truncate(MAX_DISTRACTORS);
    }
    buffer
}

/// Draws, with replacement, from the positives that each distractor's local model holds for `band`.
fn sample_hard_negatives<'a>(
    band: usize,
    distractors: &[TargetRegion],
    models: &ModelMap,
    rng: &mut impl Rng,
    buffer: &'a mut Vec<FeatureVector>,
) -> &'a [FeatureVector] {
    buffer.clear();
    for distractor in distractors {
        let band_model = &models[&distractor.track_key].local_model.bands[band];
        if band_model.is_trained() {
            buffer.extend((0..HARD_NEGATIVES_PER_DISTRACTOR).filter_map(|_| band_model.positives.choose(rng)));
        }
    }
    buffer
}

/// Returns the silhouette cells of `band` that are foreground and that no other target's silhouette covers.
fn find_positive_cells<'a>(
    band: usize,
    patch: &FeaturePatch,
    model: &AppearanceModel,
    buffer: &'a mut Vec<usize>,
) -> &'a [usize] {
    let is_positive = |&cell: &usize| {
        (model.is_absent_from_foreground || patch.foreground[cell] > 0.5)
            && patch.occlusion_mask[cell].max(patch.farther_target_mask[cell]) < 0.5
    };
    buffer.clear();
    buffer.extend(iter_band_cells(band).filter(is_positive));
    buffer
}

//! Re-identification: restores the id of a person who returns, and corrects id switches between two tracks.
//!
//! It only overrides the labels of this camera's measurements. Id consensus then changes the tracks' ids.

use std::{collections::BTreeMap, mem};

use crossview_types::PersonId;

use super::{descriptor::ColourDescriptor, gallery::Gallery};
use crate::{
    id::Label,
    prediction::{PredictedTarget, TrackKey, find_target},
    report::Samples,
};

/// The maximum observation count of a track's query descriptor, which is a running mean.
const MAX_QUERY_OBSERVATIONS: f32 = 6.0;
/// After this long with no unoccluded observation, the track may have switched targets, so its query is reset.
const QUERY_TIMEOUT_S: f64 = 0.45;
/// The lower bound on that timeout, in frame intervals. At a low frame rate, only a skipped frame resets a query.
const MIN_QUERY_TIMEOUT_FRAMES: f64 = 1.5;
/// The observation counts from which a query is matched, and from which observations enter the gallery. The second is
/// larger so that an id is checked before its descriptor is updated.
const MIN_OBSERVATIONS_TO_MATCH: f32 = 2.0;
const MIN_OBSERVATIONS_TO_STORE: f32 = 5.0;
/// An id can be replaced until this camera has this many observations of it, or it reaches this age.
const MAX_PROVISIONAL_OBSERVATIONS: f32 = 20.0;
const MAX_PROVISIONAL_AGE_S: f64 = 20.0;
/// The maximum distance of a match, in within-person standard deviations. It is larger for a new track, which has few
/// observations, all at the image border.
const MAX_MATCH_DISTANCE: f32 = 0.78;
const MAX_NEW_TRACK_MATCH_DISTANCE: f32 = 0.95;
const MAX_NEW_TRACK_AGE_S: f64 = 1.2;
/// Two tracks are tested for an id switch if both queries were reset this recently and the targets are this close.
const ID_SWITCH_WINDOW_S: f64 = 3.0;
const MAX_ID_SWITCH_SEPARATION_M: f64 = 6.0;
/// They have switched if each query's distance to the other id is below this fraction of its distance to its own id.
const MAX_ID_SWITCH_DISTANCE_RATIO: f32 = 0.85;
const MIN_ID_SWITCH_OBSERVATIONS: f32 = 3.0;
/// How long a label override is reported to the neighbours.
const LABEL_OVERRIDE_TTL_S: f64 = 1.0;
/// The lower bound on that time, in frame intervals, so that an override reaches the next report at any frame rate.
const MIN_LABEL_OVERRIDE_TTL_FRAMES: f64 = 2.0;

/// A track's mean descriptor since its last occlusion.
#[derive(Debug)]
struct TrackQuery {
    descriptor: ColourDescriptor,
    started_s: f64,
    updated_s: f64,
    label: Label,
}

#[derive(Debug)]
pub struct Reidentifier {
    gallery: Gallery,
    queries: BTreeMap<TrackKey, TrackQuery>,
    /// Each track's re-identified label, and the time at which it was set.
    label_overrides: BTreeMap<TrackKey, (Label, f64)>,
    now_s: f64,
    frame_interval_s: f64,
}

impl Reidentifier {
    pub fn new(gallery_ttl_s: f64) -> Self {
        Self {
            gallery: Gallery::new(gallery_ttl_s),
            queries: BTreeMap::new(),
            label_overrides: BTreeMap::new(),
            now_s: 0.0,
            frame_interval_s: 0.0,
        }
    }

    pub fn advance_to(&mut self, time_s: f64) {
        self.frame_interval_s = time_s - mem::replace(&mut self.now_s, time_s);
        self.label_overrides.retain(|_, (_, set_s)| {
            time_s - *set_s <= LABEL_OVERRIDE_TTL_S.max(MIN_LABEL_OVERRIDE_TTL_FRAMES * self.frame_interval_s)
        });
        self.gallery.remove_expired(time_s);
    }

    pub fn receive_samples(&mut self, time_s: f64, camera_number: u16, samples: &Samples) {
        self.gallery.receive_samples(time_s, camera_number, samples);
    }

    pub fn get_label_override(&self, key: TrackKey) -> Option<Label> {
        self.label_overrides.get(&key).map(|&(label, _)| label)
    }

    /// Removes the queries of deleted tracks, and the gallery entry of any id that a track held briefly before it was
    /// re-identified. That entry would duplicate the person's, and make every later match fail the ratio test.
    pub fn synchronise_track_ids(&mut self, targets: &[PredictedTarget], active_ids: &[PersonId]) {
        for target in targets.iter().filter(|target| target.initiation.is_label_override_reported_once()) {
            if self.label_overrides.remove(&target.key).is_some() {
                self.queries.remove(&target.key);
            }
        }
        self.queries.retain(|&key, query| {
            let Some(target) = find_target(targets, key) else { return false };
            let old_label = mem::replace(&mut query.label, target.get_label());
            if old_label.id != target.id
                && self.now_s - old_label.allocated_s < MAX_PROVISIONAL_AGE_S
                && !active_ids.contains(&old_label.id)
            {
                self.gallery.remove_entry(old_label.id);
            }
            true
        });
    }

    /// Processes an unoccluded `observation` of `target`, which is one of `targets`. `active_ids` are the ids of the
    /// active tracks, including those outside this camera's image.
    pub fn process_observation(
        &mut self,
        target: &PredictedTarget,
        observation: &ColourDescriptor,
        targets: &[PredictedTarget],
        active_ids: &[PersonId],
    ) {
        let descriptor = self.update_query(target, observation);
        if self.get_label_override(target.key).is_some() {
            return;
        }
        let is_provisional = !target.initiation.has_fixed_id()
            && self.now_s - target.allocated_s < MAX_PROVISIONAL_AGE_S
            && self.gallery.get_observation_count(target.id) < MAX_PROVISIONAL_OBSERVATIONS;
        let max_distance = if self.now_s - target.allocated_s < MAX_NEW_TRACK_AGE_S {
            MAX_NEW_TRACK_MATCH_DISTANCE
        } else {
            MAX_MATCH_DISTANCE
        };
        if is_provisional
            && descriptor.get_observation_count() >= MIN_OBSERVATIONS_TO_MATCH
            && let Some(label) = self
                .gallery
                .find_unique_match(&descriptor, max_distance, |id| id != target.id && !active_ids.contains(&id))
        {
            self.set_label_override(target.key, label);
        } else if let Some(other) = targets.iter().find(|other| self.is_id_switch(target, other)) {
            self.set_label_override(target.key, other.get_label());
            self.set_label_override(other.key, target.get_label());
        } else if target.is_confirmed && descriptor.get_observation_count() >= MIN_OBSERVATIONS_TO_STORE {
            self.gallery.add_observation(self.now_s, target.id, observation);
        }
    }

    fn update_query(&mut self, target: &PredictedTarget, observation: &ColourDescriptor) -> ColourDescriptor {
        let (now_s, descriptor) = (self.now_s, ColourDescriptor::default());
        let new_query = TrackQuery { descriptor, started_s: now_s, updated_s: now_s, label: target.get_label() };
        let query = self.queries.entry(target.key).or_insert(new_query);
        if now_s - query.updated_s > QUERY_TIMEOUT_S.max(MIN_QUERY_TIMEOUT_FRAMES * self.frame_interval_s) {
            (query.descriptor, query.started_s) = (descriptor, now_s);
        }
        query.updated_s = now_s;
        query.descriptor.update_running_mean(observation, MAX_QUERY_OBSERVATIONS);
        query.descriptor
    }

    /// Whether both targets were recently occluded, and each now matches the other's id better than its own.
    fn is_id_switch(&self, target: &PredictedTarget, other: &PredictedTarget) -> bool {
        let matches_other_id = |target: &PredictedTarget, other: &PredictedTarget| {
            self.queries.get(&target.key).is_some_and(|TrackQuery { descriptor, started_s, .. }| {
                let [compute_own_distance, compute_other_distance] =
                    [target.id, other.id].map(|id| move || self.gallery.compute_distance(descriptor, id));
                self.now_s - started_s < ID_SWITCH_WINDOW_S
                    && descriptor.get_observation_count() >= MIN_ID_SWITCH_OBSERVATIONS
                    && self.get_label_override(target.key).is_none()
                    && compute_own_distance().is_finite()
                    && compute_other_distance() < MAX_ID_SWITCH_DISTANCE_RATIO * compute_own_distance()
            })
        };
        target.key != other.key
            && target.position.compute_distance(other.position) < MAX_ID_SWITCH_SEPARATION_M
            && matches_other_id(target, other)
            && matches_other_id(other, target)
    }

    pub fn set_label_override(&mut self, key: TrackKey, label: Label) {
        self.label_overrides.insert(key, (label, self.now_s));
    }
}

#[cfg(test)]
mod tests {
    use crossview_geometry::{GroundPoint, PixelBox};

    use super::{super::grid::BAND_COUNT, *};
    use crate::initiation_rules::Initiation;

    const RED: [f32; 4] = [90.0, 100.0, 200.0, 140.0];
    const BLUE: [f32; 4] = [190.0, 110.0, 90.0, 110.0];

    /// Observes two targets for 3 s, occludes them for 1 s, then observes them in `final_colours`.
    fn get_overrides_after_occlusion(final_colours: [[f32; 4]; 2]) -> [Option<PersonId>; 2] {
        let targets = [1, 2].map(|number| PredictedTarget {
            key: TrackKey(number),
            id: PersonId(number),
            allocated_s: 0.0,
            bounds: PixelBox::default(),
            sigma_px: [1.0; 2],
            position: GroundPoint { x: number as f64, y: 0.0 },
            depth_m: 10.0,
            visibility: 1.0,
            is_confirmed: true,
            initiation: Initiation::Automatic,
            time_since_update_s: 0.0,
        });
        let mut reidentifier = Reidentifier::new(300.0);
        for frame in 0..33 {
            reidentifier.advance_to(f64::from(frame) / 7.0);
            let colours = if frame < 21 { [RED, BLUE] } else { final_colours };
            for (target, colour) in targets.iter().zip(colours).filter(|_| !(21..28).contains(&frame)) {
                let mut observation = ColourDescriptor::default();
                (0..BAND_COUNT).for_each(|band| observation.set_band(band, [colour; 20].into_iter()));
                reidentifier.process_observation(target, &observation, &targets, &targets.map(|target| target.id));
            }
        }
        targets.map(|target| reidentifier.get_label_override(target.key).map(|label| label.id))
    }

    #[test]
    fn id_switch_during_occlusion_is_corrected() {
        assert_eq!(get_overrides_after_occlusion([BLUE, RED]), [Some(PersonId(2)), Some(PersonId(1))]);
    }

    #[test]
    fn ids_are_kept_unless_both_descriptors_switch() {
        assert_eq!(get_overrides_after_occlusion([RED, BLUE]), [None, None]);
        assert_eq!(get_overrides_after_occlusion([BLUE, BLUE]), [None, None]);
    }
}

//! The re-identification gallery: the colour descriptor of each id that this camera or a neighbour observed recently.

use std::{array, collections::BTreeMap};

use crossview_types::PersonId;

use super::{
    descriptor::{ColourDescriptor, DescriptorVector, MahalanobisMetric},
    features::COLOUR_FEATURES,
    grid::BAND_COUNT,
};
use crate::{id::Label, report::Samples};

/// The maximum number of ids, which bounds the memory and the cost of a match.
const MAX_ENTRIES: usize = 1_000;
/// Ratio test: the best distance must be below this fraction of the second best. A wrong id is worse than a new one.
const MAX_DISTANCE_RATIO: f32 = 0.8;
/// The lower bound on the best distance in the ratio test. Smaller distances are dominated by noise.
const DISTANCE_NOISE_FLOOR: f32 = 0.45;
/// The maximum observation counts of the running means: about 30 s of this camera's, and about 60 s of a neighbour's.
const MAX_OWN_OBSERVATIONS: f32 = 200.0;
const MAX_NEIGHBOUR_OBSERVATIONS: f32 = 20.0;
/// The number of people per camera at which the difference of two cameras' mean descriptors has weight 0.5.
const PRIOR_PERSON_COUNT: f32 = 12.0;
/// The same for the mean difference over people whom both cameras observed. One pair is mostly individual variation.
const PRIOR_PAIR_COUNT: f32 = 3.0;

#[derive(Debug)]
struct GalleryEntry {
    first_seen_s: f64,
    last_seen_s: f64,
    own_descriptor: ColourDescriptor,
    /// Keyed by camera number.
    neighbour_descriptors: BTreeMap<u16, ColourDescriptor>,
}

#[derive(Debug)]
pub struct Gallery {
    ttl_s: f64,
    entries: BTreeMap<PersonId, GalleryEntry>,
    metric: Box<MahalanobisMetric>,
}

impl Gallery {
    pub fn new(ttl_s: f64) -> Self {
        Self { ttl_s, entries: BTreeMap::new(), metric: Box::default() }
    }

    pub fn remove_expired(&mut self, time_s: f64) {
        self.entries.retain(|_, entry| time_s - entry.last_seen_s < self.ttl_s);
    }

    pub fn remove_entry(&mut self, id: PersonId) {
        self.entries.remove(&id);
    }

    /// Adds an observation from this camera.
    pub fn add_observation(&mut self, time_s: f64, id: PersonId, observation: &ColourDescriptor) {
        if let Some(entry) = self.entries.get(&id).filter(|entry| entry.own_descriptor.get_observation_count() > 0.0) {
            self.metric.update_covariance(observation, &entry.own_descriptor);
        }
        self.touch_entry(time_s, id).own_descriptor.update_running_mean(observation, MAX_OWN_OBSERVATIONS);
    }

    pub fn receive_samples(&mut self, time_s: f64, camera_number: u16, samples: &Samples) {
        let mut observation = ColourDescriptor::default();
        for band in 0..BAND_COUNT {
            let rows = samples.rows.iter().filter(|row| row.is_positive && usize::from(row.band) == band);
            observation.set_band(
                band,
                rows.map(|row| array::from_fn(|channel| row.features[COLOUR_FEATURES][channel].into())),
            );
        }
        self.touch_entry(time_s, samples.id)
            .neighbour_descriptors
            .entry(camera_number)
            .or_default()
            .update_running_mean(&observation, MAX_NEIGHBOUR_OBSERVATIONS);
    }

    pub fn get_label(&self, id: PersonId) -> Option<Label> {
        self.entries.get(&id).map(|entry| Label { id, allocated_s: entry.first_seen_s })
    }

    /// The number of this camera's observations of `id`.
    pub fn get_observation_count(&self, id: PersonId) -> f32 {
        self.entries.get(&id).map_or(0.0, |entry| entry.own_descriptor.get_observation_count())
    }

    /// The distance from `query` to this camera's descriptor of `id`, or infinity if it has none.
    pub fn compute_distance(&self, query: &ColourDescriptor, id: PersonId) -> f32 {
        self.entries.get(&id).map_or(f32::INFINITY, |entry| self.metric.compute_distance(query, &entry.own_descriptor))
    }

    /// Returns the nearest candidate to `query`, if it is within `max_distance` and passes the ratio test.
    pub fn find_unique_match(
        &self,
        query: &ColourDescriptor,
        max_distance: f32,
        is_candidate: impl Fn(PersonId) -> bool,
    ) -> Option<Label> {
        let mut offsets = BTreeMap::new();
        let (mut best, mut second_distance) = ((f32::INFINITY, None), f32::INFINITY);
        for (&id, entry) in self.entries.iter().filter(|(id, _)| is_candidate(**id)) {
            let own_distance = Some(self.metric.compute_distance(query, &entry.own_descriptor))
                .filter(|distance| distance.is_finite());
            let neighbour_distances = entry.neighbour_descriptors.iter().map(|(&camera_number, descriptor)| {
                let offset = offsets.entry(camera_number).or_insert_with(|| self.estimate_colour_offset(camera_number));
                self.metric.compute_distance(query, &descriptor.apply_offset(offset))
            });
            let distance = own_distance.unwrap_or_else(|| neighbour_distances.fold(f32::INFINITY, f32::min));
            second_distance = second_distance.min(distance.max(best.0));
            if distance < best.0 {
                best = (distance, Some(id));
            }
        }
        self.get_label(best.1.filter(|_| {
            best.0 < max_distance && best.0.max(DISTANCE_NOISE_FLOOR) < MAX_DISTANCE_RATIO * second_distance
        })?)
    }

    /// Estimates the offset from a neighbour's descriptors to this camera's. People whom both cameras observed measure
    /// it directly. Disjoint views have none at first, so the prior assumes equal mean clothing colours in both.
    fn estimate_colour_offset(&self, camera_number: u16) -> DescriptorVector {
        let (mut own_mean, mut neighbour_mean) = (ColourDescriptor::default(), ColourDescriptor::default());
        let (mut difference_sum, mut pair_count) = (DescriptorVector::zeros(), 0.0);
        for entry in self.entries.values() {
            own_mean.update_running_mean(&entry.own_descriptor, f32::INFINITY);
            let Some(descriptor) = entry.neighbour_descriptors.get(&camera_number) else { continue };
            neighbour_mean.update_running_mean(descriptor, f32::INFINITY);
            difference_sum += entry.own_descriptor.compute_difference(descriptor);
            pair_count += entry.own_descriptor.get_observation_count().min(1.0);
        }
        // One person is discounted, since the first one observed here may be the query itself.
        let person_count =
            (own_mean.get_observation_count().min(neighbour_mean.get_observation_count()) - 1.0).max(0.0);
        (difference_sum
            + own_mean.compute_difference(&neighbour_mean) * PRIOR_PAIR_COUNT * person_count
                / (person_count + PRIOR_PERSON_COUNT))
            / (pair_count + PRIOR_PAIR_COUNT)
    }

    /// Returns the entry of `id` with `last_seen_s` = `time_s`. A full gallery evicts its least recently seen entry.
    fn touch_entry(&mut self, time_s: f64, id: PersonId) -> &mut GalleryEntry {
        if self.entries.len() >= MAX_ENTRIES && !self.entries.contains_key(&id) {
            let least_recent = self.entries.iter().min_by(|a, b| a.1.last_seen_s.total_cmp(&b.1.last_seen_s));
            least_recent.map(|(&id, _)| id).inspect(|&id| self.remove_entry(id));
        }
        let create_entry = || GalleryEntry {
            first_seen_s: time_s,
            last_seen_s: time_s,
            own_descriptor: ColourDescriptor::default(),
            neighbour_descriptors: BTreeMap::new(),
        };
        let entry = self.entries.entry(id).or_insert_with(create_entry);
        entry.last_seen_s = time_s;
        entry
    }
}

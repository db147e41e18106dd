//! The training samples that are sent to and received from the neighbours, and the domain statistics of each camera.

use std::{array, collections::BTreeMap};

use crossview_types::PersonId;
use rand::{
    Rng,
    seq::{IndexedRandom, SliceRandom},
};

use super::{
    domain_adaptation::{DomainStatistics, DomainTransform},
    features::{FeatureVector, GLOBAL_FEATURES},
    local_model::LocalModel,
};
use crate::report::{Sample, Samples};

/// The sample counts sent per band. Most are positives, since the neighbours have their own negatives.
const POSITIVES_PER_BAND: usize = 12;
const NEGATIVES_PER_BAND: usize = 3;
/// The minimum interval between transmissions. One target's 60 samples are 21 kbit, so a camera sends under 40 kbit/s
/// for any number of targets.
const SHARING_INTERVAL_S: f64 = 0.55;
const RECEIVED_SAMPLES_TTL_S: f64 = 30.0;
/// The maximum number of ids whose samples are held. Samples of further ids only update the domain statistics.
const MAX_RECEIVED_IDS: usize = 1_000;
/// A neighbour's transform is recomputed after min(time since its first samples, this interval). Colours drift slowly,
/// so established statistics seldom need it.
const MAX_TRANSFORM_TTL_S: f64 = 20.0;

#[derive(Debug, Default)]
struct NeighbourDomain {
    domain: DomainStatistics,
    first_received_s: f64,
    transform: Option<DomainTransform>,
    transform_expiry_s: Option<f64>,
}

/// The latest samples of one id, from any neighbour.
#[derive(Debug)]
struct ReceivedSamples {
    camera_number: u16,
    time_s: f64,
    rows: Vec<Sample>,
}

#[derive(Debug, Default)]
pub struct SampleExchange {
    /// The statistics of the samples that this camera has sent.
    own_domain: DomainStatistics,
    neighbours: BTreeMap<u16, NeighbourDomain>,
    received: BTreeMap<PersonId, ReceivedSamples>,
    last_shared_s: Option<f64>,
}

impl SampleExchange {
    pub fn remove_expired(&mut self, time_s: f64) {
        self.received.retain(|_, received| time_s - received.time_s < RECEIVED_SAMPLES_TTL_S);
    }

    pub fn is_sharing_allowed(&self, time_s: f64) -> bool {
        self.last_shared_s.is_none_or(|last_s| time_s - last_s >= SHARING_INTERVAL_S)
    }

    pub fn draw_samples_to_share(
        &mut self,
        time_s: f64,
        id: PersonId,
        model: &LocalModel,
        rng: &mut impl Rng,
    ) -> Samples {
        let mut rows = Vec::new();
        for (band, band_model) in (0..).zip(&model.bands).filter(|(_, band_model)| band_model.is_trained()) {
            for (is_positive, examples, count) in
                [(true, &band_model.positives, POSITIVES_PER_BAND), (false, &band_model.negatives, NEGATIVES_PER_BAND)]
            {
                let get_features =
                    |example: &FeatureVector| array::from_fn(|feature| example[GLOBAL_FEATURES.start + feature]);
                rows.extend(examples.sample(rng, count).map(|example| Sample {
                    is_positive,
                    band,
                    features: get_features(example),
                }));
            }
        }
        rows.shuffle(rng);
        self.own_domain.add_samples(&rows);
        self.last_shared_s = Some(time_s);
        Samples { id, rows }
    }

    pub fn receive_samples(&mut self, time_s: f64, camera_number: u16, samples: &Samples) {
        let create_neighbour = || NeighbourDomain { first_received_s: time_s, ..NeighbourDomain::default() };
        self.neighbours.entry(camera_number).or_insert_with(create_neighbour).domain.add_samples(&samples.rows);
        if self.received.len() < MAX_RECEIVED_IDS || self.received.contains_key(&samples.id) {
            self.received.insert(samples.id, ReceivedSamples { camera_number, time_s, rows: samples.rows.clone() });
        }
    }

    /// Returns the domain transform of the neighbour that last sent samples of `id`, and those samples, if they arrived
    /// after `since_s`. Recomputes the transform if it has expired at `time_s`.
    pub fn get_samples_since(
        &mut self,
        id: PersonId,
        since_s: f64,
        time_s: f64,
    ) -> Option<(&DomainTransform, &[Sample])> {
        let received = self.received.get(&id).filter(|received| received.time_s > since_s)?;
        let neighbour = self.neighbours.get_mut(&received.camera_number)?;
        if neighbour.transform.is_none()
            || neighbour.transform_expiry_s.is_none_or(|transform_expiry_s| time_s >= transform_expiry_s)
        {
            neighbour.transform = DomainTransform::from_domains(&self.own_domain, &neighbour.domain);
            neighbour.transform_expiry_s =
                Some(time_s + (time_s - neighbour.first_received_s).min(MAX_TRANSFORM_TTL_S));
        }
        Some((neighbour.transform.as_ref()?, &received.rows))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn full_exchange_updates_a_held_id_and_ignores_a_new_id() {
        let mut exchange = SampleExchange::default();
        for time_s in [1.0, 2.0] {
            for id in 0..=MAX_RECEIVED_IDS as u64 {
                exchange.receive_samples(time_s, 2, &Samples { id: PersonId(id), rows: Vec::new() });
            }
        }
        assert_eq!(exchange.received.len(), MAX_RECEIVED_IDS);
        assert!(exchange.received.values().all(|received| received.time_s == 2.0));
    }
}

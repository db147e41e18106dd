//! A metric of id consensus: how often the neighbours' labels match this node's ids.

use crate::{associate::hypothesis::Hypothesis, sensor::scan::PreparedScan, track::state::Track};

/// Counts the neighbours' boxes that were associated with confirmed tracks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct IdAgreement {
    /// The boxes that had this node's id for their track.
    pub agreed_count: u64,
    pub compared_count: u64,
}

impl IdAgreement {
    /// The track indices of `hypotheses` refer to `tracks`.
    pub(crate) fn count_labels(
        &mut self,
        tracks: &[Track],
        hypotheses: &[Hypothesis],
        scans: &[PreparedScan],
        own_camera_number: u16,
    ) {
        let is_confirmed =
            |hypothesis: &&Hypothesis| hypothesis.track_index.is_some_and(|index| tracks[index].is_confirmed());
        for hypothesis in hypotheses.iter().filter(is_confirmed) {
            for (scan, association) in scans.iter().zip(&hypothesis.associations) {
                if scan.sensor.camera_number != own_camera_number
                    && let Some(observation) = scan.get_observation(association)
                {
                    self.compared_count += 1;
                    self.agreed_count += u64::from(hypothesis.id == Some(observation.measurement.id));
                }
            }
        }
    }
}

//! The source of a track's update in one frame, as written to the `sight` column of a camera's CSV file.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The variants are ordered from the strongest evidence to the weakest. Merging ranks estimates in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum UpdateSource {
    /// Updated with a measurement from the node's own camera.
    Seen,
    /// Updated only with measurements from neighbouring cameras.
    #[serde(rename = "neighbour")]
    SeenByNeighbour,
    /// Predicted by the motion model, with no measurement.
    Predicted,
}

impl fmt::Display for UpdateSource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

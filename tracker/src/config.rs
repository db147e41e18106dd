//! The parameters of a tracker and of the cameras whose measurements it fuses.

use crossview_geometry::{CameraModel, Coverage};

/// The site settings that affect tracking, under the keys that they have in the site file.
#[derive(Clone, Debug, PartialEq)]
pub struct TrackerConfig {
    /// Trains cross-view appearance models on the neighbours' training samples.
    pub global_appearance: bool,
    /// Smooths each bounding box with the local (image-plane) Markov chain.
    pub local_filter: bool,
    /// Lets the local chain take proposals from the global chain.
    pub interaction: bool,
    /// Learns the velocity distribution of each floor cell, and applies it to tracks.
    pub scene_prior: bool,
    /// Fuses the neighbours' measurements.
    pub neighbour_measurements: bool,
    /// The length of each Markov chain.
    pub chain_samples: usize,
    /// The deletion timeout of a track that no camera measures.
    pub lost_after_s: f64,
    /// How long a colour descriptor is kept for re-identification. Zero keeps none.
    pub remember_s: f64,
}

/// The tracker's own camera, or a neighbour.
#[derive(Clone, Debug, PartialEq)]
pub struct CameraConfig {
    pub name: String,
    /// The last four decimal digits of the ids that this camera allocates.
    pub number: u16,
    pub model: CameraModel,
    pub coverage: Coverage,
    /// The frame rate that the site file states, if any.
    pub fps: Option<f64>,
    /// False if the camera only follows the people of its `first_boxes` file.
    pub has_detector: bool,
}

//! The interface between the tracks and image processing: predicted targets one way, associated detections the other.

use crossview_geometry::{GroundPoint, PixelBox};
use crossview_types::PersonId;

use crate::{id::Label, initiation_rules::Initiation};

/// Identifies a track within this node from initiation to deletion, whereas id consensus can change its id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct TrackKey(pub u64);

/// A track whose predicted state projects into this camera's image.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PredictedTarget {
    pub key: TrackKey,
    pub id: PersonId,
    /// When the id was allocated.
    pub allocated_s: f64,
    /// The whole body, not clipped to the image.
    pub bounds: PixelBox,
    /// The standard deviation of the box's centre, in x and y.
    pub sigma_px: [f64; 2],
    pub position: GroundPoint,
    pub depth_m: f64,
    /// The fraction of the box that no nearer target occludes.
    pub visibility: f64,
    /// Whether the track's existence probability has reached the confirmation threshold.
    pub is_confirmed: bool,
    pub initiation: Initiation,
    /// The time since any camera last measured the target.
    pub time_since_update_s: f64,
}

impl PredictedTarget {
    pub fn get_label(&self) -> Label {
        Label { id: self.id, allocated_s: self.allocated_s }
    }
}

/// `targets` must be in ascending order of key.
pub(crate) fn find_target(targets: &[PredictedTarget], key: TrackKey) -> Option<&PredictedTarget> {
    targets.binary_search_by_key(&key, |target| target.key).ok().map(|index| &targets[index])
}

/// A box in this camera's image, and the track that it belongs to, if any.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AssociatedDetection {
    pub track_key: Option<TrackKey>,
    pub bounds: PixelBox,
    pub score: f64,
}

//! The rules of first-box mode that depend on how a track was initiated. `first_box` has those for cameras and boxes.
//!
//! The id of a user's first box is ground truth, not a vote, and no detector would initiate its deleted track again.

use crossview_geometry::PixelBox;

/// Redetection starts when no camera has measured a first-box track for this long.
const REDETECTION_DELAY_S: f64 = 0.4;
/// Multiplies the deletion timeout.
const DELETION_TIMEOUT_FACTOR: f64 = 3.0;
/// A track with a smaller fraction of its box inside the image has left the image, and is not output.
const MIN_OUTPUT_FRACTION_IN_IMAGE: f64 = 0.6;

/// How a track was initiated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Initiation {
    /// From boxes that were associated with no track.
    Automatic,
    /// From a user's first box, in this camera or in a neighbour.
    FirstBox,
}

impl Initiation {
    /// Whether the id is exempt from id consensus, from linking to lost tracks, and from matching against the gallery.
    pub fn has_fixed_id(self) -> bool {
        self == Self::FirstBox
    }

    /// Whether a birth hypothesis with the track's id is discarded. That person cannot be at two positions, so its
    /// boxes come from a camera that has lost them.
    pub fn has_exclusive_id(self) -> bool {
        self == Self::FirstBox
    }

    /// Whether the target is unverified unless its last detection had a high score.
    pub fn requires_detections(self) -> bool {
        self == Self::Automatic
    }

    /// Whether the foreground is searched for a target that could not be localised near its prediction.
    pub fn is_redetection_due(self, time_since_update_s: f64) -> bool {
        self == Self::FirstBox && time_since_update_s >= REDETECTION_DELAY_S
    }

    /// Whether a re-identified label is reported for one frame only. A first-box track keeps its id and moves to the
    /// person, which needs no repeated votes.
    pub fn is_label_override_reported_once(self) -> bool {
        self == Self::FirstBox
    }

    /// The deletion timeout of a confirmed track, given the site's `lost_after_s`.
    pub fn get_deletion_timeout_s(self, lost_after_s: f64) -> f64 {
        match self {
            Self::Automatic => lost_after_s,
            Self::FirstBox => DELETION_TIMEOUT_FACTOR * lost_after_s,
        }
    }

    /// Whether a track is omitted from the output because `filtered_box` is absent or has left the image.
    pub fn is_output_suppressed(self, filtered_box: Option<PixelBox>, image_bounds: &PixelBox) -> bool {
        self == Self::FirstBox
            && filtered_box
                .is_none_or(|bounds| bounds.compute_fraction_inside(image_bounds) < MIN_OUTPUT_FRACTION_IN_IMAGE)
    }
}

//! The input and the output of a tracker in each frame.

use crossview_geometry::{GroundPoint, PixelBox};
use crossview_types::{PersonId, UpdateSource};

/// An 8-bit BGR image in row-major order with no padding. It has the calibrated aspect ratio, at any scale.
#[derive(Clone, Copy, Debug)]
pub struct ImageView<'a> {
    pub width: usize,
    pub height: usize,
    pub bgr: &'a [u8],
}

/// Boxes are in the calibration's pixels.
#[derive(Clone, Copy, Debug, Default)]
pub struct Frame<'a> {
    /// The capture time, on a monotonic clock.
    pub time_s: f64,
    pub image: Option<ImageView<'a>>,
    pub detections: DetectionInput<'a>,
    /// The user's first boxes in this frame. Each initiates a track with the given id.
    pub first_boxes: &'a [(PersonId, PixelBox)],
    /// Whether the node has fallen behind its input. The tracker then skips the global appearance model, and
    /// retrains the local appearance models less often.
    pub is_overloaded: bool,
}

/// The source of a frame's detections.
#[derive(Clone, Copy, Debug, Default)]
pub enum DetectionInput<'a> {
    /// The tracker detects people by background subtraction.
    #[default]
    FromForeground,
    /// The output of an external detector for this frame.
    Detected(&'a [Detection]),
    /// No detector ran on this frame, so only the appearance models measure the existing tracks.
    None,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Detection {
    pub bounds: PixelBox,
    /// From 0 to 1.
    pub score: f64,
}

/// The estimate of one person in this camera's view, at the frame's capture time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TrackEstimate {
    pub id: PersonId,
    /// In the calibration's pixels, clipped to the image.
    pub bounds: PixelBox,
    pub position: GroundPoint,
    pub velocity_mps: [f64; 2],
    /// The standard deviation of the position, as the root mean square over both floor axes.
    pub sigma_m: f64,
    pub update_source: UpdateSource,
}

/// The stages of processing a frame. The tracker has no clock, so it reports the end of each and its caller times them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TrackerStage {
    Detect,
    Appearance,
    Associate,
    Estimate,
    Learn,
}

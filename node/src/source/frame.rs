//! The frames that all sources produce.

use std::sync::Arc;

use crossview_geometry::PixelBox;
use crossview_site::mot::MotRow;
use crossview_tracker::Detection;
use crossview_types::PersonId;
use crossview_vision::Image;

/// One frame, with its boxes in source pixels.
#[derive(Debug, Default)]
pub struct CapturedFrame {
    /// Starts at 1.
    pub frame_number: u64,
    /// The number of frames that the source skipped directly before this one.
    pub skipped_frame_count: u64,
    /// The capture time.
    pub time_s: f64,
    /// The time at which the source delivered the frame, on the node's clock. `None` in a lockstep replay.
    pub ready_time_s: Option<f64>,
    pub image: Option<Arc<Image>>,
    /// `None` if no external detector has a result for this frame.
    pub detections: Option<Vec<Detection>>,
    pub first_boxes: Vec<(PersonId, PixelBox)>,
}

/// Delivers a frame to the consumer. Returns false if the consumer has been dropped.
pub type FrameSink<'a> = &'a mut dyn FnMut(CapturedFrame) -> bool;

pub fn to_detection(row: &MotRow) -> Detection {
    Detection { bounds: row.bounds, score: row.score }
}

//! The messages that nodes exchange.

use crossview_geometry::PixelBox;
use crossview_types::PersonId;

use crate::id::Label;

/// The data that one camera sends for one frame. A report with no measurements is evidence that nobody was detected.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    /// The capture time. The caller converts all times in a report to the receiving tracker's clock.
    pub time_s: f64,
    pub measurements: Vec<Measurement>,
    pub samples: Vec<Samples>,
}

impl Report {
    /// The maximum number of measurements. A tracker keeps the highest-scoring detections of a frame that has more.
    pub const MAX_MEASUREMENTS: usize = 1_000;
}

/// One camera's box for one person. It is never a fused state, whose evidence the neighbours would count twice.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Measurement {
    pub id: PersonId,
    /// When the id was allocated.
    pub allocated_s: f64,
    /// In the sender's calibrated pixels.
    pub bounds: PixelBox,
    /// From 0 to 1.
    pub score: f64,
    /// Whether `id` comes from a recent re-identification by appearance, and not only from the sender's track.
    pub is_reidentified: bool,
}

impl Measurement {
    pub(crate) fn get_label(&self) -> Label {
        Label { id: self.id, allocated_s: self.allocated_s }
    }
}

/// A small matrix of one person's training samples, shuffled, with no pixel positions.
#[derive(Clone, Debug, PartialEq)]
pub struct Samples {
    pub id: PersonId,
    pub rows: Vec<Sample>,
}

impl Samples {
    pub const MAX_ROWS: usize = 128;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    /// True for a sample of the person, and false for a sample of their surroundings.
    pub is_positive: bool,
    /// The height band, counted from the head.
    pub band: u8,
    pub features: [u8; Sample::FEATURE_COUNT],
}

impl Sample {
    /// 36 HOG bins, normalised colour and brightness.
    pub const FEATURE_COUNT: usize = 40;
    pub const BAND_COUNT: u8 = 4;
}

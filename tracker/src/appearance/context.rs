//! The per-frame input of localisation and training.

use crate::{
    detect::ForegroundMask,
    frame::{Frame, ImageView},
};

#[derive(Clone, Copy, Debug)]
pub(crate) struct FrameContext<'a> {
    pub image: ImageView<'a>,
    pub foreground: &'a ForegroundMask,
    pub time_s: f64,
    pub is_overloaded: bool,
}

impl<'a> FrameContext<'a> {
    /// Returns `None` if `frame` has no image.
    pub fn from_frame(frame: &Frame<'a>, foreground: &'a ForegroundMask) -> Option<Self> {
        Some(Self { image: frame.image?, foreground, time_s: frame.time_s, is_overloaded: frame.is_overloaded })
    }
}

//! A decoded frame.

use std::path::Path;

use crossview_tracker::ImageView;
use opencv::{
    core::{Mat, Vec3b},
    imgcodecs,
    prelude::*,
};

use crate::error::VisionError;

/// An 8-bit BGR image. Decoding into an existing image reuses its buffer.
#[derive(Clone, Debug, Default)]
pub struct Image(pub(crate) Mat);

impl Image {
    pub fn load(path: &Path) -> Result<Self, VisionError> {
        let mat = imgcodecs::imread(path, imgcodecs::IMREAD_COLOR)?;
        if mat.empty() { Err(VisionError::Undecodable(path.to_owned())) } else { Ok(Self(mat)) }
    }

    pub fn from_view(view: ImageView) -> Result<Self, VisionError> {
        let mat = Mat::new_rows_cols_with_bytes::<Vec3b>(view.height as i32, view.width as i32, view.bgr)?;
        Ok(Self(mat.try_clone()?))
    }

    /// Width and height.
    pub fn get_size(&self) -> [u32; 2] {
        [self.0.cols() as u32, self.0.rows() as u32]
    }

    pub fn as_view(&self) -> ImageView<'_> {
        let [width, height] = self.get_size().map(|side| side as usize);
        // Matrices that OpenCV allocates are continuous, so `data_bytes` fails only for an empty one.
        ImageView { width, height, bgr: self.0.data_bytes().unwrap_or_default() }
    }

    pub fn encode_jpeg(&self) -> Result<Vec<u8>, VisionError> {
        let mut bytes = opencv::core::Vector::new();
        imgcodecs::imencode_def(".jpg", &self.0, &mut bytes)?;
        Ok(bytes.into())
    }

    /// The format follows the extension.
    pub fn save(&self, path: &Path) -> Result<(), VisionError> {
        imgcodecs::imwrite_def(path, &self.0)?.ok_or_else(|| VisionError::Unwritable(path.to_owned()))
    }
}

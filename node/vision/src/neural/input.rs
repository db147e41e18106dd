//! A model's input tensors, and the preprocessing of an image.

use crossview_site::file::{DetectorModelConfig, ModelFamily};
use opencv::{
    core::{self, Mat, Scalar, Size},
    imgproc,
    prelude::*,
};
use ort::{
    session::Session,
    value::{DynValue, Tensor, TensorElementType, ValueType},
};

use super::layout::OutputLayout;
use crate::{error::ModelError, image::Image};

/// The longer side of a dynamic input: YOLO's training size, and DETR's minimum.
const YOLO_SIDE_PX: f64 = 640.0;
const DETR_SIDE_PX: f64 = 800.0;
/// The largest stride of common models. Input sides must be multiples of it.
const STRIDE_PX: f64 = 32.0;
/// The letterbox grey level that YOLO and YOLOX are trained with.
const PADDING_LEVEL: f64 = 114.0;
/// The mean and the standard deviation of ImageNet's red, green and blue.
const IMAGENET: [(f64, f64); 3] = [(0.485, 0.229), (0.456, 0.224), (0.406, 0.225)];

pub struct ModelInputs {
    /// Width and height.
    pub size: [u32; 2],
    image_input_name: String,
    /// Integer inputs that are the same for every frame: name, shape and values.
    constants: Vec<(String, Vec<i64>, Vec<i64>)>,
}

impl ModelInputs {
    /// Returns `None` unless the first input is one three-channel image, and each other input is a known one.
    pub fn from_session(
        session: &Session,
        config: &DetectorModelConfig,
        image_size: [u32; 2],
    ) -> Result<Option<Self>, ModelError> {
        let Some((image_input, other_inputs)) = session.inputs().split_first() else { return Ok(None) };
        let ValueType::Tensor { ty: TensorElementType::Float32, shape, .. } = image_input.dtype() else {
            return Ok(None);
        };
        let size = match shape[..] {
            [..=1, 3 | -1, height @ (1..), width @ (1..)] => [width as u32, height as u32],
            [..=1, 3 | -1, ..=0, ..=0] => config.input_size.unwrap_or_else(|| {
                let is_detr = session.outputs().iter().any(|outlet| outlet.name().contains("logits"));
                fit_input_size(image_size, if is_detr { DETR_SIDE_PX } else { YOLO_SIDE_PX })
            }),
            _ => return Ok(None),
        };
        if config.input_size.is_some_and(|requested| requested != size) {
            return Err(ModelError::FixedInputSize(size));
        }
        let [width, height] = size.map(i64::from);
        let constants = other_inputs.iter().map(|outlet| {
            let ValueType::Tensor { ty: TensorElementType::Int64, shape, .. } = outlet.dtype() else { return None };
            let (shape, values) = match (outlet.name(), &shape[..]) {
                ("orig_target_sizes", _) => (vec![1, 2], vec![width, height]),
                ("pixel_mask", &[_, rows @ (1..), columns @ (1..)]) => {
                    (vec![1, rows, columns], vec![1; (rows * columns) as usize])
                }
                ("pixel_mask", _) => (vec![1, height, width], vec![1; (height * width) as usize]),
                _ => return None,
            };
            Some((outlet.name().to_owned(), shape, values))
        });
        Ok(constants.collect::<Option<_>>().map(|constants| Self {
            size,
            image_input_name: image_input.name().to_owned(),
            constants,
        }))
    }

    /// The number of values in the three planes.
    pub fn get_element_count(&self) -> usize {
        3 * self.size[0] as usize * self.size[1] as usize
    }

    pub fn build_tensors(&self, planes: Vec<f32>) -> ort::Result<Vec<(String, DynValue)>> {
        let [width, height] = self.size.map(i64::from);
        let mut values =
            vec![(self.image_input_name.clone(), Tensor::from_array(([1, 3, height, width], planes))?.into_dyn())];
        for (name, shape, constant) in self.constants.iter().cloned() {
            values.push((name, Tensor::from_array((shape, constant))?.into_dyn()));
        }
        Ok(values)
    }
}

fn fit_input_size(image_size: [u32; 2], longer_side_px: f64) -> [u32; 2] {
    let scale = longer_side_px / f64::from(image_size[0].max(image_size[1]));
    image_size.map(|side| ((f64::from(side) * scale / STRIDE_PX).ceil() * STRIDE_PX) as u32)
}

pub struct Preprocessor {
    /// If false, keeps the aspect ratio and pads the bottom and the right.
    stretch: bool,
    /// For each plane: its BGR channel index, a gain and an offset.
    planes: [(i32, f64, f64); 3],
}

impl Preprocessor {
    pub fn from_layout(layout: OutputLayout) -> Self {
        let unit_rgb = [2, 1, 0].map(|channel| (channel, 1.0 / 255.0, 0.0));
        let standardised = [2, 1, 0].map(|channel| {
            let (mean, deviation) = IMAGENET[2 - channel as usize];
            (channel, 1.0 / 255.0 / deviation, -mean / deviation)
        });
        match layout {
            OutputLayout::Yolo | OutputLayout::YoloV5 | OutputLayout::YoloEndToEnd => {
                Self { stretch: false, planes: unit_rgb }
            }
            OutputLayout::Yolox { .. } => Self { stretch: false, planes: [0, 1, 2].map(|channel| (channel, 1.0, 0.0)) },
            OutputLayout::Logits(ModelFamily::Detr | ModelFamily::DeformableDetr) => {
                Self { stretch: true, planes: standardised }
            }
            OutputLayout::Logits(ModelFamily::RtDetr)
            | OutputLayout::UltralyticsRtDetr { .. }
            | OutputLayout::Labelled => Self { stretch: true, planes: unit_rgb },
        }
    }

    /// Returns the three planes, and the horizontal and vertical scale from image pixels to input pixels.
    pub fn preprocess_image(&self, image: &Image, size: [u32; 2]) -> opencv::Result<(Vec<f32>, [f64; 2])> {
        let image_size = image.get_size().map(f64::from);
        let [scale_x, scale_y] = [0, 1].map(|side| f64::from(size[side]) / image_size[side]);
        let scales = if self.stretch { [scale_x, scale_y] } else { [scale_x.min(scale_y); 2] };
        let [width, height] = [0, 1].map(|side| ((image_size[side] * scales[side]).round() as i32).max(1));
        let (mut resized, mut padded, mut channel, mut plane) = <(Mat, Mat, Mat, Mat)>::default();
        // Linear interpolation skips pixels at a scale below 0.5.
        let interpolation = if scale_x.min(scale_y) < 0.5 { imgproc::INTER_AREA } else { imgproc::INTER_LINEAR };
        imgproc::resize(&image.0, &mut resized, Size::new(width, height), 0.0, 0.0, interpolation)?;
        let (bottom_padding, right_padding) = (size[1] as i32 - height, size[0] as i32 - width);
        core::copy_make_border(
            &resized,
            &mut padded,
            0,
            bottom_padding,
            0,
            right_padding,
            core::BORDER_CONSTANT,
            Scalar::all(PADDING_LEVEL),
        )?;
        let mut planes = Vec::with_capacity(3 * padded.total());
        for (index, gain, offset) in self.planes {
            core::extract_channel(&padded, &mut channel, index)?;
            channel.convert_to(&mut plane, core::CV_32F, gain, offset)?;
            planes.extend_from_slice(plane.data_typed()?);
        }
        Ok((planes, [f64::from(width) / image_size[0], f64::from(height) / image_size[1]]))
    }
}

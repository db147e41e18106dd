//! Runs a detector model on an image and returns the people in it.

use std::path::PathBuf;

use crossview_geometry::{PixelBox, suppress_non_maxima};
use crossview_site::{file::DetectorModelConfig, mot::PERSON_CLASS_NAMES};
use crossview_tracker::Detection;
use ort::{
    session::Session,
    value::{DynValue, Outlet, TensorElementType, ValueType},
};

use super::{
    input::{ModelInputs, Preprocessor},
    layout::{OutputLayout, OutputTensor},
    runtime::get_environment,
};
use crate::{
    error::{ModelError, VisionError},
    image::Image,
};

/// Low, because the tracker weights each detection by its score.
const DEFAULT_MIN_SCORE: f64 = 0.3;
/// The default IoU threshold of YOLOv5 and YOLOX.
const DEFAULT_MAX_IOU: f64 = 0.45;
/// Bounds the quadratic cost of non-maximum suppression. Only a broken model gives more candidates.
const MAX_CANDIDATES: usize = 5_000;

pub struct NeuralDetector {
    path: PathBuf,
    session: Session,
    inputs: ModelInputs,
    layout: OutputLayout,
    person_class: usize,
    min_score: f64,
    max_iou: f64,
}

impl NeuralDetector {
    /// Loads the model and runs it on a blank image, because some exports declare no output shapes.
    /// `image_size` is the width and height of the images that it will be given.
    pub fn load(config: &DetectorModelConfig, image_size: [u32; 2]) -> Result<Self, VisionError> {
        fs_err::exists(&config.path)?.ok_or_else(|| VisionError::NotFound(config.path.clone()))?;
        Self::create_session(config, image_size)
            .map_err(|cause| VisionError::Model { path: config.path.clone(), cause })
    }

    /// Returns the detections in the pixels of `image`, in descending order of score.
    pub fn detect_people(&mut self, image: &Image) -> Result<Vec<Detection>, VisionError> {
        self.run_pipeline(image).map_err(|cause| VisionError::Model { path: self.path.clone(), cause })
    }

    fn create_session(config: &DetectorModelConfig, image_size: [u32; 2]) -> Result<Self, ModelError> {
        // Spinning idle threads would occupy the core that tracking needs.
        let builder = Session::builder(get_environment()?)?.with_intra_threads(config.threads.unwrap_or(1))?;
        let mut session = builder.with_intra_op_spinning(false)?.commit_from_file(&config.path)?;
        let shapes =
            format!("inputs {} and outputs {}", format_shapes(session.inputs()), format_shapes(session.outputs()));
        let inputs = ModelInputs::from_session(&session, config, image_size)?
            .ok_or_else(|| ModelError::UnsupportedShape(shapes.clone()))?;
        let blank_outputs = run_inference(&mut session, &inputs, vec![0.5; inputs.get_element_count()])?;
        let layout = OutputLayout::from_outputs(&blank_outputs, inputs.size, config.family)?
            .ok_or(ModelError::UnsupportedShape(shapes))?;
        let class_count = layout.get_class_count(&blank_outputs);
        let read_metadata_class = || session.metadata().ok()?.custom("names").map(|names| find_person_class(&names));
        let person_class = config.person_class.map(Ok).or_else(read_metadata_class).transpose()?;
        let person_class = person_class.unwrap_or(layout.get_default_person_class(class_count));
        if let Some(class_count) = class_count.filter(|&class_count| person_class >= class_count) {
            return Err(ModelError::NoSuchClass { class: person_class, class_count });
        }
        let min_score = config.min_score.unwrap_or(DEFAULT_MIN_SCORE);
        let max_iou = config.max_overlap.unwrap_or(if layout.requires_nms() { DEFAULT_MAX_IOU } else { 1.0 });
        Ok(Self { path: config.path.clone(), session, inputs, layout, person_class, min_score, max_iou })
    }

    fn run_pipeline(&mut self, image: &Image) -> Result<Vec<Detection>, ModelError> {
        let (planes, [scale_x, scale_y]) =
            Preprocessor::from_layout(self.layout).preprocess_image(image, self.inputs.size)?;
        let outputs = run_inference(&mut self.session, &self.inputs, planes)?;
        let [width, height] = image.get_size().map(f64::from);
        let image_bounds = PixelBox { left: 0.0, top: 0.0, width, height };
        let to_image_pixels = |Detection { bounds: PixelBox { left, top, width, height }, score }| {
            let bounds =
                PixelBox { left: left / scale_x, top: top / scale_y, width: width / scale_x, height: height / scale_y };
            let is_finite = bounds.compute_area().is_finite() && (left + top).is_finite();
            let bounds = bounds.compute_intersection(&image_bounds).filter(|_| is_finite)?;
            Some(Detection { bounds, score: f64::min(score, 1.0) })
        };
        let candidates = self.layout.decode_detections(&outputs, self.inputs.size, self.person_class, self.min_score);
        let mut detections: Vec<_> = candidates.into_iter().filter_map(to_image_pixels).collect();
        detections.sort_by(|a, b| b.score.total_cmp(&a.score));
        detections.truncate(MAX_CANDIDATES);
        let kept_count = suppress_non_maxima(&mut detections, |detection| detection.bounds, self.max_iou);
        detections.truncate(kept_count);
        Ok(detections)
    }
}

fn run_inference(
    session: &mut Session,
    inputs: &ModelInputs,
    planes: Vec<f32>,
) -> Result<Vec<OutputTensor>, ModelError> {
    let names: Vec<String> = session.outputs().iter().map(|outlet| outlet.name().to_owned()).collect();
    let values = session.run(inputs.build_tensors(planes)?)?;
    Ok(names.into_iter().filter_map(|name| extract_tensor(values.get(&name)?, name.clone())).collect())
}

/// Returns `None` unless `value` is a tensor of `f32` or `i64`, the only types that a layout reads.
fn extract_tensor(value: &DynValue, name: String) -> Option<OutputTensor> {
    let (shape, values) = match value.dtype().tensor_type()? {
        TensorElementType::Int64 => {
            let (shape, integers) = value.try_extract_tensor::<i64>().ok()?;
            (shape, integers.iter().map(|&value| value as f32).collect())
        }
        _ => value.try_extract_tensor::<f32>().ok().map(|(shape, values)| (shape, values.to_vec()))?,
    };
    Some(OutputTensor { name, shape: shape.iter().map(|&dimension| dimension as usize).collect(), values })
}

/// Formats tensors as in `(images: f32 1×3×?×?)`.
fn format_shapes(outlets: &[Outlet]) -> String {
    let format_dimension = |&dimension: &i64| if dimension < 0 { "?".to_owned() } else { dimension.to_string() };
    let descriptions = outlets.iter().map(|outlet| match outlet.dtype() {
        ValueType::Tensor { ty, shape, .. } => {
            format!("{}: {ty} {}", outlet.name(), shape.iter().map(format_dimension).collect::<Vec<_>>().join("×"))
        }
        other => format!("{}: {other}", outlet.name()),
    });
    format!("({})", descriptions.collect::<Vec<_>>().join(", "))
}

/// `names` is Ultralytics' class list, in Python syntax: `{0: 'person', 1: 'bicycle'}`.
fn find_person_class(names: &str) -> Result<usize, ModelError> {
    let entries: Vec<_> = names.split(',').filter_map(|entry| entry.split_once(':')).collect();
    let normalise = |text: &str| text.trim_matches(|character: char| !character.is_alphanumeric()).to_lowercase();
    let find_class =
        |expected: &&str| normalise(entries.iter().find(|(_, name)| normalise(name) == *expected)?.0).parse().ok();
    let only_class = (entries.len() <= 1).then_some(0);
    let person_class = PERSON_CLASS_NAMES.iter().find_map(find_class).or(only_class);
    person_class.ok_or_else(|| ModelError::NoPersonClass(names.to_owned()))
}

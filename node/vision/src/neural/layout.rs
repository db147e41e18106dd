//! Identifies a detector's output layout by its shape, and decodes its boxes.

use crossview_geometry::{Pixel, PixelBox};
use crossview_site::file::ModelFamily;
use crossview_tracker::Detection;

use crate::error::ModelError;

/// COCO has 91 category ids, of which person is 1. Its contiguous numbering has 80 classes, of which person is 0.
const COCO_CATEGORY_COUNT: usize = 91;
const COCO_CLASS_COUNT: usize = 80;
/// An end-to-end output has 100 or 300 rows, and a grid has thousands.
const MAX_END_TO_END_BOXES: usize = 1_000;
/// The strides of a grid's three or four levels.
const STRIDES: [u32; 4] = [8, 16, 32, 64];
/// YOLOv5 predicts this many boxes per cell.
const ANCHOR_COUNT: usize = 3;

pub struct OutputTensor {
    pub name: String,
    pub shape: Vec<usize>,
    pub values: Vec<f32>,
}

impl OutputTensor {
    fn get_column_count(&self) -> usize {
        self.shape.last().copied().unwrap_or(1).max(1)
    }

    fn iter_rows(&self) -> impl Iterator<Item = &[f32]> {
        self.values.chunks_exact(self.get_column_count())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OutputLayout {
    /// 1 × (4 + classes) × boxes: centre, size and scores. YOLOv8 and later.
    Yolo,
    /// 1 × boxes × (5 + classes): centre, size, objectness and scores.
    YoloV5,
    /// 1 × boxes × 6: corners, score and class. YOLOv10, YOLO26, and exports with `nms=True`.
    YoloEndToEnd,
    /// As YOLOv5, with one box in each cell. Unless `is_decoded`, a row (x, y, w, h) in cell (i, j) of stride s is the
    /// box with centre s × (i + x, j + y) and size s × (exp w, exp h).
    Yolox { is_decoded: bool },
    /// 1 × boxes × (4 + classes), or score and class if `has_class_column`. Boxes are fractions of the input size.
    UltralyticsRtDetr { has_class_column: bool },
    /// Logits, and boxes as fractions of the input size.
    Logits(ModelFamily),
    /// `labels`, `boxes` as corners, and `scores`.
    Labelled,
}

impl OutputLayout {
    /// `outputs` are those for a blank image. Returns `None` for an unknown layout.
    pub fn from_outputs(
        outputs: &[OutputTensor],
        size: [u32; 2],
        family: Option<ModelFamily>,
    ) -> Result<Option<Self>, ModelError> {
        if find_labelled_outputs(outputs).is_some() {
            return Ok(Some(Self::Labelled));
        }
        let Some((logits, _)) = find_logits_and_boxes(outputs) else {
            return Ok(outputs.first().and_then(|output| Self::from_matrix(output, size)));
        };
        let family = match (family, logits.get_column_count()) {
            (Some(family), _) => family,
            (None, COCO_CLASS_COUNT) => ModelFamily::RtDetr,
            (None, COCO_CATEGORY_COUNT) => ModelFamily::DeformableDetr,
            // The extra logit is the "no object" class.
            (None, column_count) if column_count == COCO_CATEGORY_COUNT + 1 => ModelFamily::Detr,
            (None, column_count) => return Err(ModelError::UnknownFamily(column_count)),
        };
        Ok(Some(Self::Logits(family)))
    }

    fn from_matrix(output: &OutputTensor, size: [u32; 2]) -> Option<Self> {
        let [1, row_count, column_count @ (5..)] = output.shape[..] else { return None };
        let cell_counts =
            [3, 4].map(|levels| iter_cells(size).take_while(|cell| cell[2] <= STRIDES[levels - 1]).count());
        let get_max_x = || output.iter_rows().map(|row| row[0]).fold(0.0, f32::max);
        let has_class_column = || column_count >= 6 && output.iter_rows().all(|row| row[5].fract() == 0.0);
        if column_count >= 6 && cell_counts.contains(&row_count) {
            Some(Self::Yolox { is_decoded: get_max_x() > size[0] as f32 / 2.0 })
        } else if column_count >= 6 && cell_counts.map(|cell_count| ANCHOR_COUNT * cell_count).contains(&row_count) {
            Some(Self::YoloV5)
        } else if row_count >= 5 && row_count < column_count {
            Some(Self::Yolo)
        } else if row_count > MAX_END_TO_END_BOXES {
            None
        } else if get_max_x() > 0.0
            && output.iter_rows().all(|row| row[..4].iter().all(|fraction| (0.0..=1.0).contains(fraction)))
        {
            Some(Self::UltralyticsRtDetr { has_class_column: has_class_column() })
        } else {
            has_class_column().then_some(Self::YoloEndToEnd)
        }
    }

    /// An upper bound on the number of classes, if the output shape gives one.
    pub fn get_class_count(self, outputs: &[OutputTensor]) -> Option<usize> {
        match self {
            Self::Yolo => Some(outputs[0].shape[1] - 4),
            Self::YoloV5 | Self::Yolox { .. } => Some(outputs[0].get_column_count() - 5),
            Self::UltralyticsRtDetr { has_class_column: false } => Some(outputs[0].get_column_count() - 4),
            Self::Logits(_) => find_logits_and_boxes(outputs).map(|(logits, _)| logits.get_column_count()),
            Self::YoloEndToEnd | Self::UltralyticsRtDetr { has_class_column: true } | Self::Labelled => None,
        }
    }

    pub fn get_default_person_class(self, class_count: Option<usize>) -> usize {
        usize::from(
            matches!(self, Self::Logits(_))
                && class_count.is_some_and(|count| count == COCO_CATEGORY_COUNT || count == COCO_CATEGORY_COUNT + 1),
        )
    }

    /// Whether the model gives several boxes per person, and so needs non-maximum suppression.
    pub fn requires_nms(self) -> bool {
        matches!(self, Self::Yolo | Self::YoloV5 | Self::Yolox { .. })
    }

    /// Returns the boxes of `class` with a score of at least `min_score`, in input pixels.
    pub fn decode_detections(
        self,
        outputs: &[OutputTensor],
        size: [u32; 2],
        class: usize,
        min_score: f64,
    ) -> Vec<Detection> {
        let mut detections = Vec::new();
        let mut add_candidate = |score: f32, bounds: &dyn Fn() -> PixelBox| {
            if f64::from(score) >= min_score {
                detections.push(Detection { bounds: bounds(), score: score.into() });
            }
        };
        let get_class_score = |label: f32, score: f32| if label == class as f32 { score } else { 0.0 };
        let (matrix, input_size) = (&outputs[0], size.map(|side| side as f32));
        let box_from_fractions =
            |row: &[f32]| box_from_centre(&[0, 1, 2, 3].map(|index| row[index] * input_size[index % 2]));
        match self {
            Self::Yolo => (0..matrix.get_column_count()).for_each(|index| {
                let value = |row: usize| matrix.values[row * matrix.get_column_count() + index];
                add_candidate(value(4 + class), &|| box_from_centre(&[0, 1, 2, 3].map(value)));
            }),
            Self::YoloV5 | Self::Yolox { is_decoded: true } => {
                matrix.iter_rows().for_each(|row| add_candidate(row[4] * row[5 + class], &|| box_from_centre(row)));
            }
            Self::Yolox { is_decoded: false } => matrix.iter_rows().zip(iter_cells(size)).for_each(|(row, cell)| {
                let [x, y, stride] = cell.map(|value| value as f32);
                let to_pixels = || [row[0] + x, row[1] + y, row[2].exp(), row[3].exp()].map(|value| value * stride);
                add_candidate(row[4] * row[5 + class], &|| box_from_centre(&to_pixels()));
            }),
            Self::YoloEndToEnd => matrix
                .iter_rows()
                .for_each(|row| add_candidate(get_class_score(row[5], row[4]), &|| box_from_corners(row))),
            Self::UltralyticsRtDetr { has_class_column } => matrix.iter_rows().for_each(|row| {
                add_candidate(if has_class_column { get_class_score(row[5], row[4]) } else { row[4 + class] }, &|| {
                    box_from_fractions(row)
                });
            }),
            Self::Logits(family) => {
                let rows = find_logits_and_boxes(outputs)
                    .into_iter()
                    .flat_map(|(logits, boxes)| logits.iter_rows().zip(boxes.iter_rows()));
                rows.for_each(|(logits, row)| {
                    add_candidate(compute_class_probability(family, logits, class), &|| box_from_fractions(row))
                });
            }
            Self::Labelled => find_labelled_outputs(outputs).into_iter().for_each(|[labels, boxes, scores]| {
                let rows = labels.values.iter().zip(&scores.values).zip(boxes.iter_rows());
                rows.for_each(|((&label, &score), row)| {
                    add_candidate(get_class_score(label, score), &|| box_from_corners(row))
                });
            }),
        }
        detections
    }
}

fn find_output<'a>(outputs: &'a [OutputTensor], names: &[&str]) -> Option<&'a OutputTensor> {
    outputs.iter().find(|output| names.contains(&output.name.as_str()))
}

fn find_labelled_outputs(outputs: &[OutputTensor]) -> Option<[&OutputTensor; 3]> {
    let boxes = find_output(outputs, &["boxes"]).filter(|boxes| matches!(boxes.shape[..], [1, _, 4]))?;
    let column = |name| find_output(outputs, &[name]).filter(|column| column.shape == boxes.shape[..2]);
    Some([column("labels")?, boxes, column("scores")?])
}

/// Accepts the output names of Transformers, the original DETR and RF-DETR.
fn find_logits_and_boxes(outputs: &[OutputTensor]) -> Option<(&OutputTensor, &OutputTensor)> {
    let (logits, boxes) =
        (find_output(outputs, &["logits", "pred_logits", "labels"])?, find_output(outputs, &["pred_boxes", "dets"])?);
    matches!((&logits.shape[..], &boxes.shape[..]), ([1, a, (1..)], [1, b, 4]) if a == b).then_some((logits, boxes))
}

/// The column, row and stride of each cell, from the finest grid to the coarsest.
fn iter_cells([width, height]: [u32; 2]) -> impl Iterator<Item = [u32; 3]> {
    let iter_level =
        move |stride: u32| (0..height / stride).flat_map(move |y| (0..width / stride).map(move |x| [x, y, stride]));
    STRIDES.into_iter().flat_map(iter_level)
}

/// DETR uses a softmax, p = 1 / Σⱼ exp(lⱼ − l_class). Its successors use a sigmoid, p = 1 / (1 + exp(−l_class)).
fn compute_class_probability(family: ModelFamily, logits: &[f32], class: usize) -> f32 {
    match family {
        ModelFamily::Detr => logits.iter().map(|logit| (logit - logits[class]).exp()).sum::<f32>().recip(),
        ModelFamily::DeformableDetr | ModelFamily::RtDetr => (1.0 + (-logits[class]).exp()).recip(),
    }
}

fn box_from_centre(row: &[f32]) -> PixelBox {
    PixelBox::from_centre(Pixel { x: row[0].into(), y: row[1].into() }, row[2].into(), row[3].into())
}

fn box_from_corners(row: &[f32]) -> PixelBox {
    box_from_centre(&[(row[0] + row[2]) / 2.0, (row[1] + row[3]) / 2.0, row[2] - row[0], row[3] - row[1]])
}

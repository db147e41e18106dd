//! Runs a minimal ONNX graph of each output layout on the real runtime.
//!
//! Each graph has constant outputs, except that the error of its first input value is added to one score. A wrong
//! preprocessing therefore gives a wrong score.

mod onnx_builder;

use crossview_geometry::PixelBox;
use crossview_site::file::{DetectorModelConfig, ModelFamily};
use crossview_vision::{Image, ImageView, NeuralDetector, VisionError};

use self::onnx_builder::{FLOAT, INT64, OnnxMessage};

/// The image is 256 × 128 and the input 128 × 128, so this box is [40, 10, 20, 40] when padded and
/// [40, 20, 20, 80] when stretched.
const PERSON: PixelBox = PixelBox { left: 80.0, top: 20.0, width: 40.0, height: 80.0 };
const CENTRE_AND_SIZE: [f32; 4] = [50.0, 30.0, 20.0, 40.0];
const NORMALISED_BOX: [f32; 4] = [50.0 / 128.0, 60.0 / 128.0, 20.0 / 128.0, 80.0 / 128.0];
const CELL_COUNT: usize = 16 * 16 + 8 * 8 + 4 * 4;
const BGR: [u8; 3] = [51, 102, 204];
const UNIT_RED: f32 = 0.8;
const STANDARD_RED: f32 = (0.8 - 0.485) / 0.229;

fn create_square_graph(expected: f32) -> OnnxMessage {
    OnnxMessage::new_graph([1, 3, 128, 128], expected)
}

/// A matrix filled with `fill`, whose first rows start with the values in `row_prefixes`.
fn create_matrix(row_count: usize, column_count: usize, fill: f32, row_prefixes: &[&[f32]]) -> Vec<f32> {
    let mut values = vec![fill; row_count * column_count];
    values
        .chunks_mut(column_count)
        .zip(row_prefixes)
        .for_each(|(row, prefix)| row[..prefix.len()].copy_from_slice(prefix));
    values
}

/// Outputs a person, a duplicate with a lower score, and an object of the other class.
fn add_yolo_output(graph: OnnxMessage, class: usize) -> OnnxMessage {
    let mut rows =
        [[50.0, 51.0, 9.0], [30.0, 30.0, 9.0], [20.0, 20.0, 9.0], [40.0, 40.0, 9.0], [0.0, 0.0, 0.9], [0.0, 0.0, 0.9]];
    rows[4 + class] = [0.75, 0.6, 0.0];
    graph.add_output_with_error(
        "output0",
        &[1, 6, CELL_COUNT],
        &create_matrix(6, CELL_COUNT, 0.0, &rows.each_ref().map(|row| &row[..])),
        (4 + class) * CELL_COUNT,
    )
}

fn create_detr_graph(expected: f32, classes: usize, logits: &[f32], person: usize) -> OnnxMessage {
    let mut values = create_matrix(2, classes, -30.0, &[logits]);
    values[2 * classes - 1] = 9.0;
    let graph = create_square_graph(expected).add_output_with_error("logits", &[1, 2, classes], &values, person);
    graph.add_output("pred_boxes", FLOAT, &[1, 2, 4], &create_matrix(2, 4, 0.5, &[&NORMALISED_BOX]))
}

fn load_graph(
    graph: OnnxMessage,
    names: Option<&str>,
    model: DetectorModelConfig,
) -> Result<NeuralDetector, VisionError> {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("tiny.onnx");
    std::fs::write(&path, graph.encode_model(names)).unwrap();
    NeuralDetector::load(&DetectorModelConfig { path, ..model }, [256, 128])
}

#[track_caller]
fn assert_detects_person(graph: OnnxMessage, names: Option<&str>, model: DetectorModelConfig) {
    let image = Image::from_view(ImageView { width: 256, height: 128, bgr: &BGR.repeat(256 * 128) }).unwrap();
    let detections = load_graph(graph, names, model).unwrap().detect_people(&image).unwrap();
    assert!(detections.len() == 1 && detections[0].bounds.compute_iou(&PERSON) > 0.999, "{detections:?}");
    assert!((detections[0].score - 0.75).abs() < 1e-3, "{detections:?}");
}

#[track_caller]
fn assert_layout_is_decoded(graph: OnnxMessage) {
    assert_detects_person(graph, None, DetectorModelConfig::default());
}

#[test]
fn ultralytics_layouts_are_decoded() {
    assert_layout_is_decoded(add_yolo_output(create_square_graph(UNIT_RED), 0));
    let [x, y, width, height] = CENTRE_AND_SIZE;
    let v5 = create_matrix(
        3 * CELL_COUNT,
        7,
        0.0,
        &[&[x, y, width, height, 0.75, 1.0, 0.0], &[9.0, 9.0, 9.0, 9.0, 0.9, 0.1, 0.9]],
    );
    assert_layout_is_decoded(create_square_graph(UNIT_RED).add_output_with_error(
        "output0",
        &[1, 3 * CELL_COUNT, 7],
        &v5,
        4,
    ));
    let end_to_end =
        create_matrix(300, 6, 0.0, &[&[40.0, 10.0, 60.0, 50.0, 0.75, 0.0], &[1.0, 1.0, 9.0, 9.0, 0.9, 2.0]]);
    assert_layout_is_decoded(create_square_graph(UNIT_RED).add_output_with_error(
        "output0",
        &[1, 300, 6],
        &end_to_end,
        4,
    ));
    for (columns, scores) in [(84, [0.75, 0.1]), (6, [0.75, 0.0])] {
        let queries = create_matrix(300, columns, 0.0, &[&[&NORMALISED_BOX[..], &scores].concat()]);
        assert_layout_is_decoded(create_square_graph(UNIT_RED).add_output_with_error(
            "output0",
            &[1, 300, columns],
            &queries,
            4,
        ));
    }
}

#[test]
fn raw_and_decoded_yolox_layouts_are_decoded() {
    // The second cell of the second row of the grid of stride 16.
    let row = 16 * 16 + 8 + 1;
    let mut raw = create_matrix(CELL_COUNT, 6, 0.0, &[]);
    raw[6 * row..][..6].copy_from_slice(&[
        50.0 / 16.0 - 1.0,
        30.0 / 16.0 - 1.0,
        1.25_f32.ln(),
        2.5_f32.ln(),
        0.75,
        1.0,
    ]);
    assert_layout_is_decoded(create_square_graph(51.0).add_output_with_error(
        "output",
        &[1, CELL_COUNT, 6],
        &raw,
        6 * row + 4,
    ));
    let decoded = create_matrix(CELL_COUNT, 6, 0.0, &[&[&CENTRE_AND_SIZE[..], &[0.75, 1.0]].concat(), &[124.0]]);
    assert_layout_is_decoded(create_square_graph(51.0).add_output_with_error(
        "output",
        &[1, CELL_COUNT, 6],
        &decoded,
        4,
    ));
}

#[test]
fn detr_family_layouts_are_decoded() {
    let log_odds = 3.0_f32.ln();
    assert_layout_is_decoded(create_detr_graph(STANDARD_RED, 92, &[5.0, 5.0 + log_odds], 1).add_value_info(
        11,
        "pixel_mask",
        INT64,
        &[0, 64, 64],
    ));
    assert_layout_is_decoded(create_detr_graph(STANDARD_RED, 91, &[5.0, log_odds], 1));
    assert_layout_is_decoded(create_detr_graph(UNIT_RED, 80, &[log_odds, 5.0], 0));
    assert_detects_person(
        create_detr_graph(STANDARD_RED, 2, &[log_odds, 0.0], 0),
        None,
        DetectorModelConfig { family: Some(ModelFamily::Detr), ..DetectorModelConfig::default() },
    );
    let labelled = create_square_graph(UNIT_RED).add_value_info(11, "orig_target_sizes", INT64, &[1, 2]);
    let labelled = labelled.add_output("labels", INT64, &[1, 2], &[3.0, 0.0]).add_output_with_error(
        "scores",
        &[1, 2],
        &[0.9, 0.75],
        1,
    );
    assert_layout_is_decoded(labelled.add_output(
        "boxes",
        FLOAT,
        &[1, 2, 4],
        &[1.0, 1.0, 9.0, 9.0, 40.0, 20.0, 60.0, 100.0],
    ));
}

#[test]
fn person_class_and_input_size_come_from_metadata_or_config() {
    assert_detects_person(
        add_yolo_output(create_square_graph(UNIT_RED), 1),
        Some("{0: 'forklift', 1: 'Person'}"),
        DetectorModelConfig::default(),
    );
    let config =
        DetectorModelConfig { person_class: Some(1), input_size: Some([128, 128]), ..DetectorModelConfig::default() };
    assert_detects_person(
        add_yolo_output(OnnxMessage::new_graph([0, 3, 0, 0], UNIT_RED), 1),
        Some("{0: 'forklift', 1: 'worker'}"),
        config,
    );
}

#[test]
fn unsupported_model_is_rejected_with_its_cause() {
    let default_config = DetectorModelConfig::default;
    for (graph, names, model, cause) in [
        (
            create_square_graph(0.0).add_output_with_error("classes", &[1, 3], &[0.0; 3], 0),
            None,
            default_config(),
            "f32 1×3×128×128) and outputs (classes: f32 1×3)",
        ),
        (
            add_yolo_output(OnnxMessage::new_graph([0, 128, 128, 3], 0.0), 0),
            None,
            default_config(),
            "images: f32 ?×128×128×3",
        ),
        (create_detr_graph(0.0, 5, &[], 0), None, default_config(), "set family"),
        (
            add_yolo_output(create_square_graph(0.0), 0),
            Some("{0: 'cat', 1: 'dog'}"),
            default_config(),
            "set person_class",
        ),
        (
            add_yolo_output(create_square_graph(0.0), 0),
            None,
            DetectorModelConfig { person_class: Some(2), ..default_config() },
            "has 2 classes",
        ),
        (
            add_yolo_output(create_square_graph(0.0), 0),
            None,
            DetectorModelConfig { input_size: Some([64, 64]), ..default_config() },
            "only 128x128",
        ),
        (OnnxMessage(b"no graph".to_vec()), None, default_config(), "tiny.onnx: ONNX Runtime"),
    ] {
        let message = load_graph(graph, names, model).err().unwrap().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

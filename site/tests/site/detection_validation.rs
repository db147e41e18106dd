//! The consistency check between detections and a calibration.

use crossview_geometry::PixelBox;
use crossview_site::{Calibration, file::CameraEntry, mot::MotRow};

use crate::support::{assert_error_contains, build_reference_calibration, generate_control_points};

#[test]
fn boxes_inconsistent_with_the_calibration_are_rejected() {
    let model = build_reference_calibration().build_camera_model().unwrap();
    let person_boxes = generate_control_points(&model)
        .into_iter()
        .map(|point| model.project_person_box(point.ground.into(), 1.7).unwrap());
    let boxes: Vec<PixelBox> = person_boxes.cycle().take(140).collect();
    let validate_boxes = |calibration, transform: fn(&PixelBox) -> PixelBox, scale| {
        let rows: Vec<MotRow> =
            boxes.iter().map(|bounds| MotRow { frame: 1, id: None, bounds: transform(bounds), score: 1.0 }).collect();
        CameraEntry { calibration: Some(calibration), ..CameraEntry::default() }.validate_detections(&rows, scale)
    };
    assert_eq!(validate_boxes(build_reference_calibration(), |bounds| bounds.to_scaled(1.5), 1.5), Ok(()));
    assert_error_contains(
        validate_boxes(build_reference_calibration(), |bounds| bounds.to_scaled(1.5), 1.0),
        "outside the 1280×720 image",
    );
    assert_error_contains(
        validate_boxes(build_reference_calibration(), |bounds| bounds.to_scaled(1.0 / 1280.0), 1.0),
        "in pixels",
    );
    assert_error_contains(
        validate_boxes(
            build_reference_calibration(),
            |bounds| PixelBox { width: bounds.get_right(), height: bounds.get_bottom(), ..*bounds },
            1.0,
        ),
        "right,bottom",
    );
    let in_feet = Calibration {
        tvec: build_reference_calibration().tvec.map(|tvec| tvec.map(|length| length / 0.3048)),
        ..build_reference_calibration()
    };
    assert_error_contains(validate_boxes(in_feet, |bounds| *bounds, 1.0), "m tall");
}

//! Truncation, non-maximum suppression, body offsets and order statistics, against values computed by hand.

use crossview_geometry::{
    PixelBox, find_truncated_detection_edges, offset_from_camera, select_median, select_quantile, suppress_non_maxima,
};

fn create_square(left: f64, top: f64) -> PixelBox {
    PixelBox { left, top, width: 10.0, height: 10.0 }
}

#[test]
fn edges_within_one_percent_of_the_image_height_are_truncated() {
    let find_edges = |left, top| find_truncated_detection_edges(&create_square(left, top), [400.0, 200.0]);
    assert_eq!(find_edges(2.1, 187.9), [false; 4]);
    assert_eq!(find_edges(1.9, 188.1), [true, false, false, true]);
    assert_eq!(find_edges(395.0, -3.0), [false, true, true, false]);
}

#[test]
fn suppressed_box_does_not_suppress_others() {
    // A shift of 3 gives an IoU of 7/13, and a shift of 6 gives 4/16.
    let mut left_edges = [0.0, 3.0, 6.0, 50.0];
    let kept_count = suppress_non_maxima(&mut left_edges, |&left| create_square(left, 0.0), 0.5);
    assert_eq!(left_edges[..kept_count], [0.0, 6.0, 50.0]);
}

#[test]
fn offset_is_radial_and_vanishes_below_the_camera() {
    let camera_position = [1.0, 1.0].into();
    assert_eq!(offset_from_camera(camera_position, [4.0, 5.0].into(), -2.5), [2.5, 3.0].into());
    assert_eq!(offset_from_camera(camera_position, camera_position, 0.2), camera_position);
}

#[test]
fn quantiles_select_the_nearest_rank() {
    assert_eq!(select_median(&mut [9.0_f32, 1.0, 5.0]), Some(5.0));
    assert_eq!(select_median(&mut [4.0, 1.0, f64::INFINITY, 2.0]), Some(4.0));
    assert_eq!(select_median::<f64>(&mut []), None);
    assert_eq!(select_quantile(&mut [5.0, 4.0, 3.0, 2.0, 1.0], 0.2), Some(2.0));
}

//! Neighbour links, and the checks that involve several cameras.

use crossview_site::{
    Calibration, ControlPoint, SettingOverrides, Site, SiteError,
    file::{CameraEntry, SiteFile},
};

use crate::support::{
    assert_error_contains, build_calibration, build_calibration_from_points, build_reference_calibration,
    generate_control_points,
};

fn build_entry(name: &str, calibration: Calibration) -> CameraEntry {
    CameraEntry { name: name.into(), calibration: Some(calibration), ..CameraEntry::default() }
}

/// A camera at `x` that covers about 7 m of a corridor along the x axis.
fn build_overhead_entry(name: &str, x: f64) -> CameraEntry {
    build_entry(name, build_calibration([x, 0.0, 4.0], 0.0, 80.0, 700.0))
}

fn build_site(cameras: Vec<CameraEntry>) -> Result<Site, SiteError> {
    Site::from_file(SiteFile { cameras, ..SiteFile::default() }, &SettingOverrides::default())
}

/// The concatenated names of each camera's neighbours.
fn get_neighbour_names(site: &Site) -> Vec<String> {
    site.cameras.iter().map(|camera| camera.neighbours.concat()).collect()
}

#[test]
fn overlapping_cameras_are_linked_and_an_isolated_camera_causes_a_warning() {
    let cameras = vec![
        build_overhead_entry("a", 0.0),
        build_overhead_entry("b", 5.0),
        build_overhead_entry("c", 10.0),
        build_overhead_entry("d", 40.0),
        build_overhead_entry("e", 0.0),
    ];
    let site = build_site(cameras.clone()).unwrap();
    assert_eq!(get_neighbour_names(&site), ["be", "ace", "b", "", "ab"]);
    assert_eq!(site.collect_warnings(), ["camera \"d\": it overlaps no other camera, so it tracks independently"]);
    let file = SiteFile { cameras, ..SiteFile::default() }.select_cameras(&["b".into(), "c".into()]).unwrap();
    let site = Site::from_file(file, &SettingOverrides::default()).unwrap();
    assert_eq!(get_neighbour_names(&site), ["c", "b"]);
    assert_eq!(site.cameras[0].number, 2);
}

#[test]
fn views_that_overlap_only_beyond_the_tracking_range_are_not_linked() {
    let link_facing_cameras = |distance_m: f64| {
        let (near, far) = (
            build_calibration([0.0, 0.0, 3.0], 0.0, 10.0, 700.0),
            build_calibration([0.0, distance_m, 3.0], 180.0, 10.0, 700.0),
        );
        get_neighbour_names(&build_site(vec![build_entry("a", near), build_entry("b", far)]).unwrap())
    };
    assert_eq!(link_facing_cameras(60.0), ["b", "a"]);
    assert_eq!(link_facing_cameras(100.0), ["", ""]);
}

#[test]
fn explicit_neighbour_list_overrides_overlap_in_both_directions() {
    let with_list = CameraEntry { neighbours: Some(vec!["c".into()]), ..build_overhead_entry("a", 0.0) };
    let site = build_site(vec![with_list, build_overhead_entry("b", 5.0), build_overhead_entry("c", 40.0)]).unwrap();
    assert_eq!(get_neighbour_names(&site), ["c", "", "a"]);
    assert!(site.collect_warnings()[0].contains("omits \"b\""));
}

#[test]
fn all_validation_errors_are_reported_together() {
    let with_address = |entry| CameraEntry { address: Some("porch:7400".into()), ..entry };
    let with_unknown_neighbour =
        CameraEntry { neighbours: Some(vec!["z".into()]), number: Some(1), ..build_overhead_entry("ground", 0.0) };
    let cameras = vec![
        with_address(build_overhead_entry("a", 0.0)),
        with_address(build_overhead_entry("A", 5.0)),
        with_unknown_neighbour,
        build_overhead_entry("../b", 0.0),
        build_entry("c", Calibration::default()),
    ];
    for expected_text in
        ["name A is repeated", "address porch:7400", "number 1", "named \"z\"", "ground.csv", "no slash", "calibrate"]
    {
        assert_error_contains(build_site(cameras.clone()), expected_text);
    }
    assert_error_contains(build_site(vec![]), "has 0");
}

#[test]
fn control_points_mirrored_relative_to_other_cameras_are_rejected() {
    let mut points = generate_control_points(&build_reference_calibration().build_camera_model().unwrap());
    points.iter_mut().for_each(|ControlPoint { ground, .. }| ground.reverse());
    assert!(
        build_site(vec![
            build_entry("a", build_calibration_from_points(&points)),
            build_entry("b", build_calibration_from_points(&points))
        ])
        .is_ok()
    );
    assert_error_contains(
        build_site(vec![
            build_entry("a", build_calibration_from_points(&points)),
            build_entry("b", build_reference_calibration()),
        ]),
        "\"a\" has floor axes that are mirrored",
    );
}

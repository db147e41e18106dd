//! `crossview check`.

use crossview_site::{Calibration, ControlPoint, CountingLine, FloorPlan, file::SiteFile};

use super::harness::{build_control_points, write_modified_site};
use crate::support::{
    build_crossview_command, get_plaza_detections_directory, get_plaza_video_directory, run_expecting_failure,
    run_expecting_success,
};

fn get_calibration_mut(site: &mut SiteFile, camera_index: usize) -> &mut Calibration {
    site.cameras[camera_index].calibration.as_mut().unwrap()
}

/// Replaces the first camera's calibration with exact control points, then applies `modify_points` to them.
fn set_control_points(site: &mut SiteFile, modify_points: impl Fn(&mut [ControlPoint])) {
    let mut points = build_control_points(&site.cameras[0].build_camera_model().unwrap());
    modify_points(&mut points);
    *get_calibration_mut(site, 0) =
        Calibration { image_size: [640, 480], points: Some(points), ..Calibration::default() };
}

#[test]
fn valid_site_passes_with_a_warning_for_an_isolated_camera_and_coverage_is_drawn() {
    let (directory, site_path) = write_modified_site(get_plaza_video_directory(), |site| {
        set_control_points(site, |points| points.iter_mut().for_each(|point| point.ground[0] += 90.0));
        // The second camera is calibrated at three times the resolution of its video.
        let calibration = get_calibration_mut(site, 1);
        calibration.image_size = [1920, 1440];
        calibration.camera_matrix.as_mut().unwrap()[..2].as_flattened_mut().iter_mut().for_each(|px| *px *= 3.0);
    });
    let plot_path = directory.path().join("coverage.jpg");
    let report =
        run_expecting_success(build_crossview_command(&["check"]).arg(&site_path).arg("--picture").arg(&plot_path));
    for expected_text in
        ["warning: camera \"cam1\": it overlaps no other", "cam2: 640×480, calibrated at 1920×1440", "no errors"]
    {
        assert!(report.contains(expected_text), "{report}");
    }
    let plot = image::open(plot_path).unwrap().into_rgb8();
    let background = plot.get_pixel(0, 0);
    assert!(plot.pixels().filter(|&pixel| pixel != background).count() > plot.pixels().len() / 10);
}

#[test]
fn lines_in_millimetres_a_missing_floor_plan_and_a_malformed_url_are_reported_without_the_password() {
    let (directory, site_path) = write_modified_site(get_plaza_video_directory(), |site| {
        let build_line = |name: &str, from: [f64; 2]| CountingLine {
            name: name.into(),
            from: from.into(),
            to: [9000.0, 7000.0].into(),
        };
        site.lines = vec![build_line("distant", [9000.0, 2000.0]), build_line("long", [9.0, 7.0])];
        let (top_left, bottom_right) = ([0.0, 9.0].into(), [9.0, 0.0].into());
        site.floor_plan = Some(FloorPlan { image: "missing.png".into(), top_left, bottom_right });
        site.cameras[0].source = Some("rtsp:/me:SECRET@127.0.0.1/0".into());
    });
    let errors = run_expecting_failure(build_crossview_command(&["check"]).arg(&site_path));
    assert!(errors.matches("not millimetres").count() == 2 && errors.contains("has 4 errors"), "{errors}");
    assert!(!errors.contains("SECRET"), "{errors}");
    let mut command = build_crossview_command(&["run", "site.toml", "--out=run"]);
    assert!(run_expecting_failure(command.current_dir(&directory)).contains("missing.png"));
}

#[test]
fn check_run_and_node_report_the_same_errors() {
    type IntroduceError = fn(&mut SiteFile);
    let (detections_scene, video_scene) = (get_plaza_detections_directory(), get_plaza_video_directory());
    let cases: [(_, IntroduceError, _); _] = [
        (
            detections_scene,
            |site| {
                set_control_points(site, |points| {
                    (points[1].ground, points[3].ground) = (points[3].ground, points[1].ground);
                });
            },
            "points 2 and 4 appear to be swapped",
        ),
        (
            detections_scene,
            |site| set_control_points(site, |points| points.iter_mut().for_each(|point| point.ground[1] = 2.0)),
            "are collinear",
        ),
        (
            detections_scene,
            |site| {
                set_control_points(site, |points| {
                    points.iter_mut().for_each(|point| point.ground = point.ground.map(|metres| 1000.0 * metres));
                });
            },
            "millimetres",
        ),
        (detections_scene, |site| site.cameras[2].name = "cam1".into(), "name cam1 is repeated"),
        (detections_scene, |site| get_calibration_mut(site, 0).image_size = [320, 240], "outside the 320×240 image"),
        (
            video_scene,
            |site| get_calibration_mut(site, 0).image_size = [1920, 1080],
            "640x480, and the calibration is for 1920x1080",
        ),
        (video_scene, |site| site.cameras[0].source = Some("absent.mp4".into()), "absent.mp4"),
    ];
    for (scene_directory, introduce_error, expected_message) in cases {
        let (directory, _) = write_modified_site(scene_directory, |site| {
            // Without neighbours, `crossview node` needs no addresses in the site file.
            site.cameras[0].neighbours = Some(Vec::new());
            introduce_error(site);
        });
        for arguments in ["check site.toml", "run site.toml --out run", "node --site site.toml --camera cam1"] {
            let message =
                run_expecting_failure(build_crossview_command(&[]).args(arguments.split(' ')).current_dir(&directory));
            assert!(message.contains(expected_message), "{arguments}: {message}");
        }
    }
}

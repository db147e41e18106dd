//! The page of `crossview calibrate`, in headless Chromium.

use std::fs;

use crossview_geometry::{GroundPoint, Pixel};
use crossview_site::{ControlPoint, FloorPlan};
use serde_json::{Value, json};

use super::harness::{build_control_points, read_camera_model, write_modified_site};
use crate::support::{Browser, Daemon, build_crossview_command, build_http_client, get_plaza_video_directory};

/// WebDriver's code point for the Tab key.
const TAB_KEY: char = '\u{e004}';

/// Clicks `[x, y]` in the user coordinates of the SVG element that `selector` matches.
fn click_svg_point(browser: &Browser, selector: &str, [x, y]: [f64; 2]) {
    let screen_point = browser
        .evaluate_script(&format!("new DOMPoint({x}, {y}).matrixTransform($('{selector}').getScreenCTM()).toJSON()"));
    browser.drag_mouse(&[["x", "y"].map(|axis| screen_point[axis].as_f64().unwrap().round() as i64)]);
}

fn type_text(browser: &Browser, text: &str) {
    let actions: Vec<_> =
        text.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key }))).collect();
    browser.send_command("actions", json!({ "actions": [{ "type": "key", "id": "keys", "actions": actions }] }));
}

#[test]
fn clicked_and_typed_control_points_are_drawn_and_saved() {
    let true_model = read_camera_model(&get_plaza_video_directory().join("site.toml"), "cam4");
    let (directory, site_path) = write_modified_site(get_plaza_video_directory(), |site| {
        site.cameras[3].calibration = None;
        let (top_left, bottom_right) = (GroundPoint { x: -12.0, y: 17.0 }, GroundPoint { x: 22.0, y: -10.0 });
        site.floor_plan = Some(FloorPlan { image: "plan.png".into(), top_left, bottom_right });
    });
    image::RgbImage::new(34, 27).save(directory.path().join("plan.png")).unwrap();
    let original_text = fs::read_to_string(&site_path).unwrap();
    let mut server = Daemon::start(build_crossview_command(&["calibrate", "--camera", "cam4"]).arg(&site_path));
    let base_url = server.wait_for_output("Open ");
    assert!(base_url.starts_with("http://127.0.0.1:"));
    let browser = Browser::open(&base_url, 1400, 1000);
    browser.wait_until("$('#status').textContent.includes('Click 4 control points')");

    let points = build_control_points(&true_model);
    for &ControlPoint { pixel, ground: [x, y] } in &points[..5] {
        click_svg_point(&browser, "#camera-image", pixel);
        // The x coordinate is typed with a decimal comma.
        type_text(&browser, &format!("{x:.2}{TAB_KEY}{y:.2}").replacen('.', ",", 1));
    }
    // The last ground position is clicked on the floor plan: first with an error of 3 m on each axis, then correctly.
    let [x, y] = points[5].ground;
    click_svg_point(&browser, "#camera-image", points[5].pixel);
    click_svg_point(&browser, "#plan", [x + 12.0 + 3.0, 17.0 - y - 3.0]);
    browser.wait_until("$('#status.error')?.textContent.match(/point 6/i) && $('#save').disabled");
    click_svg_point(&browser, "#plan", [x + 12.0, 17.0 - y]);
    browser.wait_until(
        "!$('#save').disabled && $('#grid').getTotalLength() > 3000 && $('#reference-person[visibility=visible]')",
    );
    browser.wait_until("/px · 0\\.[0-3]\\d m/.test($('#control-points tr:last-child output').value)");
    assert_eq!(fs::read_to_string(&site_path).unwrap(), original_text);

    browser.evaluate_script("$('#save').click()");
    browser.wait_until("$('#status').textContent.startsWith('Saved')");
    let (cameras_text, floor_plan_text) = original_text.split_once("\n[floor_plan]").unwrap();
    let saved_text = fs::read_to_string(&site_path).unwrap();
    assert!(saved_text.starts_with(cameras_text) && saved_text.ends_with(floor_plan_text), "{saved_text}");
    let test_pixel = Pixel { x: 320.0, y: 320.0 };
    let estimated_position = read_camera_model(&site_path, "cam4").back_project_pixel(test_pixel).unwrap();
    assert!(estimated_position.compute_distance(true_model.back_project_pixel(test_pixel).unwrap()) < 0.15);
    browser.send_command("refresh", json!({}));
    browser.wait_until("$('#control-points').rows.length === 6 && !$('#save').disabled");
    let image_width = browser.evaluate_script(
        "fetch('camera-image').then((response) => response.blob()).then(createImageBitmap).then((bitmap) => bitmap.width)",
    );
    assert_eq!(image_width, 640);
    assert_eq!(browser.take_console_errors(), [] as [Value; 0]);

    for (header, value) in [("host", "rebound.test"), ("origin", "http://other.test")] {
        let response = build_http_client().get(format!("{base_url}camera-image")).header(header, value).call().unwrap();
        assert_eq!(response.status(), 403);
    }
    assert!(server.terminate_and_wait());
}

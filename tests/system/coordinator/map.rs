//! The live map, in headless Chromium.

use std::fs;

use crossview_proto::coordinator::{Disagreement, Health};
use serde_json::json;

use super::harness::{HTTP_TOKEN, PLAZA_CENTRE, TestCoordinator, build_plaza_site};
use crate::support::{Browser, mock_node::build_circular_motion_row};

/// A camera and zone name that the page must show as text, without parsing it as HTML.
const HTML_NAME: &str = "<img src=x onerror=alert(1)>";
/// JavaScript: the contents of the floor canvas.
const FLOOR_CANVAS_DATA: &str = "$('#ground').toDataURL()";
/// JavaScript: the number of non-zero bytes in the track canvas.
const DRAWN_BYTE_COUNT: &str =
    "$('#tracks').getContext('2d').getImageData(0, 0, 900, 700).data.filter((byte) => byte).length";

#[test]
fn map_renders_tracks_pans_zooms_and_reconnects_after_an_outage() {
    let mut site = build_plaza_site(&[HTML_NAME, "b", "c"]);
    site.zones[0].name = HTML_NAME.into();
    let mut coordinator = TestCoordinator::start(&site, &[]);
    let browser = Browser::open(&coordinator.base_url, 1200, 800);
    browser.wait_until("$('#stale').textContent === 'No node is tracking' && !$('#stale').hidden");
    let baseline_byte_count = browser.evaluate_script(DRAWN_BYTE_COUNT);

    let disagreements = vec![Disagreement { camera: "b".into(), distance_m: 1.3 }];
    let health = Health { hears: vec!["b".into()], disagreements, ..Health::default() };
    coordinator.spawn_mock_node(HTML_NAME, health, |time_s| {
        (1..=300).map(|id| build_circular_motion_row(id, [(id % 20) as f64, (id / 20) as f64], time_s)).collect()
    });
    coordinator
        .spawn_mock_node("b", Health::default(), |time_s| vec![build_circular_motion_row(1, PLAZA_CENTRE, time_s)]);
    browser.wait_until(&format!(
        "$('#total').textContent === '300 people' && {DRAWN_BYTE_COUNT} > {baseline_byte_count} + 50000"
    ));
    for expected_text in
        [HTML_NAME, "No measurements from c", "Clock is 3600.0 s fast", "Disagrees with the others by 1.3 m", "absent"]
    {
        browser.wait_until(&format!("$('#nodes').textContent.includes({})", json!(expected_text)));
    }
    browser.wait_until(&format!("$('#people small').textContent === {}", json!(format!("{HTML_NAME}, b"))));
    browser.wait_until("$('#events li')");
    browser.evaluate_script("$('#people li').click()");
    browser.wait_until("$('#card').textContent.startsWith('1\\n') && !$('#card').hidden");
    assert_eq!(browser.evaluate_script("$('img')"), json!(null));

    let initial_floor = browser.evaluate_script(FLOOR_CANVAS_DATA);
    browser.drag_mouse(&[[300, 300], [400, 350]]);
    browser.wait_until(&format!("{FLOOR_CANVAS_DATA} !== {initial_floor}"));
    let panned_floor = browser.evaluate_script(FLOOR_CANVAS_DATA);
    browser.evaluate_script("$('#zoom-in').click()");
    browser.wait_until(&format!("{FLOOR_CANVAS_DATA} !== {panned_floor}"));

    browser.resize_viewport(360, 700);
    browser.wait_until("$('#ground').width === 360 && document.documentElement.scrollWidth === 360");
    assert_eq!(browser.take_console_errors(), [json!(null); 0]);

    coordinator.process.kill();
    browser.wait_until("$('#connection').textContent === 'Stale' && $('#stale').textContent.startsWith('No data for')");
    site.name = Some("renamed".into());
    coordinator.replace_site_file(&site);
    coordinator.restart_process();
    browser.wait_until("$('#connection').textContent === 'Live' && $('#site').textContent === 'renamed'");

    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("token"), HTTP_TOKEN).unwrap();
    let coordinator_with_token = TestCoordinator::start_in_directory(directory, &site, &["--http-token-file=token"]);
    browser.send_command("url", json!({ "url": coordinator_with_token.base_url }));
    browser.wait_until("!$('#login').hidden");
    browser.evaluate_script(&format!("[$('#token').value = '{HTTP_TOKEN}', $('#login button').click()]"));
    browser.wait_until("$('#login').hidden && $('#connection').textContent === 'Live'");
}

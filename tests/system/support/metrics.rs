//! Queries the HTTP endpoints of a node that was started with `--metrics`.

use super::{
    browser::build_http_client,
    daemon::{Daemon, wait_until},
};

/// Returns the node's metrics in the Prometheus text format.
pub fn fetch_metrics_text(node: &Daemon) -> String {
    build_http_client().get(get_metrics_url(node)).call().unwrap().body_mut().read_to_string().unwrap()
}

/// Returns the value of one series. `name` includes its labels, and omits the prefix `crossview_`.
pub fn scrape_metric(node: &Daemon, name: &str) -> Option<f64> {
    fetch_metrics_text(node).lines().find_map(|line| line.strip_prefix(&format!("crossview_{name} "))?.parse().ok())
}

/// Waits until the node has tracked `frame_count` more frames.
#[track_caller]
pub fn wait_for_frames(node: &Daemon, frame_count: u32) {
    let expected_count = scrape_metric(node, "frames_total").unwrap() + f64::from(frame_count);
    wait_until(&format!("{frame_count} more frames"), || {
        scrape_metric(node, "frames_total").filter(|&count| count >= expected_count)
    });
}

/// Returns true if `/readyz` responds with a success, and false if with a server error. Panics on any other status.
#[track_caller]
pub fn is_ready(node: &Daemon) -> bool {
    let status = build_http_client().get(get_metrics_url(node).replace("metrics", "readyz")).call().unwrap().status();
    assert!(status.is_success() || status.is_server_error(), "/readyz responded with {status}");
    status.is_success()
}

fn get_metrics_url(node: &Daemon) -> String {
    node.wait_for_output("metrics are at ")
}

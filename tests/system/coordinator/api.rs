//! The HTTP and gRPC APIs, and their access control.

use std::{fs, io::Write, net::TcpStream, process::Command};

use crossview_proto::coordinator::{WatchEventsRequest, WatchTracksRequest, site_client::SiteClient};
use serde_json::Value;

use super::harness::{
    HTTP_TOKEN, PLAZA_CENTRE, TestCoordinator, build_coordinator_command, build_plaza_site, get_elements,
    write_tls_certificates,
};
use crate::support::{
    Daemon, build_http_client, mock_node::build_circular_motion_row, run_expecting_failure, run_expecting_success,
};

#[test]
fn ticks_have_utc_capture_times_when_the_node_clock_is_an_hour_ahead() {
    let coordinator = TestCoordinator::start(&build_plaza_site(&["a"]), &["--rate=20"]);
    coordinator.spawn_mock_node_with_crowd("a");
    // A client that never reads its response must not block the others.
    let mut stalled_client = TcpStream::connect(coordinator.get_http_address()).unwrap();
    stalled_client.write_all(b"GET /api/tracks/stream HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    coordinator.wait_for_json("api/status", |status| {
        status["nodes"][0]["clock_offset_s"].as_f64().map(f64::round) == Some(3600.0)
    });

    let ticks = coordinator.stream_json_lines("api/tracks/stream");
    let mut errors_m: Vec<f64> = ticks
        .filter(|tick| !get_elements(&tick["people"]).is_empty())
        .take(20)
        .map(|tick| {
            let actual = &tick["people"][0];
            let expected = build_circular_motion_row(1, PLAZA_CENTRE, tick["time_s"].as_f64().unwrap());
            (actual["x"].as_f64().unwrap() - expected.x).hypot(actual["y"].as_f64().unwrap() - expected.y)
        })
        .collect();
    errors_m.sort_by(f64::total_cmp);
    assert!(errors_m[10] < 0.25, "{errors_m:?}");
    assert!(coordinator.fetch_text("metrics").contains("crossview_coordinator_node_tracking{camera=\"a\"} 1"));
}

#[test]
fn events_stream_to_the_documented_client_and_resume_over_http_and_grpc() {
    let coordinator = TestCoordinator::start(&build_plaza_site(&["a"]), &[]);
    coordinator.spawn_mock_node_with_crowd("a");
    let documentation = include_str!("../../../docs/reference/outputs.md");
    let script = documentation.split("```python\n").nth(1).unwrap().split("```").next().unwrap();
    let script = script.replace("http://127.0.0.1:7480/", &coordinator.base_url);
    let python_client = Daemon::start(Command::new("python3").args(["-u", "-c", &script]).env("no_proxy", "*"));
    python_client.wait_for_output("front door");

    let second_event = coordinator.stream_json_lines("api/events/stream?after=1").next().unwrap();
    assert_eq!(second_event, coordinator.fetch_json("api/events")[1]);
    coordinator.runtime.block_on(async {
        let mut client = SiteClient::connect(format!("http://{}", coordinator.grpc_address)).await.unwrap();
        let mut events = client.watch_events(WatchEventsRequest { after: Some(1) }).await.unwrap().into_inner();
        assert_eq!(serde_json::to_value(events.message().await.unwrap()).unwrap(), second_event);
        let mut ticks = client.watch_tracks(WatchTracksRequest {}).await.unwrap().into_inner();
        while ticks.message().await.unwrap().unwrap().people.len() != 13 {}
    });
}

#[test]
#[ignore = "needs grpcurl, which Debian lacks; `make test` runs it where micromamba can fetch that"]
fn grpcurl_lists_and_calls_the_services_through_reflection() {
    let coordinator = TestCoordinator::start(&build_plaza_site(&["a"]), &[]);
    coordinator.spawn_mock_node_with_crowd("a");
    let build_command = |method: &str| {
        let mut command = Command::new("grpcurl");
        command.args(["-plaintext", &coordinator.grpc_address, method]).env("no_proxy", "*");
        command
    };
    let call_method = |method: &str| run_expecting_success(&mut build_command(method));
    assert!(call_method("list").contains("crossview.coordinator.v1.Site\n"));
    assert!(call_method("grpc.health.v1.Health/Check").contains("\"SERVING\""));
    let status: Value = serde_json::from_str(&call_method("crossview.coordinator.v1.Site/GetStatus")).unwrap();
    assert_eq!(status["nodes"][0]["camera"], "a");
    Daemon::start(&mut build_command("crossview.coordinator.v1.Site/WatchTracks")).wait_for_output("\"id\": \"13\"");
}

#[test]
fn cross_origin_requests_and_unauthenticated_public_addresses_are_rejected() {
    let coordinator = TestCoordinator::start(&build_plaza_site(&["a"]), &[]);
    let fetch_status_code = |header, value| {
        let url = format!("{}api/tracks", coordinator.base_url);
        build_http_client().get(url).header(header, value).call().unwrap().status()
    };
    assert_eq!(fetch_status_code("origin", coordinator.base_url.trim_end_matches('/')), 200);
    assert_eq!(fetch_status_code("origin", "http://elsewhere.test"), 403);
    assert_eq!(fetch_status_code("host", "elsewhere.test"), 403);
    for (grpc_address, http_address, expected_message) in
        [("127.0.0.1:0", "0.0.0.0:0", "needs a token"), ("0.0.0.0:0", "127.0.0.1:0", "needs mutual TLS")]
    {
        let mut command = build_coordinator_command(coordinator.directory.path(), grpc_address, http_address);
        let message = run_expecting_failure(&mut command);
        assert!(message.contains(expected_message), "{message}");
    }
}

#[test]
fn https_api_requires_the_bearer_token_except_for_healthz() {
    let directory = tempfile::tempdir().unwrap();
    write_tls_certificates(directory.path());
    fs::write(directory.path().join("token"), format!("{HTTP_TOKEN}\r\n")).unwrap();
    let arguments = ["--http-token-file=token", "--http-cert=cert.pem", "--http-key=key.pem"];
    let coordinator = TestCoordinator::start_in_directory(directory, &build_plaza_site(&["a"]), &arguments);
    // A connection that never starts its TLS handshake must not block the others.
    let _idle_connection = TcpStream::connect(coordinator.get_http_address()).unwrap();
    let fetch_status_code = |path: &str, token: &str| {
        let mut curl = Command::new("curl");
        curl.args(["--noproxy", "*", "--cacert", "ca.pem", "-o", "body", "-w", "%{http_code}"]);
        curl.args(["--oauth2-bearer", token, &format!("{}{path}", coordinator.base_url)]);
        run_expecting_success(curl.current_dir(&coordinator.directory))
    };
    for path in ["api/site", "api/status", "api/tracks", "api/events", "metrics"] {
        assert_eq!(fetch_status_code(path, HTTP_TOKEN), "200", "{path}");
        assert_eq!(fetch_status_code(path, &HTTP_TOKEN[1..]), "401", "{path}");
    }
    assert_eq!(fetch_status_code("api/tracks/stream", "none"), "401");
    assert_eq!(fetch_status_code("healthz", "none"), "200");
}

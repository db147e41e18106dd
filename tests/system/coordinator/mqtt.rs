//! Publishing to a real Mosquitto broker, with password authentication and TLS.

use std::{collections::BTreeSet, env, fs, path::Path, process::Command};

use serde_json::Value;

use super::harness::{
    TestCoordinator, build_coordinator_command, build_plaza_site, get_elements, write_site_file, write_tls_certificates,
};
use crate::support::{Daemon, find_free_port, run_expecting_failure, run_expecting_success, wait_until};

const BROKER_PASSWORD: &str = "p@ss:w/rd#";

/// Starts a broker that persists sessions, so that subscribers lose no accepted message when it restarts.
fn start_broker(directory: &Path, port: u16) -> Daemon {
    let config = format!(
        "user root\npersistence true\nlistener {port} 127.0.0.1\n\
         password_file passwords\ncertfile cert.pem\nkeyfile key.pem\n"
    );
    fs::write(directory.join("mosquitto.conf"), config).unwrap();
    let mut command = Command::new("mosquitto");
    command.args(["-c", "mosquitto.conf"]).env("PATH", format!("{}:/usr/sbin", env::var("PATH").unwrap()));
    let broker = Daemon::start(command.current_dir(directory));
    broker.wait_for_output(" running");
    broker
}

/// Starts a persistent subscription to all topics. It prints each message as `topic payload`.
fn start_subscriber(directory: &Path, port: u16, client_id: &str) -> Daemon {
    let mut command = Command::new("mosquitto_sub");
    command.args(["-h", "127.0.0.1", "-p", &port.to_string(), "--cafile", "ca.pem"]);
    command.args(["-u", "map", "-P", BROKER_PASSWORD, "-c", "-i", client_id, "-q", "1", "-v", "-t", "#"]);
    Daemon::start(command.current_dir(directory))
}

#[test]
fn events_are_queued_during_a_broker_outage_and_a_crash_publishes_the_last_will() {
    let temporary_directory = tempfile::tempdir().unwrap();
    let directory = temporary_directory.path().to_owned();
    write_tls_certificates(&directory);
    run_expecting_success(
        Command::new("mosquitto_passwd")
            .args(["-c", "-b", "passwords", "map", BROKER_PASSWORD])
            .current_dir(&directory),
    );
    fs::write(directory.join("password"), BROKER_PASSWORD).unwrap();
    let port = find_free_port();
    let mut broker = start_broker(&directory, port);
    let mut site = build_plaza_site(&["a"]);
    let arguments =
        [&format!("--mqtt=mqtts://map@127.0.0.1:{port}"), "--mqtt-password-file=password", "--mqtt-ca=ca.pem"];
    let mut coordinator = TestCoordinator::start_in_directory(temporary_directory, &site, &arguments);
    let subscriber = start_subscriber(&directory, port, "first");
    subscriber.wait_for_output("crossview/plaza/status online");
    coordinator.spawn_mock_node_with_crowd("a");

    let payload = subscriber.wait_for_output("homeassistant/sensor/crossview-plaza/line_front_20door_in/config ");
    let sensor: Value = serde_json::from_str(&payload).unwrap();
    assert_eq!([&sensor["name"], &sensor["availability_topic"]], ["front door in", "crossview/plaza/status"]);
    subscriber.wait_for_output(&format!("{} ", sensor["state_topic"].as_str().unwrap()));
    subscriber.wait_for_output("crossview/plaza/people 13");
    subscriber.wait_for_output("\"people\":[{\"id\":1,");

    assert!(broker.terminate_and_wait());
    coordinator.wait_for_json("api/status", |status| get_elements(&status["problems"]).len() == 1);
    let initial_event_count = get_elements(&coordinator.fetch_json("api/events")).len();
    let events = coordinator.wait_for_json("api/events", |events| get_elements(events).len() > initial_event_count);
    let event_count = get_elements(&events).len() as u64;
    let _restarted_broker = start_broker(&directory, port);
    wait_until("the subscriber to receive every event", || {
        let output = subscriber.get_output();
        let payloads = output.lines().filter_map(|line| line.strip_prefix("crossview/plaza/events "));
        let sequences: BTreeSet<_> =
            payloads.filter_map(|payload| serde_json::from_str::<Value>(payload).ok()?["sequence"].as_u64()).collect();
        (1..=event_count).all(|sequence| sequences.contains(&sequence)).then_some(())
    });
    assert!(coordinator.fetch_text("metrics").contains("crossview_coordinator_mqtt_lost_events_total 0"));

    site.zones.clear();
    coordinator.replace_site_file(&site);
    subscriber.wait_for_output("zone_till_occupancy/config (null)");
    let second_subscriber = start_subscriber(&directory, port, "second");
    second_subscriber.wait_for_output("crossview/plaza/status online");
    coordinator.process.kill();
    second_subscriber.wait_for_output("crossview/plaza/status offline");
    assert!(!coordinator.process.get_output().contains(BROKER_PASSWORD));

    let mut command = build_coordinator_command(&directory, "127.0.0.1:0", "127.0.0.1:0");
    let message = run_expecting_failure(command.arg(format!("--mqtt=mqtt://map:secret@127.0.0.1:{port}")));
    assert!(message.contains("variable or file") && !message.contains("secret"), "{message}");
}

#[test]
fn invalid_broker_configuration_is_rejected_before_recording_starts() {
    let directory = tempfile::tempdir().unwrap();
    write_site_file(&build_plaza_site(&["a"]), directory.path());
    for (url, expected_message) in
        [("127.0.0.1", "expected mqtt://host[:port]"), ("mqtts://127.0.0.1", "no system root certificates found")]
    {
        let mut command = build_coordinator_command(directory.path(), "127.0.0.1:0", "127.0.0.1:0");
        command.args(["--out=tracks", "--mqtt", url]).env("SSL_CERT_FILE", "missing").env("SSL_CERT_DIR", "missing");
        let message = run_expecting_failure(&mut command);
        assert!(message.contains(expected_message) && !directory.path().join("tracks").exists(), "{message}");
    }
}

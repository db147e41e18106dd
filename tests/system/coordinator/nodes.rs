//! Real nodes that get their configuration from the coordinator.

use std::{fs, net::TcpStream, time::Instant};

use crossview_geometry::{PERSON_HEIGHT_M, PixelBox};
use crossview_proto::{
    coordinator::{
        FromNode, Hello, WatchTracksRequest, coordinator_client::CoordinatorClient, from_node, site_client::SiteClient,
    },
    keys::{Credentials, Principal},
    tls::TransportSecurity,
    transport,
};
use crossview_site::file::{CameraEntry, SiteFile};
use serde_json::{Value, json};
use tonic::Code;

use super::harness::{PLAZA_CENTRE, STREAM_PASSWORD, TestCoordinator, build_plaza_site, get_elements, write_site_file};
use crate::support::{
    Daemon, build_crossview_command, build_http_client, get_plaza_detections_directory, read_csv_rows,
    run_expecting_failure, run_expecting_success, wait_until,
};

/// Starts a node that loops over detections of one stationary person at `PLAZA_CENTRE`.
fn start_node(coordinator: &TestCoordinator, camera: &CameraEntry, arguments: &[&str]) -> Daemon {
    let model = camera.calibration.as_ref().unwrap().build_camera_model().unwrap();
    let PixelBox { left, top, width, height } = model.project_person_box(PLAZA_CENTRE.into(), PERSON_HEIGHT_M).unwrap();
    let detections: String = (1..=100).map(|frame| format!("{frame},-1,{left},{top},{width},{height},0.9\n")).collect();
    let file_name = format!("{}.txt", camera.name);
    fs::write(coordinator.resolve_path(&file_name), detections).unwrap();
    let mut command = build_crossview_command(&["node", "--coordinator", &coordinator.grpc_address]);
    command.args(["--camera", &camera.name, "--detections", &file_name]);
    command.args(["--state=state", "--out=out", "--play-from=0", "--loop"]).args(arguments);
    Daemon::start(command.current_dir(&coordinator.directory))
}

/// Waits until exactly `camera_names` are tracking, with all links up, and report one shared track. Returns its id.
#[track_caller]
fn wait_for_shared_track_id(coordinator: &TestCoordinator, camera_names: &[&str]) -> Value {
    let is_healthy = |node: &Value| {
        node["state"] == "tracking" && get_elements(&node["neighbours"]).iter().all(|link| link["up"] == true)
    };
    coordinator.wait_for_json("api/status", |status| {
        let nodes = get_elements(&status["nodes"]);
        nodes.len() == camera_names.len() && nodes.iter().all(is_healthy)
    });
    let tick = coordinator.wait_for_json("api/tracks", |tick| {
        get_elements(&tick["people"]).len() == 1 && tick["people"][0]["cameras"] == json!(camera_names)
    });
    tick["people"][0]["id"].clone()
}

fn fetch_camera_numbers(coordinator: &TestCoordinator) -> Value {
    get_elements(&coordinator.fetch_json("api/status")["nodes"]).iter().map(|node| node["number"].clone()).collect()
}

#[test]
fn adding_and_removing_cameras_preserves_track_ids_and_camera_numbers() {
    let all_cameras = build_plaza_site(&["a", "b", "c"]).cameras;
    let mut site = build_plaza_site(&["a", "b"]);
    let coordinator = TestCoordinator::start(&site, &["--out=records"]);
    let nodes: Vec<_> = all_cameras.iter().map(|camera| start_node(&coordinator, camera, &[])).collect();
    nodes[2].wait_for_output("the site has no camera named \"c\"");
    let id = wait_for_shared_track_id(&coordinator, &["a", "b"]);

    site.cameras.insert(0, all_cameras[2].clone());
    coordinator.replace_site_file(&site);
    assert_eq!(wait_for_shared_track_id(&coordinator, &["c", "a", "b"]), id);
    assert_eq!(fetch_camera_numbers(&coordinator), json!([3, 1, 2]));

    let invalid_toml = format!("[[camera]]\nname = \"a\"\nfps = \"rtsp://admin:{STREAM_PASSWORD}@camera/\"");
    fs::write(coordinator.resolve_path("site.toml"), invalid_toml).unwrap();
    let status = coordinator.wait_for_json("api/status", |status| !get_elements(&status["problems"]).is_empty());
    assert!(status["problems"][0].as_str().unwrap().contains("line 3"), "{status}");
    let status_table =
        run_expecting_success(&mut build_crossview_command(&["status", "--coordinator", &coordinator.grpc_address]));
    assert!(status_table.contains("3 of 3 nodes tracking"), "{status_table}");
    assert!(status_table.contains("site reload failed"), "{status_table}");

    site.cameras.remove(1);
    site.cameras[1].latency_s = Some(0.1);
    let translation = site.cameras[0].calibration.as_mut().unwrap().tvec.as_mut().unwrap();
    translation[0] += 0.05;
    let new_translation_x = translation[0].to_string();
    coordinator.replace_site_file(&site);
    for cache_path in ["state/b.assignment.toml", "state/c.assignment.toml"] {
        wait_until(cache_path, || {
            fs::read_to_string(coordinator.resolve_path(cache_path)).unwrap().contains(&new_translation_x).then_some(())
        });
    }
    assert_eq!(wait_for_shared_track_id(&coordinator, &["c", "b"]), id);
    assert_eq!(fetch_camera_numbers(&coordinator), json!([3, 2]));
    nodes[0].wait_for_output("the site has no camera named \"a\"");
    nodes[1].wait_for_output("takes effect when its node restarts");

    let entries =
        ["state", "records"].into_iter().flat_map(|name| fs::read_dir(coordinator.resolve_path(name)).unwrap());
    let stored_text: String = entries.filter_map(|entry| fs::read_to_string(entry.unwrap().path()).ok()).collect();
    assert!(stored_text.contains("time,id,x,y,vx,vy,cameras\n") && stored_text.contains(&format!("Z,{id},")));
    let responses = ["api/site", "api/status", "metrics"].map(|path| coordinator.fetch_text(path)).concat();
    let logs = nodes.iter().chain([&coordinator.process]).map(Daemon::get_output).collect();
    assert!([stored_text, responses, logs, status_table].iter().all(|text| !text.contains(STREAM_PASSWORD)));
}

#[test]
fn node_restart_during_coordinator_outage_preserves_the_track_id() {
    let site = build_plaza_site(&["a", "b"]);
    let mut coordinator = TestCoordinator::start(&site, &[]);
    let [_node_a, mut node_b] = [0, 1].map(|index| start_node(&coordinator, &site.cameras[index], &[]));
    let id = wait_for_shared_track_id(&coordinator, &["a", "b"]);
    let duplicate_node = start_node(&coordinator, &site.cameras[0], &[]);
    duplicate_node.wait_for_output("another node is running as camera \"a\"");
    drop(duplicate_node);

    coordinator.process.kill();
    node_b.kill();
    let csv_path = coordinator.resolve_path("out/b.csv");
    fs::remove_file(&csv_path).unwrap();
    let _restarted_node_b = start_node(&coordinator, &site.cameras[1], &[]);
    wait_until("node b to adopt node a's track id", || {
        fs::read_to_string(&csv_path).ok()?.contains(&format!(",{id},")).then_some(())
    });
    let message =
        run_expecting_failure(&mut build_crossview_command(&["status", "--coordinator", &coordinator.grpc_address]));
    assert!(message.contains("refused"), "{message}");

    coordinator.restart_process();
    assert_eq!(wait_for_shared_track_id(&coordinator, &["a", "b"]), id);
    assert!(coordinator.process.terminate_and_wait());
}

#[test]
fn replay_with_a_coordinator_runs_in_lockstep_and_no_faster_than_real_time() {
    let coordinator = TestCoordinator::start(&build_plaza_site(&["a", "b"]), &["--set=replay_patience_s=900"]);
    fs::write(coordinator.resolve_path("boxes.txt"), "30,-1,300,200,40,100\n").unwrap();
    let start_replay = |camera_name| {
        let mut command = build_crossview_command(&["node", "--coordinator", &coordinator.grpc_address]);
        command.args(["--camera", camera_name, "--detections=boxes.txt", "--state=state"]);
        Daemon::start(command.current_dir(&coordinator.directory))
    };
    // Node a is already blocked on frame 1 when it receives node b's address.
    let node_a = start_replay("a");
    node_a.wait_for_output("listens on");
    let start_time = Instant::now();
    for mut node in [start_replay("b"), node_a] {
        assert!(node.wait_for_successful_exit() && node.wait_for_output("stopped").contains("waits_run_out=0"));
    }
    assert!(start_time.elapsed().as_secs_f64() > 2.5);
}

#[test]
fn camera_key_cannot_join_as_another_camera_or_read_tracks() {
    let (directory, site) = (tempfile::tempdir().unwrap(), build_plaza_site(&["a", "b"]));
    write_site_file(&site, directory.path());
    run_expecting_success(build_crossview_command(&["keys", "site.toml"]).current_dir(&directory));
    let coordinator = TestCoordinator::start_in_directory(directory, &site, &["--keys=keys"]);
    let _nodes: Vec<_> = site.cameras.iter().map(|camera| start_node(&coordinator, camera, &["--keys=keys"])).collect();
    wait_for_shared_track_id(&coordinator, &["a", "b"]);
    let build_status_command =
        || build_crossview_command(&["status", "--json", "--coordinator", &coordinator.grpc_address]);
    let output = run_expecting_success(build_status_command().arg("--keys=keys").current_dir(&coordinator.directory));
    let status: Value = serde_json::from_str(&output).unwrap();
    assert_eq!(status["nodes"][1]["neighbours"], json!([{ "camera": "a", "up": true }]));
    run_expecting_failure(build_status_command().current_dir("/"));

    coordinator.runtime.block_on(async {
        let credentials =
            Credentials::read_for_principal(&Principal::Camera("a".into()), &coordinator.resolve_path("keys")).unwrap();
        let security = TransportSecurity::MutualTls(credentials);
        let endpoint = transport::build_endpoint(&security, &coordinator.grpc_address, &Principal::Coordinator);
        let channel = endpoint.unwrap().connect().await.unwrap();
        let hello = FromNode { body: Some(from_node::Body::Hello(Hello { camera: "b".into() })) };
        let join_result = CoordinatorClient::new(channel.clone()).join(tokio_stream::once(hello)).await;
        let watch_result = SiteClient::new(channel).watch_tracks(WatchTracksRequest {}).await;
        assert_eq!([join_result.unwrap_err().code(), watch_result.unwrap_err().code()], [Code::PermissionDenied; 2]);
    });
}

#[test]
fn demo_serves_tracks_then_removes_its_files_and_stops_its_nodes() {
    let directory = tempfile::tempdir().unwrap();
    let mut command = build_crossview_command(&["demo", "--boxes", "--seconds=10", "--http=127.0.0.1:0"]);
    let mut demo = Daemon::start(command.env("TMPDIR", directory.path()));
    let base_url = demo.wait_for_output("The map is at ");
    let fetch_bytes = |path: &str| {
        build_http_client().get(format!("{base_url}{path}")).call().unwrap().body_mut().read_to_vec().unwrap()
    };
    let status = wait_until("6 tracking nodes and more than 3 people", || {
        let status: Value = serde_json::from_slice(&fetch_bytes("api/status")).unwrap();
        let tracking_count = get_elements(&status["nodes"]).iter().filter(|node| node["state"] == "tracking").count();
        (tracking_count == 6 && status["people"].as_u64() > Some(3)).then_some(status)
    });
    assert!(fetch_bytes("api/floor-plan").starts_with(b"\x89PNG"));
    assert!(demo.terminate_and_wait());
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 0);
    assert!(TcpStream::connect(status["nodes"][0]["address"].as_str().unwrap()).is_err());
}

#[test]
fn miscalibrated_camera_is_reported_in_the_status_and_the_summary() {
    let directory = tempfile::tempdir().unwrap();
    let mut site = SiteFile::read(&get_plaza_detections_directory().join("site.toml")).unwrap();
    site.cameras[3].calibration.as_mut().unwrap().tvec.as_mut().unwrap()[0] += 1.2;
    write_site_file(&site, directory.path());
    let mut command =
        build_crossview_command(&["run", "site.toml", "--serve", "--loop", "--http=127.0.0.1:0", "--out=run"]);
    let mut run = Daemon::start(command.current_dir(&directory));
    let status_url = format!("{}api/status", run.wait_for_output("The map is at "));
    wait_until("cam4 to be the only camera with disagrees_by_m", || {
        let body = build_http_client().get(&status_url).call().unwrap().into_body();
        let status: Value = serde_json::from_reader(body.into_reader()).unwrap();
        let outliers = get_elements(&status["nodes"]).iter().filter(|node| node["disagrees_by_m"].is_number());
        outliers.map(|node| &node["camera"]).eq(["cam4"]).then_some(())
    });
    assert!(run.terminate_and_wait());
    assert!(!read_csv_rows(&directory.path().join("run/ground.csv")).is_empty());
    let summary =
        run_expecting_success(build_crossview_command(&["run", "site.toml", "--out=replay"]).current_dir(&directory));
    assert!(summary.contains("cam4 disagrees") && summary.matches("disagrees").count() == 1, "{summary}");
}

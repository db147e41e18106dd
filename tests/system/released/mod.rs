//! Upgrade compatibility: the current binary opens each kind of file that release 92887e7 stored.
//!
//! The files are in tests/fixtures/92887e7. Expected values are read from them as untyped data, never through the
//! product's own types, so a renamed key cannot change both sides of an assertion.

mod fixtures;

use std::{fs, net::TcpListener};

use crossview_site::file::{CameraEntry, SiteFile};
use serde_json::{Value, json};

use self::fixtures::{
    ASSIGNMENT_PATH, FIXTURE_PATH_PREFIX, SITE_FIXTURES, assert_superset, copy_fixtures, get_fixture_path, is_modified,
    list_fixture_files, read_document, remove_key_from_each, run_in_directory, start_in_directory,
};
use crate::{
    coordinator::harness::{TestCoordinator, get_elements, write_site_file},
    support::{
        build_crossview_command, build_http_client, find_free_port, read_csv_rows, run_expecting_failure, wait_until,
    },
};

#[test]
fn site_file_yields_the_same_cameras_floor_and_settings() {
    let directory = copy_fixtures(&SITE_FIXTURES);
    run_in_directory(&directory, "check site.toml --no-sources");
    let coordinator = TestCoordinator::start_with_existing_site_file(directory, &[]);
    let mut expected_site = read_document(&get_fixture_path("api-site.json"));
    // Coverage also depends on the smallest trackable person, which is not part of the file format.
    remove_key_from_each(&mut expected_site["cameras"], "coverage");
    assert_superset(&coordinator.fetch_json("api/site"), &expected_site, 0.01, "api/site");

    // The assignment shows the settings and calibrations that reach a node.
    let arguments = format!("node --coordinator {} --camera cam1 --state state", coordinator.grpc_address);
    start_in_directory(&coordinator.directory, &arguments).wait_for_output("listens on");
    let mut expected_assignment = read_document(&get_fixture_path(ASSIGNMENT_PATH))["site"].take();
    remove_key_from_each(&mut expected_assignment["camera"], "address");
    expected_assignment["camera"][0]["detections"] =
        json!(coordinator.resolve_path("scene/cam1.txt").canonicalize().unwrap());
    let assignment = read_document(&coordinator.resolve_path(ASSIGNMENT_PATH));
    assert_superset(&assignment["site"], &expected_assignment, 0.0, "site");
}

#[test]
fn node_state_is_saved_unchanged_and_ids_continue_from_the_stored_serial() {
    const STATE_PATH: &str = "state/cam1.state.json";
    let directory = copy_fixtures(&["scene", STATE_PATH]);
    let stored_state = read_document(&get_fixture_path(STATE_PATH));
    assert!(!get_elements(&stored_state["scene_prior"]).is_empty());
    let arguments = "run scene/site.toml --cameras cam1 --state state --out run --overwrite";

    // One empty box is a frame without detections, which changes neither the serial nor the scene prior.
    let detections_path = directory.path().join("scene/cam1.txt");
    fs::write(&detections_path, "1,-1,0,0,0,0,0\n").unwrap();
    run_in_directory(&directory, arguments);
    assert!(is_modified(&directory.path().join(STATE_PATH)));
    let saved_state = read_document(&directory.path().join(STATE_PATH));
    for key in ["next_serial", "scene_prior"] {
        assert_eq!(saved_state[key], stored_state[key], "{key}");
    }

    fs::copy(get_fixture_path("scene/cam1.txt"), &detections_path).unwrap();
    run_in_directory(&directory, arguments);
    let rows = read_csv_rows(&directory.path().join("run/cam1.csv"));
    let first_id = rows.iter().map(|row| row["id"].parse::<u64>().unwrap()).min().unwrap();
    // id = serial × 10,000 + camera number
    assert_eq!(first_id, stored_state["next_serial"].as_u64().unwrap() * 10_000 + 1);
}

#[test]
fn node_starts_from_the_cached_assignment_without_a_coordinator() {
    let directory = copy_fixtures(&["scene", ASSIGNMENT_PATH]);
    // The stored addresses are replaced with ports that this test owns. Neither listener ever responds.
    let [coordinator, neighbour] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [coordinator_address, neighbour_address] =
        [&coordinator, &neighbour].map(|listener| listener.local_addr().unwrap().to_string());
    let node_address = format!("127.0.0.1:{}", find_free_port());
    let assignment_path = directory.path().join(ASSIGNMENT_PATH);
    let mut assignment = read_document(&assignment_path);
    for (pointer, address) in [
        ("/coordinator", &coordinator_address),
        ("/listened_at", &node_address),
        ("/site/camera/1/address", &neighbour_address),
    ] {
        *assignment.pointer_mut(pointer).unwrap() = json!(address);
    }
    let text = toml::to_string(&assignment).unwrap().replace(FIXTURE_PATH_PREFIX, directory.path().to_str().unwrap());
    fs::write(&assignment_path, text).unwrap();

    let arguments =
        format!("node --coordinator {coordinator_address} --camera cam1 --state state --out out --play-from 0 --loop");
    let node = start_in_directory(&directory, &arguments);
    assert_eq!(node.wait_for_output("listens on "), node_address);
    neighbour.set_nonblocking(true).unwrap();
    wait_until("the node to connect to its neighbour", || neighbour.accept().ok());
    wait_until("a row in cam1.csv", || {
        let text = fs::read_to_string(directory.path().join("out/cam1.csv")).ok()?;
        text.lines().nth(1).map(drop)
    });
}

#[test]
fn camera_numbers_are_preserved_when_cameras_are_reordered_removed_and_added() {
    const NUMBERS_PATH: &str = "state/plaza.numbers.toml";
    let directory = copy_fixtures(&[&SITE_FIXTURES[..], &[NUMBERS_PATH]].concat());
    let mut site = SiteFile::read(&directory.path().join("site.toml")).unwrap();
    site.cameras.iter_mut().for_each(|camera| (camera.number, camera.neighbours) = (None, None));
    // The new camera takes cam2's index in the file, but must not take its number.
    let replacement = CameraEntry { name: "new".into(), ..site.cameras.remove(1) };
    site.cameras.reverse();
    site.cameras.insert(1, replacement);
    let coordinator = TestCoordinator::start_in_directory(directory, &site, &[]);

    let status = coordinator.fetch_json("api/status");
    let numbers: Value =
        get_elements(&status["nodes"]).iter().map(|node| json!([node["camera"], node["number"]])).collect();
    assert_eq!(numbers, json!([["imported", 6], ["new", 5], ["device", 42], ["video", 4], ["stream", 3], ["cam1", 1]]));
    let mut expected_numbers = read_document(&get_fixture_path(NUMBERS_PATH))["cameras"].take();
    expected_numbers["new"] = json!(5);
    assert_eq!(read_document(&coordinator.resolve_path(NUMBERS_PATH))["cameras"], expected_numbers);
}

#[test]
fn stored_keys_authenticate_and_the_stored_authority_issues_a_compatible_key() {
    let directory = copy_fixtures(&["scene", "keys"]);
    let mut site = SiteFile::read(&directory.path().join("scene/site.toml")).unwrap();
    site.cameras.push(CameraEntry { name: "new".into(), ..site.cameras[0].clone() });
    write_site_file(&site, directory.path());
    run_in_directory(&directory, "keys site.toml");
    let stored_paths = list_fixture_files("keys");
    assert!(stored_paths.iter().all(|path| !is_modified(&directory.path().join(path))));
    assert_eq!(fs::read_dir(directory.path().join("keys")).unwrap().count(), stored_paths.len() + 1);

    let coordinator =
        TestCoordinator::start_with_existing_site_file(directory, &["--keys=keys", "--http-token-file=keys/map.token"]);
    let address = &coordinator.grpc_address;
    let _nodes = ["cam1", "cam2", "new"].map(|camera_name| {
        let arguments = format!(
            "node --coordinator {address} --camera {camera_name} --keys keys --listen 127.0.0.1:0 --state state \
             --play-from 0 --loop"
        );
        start_in_directory(&coordinator.directory, &arguments)
    });
    wait_until("both links of all three nodes to be up", || {
        let arguments = format!("status --json --coordinator {address} --keys keys/reader.pem");
        let status: Value = serde_json::from_str(&run_in_directory(&coordinator.directory, &arguments)).unwrap();
        let links = get_elements(&status["nodes"]).iter().flat_map(|node| get_elements(&node["neighbours"]));
        (links.filter(|link| link["up"] == true).count() == 6).then_some(())
    });
    // A client without a key is rejected, so the connections above used mutual TLS.
    let empty_directory = tempfile::tempdir().unwrap();
    run_expecting_failure(build_crossview_command(&["status", "--coordinator", address]).current_dir(&empty_directory));

    let fetch_status_code = |token: &str| {
        let request = build_http_client().get(format!("{}api/status", coordinator.base_url));
        request.header("Authorization", format!("Bearer {token}")).call().unwrap().status().as_u16()
    };
    let token = fs::read_to_string(get_fixture_path("keys/map.token")).unwrap();
    assert_eq!([fetch_status_code(&token), fetch_status_code(&token[1..])], [200, 401]);
}

#[test]
fn live_node_appends_to_the_stored_tracks_csv() {
    let directory = copy_fixtures(&["scene", "tracks"]);
    let mut site = SiteFile::read(&directory.path().join("scene/site.toml")).unwrap();
    site.cameras.truncate(1);
    write_site_file(&site, directory.path());
    let csv_path = directory.path().join("tracks/cam1.csv");
    let (stored_text, stored_row_count) = (fs::read_to_string(&csv_path).unwrap(), read_csv_rows(&csv_path).len());

    let mut node =
        start_in_directory(&directory, "node --site site.toml --camera cam1 --out tracks --play-from 0 --loop");
    node.wait_for_output("listens on");
    wait_until("cam1.csv to grow", || (fs::read(&csv_path).unwrap().len() > stored_text.len()).then_some(()));
    assert!(node.terminate_and_wait());
    assert!(fs::read_to_string(&csv_path).unwrap().starts_with(&stored_text));
    // Parsing fails if a new row does not match the stored header, or if the header is repeated.
    let rows = read_csv_rows(&csv_path);
    assert!(rows.len() > stored_row_count && rows.iter().all(|row| row["frame"].parse::<u64>().is_ok()));
}

#[test]
fn recordings_are_retained_and_count_towards_the_size_limit() {
    let stored_paths = list_fixture_files("recordings");
    assert_eq!(stored_paths.len(), 2);
    let copy_site_and_recordings = || copy_fixtures(&[&SITE_FIXTURES[..], &["recordings"]].concat());
    let arguments = ["--out=recordings", "--out-limit-mb=1"];

    let coordinator = TestCoordinator::start_with_existing_site_file(copy_site_and_recordings(), &arguments);
    coordinator.spawn_mock_node_with_crowd("cam1");
    for stored_path in &stored_paths {
        let stored_text = fs::read_to_string(get_fixture_path(stored_path)).unwrap();
        let header = stored_text.split_inclusive('\n').next().unwrap();
        wait_until(&format!("a new recording with rows and the header {header:?}"), || {
            let entries = fs::read_dir(coordinator.resolve_path("recordings")).unwrap();
            let new_paths = entries.map(|entry| entry.unwrap().path()).filter(|path| is_modified(path));
            new_paths
                .map(|path| fs::read_to_string(path).unwrap())
                .find(|text| text.starts_with(header) && text != header)
        });
    }
    assert!(stored_paths.iter().all(|path| !is_modified(&coordinator.resolve_path(path.to_str().unwrap()))));

    // When the same files exceed the limit, the coordinator must recognise them as its own and delete them.
    let directory = copy_site_and_recordings();
    for stored_path in &stored_paths {
        let text = fs::read_to_string(get_fixture_path(stored_path)).unwrap();
        let rows = text.split_once('\n').unwrap().1;
        fs::write(directory.path().join(stored_path), text.clone() + &rows.repeat(1_000_000 / rows.len())).unwrap();
    }
    let coordinator = TestCoordinator::start_with_existing_site_file(directory, &arguments);
    wait_until("the oversized recordings to be deleted", || {
        stored_paths.iter().all(|path| !coordinator.directory.path().join(path).exists()).then_some(())
    });
}

#[test]
fn run_overwrites_stored_output_and_removes_the_csv_of_an_excluded_camera() {
    let directory = copy_fixtures(&["scene", "run"]);
    // cam2 is known only from the stored summary.json.
    run_in_directory(&directory, "run scene/site.toml --out run --overwrite --cameras cam1");
    for relative_path in list_fixture_files("run") {
        let path = directory.path().join(&relative_path);
        assert!(if path.ends_with("cam2.csv") { !path.exists() } else { is_modified(&path) }, "{relative_path:?}");
    }
}

#[test]
fn deploy_and_simulate_overwrite_their_stored_output() {
    let directory = copy_fixtures(&["scene", "keys", "compose", "kubernetes"]);
    run_in_directory(&directory, "check compose/site/site.toml --no-sources");
    for (output_directory, arguments) in [
        ("compose", "deploy compose scene/site.toml"),
        ("kubernetes", "deploy kubernetes scene/site.toml --keys keys --pin cam1=edge-1 --pin cam2=edge-2"),
        ("scene", "simulate plaza --boxes --cameras 2 --seconds 1 --out scene"),
    ] {
        run_in_directory(&directory, arguments);
        for relative_path in list_fixture_files(output_directory) {
            assert!(is_modified(&directory.path().join(&relative_path)), "{relative_path:?} was not overwritten");
        }
    }
    let secrets = fs::read_to_string(directory.path().join("kubernetes/secrets.yaml")).unwrap();
    assert!(secrets.contains(&fs::read_to_string(get_fixture_path("keys/map.token")).unwrap()));
}

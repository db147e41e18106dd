//! The output of `crossview deploy`, parsed with an independent YAML parser.

use std::{fs, os::unix::fs::PermissionsExt, path::Path, process::Command};

use crossview_site::{SettingOverrides, Site};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::harness::{build_plaza_site, write_site_file};
use crate::support::{build_crossview_command, run_expecting_failure, run_expecting_success};

/// A camera name that needs escaping in YAML, in Compose interpolation and in a shell.
const SPECIAL_NAME: &str = "-$(id) «é»: #\"";
const STREAM_PASSWORD: &str = "p@ss/$HOME#'\"";
const PIN_ARGUMENTS: [&str; 2] = ["--pin=boxes=edge-1", "--pin=usb=edge-2"];

/// Writes a site in which a stream, a detections file and a device are linked in a chain, and a second stream has no
/// neighbours. No test connects to the streams.
fn create_mixed_source_site() -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    let mut site = build_plaza_site(&[SPECIAL_NAME, "boxes", "usb", "isolated"]);
    let stream_url = format!("rtsp://admin:{STREAM_PASSWORD}@127.0.0.1/main");
    for (index, source) in [(0, &*stream_url), (2, "/dev/video0"), (3, "http://admin@localhost:81/video")] {
        (site.cameras[index].source, site.cameras[index].detections) = (Some(source.into()), None);
    }
    site.cameras[1].neighbours = Some(vec![SPECIAL_NAME.to_owned(), "usb".to_owned()]);
    site.cameras[2].neighbours = Some(Vec::new());
    site.cameras[3].neighbours = Some(Vec::new());
    site.cameras[3].password_file = Some("password".into());
    fs::write(directory.path().join("password"), "from a file\n").unwrap();
    write_site_file(&site, directory.path());
    directory
}

fn create_single_camera_site(source: &str) -> TempDir {
    let (directory, mut site) = (tempfile::tempdir().unwrap(), build_plaza_site(&["door"]));
    (site.cameras[0].source, site.cameras[0].detections) = (Some(source.into()), None);
    write_site_file(&site, directory.path());
    directory
}

fn build_deploy_command(directory: &TempDir, target: &str, arguments: &[&str]) -> Command {
    let mut command = build_crossview_command(&["deploy", target, "site.toml"]);
    command.args(arguments).current_dir(directory);
    command
}

fn read_yaml_documents(path: &Path) -> Vec<Value> {
    let script = "import json, sys, yaml; json.dump(list(yaml.safe_load_all(open(sys.argv[1], 'rb'))), sys.stdout)";
    let output = run_expecting_success(Command::new("/usr/bin/python3").args(["-c", script]).arg(path));
    serde_json::from_str(&output).unwrap()
}

fn is_owner_only(path: &Path) -> bool {
    path.metadata().unwrap().permissions().mode() & 0o077 == 0
}

#[test]
fn input_files_are_mounted_at_their_released_paths() {
    let (directory, mut site) = (tempfile::tempdir().unwrap(), build_plaza_site(&["door"]));
    fs::write(directory.path().join("first.txt"), "1,1,300,200,40,100\n").unwrap();
    site.cameras[0].first_boxes = Some("first.txt".into());
    write_site_file(&site, directory.path());
    run_expecting_success(&mut build_deploy_command(&directory, "compose", &[]));
    let services = read_yaml_documents(&directory.path().join("compose/compose.yaml"))[0]["services"].take();
    let volumes = services["camera-door"]["volumes"].as_array().unwrap();
    let mount_paths: Vec<_> = volumes.iter().filter_map(|volume| volume["target"].as_str()).collect();
    assert_eq!(mount_paths, ["/footage/detections.txt", "/footage/first-boxes.txt"]);
}

#[test]
fn compose_gives_each_node_its_own_input_and_the_coordinator_no_password() {
    let directory = create_mixed_source_site();
    run_expecting_success(&mut build_deploy_command(&directory, "compose", &[]));
    let output_directory = directory.path().join("compose");
    let services = read_yaml_documents(&output_directory.join("compose.yaml"))[0]["services"].take();
    let special_service = &services[services["prepare"]["command"][1].as_str().unwrap()];
    let arguments = special_service["command"].as_array().unwrap();
    assert!(arguments.contains(&json!(format!("--camera={}", SPECIAL_NAME.replace('$', "$$")))));
    assert!(arguments.contains(&json!("--source=rtsp://admin@127.0.0.1/main")));
    assert_eq!(special_service["environment"]["CROSSVIEW_STREAM_PASSWORD"], STREAM_PASSWORD.replace('$', "$$"));
    assert_eq!(services["camera-isolated"]["environment"]["CROSSVIEW_STREAM_PASSWORD"], "from a file");
    assert_eq!(services["camera-boxes"]["networks"], json!(["site"]));
    assert_eq!(services["camera-usb"]["devices"], json!(["/dev/video0"]));
    assert!(is_owner_only(&output_directory.join("compose.yaml")));

    let site = Site::load_file(&output_directory.join("site/site.toml"), &SettingOverrides::default()).unwrap();
    assert!(site.cameras.iter().all(|camera| camera.entry.source.is_none() && camera.entry.password_file.is_none()));
    assert_eq!(json!(site.cameras[1].entry.detections), services["camera-boxes"]["volumes"][2]["target"]);
}

#[test]
fn password_in_a_query_string_is_rejected() {
    let directory = create_single_camera_site("http://127.0.0.1/?pwd=SECRET");
    let message = run_expecting_failure(&mut build_deploy_command(&directory, "kubernetes", &[]));
    assert!(message.contains("{password}") && !message.contains("SECRET"), "{message}");
}

#[test]
fn source_that_is_unreachable_from_a_container_is_rejected() {
    for (target, source, expected_message) in [
        ("compose", "udp://127.0.0.1:5000", "would not reach"),
        ("kubernetes", "srt://127.0.0.1:9000", "over TCP"),
        ("compose", "/dev/v4l/by-path/pci-0000:00", "by-id"),
    ] {
        let directory = create_single_camera_site(source);
        let message = run_expecting_failure(&mut build_deploy_command(&directory, target, &[]));
        assert!(message.contains(expected_message), "{message}");
    }
}

#[test]
fn only_generated_files_are_overwritten() {
    let directory = create_mixed_source_site();
    for _ in 0..2 {
        run_expecting_success(&mut build_deploy_command(&directory, "compose", &[]));
    }
    let user_file_path = directory.path().join("compose.yaml");
    fs::write(&user_file_path, "services: {}\n").unwrap();
    let message = run_expecting_failure(&mut build_deploy_command(&directory, "compose", &["--out=."]));
    assert!(message.contains("compose.yaml exists and was not written by `crossview deploy`"), "{message}");
    assert_eq!(fs::read_to_string(user_file_path).unwrap(), "services: {}\n");
    assert!(!directory.path().join("fault.sh").exists());
}

#[test]
fn kubernetes_network_policies_match_the_topology_and_credentials_are_only_in_secrets() {
    let directory = create_mixed_source_site();
    for (pin_argument, expected_message) in
        [(PIN_ARGUMENTS[1], r#"camera "boxes": its files"#), ("--pin=typo=edge", r#"no camera named "typo""#)]
    {
        let message = run_expecting_failure(&mut build_deploy_command(&directory, "kubernetes", &[pin_argument]));
        assert!(message.contains(expected_message), "{message}");
    }
    run_expecting_success(&mut build_deploy_command(&directory, "kubernetes", &PIN_ARGUMENTS));
    let [manifest_path, secrets_path] =
        ["site", "secrets"].map(|name| directory.path().join(format!("kubernetes/{name}.yaml")));
    let objects = read_yaml_documents(&manifest_path);
    let find_spec = |kind: &str, name: &str| {
        &objects.iter().find(|object| object["kind"] == kind && object["metadata"]["name"] == name).unwrap()["spec"]
    };
    let get_pod_names = |peers: &Value| peers[0]["podSelector"]["matchExpressions"][0]["values"].clone();
    let usb_policy = find_spec("NetworkPolicy", "camera-usb");
    assert_eq!(get_pod_names(&usb_policy["ingress"][0]["from"]), json!(["camera-boxes"]));
    assert_eq!(get_pod_names(&usb_policy["egress"][0]["to"]), json!(["camera-boxes", "coordinator"]));
    let special_pod_name = get_pod_names(&find_spec("NetworkPolicy", "camera-boxes")["ingress"][0]["from"])[0].take();
    let expected_stream_rule = json!({"to": [{"ipBlock": {"cidr": "127.0.0.1/32"}}], "ports": [{"port": 554}]});
    assert_eq!(find_spec("NetworkPolicy", special_pod_name.as_str().unwrap())["egress"][2], expected_stream_rule);
    assert!(!find_spec("NetworkPolicy", "camera-isolated")["ingress"].to_string().contains("7400"));
    let pod_spec = &find_spec("StatefulSet", "camera-usb")["template"]["spec"];
    assert_eq!(pod_spec["nodeSelector"]["kubernetes.io/hostname"], "edge-2");

    let manifest = fs::read_to_string(manifest_path).unwrap();
    assert!(["p@ss", "p%40ss", "from a file", "PRIVATE KEY"].iter().all(|secret| !manifest.contains(secret)));
    assert!(is_owner_only(&secrets_path));
    let key_pem = fs::read_to_string(directory.path().join(format!("keys/camera-{SPECIAL_NAME}.pem"))).unwrap();
    let expected_secret = json!({"key.pem": key_pem, "stream.password": STREAM_PASSWORD});
    assert_eq!(read_yaml_documents(&secrets_path)[1]["stringData"], expected_secret);
}

#[test]
#[ignore = "needs Kubernetes' API server: make kubernetes-test"]
fn kubernetes_api_server_accepts_the_manifests() {
    let directory = create_mixed_source_site();
    run_expecting_success(&mut build_deploy_command(&directory, "kubernetes", &PIN_ARGUMENTS));
    let script_path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kubernetes.sh");
    println!("{}", run_expecting_success(Command::new(script_path).arg(directory.path().join("kubernetes"))));
}

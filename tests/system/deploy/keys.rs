//! Mutual TLS authorisation, with real daemons that load their keys from the default directory.

use std::{fs, path::Path};

use crossview_node::get_unix_time_s;
use crossview_proto::{
    coordinator::{FromNode, Hello, coordinator_client::CoordinatorClient, from_node},
    keys::{Credentials, Principal},
    peer::{Clock, Envelope, peer_client::PeerClient},
    tls::TransportSecurity,
    transport,
};
use tokio::runtime;
use tonic::{Code, Status, transport::Channel};

use super::harness::{build_plaza_site, write_site_file};
use crate::support::{Daemon, build_crossview_command, run_expecting_failure, run_expecting_success, wait_until};

/// A camera name that is not a valid DNS name.
const DOOR_CAMERA: &str = "Café door #1";

fn build_camera_principal(camera_name: &str) -> Principal {
    Principal::Camera(camera_name.to_owned())
}

/// Connects to `server` with the key of `client` from `directory`/keys, and returns the status code of one RPC.
fn call_rpc<Response>(
    (directory, client): (&Path, &Principal),
    (server_address, server): (&str, &Principal),
    send_request: impl AsyncFnOnce(Channel) -> Result<Response, Status>,
) -> Code {
    let credentials = Credentials::read_for_principal(client, &directory.join("keys")).unwrap();
    let endpoint =
        transport::build_endpoint(&TransportSecurity::MutualTls(credentials), server_address, server).unwrap();
    let runtime = runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let channel = wait_until("a connection", || runtime.block_on(endpoint.connect()).ok());
    runtime.block_on(send_request(channel)).map_or_else(|status| status.code(), |_| Code::Ok)
}

#[test]
fn node_accepts_only_current_neighbours_whose_sender_name_matches_their_key() {
    let temporary_directory = tempfile::tempdir().unwrap();
    let directory = temporary_directory.path();
    let mut site = build_plaza_site(&[DOOR_CAMERA, "yard", "hall", "isolated"]);
    let [door, yard, hall, isolated] = [DOOR_CAMERA, "yard", "hall", "isolated"].map(build_camera_principal);
    site.cameras[3].neighbours = Some(Vec::new());
    write_site_file(&site, directory);
    run_expecting_success(build_crossview_command(&["keys", "site.toml"]).current_dir(directory));
    let start_daemon = |arguments: &[&str]| {
        let common_arguments = ["--listen=127.0.0.1:0", "--state=state"];
        Daemon::start(build_crossview_command(arguments).args(common_arguments).current_dir(directory))
    };
    let coordinator = start_daemon(&["coordinator", "--site=site.toml", "--http=127.0.0.1:0"]);
    let coordinator_address = coordinator.wait_for_output("Nodes join at ");
    let node = start_daemon(&[
        "node",
        "--play-from=0",
        "--loop",
        "--camera",
        DOOR_CAMERA,
        "--coordinator",
        &coordinator_address,
    ]);
    let node_address = node.wait_for_output("listens on ");

    let call_share = |client: &Principal, sender: &str| {
        let clock = Some(Clock { sent_us: (get_unix_time_s() * 1e6) as i64, ..Clock::default() });
        let envelope = Envelope { sender: sender.to_owned(), clock, ..Envelope::default() };
        let send_request = async |channel| PeerClient::new(channel).share(tokio_stream::once(envelope)).await;
        call_rpc((directory, client), (&node_address, &door), send_request)
    };
    let call_join = |client: &Principal, camera_name: &str| {
        let hello = FromNode { body: Some(from_node::Body::Hello(Hello { camera: camera_name.to_owned() })) };
        let send_request = async |channel| CoordinatorClient::new(channel).join(tokio_stream::once(hello)).await;
        call_rpc((directory, client), (&coordinator_address, &Principal::Coordinator), send_request)
    };
    assert_eq!(call_share(&hall, "hall"), Code::Ok);
    assert_eq!(call_share(&isolated, "isolated"), Code::PermissionDenied);
    for client in [&yard, &Principal::Reader, &Principal::Coordinator] {
        assert_eq!([call_share(client, "hall"), call_join(client, "hall")], [Code::PermissionDenied; 2], "{client}");
    }
    let build_health_command = |camera_name: &str| {
        let mut command = build_crossview_command(&["health", &node_address, "--keys"]);
        command.arg(directory.join(format!("keys/camera-{camera_name}.pem")));
        command
    };
    assert_eq!(run_expecting_success(&mut build_health_command(DOOR_CAMERA)), "SERVING\n");
    assert!(run_expecting_failure(&mut build_health_command("yard")).contains("not valid for name"));
    run_expecting_failure(&mut build_crossview_command(&["health", &node_address]));
    let mut status_command = build_crossview_command(&["status", "--coordinator", &coordinator_address]);
    assert!(run_expecting_success(status_command.current_dir(directory)).contains(DOOR_CAMERA));

    site.cameras.remove(2);
    write_site_file(&site, directory);
    wait_until("the node to reject camera hall", || {
        (call_share(&hall, "hall") == Code::PermissionDenied).then_some(())
    });
    assert_eq!(call_join(&hall, "hall"), Code::NotFound);
    assert_eq!(call_share(&yard, "yard"), Code::Ok);
}

#[test]
fn daemons_without_a_key_reject_a_non_loopback_address() {
    let directory = tempfile::tempdir().unwrap();
    write_site_file(&build_plaza_site(&["door"]), directory.path());
    for arguments in [&["node", "--camera=door"], &["coordinator", "--http=127.0.0.1:0"]] {
        let common_arguments = ["--site=site.toml", "--state=state", "--listen=0.0.0.0:0"];
        let message =
            run_expecting_failure(build_crossview_command(arguments).args(common_arguments).current_dir(&directory));
        assert!(message.contains("needs mutual TLS") && message.contains("crossview keys"), "{message}");
    }
}

#[test]
fn added_camera_gets_a_key_and_existing_keys_are_unchanged() {
    let directory = tempfile::tempdir().unwrap();
    let issue_and_count_keys = |camera_names: &[&str]| {
        write_site_file(&build_plaza_site(camera_names), directory.path());
        let output = run_expecting_success(build_crossview_command(&["keys", "site.toml"]).current_dir(&directory));
        output.lines().filter(|line| line.starts_with("made")).count()
    };
    let read_key_files =
        || ["camera-door.pem", "map.token"].map(|name| fs::read(directory.path().join("keys").join(name)).unwrap());
    assert_eq!(issue_and_count_keys(&["door"]), 3);
    let original_files = read_key_files();
    assert_eq!(issue_and_count_keys(&["door", "hall"]), 1);
    assert_eq!(read_key_files(), original_files);
}

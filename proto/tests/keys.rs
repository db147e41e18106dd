//! Key files, and TLS connections over loopback that use them.

use std::{assert_matches, fs, os::unix::fs::PermissionsExt, path::Path};

use crossview_proto::{
    keys::{CertificateAuthority, Credentials, CredentialsError, IssuedCredentials, Principal},
    tls::{SecurityError, TransportSecurity},
};
use tempfile::tempdir;
use tonic::{Code, Request, service::InterceptorLayer, transport::server::TcpIncoming};
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

fn build_camera_principal(name: &str) -> Principal {
    Principal::Camera(name.to_owned())
}

fn issue_tls_credentials(directory: &Path, principal: &Principal) -> TransportSecurity {
    TransportSecurity::MutualTls(
        CertificateAuthority::open_or_create(directory).unwrap().issue_credentials(principal).unwrap().credentials,
    )
}

/// Starts a gRPC health server on loopback that accepts only `allowed_principal`, and returns its address.
fn start_health_server(security: TransportSecurity, allowed_principal: Principal) -> String {
    let incoming = TcpIncoming::bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = incoming.local_addr().unwrap();
    let server = security.build_server(address).unwrap();
    let authorise_request = move |request: Request<()>| {
        security.authenticate_client(&request)?.require_principal(&allowed_principal).map(|()| request)
    };
    let (_, health) = tonic_health::server::health_reporter();
    tokio::spawn(
        server.layer(InterceptorLayer::new(authorise_request)).add_service(health).serve_with_incoming(incoming),
    );
    address.to_string()
}

async fn check_health(security: &TransportSecurity, address: &str, expected: &Principal) -> Result<(), Code> {
    let mut client = HealthClient::new(security.build_endpoint(address, expected).unwrap().connect_lazy());
    client.check(HealthCheckRequest::default()).await.map(drop).map_err(|status| status.code())
}

#[tokio::test]
async fn cameras_with_arbitrary_names_authenticate_mutually() {
    let directory = tempdir().unwrap();
    let longest_name = "é".repeat(32);
    for name in ["Café <b> #1".into(), "a,OU=coordinator".into(), "*".into(), "7".into(), longest_name] {
        let (server_principal, client_principal) = (build_camera_principal(&name), build_camera_principal("hall"));
        let address =
            start_health_server(issue_tls_credentials(directory.path(), &server_principal), client_principal.clone());
        assert_eq!(
            check_health(&issue_tls_credentials(directory.path(), &client_principal), &address, &server_principal)
                .await,
            Ok(()),
            "{name}"
        );
        assert_eq!(
            Credentials::read_for_principal(&server_principal, directory.path()).unwrap().principal,
            server_principal
        );
    }
}

#[tokio::test]
async fn client_with_another_principal_gets_permission_denied() {
    let directory = tempdir().unwrap();
    let door = build_camera_principal("door");
    let address = start_health_server(issue_tls_credentials(directory.path(), &door), Principal::Coordinator);
    let coordinator_security = issue_tls_credentials(directory.path(), &Principal::Coordinator);
    assert_eq!(check_health(&coordinator_security, &address, &door).await, Ok(()));
    for other in [build_camera_principal("coordinator"), Principal::Reader] {
        let result = check_health(&issue_tls_credentials(directory.path(), &other), &address, &door).await;
        assert_eq!(result, Err(Code::PermissionDenied), "{other}");
    }
}

#[tokio::test]
async fn client_rejects_a_server_with_an_unexpected_principal() {
    let directory = tempdir().unwrap();
    let address = start_health_server(
        issue_tls_credentials(directory.path(), &build_camera_principal("door")),
        build_camera_principal("hall"),
    );
    let hall = issue_tls_credentials(directory.path(), &build_camera_principal("hall"));
    for expected in [build_camera_principal("Door"), build_camera_principal("yard"), Principal::Coordinator] {
        assert_eq!(check_health(&hall, &address, &expected).await, Err(Code::Unavailable), "{expected}");
    }
}

#[tokio::test]
async fn server_rejects_a_client_with_no_key_or_a_key_from_another_site() {
    let (site_directory, other_site_directory) = (tempdir().unwrap(), tempdir().unwrap());
    let (door, hall) = (build_camera_principal("door"), build_camera_principal("hall"));
    let address = start_health_server(issue_tls_credentials(site_directory.path(), &door), hall.clone());
    assert!(check_health(&TransportSecurity::LoopbackOnly, &address, &door).await.is_err());

    // This client has the other site's key but trusts the server's authority, so only the server can reject the
    // connection.
    let issue_pem = |directory: &Path| {
        CertificateAuthority::open_or_create(directory)
            .unwrap()
            .issue_credentials(&hall)
            .unwrap()
            .credentials
            .get_pem()
            .to_owned()
    };
    let (site_pem, other_site_pem) = (issue_pem(site_directory.path()), issue_pem(other_site_directory.path()));
    let find_authority_index = |pem: &str| pem.rfind("-----BEGIN").unwrap();
    let mixed_path = other_site_directory.path().join("mixed.pem");
    fs::write(
        &mixed_path,
        [&other_site_pem[..find_authority_index(&other_site_pem)], &site_pem[find_authority_index(&site_pem)..]]
            .concat(),
    )
    .unwrap();
    assert!(
        check_health(&TransportSecurity::MutualTls(Credentials::read_file(&mixed_path).unwrap()), &address, &door)
            .await
            .is_err()
    );
    assert_eq!(check_health(&issue_tls_credentials(site_directory.path(), &hall), &address, &door).await, Ok(()));
}

/// Only builders are created, so this test opens no socket.
#[test]
fn plaintext_is_allowed_only_on_loopback() {
    let security = TransportSecurity::LoopbackOnly;
    for address in ["127.0.0.1:1", "127.8.0.1:1", "[::1]:1", "LOCALHOST:1"] {
        assert!(security.build_endpoint(address, &Principal::Coordinator).is_ok(), "{address}");
    }
    for address in ["0.0.0.0:1", "[::]:1", "localhost.invalid:1", "127.0.0.1@camera.invalid:1"] {
        assert_matches!(
            security.build_endpoint(address, &Principal::Coordinator),
            Err(SecurityError::CredentialsRequired(_)),
            "{address}"
        );
    }
    for address in ["0.0.0.0:1", "[::]:1"] {
        assert_matches!(
            security.build_server(address.parse().unwrap()),
            Err(SecurityError::CredentialsRequired(_)),
            "{address}"
        );
    }
}

#[test]
fn key_files_are_owner_only_and_never_overwritten() {
    let root = tempdir().unwrap();
    let directory = root.path().join("keys");
    let first = CertificateAuthority::open_or_create(&directory)
        .unwrap()
        .issue_credentials(&build_camera_principal("door"))
        .unwrap();
    let second = CertificateAuthority::open_or_create(&directory)
        .unwrap()
        .issue_credentials(&build_camera_principal("door"))
        .unwrap();
    assert!(first.is_new && !second.is_new);
    assert_eq!(first.credentials.get_pem(), second.credentials.get_pem());
    assert!(!format!("{first:?}").contains("BEGIN"));

    let get_mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!(get_mode(&directory), 0o700);
    assert_eq!(
        fs::read_dir(&directory).unwrap().map(|file| get_mode(&file.unwrap().path())).collect::<Vec<_>>(),
        [0o600; 2]
    );
}

#[test]
fn missing_authority_is_not_recreated_while_its_keys_exist() {
    let directory = tempdir().unwrap();
    issue_tls_credentials(directory.path(), &Principal::Coordinator);
    fs::remove_file(directory.path().join("authority.pem")).unwrap();
    assert_matches!(
        CertificateAuthority::open_or_create(directory.path()).err(),
        Some(CredentialsError::AuthorityMismatch(_))
    );
}

#[test]
fn mismatched_missing_or_truncated_key_file_is_reported() {
    let directory = tempdir().unwrap();
    let IssuedCredentials { credentials, path, .. } = CertificateAuthority::open_or_create(directory.path())
        .unwrap()
        .issue_credentials(&build_camera_principal("door"))
        .unwrap();
    let get_error_message =
        |path: &Path| Credentials::read_for_principal(&build_camera_principal("hall"), path).unwrap_err().to_string();
    assert!(
        get_error_message(&path).contains(r#"expected the key of camera "hall", but found the key of camera "door""#)
    );
    assert!(get_error_message(directory.path()).contains("camera-hall.pem"));
    assert!(get_error_message(&directory.path().join("authority.pem")).contains("not a key"));

    fs::write(&path, credentials.get_pem().replace('\n', "\r\n")).unwrap();
    assert!(Credentials::read_file(&path).is_ok());
    for length in (0..credentials.get_pem().len() - 10).step_by(7) {
        fs::write(&path, &credentials.get_pem()[..length]).unwrap();
        assert_matches!(Credentials::read_file(&path), Err(CredentialsError::Malformed(_)), "{length}");
    }
}

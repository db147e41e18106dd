//! Captures the TCP traffic between two real nodes, and accounts for every byte of it.

use std::{
    collections::BTreeMap,
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use crossview_proto::peer::Envelope;
use crossview_tracker::{Sample, Samples};
use prost::Message;

use crate::support::{Daemon, SiteFixture, get_plaza_video_directory};

const HTTP2_PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
const HTTP2_DATA_FRAME_TYPE: u8 = 0;
const VIDEO_DURATION_S: f64 = 12.0;

/// The bytes that the client sent, for each connection.
type Captures = Arc<Mutex<Vec<Vec<u8>>>>;

/// Starts a TCP proxy to `server_address`. Returns the proxy's address and its captures.
fn start_capturing_proxy(server_address: String) -> (String, Captures) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (proxy_address, captures) = (listener.local_addr().unwrap().to_string(), Captures::default());
    let shared_captures = captures.clone();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let Ok(mut server) = TcpStream::connect(&server_address) else { continue };
            [&client, &server].iter().for_each(|stream| stream.set_nodelay(true).unwrap());
            let (mut reader, mut writer) = (server.try_clone().unwrap(), client.try_clone().unwrap());
            thread::spawn(move || (io::copy(&mut reader, &mut writer), writer.shutdown(Shutdown::Both)));
            shared_captures.lock().unwrap().push(Vec::new());
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = client.read(&mut buffer) {
                shared_captures.lock().unwrap().last_mut().unwrap().extend(&buffer[..length]);
                _ = server.write_all(&buffer[..length]);
            }
        }
    });
    (proxy_address, captures)
}

/// Splits a connection into gRPC messages. Asserts that HTTP/2 frames other than DATA are too small for bulk data.
fn parse_grpc_messages(capture: &[u8]) -> Vec<Vec<u8>> {
    // An HTTP/2 frame header has 9 bytes: a 24-bit length, the type, flags and the stream id.
    let (mut remaining, mut data) = (capture.strip_prefix(HTTP2_PREFACE).unwrap(), Vec::<u8>::new());
    while let Some((&[high, middle, low, frame_type, ..], after_header)) = remaining.split_first_chunk::<9>() {
        let payload;
        (payload, remaining) = after_header.split_at(u32::from_be_bytes([0, high, middle, low]) as usize);
        if frame_type == HTTP2_DATA_FRAME_TYPE {
            data.extend(payload);
        } else {
            assert!(payload.len() < 128, "an HTTP/2 frame of type {frame_type} has {} bytes", payload.len());
        }
    }
    // A gRPC message header has 5 bytes: a compression flag and a 32-bit length.
    let (mut remaining, mut messages) = (&data[..], Vec::new());
    while let Some((&[0, length @ ..], after_header)) = remaining.split_first_chunk::<5>() {
        let message;
        (message, remaining) = after_header.split_at(u32::from_be_bytes(length) as usize);
        messages.push(message.to_vec());
    }
    assert!(remaining.is_empty());
    messages
}

#[test]
fn link_carries_only_measurements_and_training_samples() {
    let mut site = SiteFixture::from_scene(get_plaza_video_directory(), 2);
    let mut receiver = Daemon::start(site.build_node_command("cam2").args(["--set", "replay_patience_s=90"]));
    receiver.wait_for_output("listens on");
    let (proxy_address, captures) = start_capturing_proxy(site.get_camera_mut("cam2").address.take().unwrap());
    site.get_camera_mut("cam2").address = Some(proxy_address);
    let mut sender = Daemon::start(&mut site.build_node_command("cam1"));
    assert!(sender.wait_for_successful_exit() && receiver.wait_for_successful_exit());

    let captures = captures.lock().unwrap();
    let mut reports = BTreeMap::new();
    for message in captures.iter().flat_map(|capture| parse_grpc_messages(capture)) {
        let envelope = Envelope::decode(&message[..]).unwrap();
        // Decoding drops unknown fields, so an identical round trip proves that the message had none.
        assert_eq!((envelope.encode_to_vec(), &*envelope.sender), (message, "cam1"));
        reports.extend(envelope.reports.into_iter().map(|report| (report.sequence, report)));
    }
    assert_eq!(reports.len(), 84);
    assert!(reports.values().any(|report| !report.measurements.is_empty()));
    let sample_matrices: Vec<_> = reports.values().flat_map(|report| &report.samples).collect();
    assert!(!sample_matrices.is_empty());
    for matrix in sample_matrices {
        assert!(matrix.labels.len() <= Samples::MAX_ROWS);
        assert!(matrix.labels.iter().all(|label| label / 2 < Sample::BAND_COUNT));
        assert_eq!(matrix.features.len(), matrix.labels.len() * Sample::FEATURE_COUNT);
    }
    let kbit_per_s = captures.iter().map(Vec::len).max().unwrap() as f64 * 8e-3 / VIDEO_DURATION_S;
    assert!(kbit_per_s < 64.0, "{kbit_per_s}");
}

#[test]
fn schema_has_no_other_variable_length_fields() {
    let lines = include_str!("../../proto/peer.proto").lines().map(str::trim).filter(|line| !line.starts_with("//"));
    let keywords = ["bytes", "string", "repeated", "map", "import"];
    let declarations = lines.filter(|line| keywords.iter().any(|keyword| line.starts_with(keyword)));
    let field_names: Vec<_> = declarations.filter_map(|line| line.split(" =").next()?.split(' ').next_back()).collect();
    assert_eq!(field_names, ["sender", "reports", "measurements", "samples", "labels", "features"]);
}

//! ONNX Runtime sends no telemetry from a Crossview process.
//!
//! Each process runs in its own network namespace, whose only interface is loopback. Every IPv4 address is routed to
//! that interface, so its packet counter records any DNS query or upload, and no packet can leave the namespace.

#[expect(dead_code, reason = "the vision crate's tests use the rest")]
#[path = "../node/vision/tests/onnx_builder/mod.rs"]
mod onnx_builder;

use std::{ffi::OsStr, fs, path::Path, process::Command};

use onnx_builder::OnnxMessage;

const BINARY: &str = env!("CARGO_BIN_EXE_crossview");
/// ONNX Runtime 1.32 starts its first upload about 9 s after it initialises.
const DURATION_S: &str = "20";

const NAMESPACE_SCRIPT: &str = r#"
ip link set lo up
ip route add local default dev lo
# Status 124 means that the process was still running at the timeout.
status=0; timeout "$@" || status=$?
test $status = 124
awk '$1 == "lo:" { print "packets", $3 }' /proc/net/dev
"#;

/// Calls `OrtGetApiBase()->GetApi(17)->CreateEnv`, which is entry 3 of the API table, and waits for SIGTERM.
const CONTROL_SCRIPT: &str = r#"
import ctypes, signal, sys
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_void_p
library = ctypes.CDLL("libonnxruntime.so.1")
library.OrtGetApiBase.restype = POINTER(c_void_p)
api = CFUNCTYPE(POINTER(c_void_p), c_int)(library.OrtGetApiBase()[0])(17)
CFUNCTYPE(c_void_p, c_int, c_char_p, c_void_p)(api[3])(3, b"control", ctypes.byref(c_void_p()))
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
signal.pause()
"#;

#[derive(Debug, PartialEq)]
struct Activity {
    packet_count: u64,
    /// Entries created in the home and temporary directory, where the device id and unsent events are stored.
    file_count: usize,
}

/// Runs `arguments` for `DURATION_S` in a new network namespace, with telemetry explicitly enabled.
fn measure_activity(arguments: &[&dyn AsRef<OsStr>]) -> Activity {
    let home_directory = tempfile::tempdir().unwrap();
    let output = Command::new("unshare")
        .args(["--map-root-user", "--net", "sh", "-euc", NAMESPACE_SCRIPT, "sh", DURATION_S])
        .args(arguments)
        // ONNX Runtime disables telemetry by itself when it finds a CI system's variables.
        .env_clear()
        .envs([("PATH", "/usr/sbin:/usr/bin:/sbin:/bin"), ("ORT_DISABLE_TELEMETRY", "0")])
        .envs([("HOME", home_directory.path()), ("TMPDIR", home_directory.path())])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}: {}", output.status, String::from_utf8_lossy(&output.stderr));
    let stdout = String::from_utf8(output.stdout).unwrap();
    Activity {
        packet_count: stdout.rsplit_once("packets ").unwrap().1.trim().parse().unwrap(),
        file_count: fs::read_dir(&home_directory).unwrap().count(),
    }
}

/// Simulates one camera in `directory`, and gives it a detector model that finds nobody.
fn write_site_with_model(directory: &Path) {
    let arguments = ["simulate", "plaza", "--cameras=1", "--seconds=2", "--size=320x240", "--out"];
    assert!(Command::new(BINARY).args(arguments).arg(directory).output().unwrap().status.success());
    let graph = OnnxMessage::new_graph([1, 3, 32, 32], 1.0).add_output_with_error("output0", &[1, 5, 8], &[0.0; 40], 0);
    fs::write(directory.join("model.onnx"), graph.encode_model(None)).unwrap();
    let site_path = directory.join("site.toml");
    let site = fs::read_to_string(&site_path).unwrap();
    assert!(site.contains("\nsource = "));
    fs::write(site_path, site.replace("\nsource = ", "\ndetector = { model = 'model.onnx' }\nsource = ")).unwrap();
}

#[test]
#[ignore = "needs user namespaces; run by `make telemetry-test`"]
fn node_with_a_model_sends_no_packet_and_stores_no_device_id() {
    let scene_directory = tempfile::tempdir().unwrap();
    write_site_with_model(scene_directory.path());
    let (site_path, output_directory) = (scene_directory.path().join("site.toml"), scene_directory.path().join("out"));
    let activity = measure_activity(&[
        &BINARY,
        &"node",
        &"--camera=cam1",
        &"--play-from=now",
        &"--loop",
        &"--site",
        &site_path,
        &"--out",
        &output_directory,
    ]);
    assert!(output_directory.join("cam1.csv").exists(), "the node creates its output only after it loads the model");
    assert_eq!(activity, Activity { packet_count: 0, file_count: 0 });
}

/// The positive control: the measurement detects the telemetry of the same library in another program.
#[test]
#[ignore = "needs user namespaces; run by `make telemetry-test`"]
fn unprotected_runtime_sends_packets_and_stores_a_device_id() {
    let activity = measure_activity(&[&"python3", &"-c", &CONTROL_SCRIPT]);
    assert!(activity.packet_count > 0 && activity.file_count > 0, "{activity:?}");
}

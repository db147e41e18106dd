//! Live streams from real servers on loopback: authentication, stalls, reconnection and corrupted frames.

use std::{
    fs,
    io::{Read, Write},
    net::TcpListener,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

use crossview_node::get_unix_time_s;
use crossview_proto::{keys::Principal, tls::TransportSecurity, transport};
use crossview_site::file::{DetectorConfig, DetectorModelConfig};
use crossview_tools::run::{TickSchedule, write_ground_csv};
use rustix::process::Signal;
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};

use crate::support::{
    Daemon, SiteFixture, build_crossview_command, fetch_metrics_text, find_public_scene, get_plaza_video_directory,
    get_public_model_path, is_ready, run_expecting_failure, run_expecting_success, score_run, scrape_metric,
    wait_for_frames, wait_until,
};

const FPS: f64 = 7.0;
const PASSWORD: &str = "sEcr@t#/%:w0rd";
const MJPEG_RESPONSE_HEAD: &[u8] =
    b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=frame\r\n\r\n";

struct RtspServer {
    process: Daemon,
    port: String,
    /// The Unix time of the first frame.
    start_time_s: f64,
}

impl RtspServer {
    /// Serves the H.264 files `video_paths` as the streams `/0`, `/1` and so on.
    fn start(video_paths: &[&Path], options: &[&str]) -> Self {
        let script_path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/tools/rtsp_camera.py");
        let process =
            Daemon::start(Command::new(script_path).args(video_paths).args(["--fps", &FPS.to_string()]).args(options));
        let line = process.wait_for_output("serving on port ");
        let (port, start_time_s) = line.split_once(" from ").unwrap();
        Self { process, port: port.to_owned(), start_time_s: start_time_s.parse().unwrap() }
    }

    fn get_stream_url(&self, stream_index: usize) -> String {
        format!("rtsp://127.0.0.1:{}/{stream_index}", self.port)
    }
}

/// Encodes the video of `camera` as an IP camera would: H.264 with no B-frames and one key frame per second.
fn encode_camera_video(site: &mut SiteFixture, camera: &str, output_directory: &Path) -> PathBuf {
    let options = "-fps_mode passthrough -c:v libx264 -preset ultrafast -crf 18 -x264-params aud=1:keyint=7:bframes=0";
    let input_path = site.get_camera_mut(camera).source.as_ref().unwrap().to_unredacted_string();
    let output_path = output_directory.join(format!("{camera}.h264"));
    run_expecting_success(
        Command::new("ffmpeg")
            .args(["-v", "error", "-y", "-i", &input_path])
            .args(options.split(' '))
            .arg(&output_path),
    );
    output_path
}

fn get_plaza_h264_path() -> &'static Path {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| {
        let mut site = SiteFixture::from_scene(get_plaza_video_directory(), 1);
        encode_camera_video(&mut site, "cam1", Path::new(env!("CARGO_TARGET_TMPDIR")))
    });
    &PATH
}

/// Returns a site with one camera, cam1, whose source is `url`.
fn create_stream_site(url: String) -> SiteFixture {
    let mut site = SiteFixture::from_scene(get_plaza_video_directory(), 1);
    site.get_camera_mut("cam1").source = Some(url.into());
    site
}

/// Waits until the gRPC health service `camera` of cam1's node has the status `expected`.
#[track_caller]
fn wait_for_camera_health(site: &SiteFixture, expected: ServingStatus) {
    let (address, principal) = (site.site_file.cameras[0].address.as_ref().unwrap(), Principal::Camera("cam1".into()));
    let endpoint = transport::build_endpoint(&TransportSecurity::LoopbackOnly, address, &principal).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let check_health = async || {
        HealthClient::new(endpoint.connect_lazy()).check(HealthCheckRequest { service: "camera".into() }).await
    };
    wait_until(&format!("the camera's health to be {expected:?}"), || {
        runtime.block_on(check_health()).ok().filter(|response| response.get_ref().status() == expected)
    });
}

#[test]
fn password_from_the_url_a_file_or_the_environment_authenticates_and_is_never_exposed() {
    let server = RtspServer::start(&[get_plaza_h264_path()], &["--login", &format!("me:{PASSWORD}")]);
    let format_url = |password_suffix: &str| format!("rtsp://me{password_suffix}@127.0.0.1:{}/0", server.port);
    // The password is in the URL, in a file, in the environment, and incorrect.
    let sites = [format!(":{PASSWORD}"), String::new(), String::new(), format!(":{PASSWORD}x")]
        .map(|password_suffix| create_stream_site(format_url(&password_suffix)));
    let mut commands = sites.each_ref().map(|site| site.build_node_command("cam1"));
    fs::write(sites[1].resolve_path("password"), format!("{PASSWORD}\r\n")).unwrap();
    commands[1].arg("--password-file").arg(sites[1].resolve_path("password"));
    commands[2].env("CROSSVIEW_CAM1_PASSWORD", PASSWORD);
    let debug_logging_variables = [
        ("RUST_LOG", "debug"),
        ("OPENCV_FFMPEG_DEBUG", "1"),
        ("OPENCV_VIDEOIO_DEBUG", "1"),
        ("OPENCV_LOG_LEVEL", "DEBUG"),
    ];
    let nodes = commands.map(|mut command| Daemon::start(command.envs(debug_logging_variables)));

    nodes[..3].iter().for_each(|node| wait_for_frames(node, 4));
    nodes[3].wait_for_output("401 Unauthorized; trying again");
    for node in &nodes {
        let command_line = fs::read_to_string(format!("/proc/{}/cmdline", node.get_pid().as_raw_nonzero())).unwrap();
        let exposed_text = [fetch_metrics_text(node), node.get_output(), command_line].concat();
        assert!(!exposed_text.contains("sEcr") && !exposed_text.contains("w0rd"), "{exposed_text}");
    }
    for source in [format_url(":sEcret"), format_url("") + "?password=sEcret"] {
        let arguments = ["node", "--camera=cam1", "--coordinator=127.0.0.1:1", "--source", &source];
        assert!(run_expecting_failure(&mut build_crossview_command(&arguments)).contains("--password-file"));
    }
}

#[test]
fn node_reconnects_after_a_stall_and_a_server_restart() {
    let mut server = RtspServer::start(&[get_plaza_h264_path()], &[]);
    let site = create_stream_site(server.get_stream_url(0));
    let node = Daemon::start(&mut site.build_node_command("cam1"));
    wait_for_frames(&node, 4);
    wait_for_camera_health(&site, ServingStatus::Serving);
    server.process.send_signal(Signal::STOP);
    node.wait_for_output("the source has stalled");
    wait_until("/readyz to fail", || (!is_ready(&node)).then_some(()));
    server.process.kill();
    node.wait_for_output("Connection refused");
    let _restarted_server = RtspServer::start(&[get_plaza_h264_path()], &["--port", &server.port]);
    wait_for_frames(&node, 4);
}

#[test]
fn stream_that_sends_no_frame_times_out_and_is_retried() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let site = create_stream_site(format!("http://{}/video.mjpg", listener.local_addr().unwrap()));
    let node = Daemon::start(&mut site.build_node_command("cam1"));
    let (mut connection, _) = listener.accept().unwrap();
    connection.write_all(MJPEG_RESPONSE_HEAD).unwrap();
    node.wait_for_output("trying again until it reconnects");
    wait_for_camera_health(&site, ServingStatus::NotServing);
    listener.set_nonblocking(true).unwrap();
    wait_until("a second connection", || listener.accept().ok());
}

#[test]
fn frames_that_depend_on_a_lost_frame_are_dropped() {
    // Every 14th frame is lost. It is the third of its group of seven pictures, so the next four are corrupted.
    let server = RtspServer::start(&[get_plaza_h264_path()], &["--lose-every", "14"]);
    let site = create_stream_site(server.get_stream_url(0));
    let node = Daemon::start(&mut site.build_node_command("cam1"));
    wait_for_frames(&node, 4);
    let initial_count = scrape_metric(&node, "dropped_frames_total").unwrap();
    node.wait_for_output("the image is corrupted");
    wait_until("4 dropped frames", || {
        scrape_metric(&node, "dropped_frames_total").filter(|&count| count >= initial_count + 4.0)
    });
    wait_for_frames(&node, 4);
}

#[test]
fn mjpeg_stream_is_tracked_and_sigterm_does_not_wait_for_the_read_timeout() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let site = create_stream_site(format!("http://{}/video.mjpg", listener.local_addr().unwrap()));
    let jpeg_path = site.resolve_path("frame.jpg");
    let mut ffmpeg = Command::new("ffmpeg");
    ffmpeg.args(["-v", "error", "-i"]).arg(get_plaza_h264_path()).args(["-frames:v", "1"]).arg(&jpeg_path);
    run_expecting_success(&mut ffmpeg);
    let jpeg = fs::read(jpeg_path).unwrap();
    let part_headers = format!("--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {}\r\n\r\n", jpeg.len());
    let mut node = Daemon::start(&mut site.build_node_command("cam1"));

    let (mut connection, _) = listener.accept().unwrap();
    assert!(connection.read(&mut [0; 1024]).unwrap() > 0);
    connection.write_all(MJPEG_RESPONSE_HEAD).unwrap();
    wait_until("6 frames", || {
        connection.write_all(&[part_headers.as_bytes(), &jpeg, b"\r\n"].concat()).unwrap();
        scrape_metric(&node, "frames_total").filter(|&count| count > 5.0)
    });
    // The connection stays open and sends nothing more, so the node's next read blocks.
    let signal_time = Instant::now();
    assert!(node.terminate_and_wait());
    println!("SIGTERM in a stalled read: the node exited after {:.2} s", signal_time.elapsed().as_secs_f64());
    node.wait_for_output("stopped");
    assert!(!node.get_output().contains("stalled"), "the read timed out before the node exited");
}

#[test]
#[ignore = "run by `make accuracy`"]
fn public_model_detects_people_in_a_stream_and_the_node_exits_cleanly() {
    let mut site = SiteFixture::from_scene(&find_public_scene("pets-video").expect("SCENES has pets-video"), 1);
    let video_directory = tempfile::tempdir().unwrap();
    let server = RtspServer::start(&[&encode_camera_video(&mut site, "view1", video_directory.path())], &[]);
    let model_config = DetectorModelConfig { path: get_public_model_path(), ..DetectorModelConfig::default() };
    site.get_camera_mut("view1").source = Some(server.get_stream_url(0).into());
    site.get_camera_mut("view1").detector = Some(DetectorConfig::Model(model_config));
    let mut node = Daemon::start(&mut site.build_node_command("view1"));
    wait_until("over 20 rows with sight = seen", || {
        (site.read_output_rows("view1").iter().filter(|row| row["sight"] == "seen").count() > 20).then_some(())
    });
    assert!(node.terminate_and_wait() && !node.get_output().contains("onnxruntime"));
}

#[test]
#[ignore = "run by `make faults`, with SCENES set"]
fn pets_from_two_rtsp_streams_scores_within_3_points_of_a_replay() {
    const CAMERAS: [&str; 2] = ["view1", "view6"];
    const FRAME_COUNT: f64 = 795.0;
    let scene_directory = find_public_scene("pets-video").expect("SCENES has pets-video");
    let replay_site = SiteFixture::from_scene(&scene_directory, 2);
    run_expecting_success(&mut replay_site.build_run_command());
    let replay_mota = score_run(&scene_directory, &replay_site.resolve_path("out")).mota;

    let (mut site, video_directory) = (SiteFixture::from_scene(&scene_directory, 2), tempfile::tempdir().unwrap());
    let video_paths = CAMERAS.map(|camera| encode_camera_video(&mut site, camera, video_directory.path()));
    let server = RtspServer::start(&[&video_paths[0], &video_paths[1]], &["--wait", "3"]);
    for (stream_index, camera) in site.site_file.cameras.iter_mut().enumerate() {
        camera.source = Some(server.get_stream_url(stream_index).into());
    }
    let mut run = Daemon::start(&mut site.build_run_command());
    thread::sleep(Duration::from_secs_f64(server.start_time_s + FRAME_COUNT / FPS + 0.5 - get_unix_time_s()));
    assert!(run.terminate_and_wait());

    // A frame's timestamp is its arrival time, about 30 ms after the server sends it.
    let ticks = TickSchedule { start_time_s: server.start_time_s + 0.03, rate_hz: FPS };
    write_ground_csv(&site.resolve_path("out"), &CAMERAS.map(|camera| (camera, FPS)), ticks, |_, _| {}).unwrap();
    let live_metrics = score_run(&scene_directory, &site.resolve_path("out"));
    let summary: serde_json::Value =
        serde_json::from_slice(&fs::read(site.resolve_path("out/summary.json")).unwrap()).unwrap();
    let latency_p99_ms = CAMERAS.map(|camera| summary["nodes"][camera]["latency_p99_ms"].as_u64().unwrap());
    println!(
        "RTSP: MOTA {:.1} (replay {replay_mota:.1}), error {:.2} m, 99th percentile latency {latency_p99_ms:?} ms\n{}",
        live_metrics.mota,
        live_metrics.mean_error_m,
        run.get_output()
    );
    assert!(live_metrics.mota > replay_mota - 3.0);
}

//! `crossview run`: output files, determinism, errors and process cleanup.

use std::{fs, path::Path, process::Command};

use crossview_site::file::{DetectorConfig, DetectorModelConfig};
use procfs::process::{Process, all_processes};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::support::{
    Daemon, SiteFixture, build_crossview_command, get_plaza_detections_directory, get_plaza_video_directory,
    run_expecting_failure, run_expecting_success, score_run, wait_until,
};

fn read_output_file(site: &SiteFixture, file_name: &str) -> String {
    fs::read_to_string(site.resolve_path("out").join(file_name)).unwrap()
}

/// Runs FFmpeg, and returns `output_path` as a camera's `source`.
fn convert_video(input_path: &str, ffmpeg_arguments: &[&str], output_path: &Path) -> String {
    let mut ffmpeg = Command::new("ffmpeg");
    ffmpeg.args(["-v", "error", "-nostdin", "-i", input_path]).args(ffmpeg_arguments).arg(output_path);
    run_expecting_success(&mut ffmpeg);
    output_path.display().to_string()
}

fn find_child_pids(parent: &Daemon) -> Vec<Pid> {
    let stats = all_processes().unwrap().filter_map(|process| process.ok()?.stat().ok());
    let parent_pid = parent.get_pid().as_raw_nonzero().get();
    stats.filter(|stat| stat.ppid == parent_pid).filter_map(|stat| Pid::from_raw(stat.pid)).collect()
}

/// A zombie counts as exited, because a container may have no init process to reap orphans.
fn has_exited(pid: &Pid) -> bool {
    let stat = Process::new(pid.as_raw_nonzero().get()).and_then(|process| process.stat());
    stat.ok().is_none_or(|stat| stat.state == 'Z')
}

#[test]
fn replay_processes_every_frame_is_deterministic_and_overwrites_only_on_request() {
    let site = SiteFixture::from_scene(get_plaza_detections_directory(), 4);
    assert!(run_expecting_success(&mut site.build_run_command()).contains("Nodes agreed on an id"));
    assert!(score_run(get_plaza_detections_directory(), &site.resolve_path("out")).mota > 80.0);
    let (ground_csv, camera_csv) = (read_output_file(&site, "ground.csv"), read_output_file(&site, "cam2.csv"));
    assert!(ground_csv.starts_with("frame,id,x,y,time,vx,vy\n"));
    assert!(camera_csv.starts_with("frame,id,left,top,width,height,time,x,y,sight,"));
    let summary: Value = serde_json::from_str(&read_output_file(&site, "summary.json")).unwrap();
    assert_eq!(summary["nodes"]["cam2"]["frames"], 300);
    assert_eq!(summary["waits_run_out"], 0);
    assert!(summary["nodes"]["cam2"]["bytes_sent"]["measurements"].as_u64() > Some(0));

    assert!(run_expecting_failure(&mut site.build_run_command()).contains("--overwrite"));
    run_expecting_success(site.build_run_command().arg("--overwrite"));
    assert!(ground_csv == read_output_file(&site, "ground.csv") && camera_csv == read_output_file(&site, "cam2.csv"));
    run_expecting_success(site.build_run_command().args(["--overwrite", "--seed", "2"]));
    assert!(ground_csv != read_output_file(&site, "ground.csv"));
}

#[test]
fn overwrite_preserves_output_on_invalid_input_and_otherwise_removes_stale_files() {
    let mut site = SiteFixture::from_scene(get_plaza_detections_directory(), 2);
    run_expecting_success(&mut site.build_run_command());
    let previous_csv = read_output_file(&site, "cam1.csv");
    let camera = site.get_camera_mut("cam2");
    camera.source = Some(get_plaza_video_directory().join("cam2.mp4").display().to_string().into());
    camera.detections = None;
    let model = DetectorModelConfig { path: "missing.onnx".into(), ..DetectorModelConfig::default() };
    camera.detector = Some(DetectorConfig::Model(model));
    assert!(run_expecting_failure(site.build_run_command().arg("--overwrite")).contains("missing.onnx"));
    assert!(previous_csv == read_output_file(&site, "cam1.csv"));

    site.get_camera_mut("cam2").calibration = None;
    let mut run = Daemon::start(site.build_run_command().args(["--overwrite", "--cameras=cam1", "--render"]));
    assert!(run.wait_for_successful_exit() && !site.resolve_path("out/cam2.csv").exists());
    run.wait_for_output("--render writes nothing");

    fs::write(site.resolve_path("out/cam1.csv"), "unrelated,columns\n").unwrap();
    let message = run_expecting_failure(site.build_run_command().arg("--cameras=cam1"));
    assert!(message.contains("not a Crossview output file"), "{message}");
}

#[test]
fn truncated_video_is_tracked_to_its_last_frame_and_fails_the_run() {
    let mut site = SiteFixture::from_scene(get_plaza_video_directory(), 2);
    let video_path = site.get_camera_mut("cam2").source.as_ref().unwrap().to_unredacted_string();
    let truncated_path =
        convert_video(&video_path, &["-c", "copy", "-movflags", "faststart"], &site.resolve_path("truncated.mp4"));
    let bytes = fs::read(&truncated_path).unwrap();
    fs::write(&truncated_path, &bytes[..bytes.len() / 2]).unwrap();
    site.get_camera_mut("cam2").source = Some(truncated_path.into());
    let message = run_expecting_failure(&mut site.build_run_command());
    assert!(message.contains("\"cam2\": its recording is truncated"), "{message}");
    let summary: Value = serde_json::from_str(&read_output_file(&site, "summary.json")).unwrap();
    assert!(summary["complete"] == false && summary["nodes"]["cam1"]["frames"] == 84);
    assert!(read_output_file(&site, "ground.csv").contains("\n84,"));
}

#[test]
fn half_resolution_image_directory_is_tracked_and_rendered_in_source_pixels() {
    let mut site = SiteFixture::from_scene(get_plaza_video_directory(), 1);
    let compute_mean_box_height = |site: &SiteFixture| {
        let rows = site.read_output_rows("cam1");
        rows.iter().map(|row| row["height"].parse::<f64>().unwrap()).sum::<f64>() / rows.len() as f64
    };
    run_expecting_success(&mut site.build_run_command());
    let full_resolution_height = compute_mean_box_height(&site);

    let video_path = site.get_camera_mut("cam1").source.as_ref().unwrap().to_unredacted_string();
    let image_directory = site.resolve_path("images");
    fs::create_dir(&image_directory).unwrap();
    convert_video(&video_path, &["-vf", "scale=iw/2:ih/2"], &image_directory.join("%d.bmp"));
    site.get_camera_mut("cam1").source = Some(image_directory.display().to_string().into());
    run_expecting_success(site.build_run_command().args(["--overwrite", "--render"]));
    assert!((compute_mean_box_height(&site) / full_resolution_height - 0.5).abs() < 0.08);
    let mut ffprobe = Command::new("ffprobe");
    ffprobe.args(["-v", "error", "-show_entries", "stream=width,nb_frames", "-of", "csv=p=0"]);
    assert_eq!(run_expecting_success(ffprobe.arg(site.resolve_path("out/cam1.tracked.mp4"))).trim(), "320,84");
}

#[test]
fn variable_frame_rate_video_uses_its_own_timestamps() {
    let mut site = SiteFixture::from_scene(get_plaza_video_directory(), 1);
    let video_path = site.get_camera_mut("cam1").source.as_ref().unwrap().to_unredacted_string();
    let drop_frames_arguments =
        ["-vf", "select='not(between(n,21,41))'", "-fps_mode", "vfr", "-frames:v", "50", "-c:v", "mpeg4", "-q:v", "3"];
    site.get_camera_mut("cam1").source =
        Some(convert_video(&video_path, &drop_frames_arguments, &site.resolve_path("variable-rate.mp4")).into());
    site.get_camera_mut("cam1").fps = None;
    run_expecting_success(&mut site.build_run_command());
    let row = site.read_output_rows("cam1").into_iter().find(|row| row["frame"] == "43").unwrap();
    assert_eq!(row["time"], "9.000000");
}

#[test]
fn invalid_input_is_reported_and_creates_no_output() {
    let mut site = SiteFixture::from_scene(get_plaza_video_directory(), 2);
    let video_path = site.get_camera_mut("cam2").source.as_ref().unwrap().to_unredacted_string();
    let widescreen_path =
        convert_video(&video_path, &["-vf", "scale=640:360", "-frames:v", "2"], &site.resolve_path("wide.mp4"));
    fs::write(site.resolve_path("text.mp4"), "no video").unwrap();
    fs::write(site.resolve_path("boxes.txt"), "1,-1,5,5,20,50,0.9\n2,-1,5,five,20,50,0.9\n").unwrap();
    fs::write(site.resolve_path("late.txt"), "900,-1,5,5,20,50,0.9\n").unwrap();
    let cases = [
        ("absent.mp4", None, "absent.mp4: No such file"),
        ("text.mp4", None, "text.mp4: OpenCV cannot decode this file"),
        (widescreen_path.as_str(), None, "640x360, and the calibration is for 640x480"),
        (video_path.as_str(), Some("boxes.txt"), "boxes.txt: line 2"),
        (video_path.as_str(), Some("late.txt"), "start at frame 900, and its video has 84"),
    ];
    for (source, detections, expected_message) in cases {
        site.get_camera_mut("cam2").source = Some(source.into());
        site.get_camera_mut("cam2").detections = detections.map(Into::into);
        let message = run_expecting_failure(&mut site.build_run_command());
        assert!(message.contains("\"cam2\"") && message.contains(expected_message), "{message}");
    }
    assert!(run_expecting_failure(site.build_run_command().args(["--set", "chain_sample=9"])).contains("chain_sample"));
    let log_line = run_expecting_failure(site.build_run_command().args(["--cameras", "cam1,cam9", "--log-json"]));
    let log_record: Value = serde_json::from_str(&log_line).unwrap();
    assert!(log_record["fields"]["message"].as_str().unwrap().contains("cam9"));

    site.get_camera_mut("cam2").detections = Some("-".into());
    let mut serve_command = build_crossview_command(&["run", "--serve", "--http=127.0.0.1:0"]);
    serve_command.arg(site.resolve_path("site.toml"));
    for mut command in [site.build_run_command(), serve_command] {
        let message = run_expecting_failure(&mut command);
        assert!(message.contains("only `crossview node`"), "{message}");
    }
    assert!(!site.resolve_path("out").exists());
}

#[test]
fn nodes_exit_when_the_run_receives_sigint_sighup_or_sigkill() {
    for signal in [Signal::INT, Signal::HUP, Signal::KILL] {
        let site = SiteFixture::from_scene(get_plaza_detections_directory(), 2);
        // Restore the default SIGHUP disposition, which is "ignore" when the tests run under nohup.
        let (run_command, mut command) = (site.build_run_command(), Command::new("env"));
        command.arg("--default-signal=HUP").arg(run_command.get_program()).args(run_command.get_args());
        let mut run = Daemon::start(command.arg("--real-time"));
        wait_until("the first row of cam2.csv", || site.read_output_rows("cam2").pop());
        let node_pids = find_child_pids(&run);
        assert_eq!(node_pids.len(), 2);
        run.send_signal(signal);
        assert!(!run.wait_for_successful_exit());
        wait_until("the nodes to exit", || node_pids.iter().all(has_exited).then_some(()));
        assert_eq!(site.resolve_path("out/ground.csv").exists(), signal != Signal::KILL);
    }
}

#[test]
fn node_crash_aborts_a_replay_and_reports_the_camera() {
    let mut site = SiteFixture::from_scene(get_plaza_detections_directory(), 2);
    fs::write(site.resolve_path("long.txt"), "1,-1,5,5,20,50,0.9\n50000000,-1,5,5,20,50,0.9\n").unwrap();
    site.site_file.cameras.iter_mut().for_each(|camera| camera.detections = Some("long.txt".into()));
    let mut run = Daemon::start(&mut site.build_run_command());
    wait_until("cam2.csv to be created", || site.resolve_path("out/cam2.csv").exists().then_some(()));
    let node_pids = find_child_pids(&run);
    kill_process(node_pids[1], Signal::KILL).unwrap();
    assert!(!run.wait_for_successful_exit() && node_pids.iter().all(has_exited));
    run.wait_for_output("the node of camera \"cam2\" failed");
}

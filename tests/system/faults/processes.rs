//! Node processes under kills, pauses, clock errors and resource exhaustion.

use std::{
    collections::{HashMap, HashSet},
    fs,
    io::{self, Read, Write},
    iter,
    net::TcpStream,
    process::Command,
    thread,
    time::Duration,
};

use crossview_node::get_unix_time_s;
use crossview_tools::run::{TickSchedule, write_ground_csv};
use rustix::process::Signal;

use crate::support::{
    Daemon, SiteFixture, get_plaza_detections_directory, is_ready, run_expecting_success, score_run, scrape_metric,
    wait_for_frames, wait_until,
};

const FPS: f64 = 10.0;

fn create_plaza_site(camera_count: usize) -> SiteFixture {
    SiteFixture::from_scene(get_plaza_detections_directory(), camera_count)
}

/// The node plays its recording in a loop, in real time from the Unix time `start_s`.
fn build_playback_command(site: &SiteFixture, camera: &str, start_s: f64) -> Command {
    let mut command = site.build_node_command(camera);
    command.args(["--play-from", &start_s.to_string(), "--loop"]);
    command
}

/// Returns a command that runs `script` in a shell, and then replaces that shell with `command`.
fn prepend_shell_script(script: &str, command: &Command) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{script}; exec \"$@\""), "sh"]).arg(command.get_program()).args(command.get_args());
    shell
}

/// Returns the time and the id of each output row from `start_s` on that `camera` itself measured.
fn read_seen_rows(site: &SiteFixture, camera: &str, start_s: f64) -> Vec<(f64, String)> {
    let rows = site.read_output_rows(camera).into_iter().filter(|row| row["sight"] == "seen");
    rows.map(|row| (parse_time_s(&row), row["id"].clone())).filter(|(time_s, _)| *time_s >= start_s).collect()
}

fn read_seen_ids(site: &SiteFixture, camera: &str) -> HashSet<String> {
    read_seen_rows(site, camera, 0.0).into_iter().map(|(_, id)| id).collect()
}

fn parse_time_s(row: &HashMap<String, String>) -> f64 {
    row["time"].parse().unwrap()
}

fn scrape_dropped_frame_count(node: &Daemon) -> f64 {
    scrape_metric(node, "dropped_frames_total").unwrap()
}

fn scrape_link_metric(node: &Daemon, name: &str, neighbour: &str) -> Option<f64> {
    scrape_metric(node, &format!("{name}{{neighbour=\"{neighbour}\"}}"))
}

#[track_caller]
fn wait_for_link_state(node: &Daemon, neighbour: &str, is_up: bool) {
    wait_until(&format!("link_up = {is_up} for {neighbour}"), || {
        scrape_link_metric(node, "link_up", neighbour).filter(|&value| value == f64::from(is_up))
    });
}

/// Asserts that `node` tracks 25 frames, and stops waiting for the unresponsive `neighbour` after one timeout. A report
/// that was in transit can restart the waiting, which allows a second.
#[track_caller]
fn assert_tracks_without_waiting(node: &Daemon, neighbour: &str) {
    let scrape_timeout_count = || scrape_link_metric(node, "waits_run_out_total", neighbour).unwrap();
    let initial_count = scrape_timeout_count();
    wait_for_frames(node, 25);
    let timeout_count = scrape_timeout_count() - initial_count;
    assert!(timeout_count <= 2.0, "{timeout_count} waits for {neighbour} timed out");
}

#[test]
fn killed_node_blocks_no_neighbour_and_adopts_its_ids_after_a_restart() {
    // The third camera's node never starts.
    let (site, start_s) = (create_plaza_site(3), get_unix_time_s());
    let start_node = |camera| Daemon::start(&mut build_playback_command(&site, camera, start_s));
    let [surviving_node, mut killed_node] = ["cam1", "cam2"].map(start_node);
    wait_for_link_state(&surviving_node, "cam2", true);
    wait_for_frames(&killed_node, 15);
    let initial_dropped_count = scrape_dropped_frame_count(&surviving_node);
    killed_node.kill();
    assert_tracks_without_waiting(&surviving_node, "cam2");
    wait_for_link_state(&surviving_node, "cam2", false);
    assert_eq!(scrape_link_metric(&surviving_node, "waits_run_out_total", "cam3"), Some(0.0));

    let (initial_row_count, restart_s) = (site.read_output_rows("cam2").len(), get_unix_time_s());
    let _restarted_node = start_node("cam2");
    // An id ends in the number of the camera that allocated it, so cam2 can only have received these.
    let (adoption_time_s, _) = wait_until("cam2 to output an id of cam1", || {
        let neighbour_ids = read_seen_ids(&site, "cam1");
        let is_adopted = |(_, id): &(f64, String)| id.ends_with("0001") && neighbour_ids.contains(id);
        read_seen_rows(&site, "cam2", restart_s).into_iter().find(is_adopted)
    });
    assert!(initial_row_count > 0 && site.read_output_rows("cam2").len() > initial_row_count);
    println!(
        "kill -9: the other node dropped {} frames; the restarted node output one of its ids after {:.2} s",
        scrape_dropped_frame_count(&surviving_node) - initial_dropped_count,
        adoption_time_s - restart_s
    );
}

#[test]
fn paused_node_blocks_no_live_neighbour_and_skips_frames_on_resuming() {
    let (site, start_s) = (create_plaza_site(2), get_unix_time_s());
    let [mut running_node, paused_node] =
        ["cam1", "cam2"].map(|camera| Daemon::start(&mut build_playback_command(&site, camera, start_s)));
    wait_for_link_state(&running_node, "cam2", true);
    wait_for_frames(&paused_node, 5);
    let initial_dropped_count = scrape_dropped_frame_count(&running_node);
    paused_node.send_signal(Signal::STOP);
    assert_tracks_without_waiting(&running_node, "cam2");
    wait_for_link_state(&running_node, "cam2", false);
    paused_node.send_signal(Signal::CONT);
    wait_for_link_state(&running_node, "cam2", true);
    wait_for_link_state(&paused_node, "cam1", true);
    wait_until("the resumed node to drop 20 frames", || {
        (scrape_dropped_frame_count(&paused_node) > 20.0).then_some(())
    });
    let dropped_count = scrape_dropped_frame_count(&running_node) - initial_dropped_count;
    println!("SIGSTOP: the other node dropped {dropped_count} frames");
    assert!(running_node.terminate_and_wait());
}

#[test]
fn replay_times_out_once_for_each_absent_or_paused_neighbour() {
    let site = create_plaza_site(3);
    let paused_node = Daemon::start(site.build_node_command("cam2").args(["--set", "replay_patience_s=900"]));
    paused_node.wait_for_output("listens on");
    paused_node.send_signal(Signal::STOP);
    let mut node = Daemon::start(site.build_node_command("cam1").args(["--set", "replay_patience_s=0.3"]));
    assert!(node.wait_for_successful_exit());
    let summary = node.wait_for_output("stopped");
    assert!(summary.contains("frames=300") && summary.contains("waits_run_out=2"), "{summary}");
}

#[test]
fn clock_offset_and_step_are_estimated_and_the_neighbours_reports_are_still_fused() {
    let (site, start_s) = (create_plaza_site(2), get_unix_time_s());
    let offset_path = site.resolve_path("clock-offset");
    let set_clock_offset = |offset_s: i32| {
        let temporary_path = offset_path.with_extension("tmp");
        fs::write(&temporary_path, format!("{offset_s:+}\n")).unwrap();
        fs::rename(&temporary_path, &offset_path).unwrap();
    };
    set_clock_offset(3600);
    let library = run_expecting_success(Command::new("faketime").args(["-m", "now", "printenv", "LD_PRELOAD"]));
    let mut command = build_playback_command(&site, "cam2", start_s + 3600.0);
    command.env("LD_PRELOAD", library.trim()).env("FAKETIME_TIMESTAMP_FILE", &offset_path);
    let _offset_node = Daemon::start(command.env("FAKETIME_NO_CACHE", "1").env("FAKETIME_DONT_FAKE_MONOTONIC", "1"));
    let node = Daemon::start(&mut build_playback_command(&site, "cam1", start_s));

    for offset_s in [3600, -5] {
        set_clock_offset(offset_s);
        wait_until(&format!("an estimated clock offset of {offset_s} s"), || {
            scrape_link_metric(&node, "clock_offset_seconds", "cam2")
                .filter(|estimate_s| (estimate_s - f64::from(offset_s)).abs() < 0.02)
        });
        let min_time_s = get_unix_time_s() + 0.5;
        wait_until("a row that only the neighbour measured", || {
            let mut rows = site.read_output_rows("cam1").into_iter();
            rows.find(|row| row["sight"] == "neighbour" && parse_time_s(row) > min_time_s)
        });
    }
    assert_eq!(scrape_metric(&node, "refused_messages_total{reason=\"time\"}"), None);
}

#[test]
fn full_disk_is_reported_and_neither_stops_tracking_nor_corrupts_output() {
    let site = create_plaza_site(1);
    let mut command = site.build_node_command("cam1");
    run_expecting_success(command.arg("--state").arg(site.resolve_path("state")).arg("--overwrite"));
    let read_state = || fs::read(site.resolve_path("state/cam1.state.json")).unwrap();
    let (complete_row_count, initial_state) = (site.read_output_rows("cam1").len(), read_state());

    // A file size limit causes a partial write, as a full disk does.
    let mut node = Daemon::start(&mut prepend_shell_script("trap '' XFSZ; ulimit -f 2", &command));
    assert!(!node.wait_for_successful_exit());
    assert!(node.wait_for_output("cam1.csv`: ").starts_with("File too large"));
    assert!(node.wait_for_output("stopped").contains("frames=300"));
    node.wait_for_output("cam1.state.json: ");
    assert!(fs::read_to_string(site.resolve_path("out/cam1.csv")).unwrap().ends_with('\n'));
    assert!((1..complete_row_count).contains(&site.read_output_rows("cam1").len()));
    assert!(read_state() == initial_state);
}

#[test]
fn unwritable_log_does_not_stop_the_node() {
    let site = create_plaza_site(1);
    run_expecting_success(&mut prepend_shell_script("exec 2>/dev/full", &site.build_node_command("cam1")));
    assert!(!site.read_output_rows("cam1").is_empty());
}

#[test]
fn idle_connections_are_closed_even_after_they_exhaust_the_file_descriptors() {
    let mut site = create_plaza_site(1);
    let command = build_playback_command(&site, "cam1", get_unix_time_s());
    let node = Daemon::start(&mut prepend_shell_script("ulimit -n 64", &command));
    let metrics_address = node.wait_for_output("metrics are at http://").replace("/metrics", "");
    let peer_address = site.get_camera_mut("cam1").address.clone().unwrap();
    let addresses = iter::repeat_n(&peer_address, 70).chain([&metrics_address]);
    let mut connections: Vec<_> = addresses.map(|address| TcpStream::connect(address).unwrap()).collect();
    node.wait_for_output("cannot accept a connection");
    let exhaustion_time_s = get_unix_time_s();
    wait_until("a row after the failed accept", || read_seen_rows(&site, "cam1", exhaustion_time_s).pop());
    connections[0].set_read_timeout(Some(Duration::from_secs(90))).unwrap();
    assert_eq!(connections[0].read(&mut [0]).unwrap(), 0);
    wait_for_frames(&node, 3);
}

#[test]
fn truncated_state_file_is_renamed_and_no_id_is_reused() {
    let site = create_plaza_site(1);
    let run_node = || {
        let mut command = site.build_node_command("cam1");
        let mut node = Daemon::start(command.arg("--overwrite").arg("--state").arg(site.resolve_path("state")));
        assert!(node.wait_for_successful_exit());
        node.wait_for_output("stopped");
        (read_seen_ids(&site, "cam1"), node.get_output())
    };
    let (first_ids, _) = run_node();
    let state_path = site.resolve_path("state/cam1.state.json");
    fs::write(&state_path, &fs::read(&state_path).unwrap()[..40]).unwrap();
    let (second_ids, log) = run_node();
    assert!(log.contains("cam1.state.json: EOF"), "{log}");
    assert!(site.resolve_path("state/cam1.state.unusable.json").exists());
    assert!(!second_ids.is_empty() && second_ids.is_disjoint(&first_ids));
    let (_, log) = run_node();
    assert!(!log.contains("ERROR"), "{log}");
}

/// Makes cam1 read its detections from standard input, and returns the contents of its detections file.
fn redirect_detections_to_stdin(site: &mut SiteFixture) -> String {
    let original_source = site.get_camera_mut("cam1").detections.replace("-".into()).unwrap();
    fs::read_to_string(original_source.get_file_path().unwrap()).unwrap()
}

#[test]
fn detections_on_stdin_are_tracked_and_invalid_lines_are_skipped() {
    let mut site = create_plaza_site(1);
    let detections = redirect_detections_to_stdin(&mut site);
    let (reader, mut writer) = io::pipe().unwrap();
    let mut node = Daemon::start_with_stdin(&mut site.build_node_command("cam1"), reader);
    node.wait_for_output("metrics are at ");
    let start_s = get_unix_time_s();
    for frame_number in 101..=115 {
        let lines = detections.lines().filter(|line| line.starts_with(&format!("{frame_number},")));
        writer.write_all(b"warming up, 1, 2, 3, 4\n").unwrap();
        writer.write_all(lines.flat_map(|line| [line, "\n"]).collect::<String>().as_bytes()).unwrap();
        thread::sleep(Duration::from_secs_f64(1.0 / FPS));
    }
    assert!(is_ready(&node));
    drop(writer);
    assert!(node.wait_for_successful_exit());
    node.wait_for_output("lines skipped so far: 8");
    let rows = read_seen_rows(&site, "cam1", start_s);
    assert!(!rows.is_empty() && rows.iter().all(|(time_s, _)| *time_s < get_unix_time_s()));
    assert!(site.read_output_rows("cam1").iter().all(|row| row["frame"].parse::<u32>().unwrap() > 100));
}

/// A read from a pipe has no timeout, so a node that waited for it to return would never exit.
#[test]
fn sigterm_stops_a_node_that_is_blocked_reading_stdin() {
    let mut site = create_plaza_site(1);
    let detections = redirect_detections_to_stdin(&mut site);
    let (reader, mut writer) = io::pipe().unwrap();
    let mut node = Daemon::start_with_stdin(&mut site.build_node_command("cam1"), reader);
    writeln!(writer, "{}\n", detections.lines().next().unwrap()).unwrap();
    wait_until("the first frame", || scrape_metric(&node, "frames_total").filter(|&count| count > 0.0));
    assert!(node.terminate_and_wait());
    drop(writer);
}

#[test]
#[ignore = "run by `make faults`"]
fn live_site_with_a_killed_node_scores_within_2_points_of_a_replay() {
    let scene_directory = get_plaza_detections_directory();
    let site = create_plaza_site(6);
    run_expecting_success(&mut site.build_run_command());
    let replay_mota = score_run(scene_directory, &site.resolve_path("out")).mota;

    let (site, start_s) = (create_plaza_site(6), get_unix_time_s() + 3.0);
    let start_node =
        |camera: &str| Daemon::start(site.build_node_command(camera).args(["--play-from", &start_s.to_string()]));
    let mut nodes: Vec<_> = site.site_file.cameras.iter().map(|camera| start_node(&camera.name)).collect();
    wait_for_frames(&nodes[0], 100);
    nodes[0].kill();
    wait_for_frames(&nodes[1], 50);
    nodes[0] = start_node("cam1");
    assert!(nodes.iter_mut().all(Daemon::wait_for_successful_exit));
    let cameras: Vec<_> = site.site_file.cameras.iter().map(|camera| (&*camera.name, FPS)).collect();
    let ticks = TickSchedule { start_time_s: start_s, rate_hz: FPS };
    write_ground_csv(&site.resolve_path("out"), &cameras, ticks, |_, _| {}).unwrap();
    let live_mota = score_run(scene_directory, &site.resolve_path("out")).mota;
    println!("six live processes, one killed for 5 s: MOTA {live_mota:.1} (replay {replay_mota:.1})");
    assert!(live_mota > replay_mota - 2.0);
}

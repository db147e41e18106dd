//! Real containers under each fault that deploy/fault.sh injects. `make compose-test` builds the image and runs these
//! tests. The Makefile selects them by the prefixes `short` and `long`.

use std::{
    fs,
    ops::Range,
    path::Path,
    process::Command,
    thread::sleep,
    time::{Duration, Instant},
};

use crossview_node::get_unix_time_s;

use super::docker::{ComposeProject, Container, CoordinatorContainer};
use crate::support::{build_crossview_command, build_http_client, run_expecting_success, simulate_scene, wait_until};

/// The scores at which a site counts as recovered. One duplicate or missing track costs about 10 points.
const MIN_RECOVERED_MOTA: f64 = 85.0;
const MIN_RECOVERED_IDF1: f64 = 85.0;
const MAX_SCORING_ATTEMPTS: usize = 3;
/// The time allowed for a tick to reach the coordinator's recording.
const RECORDING_LAG: Duration = Duration::from_millis(700);

/// The arguments of fault.sh, and whether the coordinator's status must be unhealthy during that fault.
const FAULTS: [(&str, bool); 7] = [
    ("loss=20", false),
    ("delay=150+50", false),
    ("partition camera-cam1 camera-cam2", true),
    ("kill camera-cam3", true),
    ("kill coordinator", true),
    ("pause camera-cam2", true),
    ("deafen camera-cam1", true),
];

#[test]
#[ignore = "needs Docker: make compose-test-short"]
fn short_generated_project_recovers_from_faults() {
    let directory = tempfile::tempdir().unwrap();
    let scene_directory = directory.path().join("scene");
    let site_path = simulate_scene("plaza --boxes --cameras 3 --seconds 300", &scene_directory);
    image::RgbImage::new(8, 8).save(scene_directory.join("plan.png")).unwrap();
    let floor_plan_toml = "\n[floor_plan]\nimage = 'plan.png'\ntop_left = [0, 20]\nbottom_right = [20, 0]\n";
    fs::write(&site_path, fs::read_to_string(&site_path).unwrap() + floor_plan_toml).unwrap();
    run_expecting_success(build_crossview_command(&["deploy", "compose"]).arg(site_path).current_dir(&directory));
    let project = ComposeProject::start(&directory.path().join("compose"), "");
    let test = RecoveryTest::start(project, &scene_directory, Duration::from_secs(3));
    let output = test.control_node.run_shell("id -u; ls /etc/crossview /footage").unwrap();
    assert_eq!(output, "10001\n/etc/crossview:\nkey.pem\n\n/footage:\ndetections.txt\n");
    test.assert_map_is_on_loopback_and_requires_token();
    FAULTS[..5].iter().for_each(|&(fault, affects_status)| test.inject_fault_and_recover(fault, affects_status));
}

#[test]
#[ignore = "needs Docker: make compose-test"]
fn long_simulated_project_recovers_from_every_fault() {
    let project = ComposeProject::start(&Path::new(env!("CARGO_MANIFEST_DIR")).join("deploy"), "plaza --seconds 60");
    let directory = tempfile::tempdir().unwrap();
    let ground_truth_path = format!("{}:/keys/scene/truth", project.get_container("prepare").id);
    run_expecting_success(Command::new("docker").args(["cp", &ground_truth_path]).arg(directory.path()));
    let test = RecoveryTest::start(project, directory.path(), Duration::from_secs(15));
    assert_eq!(test.control_node.run_shell("ls /etc/crossview").unwrap(), "key.pem\nvideo.mp4\n");
    test.assert_map_is_on_loopback_and_requires_token();
    FAULTS.iter().for_each(|&(fault, affects_status)| test.inject_fault_and_recover(fault, affects_status));

    let start_s = get_unix_time_s();
    run_expecting_success(&mut test.project.build_fault_command("restart"));
    test.assert_recovery("restart", start_s..get_unix_time_s());
    for container in (1..=6).map(|number| test.project.get_container(&format!("camera-cam{number}"))) {
        wait_until("Docker's health check to pass", || {
            (container.inspect_field(".State.Health.Status") == "healthy").then_some(())
        });
    }
}

/// Injects faults into a running project, and prints a Markdown table of the scores during and after each.
struct RecoveryTest<'a> {
    project: ComposeProject,
    coordinator: CoordinatorContainer,
    /// A node that no fault kills, so it must never restart.
    control_node: Container,
    scene_directory: &'a Path,
    /// The duration of each fault, and of each interval over which recovery is scored.
    interval: Duration,
}

impl<'a> RecoveryTest<'a> {
    fn start(project: ComposeProject, scene_directory: &'a Path, interval: Duration) -> Self {
        let coordinator = CoordinatorContainer(project.get_container("coordinator"));
        let control_node = project.get_container("camera-cam1");
        let test = Self { project, coordinator, control_node, scene_directory, interval };
        println!("\n| Fault | MOTA / IDF1 during the fault | Recovery time | MOTA / IDF1 after |\n|---|---|---|---|");
        test.wait_until_healthy();
        test.assert_recovery("none", test.sleep_for_interval());
        test
    }

    fn assert_map_is_on_loopback_and_requires_token(&self) {
        let address = self.project.run_compose(&["port", "coordinator", "7480"]);
        assert!(address.starts_with("127.0.0.1:"), "{address}");
        let logs = self.project.run_compose(&["logs", "prepare"]);
        let token = logs.rsplit_once("#token=").unwrap().1.split_whitespace().next().unwrap();
        let fetch_status_code = |token: &str| {
            let request = build_http_client().get(format!("http://{address}/api/status"));
            request.header("Authorization", format!("Bearer {token}")).call().unwrap().status().as_u16()
        };
        assert_eq!([fetch_status_code(token), fetch_status_code("invalid")], [200, 401]);
    }

    fn inject_fault_and_recover(&self, fault: &str, affects_status: bool) {
        let guard = self.project.inject_fault(fault);
        let fault_interval_s = self.sleep_for_interval();
        if affects_status {
            wait_until("an unhealthy status", || (!self.coordinator.is_site_healthy()).then_some(()));
        }
        drop(guard);
        self.assert_recovery(fault, fault_interval_s);
        assert_eq!(self.control_node.inspect_field(".RestartCount"), "0", "fault `{fault}` restarted the control node");
    }

    /// Scores up to `MAX_SCORING_ATTEMPTS` intervals, because load on the host can lower the score of any one. Failed
    /// attempts count towards the recovery time.
    fn assert_recovery(&self, fault: &str, fault_interval_s: Range<f64>) {
        let fault_end = Instant::now();
        let recovery = (0..MAX_SCORING_ATTEMPTS).find_map(|_| {
            self.wait_until_healthy();
            let (recovery_time, interval_s) = (fault_end.elapsed(), self.sleep_for_interval());
            sleep(RECORDING_LAG);
            let metrics = self.coordinator.score_recording(self.scene_directory, &interval_s);
            let is_recovered = metrics.mota >= MIN_RECOVERED_MOTA && metrics.idf1 >= MIN_RECOVERED_IDF1;
            if !is_recovered {
                eprintln!("not yet recovered from fault `{fault}`: {metrics:.1?}");
            }
            is_recovered.then_some((recovery_time, metrics))
        });
        let (recovery_time, metrics_after) = recovery
            .unwrap_or_else(|| panic!("all {MAX_SCORING_ATTEMPTS} intervals after fault `{fault}` scored too low"));
        let metrics_during = self.coordinator.score_recording(self.scene_directory, &fault_interval_s);
        let [during, after] =
            [metrics_during, metrics_after].map(|metrics| format!("{:.1} / {:.1}", metrics.mota, metrics.idf1));
        println!("| `{fault}` | {during} | {recovery_time:.1?} | {after} |");
    }

    fn wait_until_healthy(&self) {
        wait_until("all nodes and links to be up", || self.coordinator.is_site_healthy().then_some(()));
    }

    /// Returns the range of Unix time that elapsed.
    fn sleep_for_interval(&self) -> Range<f64> {
        let start_s = get_unix_time_s();
        sleep(self.interval);
        start_s..get_unix_time_s()
    }
}

//! A running Docker Compose project, and scoring of its coordinator's recording.

use std::{
    collections::{BTreeMap, HashMap},
    ops::Range,
    path::{Path, PathBuf},
    process::{self, Command},
    thread,
};

use crossview_eval::score::{GroundTrackTable, LabelledPosition, TrackingEvaluator, TrackingMetrics};
use crossview_sim::ScoringConfig;
use jiff::Timestamp;
use serde_json::Value;

use crate::support::{Daemon, run_expecting_success};

/// The unscored time at the start of each loop of the scene, where all positions are discontinuous.
const LOOP_WARM_UP_S: f64 = 3.0;
/// The maximum offset between a frame and the tick that is scored for it. Ticks are 100 ms apart, at an arbitrary phase.
const MAX_TICK_OFFSET_MS: i64 = 60;

/// Dropping it removes its containers and volumes.
pub struct ComposeProject {
    directory: PathBuf,
    simulate_arguments: &'static str,
}

impl ComposeProject {
    /// `simulate_arguments` are passed to `crossview simulate` by a project that simulates its own site.
    pub fn start(directory: &Path, simulate_arguments: &'static str) -> Self {
        let project = Self { directory: directory.to_owned(), simulate_arguments };
        project.run_compose(&["up", "--detach", "--no-build"]);
        project
    }

    #[track_caller]
    pub fn run_compose(&self, arguments: &[&str]) -> String {
        run_expecting_success(&mut self.build_compose_command(arguments)).trim().to_owned()
    }

    pub fn get_container(&self, service: &str) -> Container {
        Container { id: self.run_compose(&["ps", "--all", "--quiet", service]) }
    }

    pub fn build_fault_command(&self, arguments: &str) -> Command {
        let mut command = self.build_command(&self.directory.join("fault.sh"));
        command.args(arguments.split(' '));
        command
    }

    pub fn inject_fault(&self, arguments: &str) -> FaultGuard {
        let guard = FaultGuard(Daemon::start(&mut self.build_fault_command(arguments)));
        guard.0.wait_for_output("Applied");
        guard
    }

    fn build_command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env("COMPOSE_PROJECT_NAME", format!("crossview-test-{}", process::id()));
        command.env("MAP_PORT", "0").env("SCENE", self.simulate_arguments).current_dir(&self.directory);
        command
    }

    fn build_compose_command(&self, arguments: &[&str]) -> Command {
        let has_plugin = Command::new("docker").args(["compose", "version"]).output().unwrap().status.success();
        let mut command = self.build_command(Path::new(if has_plugin { "docker" } else { "docker-compose" }));
        command.args(has_plugin.then_some("compose")).args(arguments);
        command
    }
}

impl Drop for ComposeProject {
    fn drop(&mut self) {
        if thread::panicking() {
            _ = self.build_compose_command(&["logs", "--tail=15"]).status();
        }
        _ = self.build_compose_command(&["down", "--volumes", "--timeout=2"]).output();
    }
}

/// A running fault.sh. Dropping it reverts the fault, also during a panic.
pub struct FaultGuard(Daemon);

impl Drop for FaultGuard {
    fn drop(&mut self) {
        assert!(self.0.terminate_and_wait() || thread::panicking(), "fault.sh failed to revert the fault");
    }
}

pub struct Container {
    pub id: String,
}

impl Container {
    /// Runs `script` in the container. Returns its standard output, or `None` if it fails.
    pub fn run_shell(&self, script: &str) -> Option<String> {
        let output = Command::new("docker").args(["exec", &self.id, "sh", "-c", script]).output().unwrap();
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
    }

    pub fn inspect_field(&self, field: &str) -> String {
        let template = format!("{{{{{field}}}}}");
        let output = run_expecting_success(Command::new("docker").args(["inspect", "--format", &template, &self.id]));
        output.trim().to_owned()
    }
}

pub struct CoordinatorContainer(pub Container);

impl CoordinatorContainer {
    /// Whether the coordinator responds, every node is tracking and every link is up.
    pub fn is_site_healthy(&self) -> bool {
        let output = self.0.run_shell("crossview status --json --keys=/etc/crossview/reader.pem");
        let Some(status) = output.map(|text| serde_json::from_str::<Value>(&text).unwrap()) else { return false };
        let are_links_up = |node: &Value| node["neighbours"].as_array().unwrap().iter().all(|link| link["up"] == true);
        status["nodes"].as_array().unwrap().iter().all(|node| node["state"] == "tracking" && are_links_up(node))
    }

    /// Scores the tracks recorded during `interval_s`, in Unix time, against a scene that loops from the Unix epoch.
    pub fn score_recording(&self, scene_directory: &Path, interval_s: &Range<f64>) -> TrackingMetrics {
        let config = ScoringConfig::read_from_scene(scene_directory).unwrap();
        let ground_truth = GroundTrackTable::read_csv(&scene_directory.join("truth/ground.csv")).unwrap();
        let (fps, frames_per_loop) = (config.fps, ground_truth.get_last_frame_number());
        let ticks = self.read_recorded_ticks();
        let mut evaluator = TrackingEvaluator::new(config);
        for frame in (interval_s.start * fps) as u64..(interval_s.end * fps) as u64 {
            let (loop_parity, frame_in_loop) = (frame / frames_per_loop % 2, frame % frames_per_loop);
            // Consecutive loops get disjoint ids, so that a new id after the discontinuity is not an id switch.
            let relabel_positions = |positions: Option<&Vec<LabelledPosition>>| -> Vec<LabelledPosition> {
                positions.into_iter().flatten().map(|&(id, position)| (2 * id + loop_parity, position)).collect()
            };
            let time_ms = (frame as f64 / fps * 1e3) as i64;
            let nearest_tick = ticks
                .range(time_ms - MAX_TICK_OFFSET_MS..time_ms + MAX_TICK_OFFSET_MS)
                .min_by_key(|(tick_ms, _)| tick_ms.abs_diff(time_ms));
            if frame_in_loop as f64 >= LOOP_WARM_UP_S * fps {
                let expected = relabel_positions(ground_truth.0.get(&(frame_in_loop + 1)));
                let actual = relabel_positions(nearest_tick.map(|(_, positions)| positions));
                evaluator.add_frame(frame, &expected, &actual);
            }
        }
        evaluator.compute_metrics()
    }

    /// Returns the positions of each tick, keyed by Unix time in milliseconds.
    fn read_recorded_ticks(&self) -> BTreeMap<i64, Vec<LabelledPosition>> {
        let script = "echo time,id,x,y,vx,vy,cameras; tail --quiet --lines=+2 tracks/tracks-*.csv";
        let text = self.0.run_shell(script).unwrap();
        let mut ticks = BTreeMap::<i64, Vec<LabelledPosition>>::new();
        for row in csv::Reader::from_reader(text.as_bytes()).deserialize::<HashMap<String, String>>().flatten() {
            let position = ["x", "y"].map(|axis| row[axis].parse::<f64>().unwrap()).into();
            let time_ms = row["time"].parse::<Timestamp>().unwrap().as_millisecond();
            ticks.entry(time_ms).or_default().push((row["id"].parse().unwrap(), position));
        }
        ticks
    }
}

//! Benchmarks the coordinator or its map with mock nodes of a simulated warehouse.
//!
//! Three nodes report each person, the site has ten zones and ten lines, and one client reads the tick stream.

#[allow(dead_code)]
#[path = "../system/support/browser.rs"]
mod browser;
#[allow(dead_code)]
#[path = "../system/support/daemon.rs"]
mod daemon;
#[path = "../system/support/mock_node.rs"]
mod mock_node;

use std::{
    io::{BufRead, BufReader},
    path::{self, PathBuf},
    process::Command,
    thread,
    time::{Duration, Instant},
};

use anyhow::Context;
use clap::Parser;
use crossview_geometry::Polygon;
use crossview_node::get_unix_time_s;
use crossview_proto::{coordinator::Health, transport::raise_open_file_limit};
use crossview_sim::{Preset, Scenario, Scene};
use crossview_site::{CountingLine, Site, Zone, file::SiteFile};
use procfs::process::Process;
use serde_json::{Value, json};
use tokio::runtime::{self, Runtime};

use crate::{
    browser::{Browser, build_http_client},
    daemon::Daemon,
    mock_node::{MockNode, build_circular_motion_row},
};

const MEASUREMENT_COUNT: usize = 3;
const MEASUREMENT_DURATION_S: f64 = 10.0;
const WARM_UP_TICK_COUNT: usize = 30;
const NODES_PER_PERSON: usize = 3;

#[derive(Parser)]
struct Arguments {
    /// The crossview binary
    #[arg(value_name = "BINARY")]
    binary_path: PathBuf,
    /// The number of mock nodes
    #[arg(long = "nodes", value_name = "N")]
    node_count: usize,
    /// The number of people
    #[arg(long = "people", value_name = "N")]
    person_count: usize,
    /// Benchmark the map in headless Chromium instead of the coordinator
    #[arg(long = "map")]
    measures_map: bool,
}

fn main() -> anyhow::Result<()> {
    let Arguments { binary_path, node_count, person_count, measures_map } = Arguments::parse();
    raise_open_file_limit();
    let scene = Scene::new(Scenario { camera_count: node_count, ..Scenario::from_preset(Preset::Warehouse) })?;
    let directory = tempfile::tempdir()?;
    let site_file = build_site_file_with_zones_and_lines(scene.get_site());
    fs_err::write(directory.path().join("site.toml"), toml::to_string(&site_file)?)?;
    let mut command = Command::new(path::absolute(binary_path)?);
    command.args(["coordinator", "--site=site.toml", "--state=.", "--out=."]);
    command.args(["--listen=127.0.0.1:0", "--http=127.0.0.1:0"]);
    let coordinator = Daemon::start(command.current_dir(&directory));
    let grpc_address = coordinator.wait_for_output("Nodes join at ");
    let base_url = coordinator.wait_for_output("The map is at ");
    let _runtime = spawn_mock_nodes(scene.get_site(), person_count, &grpc_address)?;
    println!("{node_count} nodes at 10 Hz, {person_count} people");
    if measures_map {
        measure_map(&base_url, person_count)
    } else {
        measure_coordinator(&base_url, person_count, &Process::new(coordinator.get_raw_pid().try_into()?)?)
    }
}

/// Adds a zone and a line at the ground position of each of ten evenly spaced cameras.
fn build_site_file_with_zones_and_lines(site: &Site) -> SiteFile {
    let cameras = site.cameras.iter().step_by(site.cameras.len().div_ceil(10));
    let anchors = cameras.map(|camera| (camera.get_name().to_owned(), camera.model.get_ground_position()));
    let build_square =
        |x: f64, y: f64| Polygon([[x, y], [x + 6.0, y], [x + 6.0, y + 6.0], [x, y + 6.0]].map(Into::into).into());
    SiteFile {
        name: Some(site.name.clone()),
        cameras: site.cameras.iter().map(|camera| camera.entry.clone()).collect(),
        zones: anchors.clone().map(|(name, corner)| Zone { name, polygon: build_square(corner.x, corner.y) }).collect(),
        lines: anchors.map(|(name, from)| CountingLine { name, from, to: [from.x - 6.0, from.y].into() }).collect(),
        ..SiteFile::default()
    }
}

/// The nodes run until the returned runtime is dropped.
fn spawn_mock_nodes(site: &Site, person_count: usize, grpc_address: &str) -> anyhow::Result<Runtime> {
    let runtime = runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let node_count = site.cameras.len();
    for (node_index, camera) in site.cameras.iter().enumerate() {
        let centres_by_id: Vec<_> = (0..person_count)
            .filter(|person_index| (person_index + node_count - node_index) % node_count < NODES_PER_PERSON)
            .map(|person_index| {
                let anchor = site.cameras[person_index % node_count].model.get_ground_position();
                (person_index as u64 + 1, [anchor.x + (person_index / node_count) as f64 * 2.5, anchor.y + 3.0])
            })
            .collect();
        let health = Health { hears: camera.neighbours.clone(), ..Health::default() };
        let node = MockNode { camera_name: camera.get_name().to_owned(), health, clock_offset_s: node_index as f64 };
        let build_rows = move |time_s| {
            centres_by_id.iter().map(|&(id, centre)| build_circular_motion_row(id, centre, time_s)).collect()
        };
        runtime.spawn(node.run_session(grpc_address.to_owned(), build_rows));
        thread::sleep(Duration::from_millis(3));
    }
    Ok(runtime)
}

/// Prints tick latency, CPU and memory use. The coordinator drops late rows, so a backlog also lowers the percentage
/// of people reported.
fn measure_coordinator(base_url: &str, person_count: usize, process: &Process) -> anyhow::Result<()> {
    let body = build_http_client().get(format!("{base_url}api/tracks/stream")).call()?.into_body();
    let mut lines = BufReader::new(body.into_reader()).lines().skip(WARM_UP_TICK_COUNT);
    for _ in 0..MEASUREMENT_COUNT {
        let (mut delays_s, mut reported_count) = (Vec::new(), 0);
        let mut line = lines.next().context("the tick stream ended")??;
        let (start_time, start_cpu_s) = (Instant::now(), read_cpu_time_s(process)?);
        while start_time.elapsed().as_secs_f64() < MEASUREMENT_DURATION_S {
            let tick_time_s: f64 = line.split([':', ',']).nth(1).context("the tick has no time_s")?.parse()?;
            delays_s.push(get_unix_time_s() - tick_time_s);
            reported_count += line.matches("\"cameras\"").count();
            line = lines.next().context("the tick stream ended")??;
        }
        let cpu_fraction = (read_cpu_time_s(process)? - start_cpu_s) / start_time.elapsed().as_secs_f64();
        delays_s.sort_by(f64::total_cmp);
        let tick_count = delays_s.len();
        let (median_s, max_s) = (delays_s[tick_count / 2], delays_s[tick_count - 1]);
        let reported_percent = reported_count * 100 / (tick_count * person_count);
        println!(
            "{tick_count} ticks, {reported_percent}% of people, {cpu_fraction:.2} of a core, \
             delay {median_s:.3} s (maximum {max_s:.3} s)"
        );
    }
    println!("peak resident memory {} kB", process.status()?.vmhwm.context("the process status has no VmHWM")?);
    Ok(())
}

fn read_cpu_time_s(process: &Process) -> anyhow::Result<f64> {
    let stat = process.stat()?;
    Ok((stat.utime + stat.stime) as f64 / procfs::ticks_per_second() as f64)
}

fn measure_map(base_url: &str, person_count: usize) -> anyhow::Result<()> {
    let browser = Browser::open(base_url, 1280, 800);
    let call_devtools = |method: &str, parameters: Value| {
        browser.send_command("goog/cdp/execute", json!({ "cmd": method, "params": parameters }))
    };
    browser.wait_until(&format!("$('#total').textContent === '{person_count} people'"));
    call_devtools("Performance.enable", json!({ "timeDomain": "threadTicks" }));
    let frame_count = browser.evaluate_script(&format!(
        "(async (endMs, frameCount = 0) => {{
            for (; performance.now() < endMs; frameCount++) await new Promise(requestAnimationFrame);
            return frameCount;
        }})(performance.now() + {MEASUREMENT_DURATION_S} * 1000)"
    ));
    let frame_count = frame_count.as_f64().context("the script returned no frame count")?;
    let response = call_devtools("Performance.getMetrics", json!({}));
    let mut metrics = response["metrics"].as_array().into_iter().flatten();
    let script_s =
        metrics.find(|metric| metric["name"] == "ScriptDuration").and_then(|metric| metric["value"].as_f64());
    let script_ms = script_s.context("Chromium reported no ScriptDuration")? * 1e3 / frame_count;
    let fps = frame_count / MEASUREMENT_DURATION_S;
    println!("{fps:.0} frames per second without a GPU, {script_ms:.1} ms of script per frame");
    Ok(())
}

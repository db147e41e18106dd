//! Writes the site-wide output files after the nodes have exited.

use std::{collections::BTreeMap, path::Path, time::Instant};

use crossview_coordinator::disagreement::compute_disagreement_m;
use crossview_proto::{camera_csv, supervision::NodeSummary};
use crossview_site::Site;

use super::{
    error::RunError,
    execution::FinishedRun,
    ground_csv::{TickSchedule, write_ground_csv},
    output_directory::SUMMARY_FILE_NAME,
    reports::RunReportBuilder,
    resampler::measure_fps,
    summary::RunSummary,
    supervisor::{NodeProcess, NodeSupervisor},
};

/// The frame rate assumed for a stream that declares none.
const DEFAULT_STREAM_FPS: f64 = 10.0;

/// Writes `ground.csv`, the reports and `summary.json`. The tick rate is the highest nominal frame rate.
pub(super) fn write_results(
    site: &Site,
    directory: &Path,
    seed: u64,
    run: &FinishedRun,
    start_time: Instant,
) -> Result<RunSummary, RunError> {
    let FinishedRun { supervisor, playback, result } = run;
    let ticks = TickSchedule {
        start_time_s: playback.map_or(0.0, |playback| playback.start_utc_s),
        rate_hz: supervisor.processes.values().map(get_nominal_fps).fold(0.0, f64::max),
    };
    let camera_rates = collect_camera_rates(supervisor, directory);
    let mut reports = RunReportBuilder::new(site, ticks);
    let id_count =
        write_ground_csv(directory, &camera_rates, ticks, |time_s, tracks| reports.add_frame(time_s, tracks))?;

    let wall_time_s = start_time.elapsed().as_secs_f64();
    let input_duration_s = if playback.is_some() { wall_time_s } else { compute_replay_duration_s(supervisor) };
    let (zones, lines) = reports.write_reports(site, directory, ticks.start_time_s + input_duration_s)?;
    let sum_over_nodes = |get_count: fn(&NodeSummary) -> u64| -> u64 {
        supervisor.iter_summaries().map(|(_, node)| get_count(node)).sum()
    };
    let compared_id_count = sum_over_nodes(|node| node.ids_compared);
    let summary = RunSummary {
        site: site.name.clone(),
        seed,
        is_complete: result.is_ok(),
        playback: *playback,
        wall_time_s,
        input_duration_s,
        id_count,
        id_agreement: (compared_id_count > 0)
            .then(|| sum_over_nodes(|node| node.ids_agreed) as f64 / compared_id_count as f64),
        neighbour_timeout_count: sum_over_nodes(|node| node.waits_run_out),
        disagreement_by_camera_m: compute_disagreements_m(supervisor),
        zones,
        lines,
        nodes: supervisor.iter_summaries().map(|(camera, node)| (camera.clone(), node.clone())).collect(),
    };
    let json = serde_json::to_string_pretty(&summary).expect("all map keys are strings");
    fs_err::write(directory.join(SUMMARY_FILE_NAME), json + "\n")?;
    Ok(summary)
}

fn get_declared_fps(process: &NodeProcess) -> Option<f64> {
    process.ready_info.as_ref()?.fps
}

fn get_nominal_fps(process: &NodeProcess) -> f64 {
    get_declared_fps(process).unwrap_or(DEFAULT_STREAM_FPS)
}

/// Returns each camera's name and frame rate. An undeclared rate is measured, so that the rows of a slow stream are
/// held for its actual frame interval.
fn collect_camera_rates<'a>(supervisor: &'a NodeSupervisor, directory: &Path) -> Vec<(&'a str, f64)> {
    let estimate_fps = |camera| {
        measure_fps(&camera_csv::get_path(directory, camera))
            .map_or(DEFAULT_STREAM_FPS, |fps| fps.min(DEFAULT_STREAM_FPS))
    };
    supervisor
        .processes
        .iter()
        .map(|(camera, process)| (camera.as_str(), get_declared_fps(process).unwrap_or_else(|| estimate_fps(camera))))
        .collect()
}

/// Returns the longest duration that any node tracked.
fn compute_replay_duration_s(supervisor: &NodeSupervisor) -> f64 {
    supervisor
        .iter_summaries()
        .map(|(camera, node)| node.frames as f64 / get_nominal_fps(&supervisor.processes[camera]))
        .fold(0.0, f64::max)
}

/// Combines the residuals that the nodes report for each camera. Omits cameras that are not outliers.
fn compute_disagreements_m(supervisor: &NodeSupervisor) -> BTreeMap<String, f64> {
    let compute_entry = |camera: &String| {
        let residuals_m =
            supervisor.iter_summaries().filter_map(|(_, node)| Some(node.cameras.get(camera)?.disagrees_by_m));
        Some((camera.clone(), compute_disagreement_m(residuals_m)?))
    };
    supervisor.processes.keys().filter_map(compute_entry).collect()
}

//! Runs a whole site on one machine, with one node process per camera on loopback, and merges their output.

mod error;
mod execution;
mod ground_csv;
mod node_command;
mod options;
mod output_directory;
mod reports;
mod resampler;
mod results;
mod summary;
mod supervisor;

use std::{path::Path, time::Instant};

use crossview_coordinator::{
    daemon::{CoordinatorDaemon, CoordinatorOptions},
    floor_plan::validate_floor_plan,
    web::WebOptions,
};
use crossview_site::Site;
use tokio_util::sync::CancellationToken;

pub use self::{
    error::RunError,
    ground_csv::{TickSchedule, write_ground_csv},
    options::RunOptions,
    output_directory::GROUND_CSV_FILE_NAME,
    summary::RunSummary,
};
use self::{
    execution::{FinishedRun, RunPacing, run_nodes},
    node_command::NodeCommandBuilder,
};

/// Tracks the site until its sources end or `cancellation` is cancelled. Returns a summary if `options` has an output
/// directory.
///
/// With `web_options`, it also starts a coordinator, calls `on_map_ready` with the URL of the live map, and plays
/// recordings in real time.
pub async fn run_site(
    options: &RunOptions,
    web_options: Option<WebOptions>,
    on_map_ready: impl FnOnce(&str),
    cancellation: &CancellationToken,
) -> Result<Option<RunSummary>, RunError> {
    let site = load_site(options)?;
    let coordinator = match web_options {
        Some(web) => Some(CoordinatorDaemon::start(site.clone(), CoordinatorOptions::new_loopback(web)).await?),
        None => None,
    };
    if let Some(coordinator) = &coordinator {
        on_map_ready(&coordinator.map_url);
    }
    let commands = NodeCommandBuilder::new(options, coordinator.as_ref().map(|coordinator| coordinator.grpc_address))?;
    let pacing =
        RunPacing { is_real_time: options.is_real_time || coordinator.is_some(), is_looping: options.is_looping };
    let node_run = run_nodes(&site, &commands, pacing, cancellation);
    match &options.output_directory {
        Some(directory) => run_with_output(&site, options, directory, node_run).await.map(Some),
        // Without output files, cancellation leaves nothing incomplete.
        None => match node_run.await.and_then(|run| run.result) {
            Ok(()) | Err(RunError::Cancelled) => Ok(None),
            Err(error) => Err(error),
        },
    }
}

fn load_site(options: &RunOptions) -> Result<Site, RunError> {
    let site = Site::load_selected_cameras(&options.site_path, &options.setting_overrides, &options.selected_cameras)?;
    site.floor.plan.iter().try_for_each(validate_floor_plan)?;
    let floor_warnings = site.collect_zone_and_line_warnings().into_iter().map(|warning| warning.to_string());
    for warning in site.collect_warnings().into_iter().chain(floor_warnings) {
        tracing::warn!("{warning}");
    }
    Ok(site)
}

/// Validates `directory` and awaits `node_run`. Once the nodes have started, their output is merged and summarised
/// even if the run fails.
async fn run_with_output(
    site: &Site,
    options: &RunOptions,
    directory: &Path,
    node_run: impl Future<Output = Result<FinishedRun, RunError>>,
) -> Result<RunSummary, RunError> {
    output_directory::validate_output_directory(directory, site, options.overwrite)?;
    let start_time = Instant::now();
    let mut run = node_run.await?;
    if run.result.is_ok()
        && let Some((camera, _)) = run.supervisor.iter_summaries().find(|(_, node)| node.cut_short)
    {
        run.result = Err(RunError::TruncatedRecording(camera.clone()));
    }
    output_directory::remove_stale_camera_files(directory, site);
    let summary = results::write_results(site, directory, options.seed, &run, start_time);
    let summary = run.result.and(summary)?;
    match summary.nodes.iter().find(|(_, node)| node.unrecorded_frames > 0) {
        Some((camera, _)) => Err(RunError::UnrecordedFrames(camera.clone())),
        None => Ok(summary),
    }
}

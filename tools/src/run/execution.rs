//! The life cycle of a run's nodes: spawn, wait until ready, start, monitor and stop.

use std::time::Duration;

use crossview_proto::{
    get_unix_time_s,
    supervision::{PlaybackSchedule, StartCommand},
};
use crossview_site::{DetectionSource, Site};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tokio_util::sync::CancellationToken;

use super::{
    error::RunError,
    node_command::NodeCommandBuilder,
    supervisor::{NodeReadyInfo, NodeSupervisor},
};
use crate::loop_period::select_loop_period_s;

/// If no node sends a message for this long, the remaining nodes are suspended or hung.
const MESSAGE_TIMEOUT: Duration = Duration::from_secs(60);
/// Time for the nodes to connect to each other before the first frame is due.
const PLAYBACK_START_DELAY_S: f64 = 0.5;

#[derive(Clone, Copy, Debug)]
pub(super) struct RunPacing {
    /// Plays recordings in real time. Looping or a live camera also implies this.
    pub is_real_time: bool,
    pub is_looping: bool,
}

/// A run whose nodes started tracking and have all exited.
pub(super) struct FinishedRun {
    pub supervisor: NodeSupervisor,
    /// `None` for a lockstep replay.
    pub playback: Option<PlaybackSchedule>,
    /// An error if the run failed or was cancelled before the end of its input.
    pub result: Result<(), RunError>,
}

/// Runs one node per camera. Fails only if the nodes do not start; later errors are in [`FinishedRun::result`].
pub(super) async fn run_nodes(
    site: &Site,
    commands: &NodeCommandBuilder<'_>,
    pacing: RunPacing,
    cancellation: &CancellationToken,
) -> Result<FinishedRun, RunError> {
    if let Some(camera) = site.cameras.iter().find(|camera| camera.entry.detections == Some(DetectionSource::Stdin)) {
        return Err(RunError::StdinUnsupported(camera.get_name().to_owned()));
    }
    let mut supervisor = NodeSupervisor::spawn_nodes(
        site.cameras.iter().map(|camera| (camera.get_name().to_owned(), commands.build_command(camera.get_name()))),
    )?;
    let ready_result = cancellation.run_until_cancelled(wait_until_ready(&mut supervisor)).await;
    let ready_nodes = match ready_result.unwrap_or(Err(RunError::Cancelled)) {
        Ok(ready_nodes) => ready_nodes,
        Err(error) => {
            supervisor.stop_nodes().await;
            return Err(error);
        }
    };
    let playback = create_playback_schedule(pacing, &ready_nodes);
    let addresses =
        supervisor.processes.keys().cloned().zip(ready_nodes.iter().map(|node| node.address.clone())).collect();
    supervisor.broadcast_start(&StartCommand { addresses, playback }).await;

    let is_unbounded = pacing.is_looping || ready_nodes.iter().any(|node| node.is_live);
    let total_frame_count = ready_nodes.iter().map(|node| node.frame_count.filter(|_| !is_unbounded)).sum();
    let result =
        cancellation.run_until_cancelled(monitor_nodes(&mut supervisor, total_frame_count, playback.is_some())).await;
    supervisor.stop_nodes().await;
    // Cancellation is the normal end of an unbounded run.
    let result = result.unwrap_or(is_unbounded.ok_or(RunError::Cancelled));
    Ok(FinishedRun { supervisor, playback, result })
}

/// Returns `None` for a lockstep replay.
fn create_playback_schedule(pacing: RunPacing, nodes: &[NodeReadyInfo]) -> Option<PlaybackSchedule> {
    let durations_s = nodes.iter().filter_map(|node| Some(node.frame_count? as f64 / node.fps?));
    let loop_s = select_loop_period_s(durations_s).filter(|&duration_s| pacing.is_looping && duration_s > 0.0);
    let start_utc_s = get_unix_time_s() + PLAYBACK_START_DELAY_S;
    let is_real_time = pacing.is_real_time || pacing.is_looping || nodes.iter().any(|node| node.is_live);
    is_real_time.then_some(PlaybackSchedule { start_utc_s, loop_s })
}

/// Returns each node's readiness message, in the order of `supervisor.processes`.
async fn wait_until_ready(supervisor: &mut NodeSupervisor) -> Result<Vec<NodeReadyInfo>, RunError> {
    loop {
        match supervisor.processes.values().map(|process| process.ready_info.clone()).collect() {
            Some(ready_nodes) => return Ok(ready_nodes),
            None => supervisor.receive_message(MESSAGE_TIMEOUT).await?,
        }
    }
}

/// Shows a progress bar until all nodes have exited.
///
/// A lockstep replay ends at the first node failure. In real time the other nodes continue, as in a deployment.
async fn monitor_nodes(
    supervisor: &mut NodeSupervisor,
    total_frame_count: Option<u64>,
    is_real_time: bool,
) -> Result<(), RunError> {
    let (progress_bar, template) = match total_frame_count {
        Some(frame_count) => (ProgressBar::new(frame_count), "{wide_bar} {percent}% {eta} left"),
        None => (ProgressBar::no_length(), "{human_pos} frames in {elapsed}"),
    };
    let progress_bar = progress_bar.with_finish(ProgressFinish::AndClear);
    progress_bar.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
    let mut result = Ok(());
    while !supervisor.have_all_exited() {
        match supervisor.receive_message(MESSAGE_TIMEOUT).await {
            Ok(()) => {}
            Err(error @ RunError::NodeFailed { .. }) if is_real_time => {
                progress_bar.suspend(|| tracing::error!("{error}; the other nodes continue"));
                result = Err(error);
            }
            Err(error) => return Err(error),
        }
        progress_bar.set_position(supervisor.processes.values().map(|process| process.processed_frame_count).sum());
    }
    result
}

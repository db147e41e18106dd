//! The life cycle of a node process: join the site, open the inputs, track, and report the result.

use tokio_util::sync::CancellationToken;

use crate::{
    camera_node::{CameraNode, NodeInput},
    detector::DetectorScheduler,
    error::NodeError,
    options::NodeOptions,
    site_origin::{SiteMembership, SiteOrigin},
    source::{FrameSource, SourceError},
    supervised,
    telemetry::serve_metrics,
    uplink::RunningNode,
};

/// Runs a node until its source ends or `stop` is cancelled.
pub async fn run_node(origin: SiteOrigin, options: NodeOptions, stop: CancellationToken) -> Result<(), NodeError> {
    // A supervisor has logged these warnings already.
    if let SiteOrigin::File { site, .. } = &origin
        && !options.is_supervised
    {
        for warning in site.collect_camera_warnings(&options.camera_name) {
            tracing::warn!("{warning}");
        }
    }
    let Some(membership) = stop.run_until_cancelled(origin.join_site(&options)).await else { return Ok(()) };
    let SiteMembership { uplink, site_updates, listener } = membership?;
    let listen_address = listener.address.to_string();
    let mut site = site_updates.borrow().clone();
    let mut camera = site.get_camera(&options.camera_name)?.clone();
    camera.entry.password_file = options.password_file.clone().or(camera.entry.password_file);

    // Inputs are opened before the supervisor's start command, so that an invalid one is reported before any node of
    // the run replaces its output.
    let source = FrameSource::open(&camera)?;
    let detector = DetectorScheduler::open(&camera)?;
    let mut playback = options.playback.map(|playback| playback.to_schedule(source.get_duration_s())).transpose()?;
    if options.is_supervised {
        let Some(command) = supervised::join_supervisor(&mut site, listen_address.clone(), &source, &stop).await else {
            return Ok(());
        };
        playback = command.playback;
    }
    let input = NodeInput { source, detector, playback, is_paced: uplink.is_some() };
    let node = CameraNode::new(&site, input, &options)?;
    tracing::info!("{} listens on {listen_address}", options.camera_name);
    if let Some(uplink) = &uplink {
        uplink.start_reporting(RunningNode { monitor: node.get_monitor(), listen_address, is_live: node.is_live() });
    }
    if let Some(address) = &options.metrics_address {
        let bound_address = serve_metrics(address, node.get_monitor()).await.map_err(NodeError::Metrics)?;
        tracing::info!("metrics are at http://{bound_address}/metrics");
    }
    if options.is_supervised {
        tokio::spawn(supervised::report_progress(node.get_monitor()));
    }

    let summary = node.run_until_stopped(listener, site_updates, stop).await?;
    tracing::info!(summary.frames, summary.dropped_frames, summary.waits_run_out, summary.cpu_s, "stopped");
    if options.is_supervised {
        supervised::report_summary(summary);
    } else if summary.unrecorded_frames > 0 {
        return Err(NodeError::UnrecordedFrames(summary.unrecorded_frames));
    } else if summary.cut_short {
        return Err(SourceError::Truncated.into());
    }
    Ok(())
}

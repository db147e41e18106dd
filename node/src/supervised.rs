//! The node's side of the `crossview run` protocol, which is JSON lines on standard input and output.

use std::{io::Write, time::Duration};

use crossview_proto::supervision::{NodeSummary, StartCommand, SupervisedNodeMessage};
use crossview_site::Site;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::{source::FrameSource, telemetry::NodeMonitor};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);

/// Reports that this node is ready, waits for the start command, and copies its addresses into `site`.
///
/// Cancels `stop` when standard input closes, so that no node outlives its supervisor. Returns `None` if `stop` is
/// cancelled before the command arrives.
pub async fn join_supervisor(
    site: &mut Site,
    listen_address: String,
    source: &FrameSource,
    stop: &CancellationToken,
) -> Option<StartCommand> {
    send_message(&SupervisedNodeMessage::Ready {
        address: listen_address,
        live: source.is_live(),
        fps: source.get_fps(),
        frames: source.get_frame_count(),
    });
    let (sender, receiver) = oneshot::channel();
    let stop_guard = stop.clone().drop_guard();
    // A pending read of `tokio::io::stdin` would block the runtime's shutdown.
    std::thread::spawn(move || {
        let _stop_guard = stop_guard;
        let mut lines = std::io::stdin().lines().map_while(Result::ok);
        if let Some(command) = lines.next().and_then(|line| serde_json::from_str::<StartCommand>(&line).ok()) {
            sender.send(command).ok();
            lines.for_each(drop);
        }
    });
    let command = stop.run_until_cancelled(receiver).await?.ok()?;
    for camera in &mut site.cameras {
        camera.entry.address = command.addresses.get(camera.get_name()).cloned();
    }
    Some(command)
}

pub async fn report_progress(monitor: NodeMonitor) {
    loop {
        tokio::time::sleep(PROGRESS_INTERVAL).await;
        send_message(&SupervisedNodeMessage::Progress { frames: monitor.get_status().frame_count });
    }
}

pub fn report_summary(summary: NodeSummary) {
    send_message(&SupervisedNodeMessage::Done(Box::new(summary)));
}

/// Ignores write errors, because the supervisor's exit is detected on standard input.
fn send_message(message: &SupervisedNodeMessage) {
    writeln!(std::io::stdout(), "{}", serde_json::json!(message)).ok();
}

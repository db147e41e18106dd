//! Owns the node processes of a run, and exchanges JSON lines with them over their standard streams.

use std::{collections::BTreeMap, process::Stdio, time::Duration};

use crossview_proto::supervision::{NodeSummary, StartCommand, SupervisedNodeMessage};
use futures::{
    StreamExt,
    stream::{self, BoxStream, SelectAll},
};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::{Child, ChildStdout, Command},
    time,
};

use super::error::RunError;

/// Time from the stop request until a node is killed.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(3);

/// Yields a camera's name with each message of its node, and with `None` once the node's standard output closes.
type MessageStream = BoxStream<'static, (String, Option<SupervisedNodeMessage>)>;

/// The content of [`SupervisedNodeMessage::Ready`].
#[derive(Clone, Debug)]
pub(super) struct NodeReadyInfo {
    pub address: String,
    pub is_live: bool,
    pub fps: Option<f64>,
    pub frame_count: Option<u64>,
}

pub(super) struct NodeProcess {
    child: Child,
    pub ready_info: Option<NodeReadyInfo>,
    pub processed_frame_count: u64,
    summary: Option<NodeSummary>,
    has_exited: bool,
}

/// Dropping it kills the nodes. They also exit if this process dies, because their standard input closes.
pub(super) struct NodeSupervisor {
    /// By camera name.
    pub processes: BTreeMap<String, NodeProcess>,
    messages: SelectAll<MessageStream>,
}

impl NodeSupervisor {
    /// Each item of `commands` is a camera's name and the command that starts its node.
    pub fn spawn_nodes(commands: impl IntoIterator<Item = (String, Command)>) -> Result<Self, RunError> {
        let mut supervisor = Self { processes: BTreeMap::new(), messages: SelectAll::new() };
        for (camera, mut command) in commands {
            // With separate process groups, Ctrl-C reaches only the supervisor, which then stops the nodes gracefully.
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0).kill_on_drop(true);
            let mut child = command.spawn().map_err(|cause| RunError::Spawn { camera: camera.clone(), cause })?;
            let stdout = child.stdout.take().expect("standard output is piped");
            supervisor.messages.push(create_message_stream(camera.clone(), stdout));
            supervisor.processes.insert(
                camera,
                NodeProcess { child, ready_info: None, processed_frame_count: 0, summary: None, has_exited: false },
            );
        }
        Ok(supervisor)
    }

    /// Receives the next message from any node, and updates that node's state.
    ///
    /// Fails if a node exits without a summary, or if no message arrives within `timeout`.
    pub async fn receive_message(&mut self, timeout: Duration) -> Result<(), RunError> {
        let Ok(Some((camera, message))) = time::timeout(timeout, self.messages.next()).await else {
            return Err(RunError::NodeTimeout { cameras: self.list_pending_cameras(), timeout });
        };
        let process = self.processes.get_mut(&camera).expect("each message stream belongs to a process");
        match message {
            Some(SupervisedNodeMessage::Ready { address, live: is_live, fps, frames: frame_count }) => {
                process.ready_info = Some(NodeReadyInfo { address, is_live, fps, frame_count });
            }
            Some(SupervisedNodeMessage::Progress { frames }) => process.processed_frame_count = frames,
            Some(SupervisedNodeMessage::Done(summary)) => process.summary = Some(*summary),
            None => {
                process.has_exited = true;
                let exit_status = process.child.wait().await;
                if process.summary.is_none() {
                    return Err(RunError::NodeFailed { camera, exit_status });
                }
            }
        }
        Ok(())
    }

    pub async fn broadcast_start(&mut self, command: &StartCommand) {
        let line = format!("{}\n", serde_json::json!(command));
        for stdin in self.processes.values_mut().filter_map(|process| process.child.stdin.as_mut()) {
            // The write fails if the node has exited, which `receive_message` reports.
            stdin.write_all(line.as_bytes()).await.ok();
        }
    }

    pub fn have_all_exited(&self) -> bool {
        self.processes.values().all(|process| process.has_exited)
    }

    /// Yields the camera name and the summary of each node that sent one.
    pub fn iter_summaries(&self) -> impl Iterator<Item = (&String, &NodeSummary)> {
        self.processes.iter().filter_map(|(camera, process)| Some((camera, process.summary.as_ref()?)))
    }

    /// Closes each node's standard input, receives messages for up to [`SHUTDOWN_TIMEOUT`], and kills remaining nodes.
    pub async fn stop_nodes(&mut self) {
        self.processes.values_mut().for_each(|process| process.child.stdin = None);
        let drain_messages = async {
            while !self.have_all_exited() {
                self.receive_message(SHUTDOWN_TIMEOUT).await.ok();
            }
        };
        time::timeout(SHUTDOWN_TIMEOUT, drain_messages).await.ok();
        for process in self.processes.values_mut() {
            process.child.kill().await.ok();
        }
    }

    /// Lists the cameras whose nodes are running. During startup, omits those that are ready.
    fn list_pending_cameras(&self) -> Vec<String> {
        let is_starting = self.processes.values().any(|process| process.ready_info.is_none());
        self.processes
            .iter()
            .filter(|(_, process)| !process.has_exited && (!is_starting || process.ready_info.is_none()))
            .map(|(camera, _)| camera.clone())
            .collect()
    }
}

/// Skips lines that are not valid messages.
fn create_message_stream(camera: String, stdout: ChildStdout) -> MessageStream {
    let lines = BufReader::new(stdout).lines();
    stream::unfold(lines, |mut lines| async { Some((lines.next_line().await.ok()??, lines)) })
        .filter_map(|line| async move { serde_json::from_str(&line).ok().map(Some) })
        .chain(stream::iter([None]))
        .map(move |message| (camera.clone(), message))
        .boxed()
}

//! The messages between `crossview run` and its nodes: JSON lines on each node's standard input and output.
//!
//! Field and variant names are JSON keys. Those of [`NodeSummary`] also appear in a run's summary file.

use std::{collections::BTreeMap, iter::Sum, ops::AddAssign};

use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub enum SupervisedNodeMessage {
    /// The node has validated its input and is listening at `address`.
    Ready {
        address: String,
        live: bool,
        fps: Option<f64>,
        frames: Option<u64>,
    },
    Progress {
        frames: u64,
    },
    Done(Box<NodeSummary>),
}

/// Sent to each node once all are ready. After it, closing a node's standard input stops the node.
#[derive(Debug, Serialize, Deserialize)]
pub struct StartCommand {
    /// The `host:port` of each node, by camera name.
    pub addresses: BTreeMap<String, String>,
    pub playback: Option<PlaybackSchedule>,
}

/// The timing of a recording that is played in real time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlaybackSchedule {
    /// The Unix time of the first frame.
    pub start_utc_s: f64,
    /// The loop period: playback restarts at each multiple of it.
    pub loop_s: Option<f64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NodeSummary {
    pub frames: u64,
    pub dropped_frames: u64,
    /// Frames that were tracked, but not written because the disk was full.
    pub unrecorded_frames: u64,
    /// Whether the recording ended well before its declared length.
    pub cut_short: bool,
    /// The number of waits for a neighbour that timed out.
    pub waits_run_out: u64,
    /// The number of messages from neighbours that were rejected.
    pub refused_messages: u64,
    /// The number of neighbours' ids that matched this node's id for the same person, out of `ids_compared`.
    pub ids_agreed: u64,
    pub ids_compared: u64,
    /// The 99th percentile of the time from a decoded frame to its tracks. `None` unless the source is live.
    pub latency_p99_ms: Option<u32>,
    pub peak_memory_bytes: Option<u64>,
    pub cpu_s: f64,
    pub cpu_by_stage_s: BTreeMap<String, f64>,
    pub bytes_sent: ByteCounts,
    pub bytes_sent_to: BTreeMap<String, ByteCounts>,
    /// This node's estimates for its own camera and each neighbour, by camera name.
    pub cameras: BTreeMap<String, SensorResidual>,
}

/// The residual of one camera's measurements relative to those of the other cameras.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SensorResidual {
    /// The mean of this camera's ground positions minus those from the other cameras.
    pub offset_m: [f64; 2],
    /// The camera's position error, if it is an outlier among the cameras.
    pub disagrees_by_m: Option<f64>,
}

/// Protobuf bytes by kind, without the framing of HTTP/2, TLS and TCP.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ByteCounts {
    pub measurements: u64,
    pub samples: u64,
    pub envelopes: u64,
}

impl ByteCounts {
    pub fn compute_total(&self) -> u64 {
        self.measurements + self.samples + self.envelopes
    }
}

impl AddAssign for ByteCounts {
    fn add_assign(&mut self, other: Self) {
        self.measurements += other.measurements;
        self.samples += other.samples;
        self.envelopes += other.envelopes;
    }
}

impl Sum for ByteCounts {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        let mut total = Self::default();
        counts.for_each(|count| total += count);
        total
    }
}

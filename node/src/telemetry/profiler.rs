//! Measures the CPU time and the elapsed time of each stage of a node.

use std::{collections::BTreeMap, time::Instant};

use crossview_node_core::StepStage;
use crossview_tracker::TrackerStage;
use rustix::time::{ClockId, clock_gettime};

/// The key in `summary.json` for all threads but the tracking thread, which are those of the source and the decoder.
const CAPTURE_LABEL: &str = "capture";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NodeStage {
    Startup,
    /// Between frames. The thread then serves the links, so this CPU time is attributed to [`Self::LINKS`].
    Idle,
    Step(StepStage),
    Output,
}

impl NodeStage {
    pub const LINKS: Self = Self::Step(StepStage::Links);

    /// Returns the `stage` label of the metrics and the key in `summary.json`. These values are a public interface.
    pub fn get_label(self) -> &'static str {
        match self {
            Self::Startup => "start",
            Self::Idle => "idle",
            Self::Step(StepStage::Tracker(stage)) => match stage {
                TrackerStage::Detect => "find",
                TrackerStage::Appearance => "appearance",
                TrackerStage::Associate => "associate",
                TrackerStage::Estimate => "estimate",
                TrackerStage::Learn => "learn",
            },
            Self::Step(StepStage::Links) => "links",
            Self::Output => "output",
        }
    }
}

/// Must be used on the tracking thread only. Unlike elapsed time, that thread's CPU time does not grow with load.
#[derive(Default)]
pub struct StageProfiler {
    /// The thread's CPU time at the end of the previous stage.
    previous_cpu_time_s: f64,
    previous_instant: Option<Instant>,
    /// The elapsed times in the current frame.
    frame_durations_s: BTreeMap<NodeStage, f64>,
    total_cpu_times_s: BTreeMap<NodeStage, f64>,
}

impl StageProfiler {
    /// Attributes the time since the previous call to `stage`.
    pub fn record_stage(&mut self, stage: NodeStage) {
        let cpu_time_s = read_clock_s(ClockId::ThreadCPUTime);
        let cpu_stage = if stage == NodeStage::Idle { NodeStage::LINKS } else { stage };
        *self.total_cpu_times_s.entry(cpu_stage).or_default() += cpu_time_s - self.previous_cpu_time_s;
        self.previous_cpu_time_s = cpu_time_s;
        if let Some(stage_start) = self.previous_instant.replace(Instant::now())
            && stage != NodeStage::Idle
        {
            *self.frame_durations_s.entry(stage).or_default() += stage_start.elapsed().as_secs_f64();
        }
    }

    /// Returns the elapsed time of each stage since the previous call, including waits.
    pub fn take_frame_durations_s(&mut self) -> impl Iterator<Item = (NodeStage, f64)> {
        self.frame_durations_s.iter_mut().map(|(&stage, duration_s)| (stage, std::mem::take(duration_s)))
    }

    /// Returns the CPU time of the whole process, by stage label.
    pub fn get_cpu_time_by_stage_s(&self) -> BTreeMap<String, f64> {
        let other_threads_s = read_clock_s(ClockId::ProcessCPUTime) - self.previous_cpu_time_s;
        self.total_cpu_times_s
            .iter()
            .map(|(stage, &total_s)| (stage.get_label().to_owned(), total_s))
            .chain([(CAPTURE_LABEL.to_owned(), other_threads_s)])
            .collect()
    }
}

fn read_clock_s(clock: ClockId) -> f64 {
    let time = clock_gettime(clock);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

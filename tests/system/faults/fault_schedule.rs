//! The faults to inject into one run on the virtual clock. Cameras are indices, and times are from the run's start.

use std::ops::Range;

#[derive(Clone, Debug, Default)]
pub struct FaultSchedule {
    /// Seeds both the network and the trackers.
    pub seed: u64,
    pub loss_probability: f64,
    pub duplication_probability: f64,
    pub delay_s: f64,
    /// The half-width of the uniform noise on `delay_s`, which reorders messages.
    pub jitter_s: f64,
    pub partitions: Vec<Partition>,
    /// The node restarts with no saved state at the end of the interval.
    pub kills: Vec<Outage>,
    /// The node is suspended, as by SIGSTOP.
    pub pauses: Vec<Outage>,
    pub clock_steps: Vec<ClockStep>,
}

/// Drops the messages in one direction.
#[derive(Clone, Debug)]
pub struct Partition {
    pub senders: Vec<usize>,
    pub receivers: Vec<usize>,
    pub interval_s: Range<f64>,
}

impl Partition {
    pub fn to_reversed(&self) -> Self {
        Self { senders: self.receivers.clone(), receivers: self.senders.clone(), interval_s: self.interval_s.clone() }
    }
}

#[derive(Clone, Debug)]
pub struct Outage {
    pub camera: usize,
    pub interval_s: Range<f64>,
}

#[derive(Clone, Copy, Debug)]
pub struct ClockStep {
    pub camera: usize,
    pub time_s: f64,
    /// May be negative only if `time_s` is zero, because a node's clock is monotonic.
    pub offset_s: f64,
}

impl FaultSchedule {
    pub fn has_outage(&self, camera: usize) -> bool {
        self.kills.iter().chain(&self.pauses).any(|outage| outage.camera == camera)
    }

    pub fn compute_clock_offset_s(&self, camera: usize, time_s: f64) -> f64 {
        let past_steps = self.clock_steps.iter().filter(|step| step.camera == camera && step.time_s <= time_s);
        past_steps.map(|step| step.offset_s).sum()
    }
}

//! One node's connection state, clock offset and recent frames.
//!
//! Times are on the coordinator's monotonic clock unless stated otherwise.

use std::collections::VecDeque;

use crossview_geometry::GroundPoint;
use crossview_proto::coordinator::{Health, Rows, node_status::State};
use crossview_types::UpdateSource;

use super::{
    error::MessageError,
    validation::{is_valid_frame, is_valid_health},
};
use crate::merge::NodeEstimate;

/// A node is offline after this long without a poll response. It also bounds the gap between the frames of a tracking
/// node, and how far in the future a frame's capture time may be.
const LIVENESS_TIMEOUT_S: f64 = 3.0;
/// A frame is used for this long, or for its latency plus two frame intervals if that is longer.
const MIN_FRAME_VALIDITY_S: f64 = 0.6;
/// Upper bound on the latency allowance. A decoder can buffer seconds of video, but later frames are stale.
const MAX_LATENCY_S: f64 = 10.0;
const MAX_EXTRAPOLATION_S: f64 = 1.0;
/// The frame rate is averaged over this window.
const FRAME_WINDOW_S: f64 = 3.0;
/// The clock offset comes from the sample with the shortest round trip among this many.
const MAX_CLOCK_SAMPLES: usize = 8;
/// Bounds the memory used for a node that sends frames too fast.
const MAX_BUFFERED_FRAMES: usize = 32;

#[derive(Default)]
pub struct NodeSession {
    pub is_connected: bool,
    /// The latest valid poll response.
    pub health: Health,
    /// The node's UTC time minus the coordinator's.
    pub utc_offset_s: Option<f64>,
    last_response_s: f64,
    /// The time from the capture of the latest frame to its arrival.
    latency_s: f64,
    clock_samples: VecDeque<ClockSample>,
    /// Their `time_s` is on the node's monotonic clock.
    frames: VecDeque<Rows>,
}

struct ClockSample {
    round_trip_s: f64,
    /// The node's monotonic time minus the coordinator's.
    offset_s: f64,
}

impl NodeSession {
    pub fn new(now_s: f64) -> Self {
        Self { is_connected: true, last_response_s: now_s, ..Self::default() }
    }

    pub fn is_online(&self, now_s: f64) -> bool {
        self.is_connected && now_s - self.last_response_s < LIVENESS_TIMEOUT_S
    }

    /// Stores a poll response, and updates the clock offsets from it.
    pub fn record_health(&mut self, health: Health, now_s: f64, now_utc_s: f64) -> Result<(), MessageError> {
        let round_trip_s = health.poll.map_or(f64::NAN, |poll| now_s - poll.sent_s);
        ((0.0..=now_s).contains(&round_trip_s) && is_valid_health(&health)).ok_or(MessageError::Invalid)?;
        // Cristian's algorithm: offset = node time − (arrival time − round trip / 2).
        let offset_s = health.steady_s - (now_s - round_trip_s / 2.0);
        push_bounded(&mut self.clock_samples, MAX_CLOCK_SAMPLES, ClockSample { round_trip_s, offset_s });
        let response_utc_s = now_utc_s - (now_s - (health.steady_s - self.get_clock_offset_s().unwrap_or_default()));
        self.utc_offset_s = Some(health.utc_s - response_utc_s);
        self.health = health;
        self.last_response_s = now_s;
        Ok(())
    }

    pub fn record_frame(&mut self, frame: Rows, now_s: f64) -> Result<(), MessageError> {
        let latency_s = self.get_clock_offset_s().map_or(0.0, |offset_s| now_s - (frame.time_s - offset_s));
        (is_valid_frame(&frame) && latency_s > -LIVENESS_TIMEOUT_S).ok_or(MessageError::Invalid)?;
        self.latency_s = latency_s.clamp(0.0, MAX_LATENCY_S);
        self.frames.retain(|buffered| (0.0..FRAME_WINDOW_S).contains(&(frame.time_s - buffered.time_s)));
        push_bounded(&mut self.frames, MAX_BUFFERED_FRAMES, frame);
        Ok(())
    }

    /// Returns the estimates of the frame nearest to `time_s`, extrapolated to `time_s` at constant velocity.
    pub fn extrapolate_estimates<C: Copy>(&self, camera: C, time_s: f64) -> impl Iterator<Item = NodeEstimate<C>> {
        self.find_nearest_frame(time_s).into_iter().flat_map(move |(frame, age_s)| {
            let elapsed_s = age_s.clamp(-MAX_EXTRAPOLATION_S, MAX_EXTRAPOLATION_S);
            frame.rows.iter().map(move |row| {
                let [vx, vy] = [row.vx, row.vy].map(f64::from);
                NodeEstimate {
                    camera,
                    id: row.id,
                    position: GroundPoint { x: row.x + vx * elapsed_s, y: row.y + vy * elapsed_s },
                    velocity_mps: [vx, vy],
                    sigma_m: row.sigma_m.into(),
                    update_source: if row.seen { UpdateSource::Seen } else { UpdateSource::Predicted },
                }
            })
        })
    }

    pub fn get_state(&self, now_s: f64) -> State {
        let last_capture_s =
            self.frames.back().zip(self.get_clock_offset_s()).map(|(frame, offset_s)| frame.time_s - offset_s);
        match last_capture_s {
            _ if !self.is_online(now_s) => State::Offline,
            Some(capture_s) if now_s - capture_s < LIVENESS_TIMEOUT_S + self.latency_s => State::Tracking,
            _ => State::NoFrames,
        }
    }

    pub fn compute_fps(&self) -> f64 {
        self.compute_frame_interval_s().map_or(0.0, f64::recip)
    }

    pub fn count_observed_people(&self) -> u32 {
        self.frames.back().map_or(0, |frame| frame.rows.iter().filter(|row| row.seen).count() as u32)
    }

    /// Returns the frame nearest to `time_s` and its signed age in seconds, unless that frame is stale.
    fn find_nearest_frame(&self, time_s: f64) -> Option<(&Rows, f64)> {
        let node_time_s = time_s + self.get_clock_offset_s()?;
        let frame_interval_s = self.compute_frame_interval_s().unwrap_or_default();
        let max_age_s = MIN_FRAME_VALIDITY_S.max(self.latency_s + 2.0 * frame_interval_s);
        self.frames
            .iter()
            .map(|frame| (frame, node_time_s - frame.time_s))
            .min_by(|(_, a), (_, b)| a.abs().total_cmp(&b.abs()))
            .filter(|(_, age_s)| age_s.abs() < max_age_s)
    }

    fn compute_frame_interval_s(&self) -> Option<f64> {
        let span_s = self.frames.back()?.time_s - self.frames.front()?.time_s;
        (span_s > 0.0).then(|| span_s / (self.frames.len() - 1) as f64)
    }

    fn get_clock_offset_s(&self) -> Option<f64> {
        self.clock_samples.iter().min_by(|a, b| a.round_trip_s.total_cmp(&b.round_trip_s)).map(|sample| sample.offset_s)
    }
}

fn push_bounded<T>(queue: &mut VecDeque<T>, capacity: usize, item: T) {
    queue.retain_back(capacity - 1);
    queue.push_back(item);
}

#[cfg(test)]
mod tests {
    use crossview_proto::coordinator::{Poll, Row};

    use super::*;
    use crate::{encoding::round_to_thousandths, registry::validation::MAX_ROWS_PER_FRAME};

    /// The node's monotonic clock is 500 s ahead and its UTC clock 3600 s ahead. The minimum one-way delay is 0.1 s.
    fn create_session() -> NodeSession {
        let mut session = NodeSession::new(10.0);
        for (sent_s, arrival_s) in [(10.0, 10.2), (11.0, 11.9)] {
            let (poll, response_s) = (Some(Poll { sent_s }), sent_s + 0.1);
            let health = Health { poll, steady_s: response_s + 500.0, utc_s: response_s + 4600.0, ..Health::default() };
            session.record_health(health, arrival_s, arrival_s + 1000.0).unwrap();
        }
        session
    }

    /// The frame has one track, which moves along x at 1 m/s.
    fn build_frame(time_s: f64, x: f64) -> Rows {
        Rows { time_s, rows: vec![Row { id: 1, x, y: 0.0, vx: 1.0, vy: 0.0, sigma_m: 0.1, seen: true }] }
    }

    #[test]
    fn estimates_are_extrapolated_from_capture_time_despite_clock_offset() {
        let mut session = create_session();
        session.record_frame(build_frame(512.0, 2.0), 12.1).unwrap();
        session.record_frame(build_frame(512.2, 2.2), 12.4).unwrap();
        let extrapolate_x = |time_s| {
            session.extrapolate_estimates((), time_s).next().map(|estimate| round_to_thousandths(estimate.position.x))
        };
        assert_eq!([12.05, 12.5, 13.0].map(extrapolate_x), [Some(2.05), Some(2.5), None]);
        assert_eq!([session.utc_offset_s.unwrap(), session.compute_fps()].map(round_to_thousandths), [3600.0, 5.0]);
    }

    #[test]
    fn frame_with_two_seconds_of_latency_is_used() {
        let mut session = create_session();
        session.record_frame(build_frame(510.0, 2.0), 12.0).unwrap();
        assert_eq!(session.extrapolate_estimates((), 11.9).count(), 1);
    }

    #[test]
    fn state_changes_from_no_frames_to_tracking_to_offline() {
        let mut session = create_session();
        assert_eq!(session.get_state(12.0), State::NoFrames);
        session.record_frame(build_frame(512.0, 2.0), 12.1).unwrap();
        assert_eq!([12.2, 16.0].map(|now_s| session.get_state(now_s)), [State::Tracking, State::Offline]);
    }

    #[test]
    fn out_of_range_messages_are_rejected() {
        let mut session = create_session();
        let oversized = Rows { time_s: 512.0, rows: vec![Row::default(); MAX_ROWS_PER_FRAME + 1] };
        for frame in [build_frame(f64::NAN, 0.0), build_frame(9e9, 0.0), build_frame(512.0, f64::INFINITY), oversized] {
            assert_eq!(session.record_frame(frame, 12.0), Err(MessageError::Invalid));
        }
        assert_eq!(session.record_health(Health::default(), 12.0, 0.0), Err(MessageError::Invalid));
        assert_eq!(session.extrapolate_estimates((), 12.0).count(), 0);
    }
}

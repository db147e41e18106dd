//! Reads the MOTChallenge rows that an external detector writes to standard input in real time.

use std::{
    io::{BufRead, BufReader, Read},
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    time::Duration,
};

use crossview_site::mot::{MotError, MotLineParser, MotRow};
use crossview_tracker::{Detection, Report};

use super::frame::{CapturedFrame, FrameSink, to_detection};
use crate::clock::MonotonicClock;

const INPUT_NAME: &str = "standard input";
const MAX_LINE_BYTES: u64 = 4096;
/// A batch ends after this long without a row, at an empty line, or at a row of another frame.
const BATCH_TIMEOUT: Duration = Duration::from_millis(15);
const MAX_DETECTIONS_PER_BATCH: usize = 10 * Report::MAX_MEASUREMENTS;
const BATCH_CHANNEL_CAPACITY: usize = 64;
/// Without an `fps`, this is the initial and the maximum estimate of the detector's frame interval.
const MAX_FRAME_INTERVAL_S: f64 = 0.5;
/// The weight of each new sample in the exponential moving average of the frame interval.
const INTERVAL_SMOOTHING: f64 = 0.2;
/// Silence for this many frame intervals means that the detector processed a frame and found nobody.
const EMPTY_FRAME_TIMEOUT_INTERVALS: f64 = 1.5;

/// The detections of one frame.
pub struct DetectionBatch {
    frame_number: u64,
    arrival_s: f64,
    pub detections: Vec<Detection>,
}

pub type DetectionBatchReceiver = Receiver<DetectionBatch>;

#[derive(Debug, thiserror::Error)]
enum LineError {
    #[error("{INPUT_NAME}: a line is longer than {MAX_LINE_BYTES} bytes")]
    TooLong,
    #[error(transparent)]
    Parse(MotError),
}

pub fn spawn_batch_reader(input: impl Read + Send + 'static, clock: MonotonicClock) -> DetectionBatchReceiver {
    let rows = spawn_row_reader(input);
    let (sender, receiver) = mpsc::sync_channel(BATCH_CHANNEL_CAPACITY);
    std::thread::spawn(move || {
        let mut open_batch: Option<DetectionBatch> = None;
        loop {
            let timeout = if open_batch.is_some() { BATCH_TIMEOUT } else { Duration::MAX };
            let (row, is_closed) = match rows.recv_timeout(timeout) {
                Ok(row) => (row, false),
                Err(error) => (None, error == RecvTimeoutError::Disconnected),
            };
            if let Some(batch) = open_batch.take_if(|batch| row.is_none_or(|row| row.frame != batch.frame_number))
                && sender.send(batch).is_err()
            {
                return;
            }
            if let Some(row) = row {
                let batch = open_batch.get_or_insert(DetectionBatch {
                    frame_number: row.frame,
                    arrival_s: clock.get_time_s(),
                    detections: vec![],
                });
                batch.detections.push(to_detection(&row));
                batch.detections.truncate(MAX_DETECTIONS_PER_BATCH);
            } else if is_closed {
                return;
            }
        }
    });
    receiver
}

/// Sends each row, and `None` for each empty line. An invalid line is skipped, because it must not end a live node.
fn spawn_row_reader(input: impl Read + Send + 'static) -> Receiver<Option<MotRow>> {
    let (sender, receiver) = mpsc::sync_channel(Report::MAX_MEASUREMENTS);
    std::thread::spawn(move || {
        let (mut input, mut parser) = (BufReader::new(input), MotLineParser::new(INPUT_NAME));
        let mut skipped_line_count = 0_u64;
        loop {
            let mut bytes = Vec::new();
            let read_result = (&mut input).take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes);
            let line = String::from_utf8_lossy(&bytes);
            let row = match read_result.map(|byte_count| byte_count as u64) {
                Ok(0) => return,
                Err(error) => return tracing::error!("{INPUT_NAME}: {error}"),
                Ok(MAX_LINE_BYTES) if !line.ends_with('\n') => {
                    _ = input.skip_until(b'\n');
                    Err(LineError::TooLong)
                }
                Ok(_) => parser.parse_line(line.trim_end_matches(['\r', '\n'])).map_err(LineError::Parse),
            };
            match row {
                Ok(None) if !line.trim().is_empty() => {}
                Ok(row) => {
                    let Ok(()) = sender.send(row) else { return };
                }
                Err(error) => {
                    skipped_line_count += 1;
                    // Exponential backoff keeps a malfunctioning detector from filling the log.
                    if skipped_line_count.is_power_of_two() {
                        tracing::warn!("{error}; lines skipped so far: {skipped_line_count}");
                    }
                }
            }
        }
    });
    receiver
}

/// Sends each batch as a frame with no image.
///
/// A detector writes nothing for an empty scene, so an empty frame is sent for each interval without a batch.
pub fn forward_batches(
    batches: &DetectionBatchReceiver,
    fps: Option<f64>,
    latency_s: f64,
    clock: MonotonicClock,
    send_frame: FrameSink,
) {
    let mut interval_s = fps.map_or(MAX_FRAME_INTERVAL_S, f64::recip);
    let (mut frame_number, mut time_s) = (0, clock.get_time_s());
    let mut previous_batch = None;
    loop {
        let timeout = clock.get_duration_until(time_s + EMPTY_FRAME_TIMEOUT_INTERVALS * interval_s);
        let detections = match batches.recv_timeout(timeout) {
            Ok(batch) => {
                if let Some((previous_number, previous_s)) =
                    previous_batch.replace((batch.frame_number, batch.arrival_s))
                    && fps.is_none()
                {
                    let sample_s =
                        (batch.arrival_s - previous_s) / (batch.frame_number - previous_number).max(1) as f64;
                    let sample_s = sample_s.clamp(BATCH_TIMEOUT.as_secs_f64(), MAX_FRAME_INTERVAL_S);
                    interval_s += INTERVAL_SMOOTHING * (sample_s - interval_s);
                }
                (frame_number, time_s) = (batch.frame_number, batch.arrival_s.max(time_s));
                batch.detections
            }
            Err(RecvTimeoutError::Timeout) => {
                (frame_number, time_s) = (frame_number + 1, time_s + interval_s);
                Vec::new()
            }
            Err(RecvTimeoutError::Disconnected) => return,
        };
        let detections = Some(detections);
        if !send_frame(CapturedFrame { frame_number, time_s: time_s - latency_s, detections, ..Default::default() }) {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_batched_by_frame_despite_an_invalid_line_and_a_detector_restart() {
        let text =
            "1,-1,5,5,20,50\n1,-1,six,5,20,50\n1,-1,50,5,20,50\r\n3,-1,6,5,20,50\n\n1,-1,6,5,20,50\n2,-1,6,5,20,50\n";
        let batches = spawn_batch_reader(text.as_bytes(), MonotonicClock::from_start_time_s(0.0)).into_iter();
        let frame_numbers: Vec<_> =
            batches.flat_map(|batch| vec![batch.frame_number; batch.detections.len()]).collect();
        assert_eq!(frame_numbers, [1, 1, 3, 5]);
    }
}

//! Delivers the frames of a recording, either as fast as they are consumed or in real time.

use crossview_proto::supervision::PlaybackSchedule;

use super::{error::SourceError, frame::FrameSink, recording::RecordedSource};
use crate::clock::MonotonicClock;

pub fn replay_all_frames(recording: &RecordedSource, send_frame: FrameSink) -> Result<(), SourceError> {
    let mut cursor = recording.open_cursor(recording.frame_count)?;
    while let Some(frame) = cursor.read_frame(true)? {
        if !send_frame(frame) {
            return Ok(());
        }
    }
    cursor.check_completeness()
}

/// Skips the frames whose time has passed, so that a restarted node is synchronised with the others.
pub fn play_in_real_time(
    recording: &RecordedSource,
    schedule: PlaybackSchedule,
    clock: MonotonicClock,
    send_frame: FrameSink,
) -> Result<(), SourceError> {
    let start_s = schedule.start_utc_s - clock.get_wall_clock_offset_s();
    let frames_per_loop = schedule.loop_s.map(|period_s| (period_s * recording.fps).round() as u64);
    let (mut loop_index, mut last_sent_number) = (0, None);
    loop {
        let due_loop_index = schedule.loop_s.map_or(0, |period_s| ((clock.get_time_s() - start_s) / period_s) as u64);
        loop_index = due_loop_index.max(loop_index);
        let loop_start_s = start_s + loop_index as f64 * schedule.loop_s.unwrap_or(0.0);
        let mut cursor = recording.open_cursor(frames_per_loop.or(recording.frame_count))?;
        while frames_per_loop.is_none_or(|frame_count| cursor.frame_number < frame_count) {
            // The cursor is at the previous frame, so this admits a frame that is up to one interval late.
            let is_on_time = loop_start_s + cursor.time_s + 2.0 / recording.fps > clock.get_time_s();
            let Some(mut frame) = cursor.read_frame(is_on_time)? else { break };
            frame.frame_number += loop_index * frames_per_loop.unwrap_or(0);
            frame.time_s += loop_start_s;
            std::thread::sleep(clock.get_duration_until(frame.time_s));
            if is_on_time {
                let previous_number = last_sent_number.replace(frame.frame_number);
                frame.skipped_frame_count = previous_number.map_or(0, |previous| frame.frame_number - previous - 1);
                if !send_frame(frame) {
                    return Ok(());
                }
            }
        }
        if schedule.loop_s.is_none() {
            return cursor.check_completeness();
        }
        loop_index += 1;
    }
}

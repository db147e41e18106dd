//! Writes `ground.csv`: the cameras' tracks, merged by id at each tick of a common clock.

use std::{
    collections::HashSet,
    io::{BufWriter, Write},
    path::Path,
};

use crossview_coordinator::merge::{MergedTrack, merge_estimates};
use crossview_proto::camera_csv;
use fs_err::File;

use super::{error::RunError, output_directory::GROUND_CSV_FILE_NAME, resampler::CameraCsvResampler};

/// Times that differ by less than this fraction of a tick are treated as equal.
const TIME_TOLERANCE_TICKS: f64 = 0.05;

/// Frame n is at `start_time_s` + (n − 1) / `rate_hz`.
#[derive(Clone, Copy, Debug)]
pub struct TickSchedule {
    pub start_time_s: f64,
    pub rate_hz: f64,
}

/// Merges the `<camera>.csv` files in `directory` into `ground.csv`, and returns the number of distinct ids.
///
/// `camera_rates` holds each camera's name and frame rate. The rows of a camera that is slower than the ticks are
/// extrapolated until its next frame. `on_tick` receives the time and the merged tracks of each tick, except in periods
/// without rows.
pub fn write_ground_csv(
    directory: &Path,
    camera_rates: &[(&str, f64)],
    ticks: TickSchedule,
    mut on_tick: impl FnMut(f64, &[MergedTrack<usize>]),
) -> Result<usize, RunError> {
    let mut resamplers = camera_rates
        .iter()
        .map(|&(camera, fps)| CameraCsvResampler::open(camera_csv::get_path(directory, camera), fps))
        .collect::<Result<Vec<_>, _>>()?;
    let mut writer = BufWriter::new(File::create(directory.join(GROUND_CSV_FILE_NAME))?);
    writeln!(writer, "frame,id,x,y,time,vx,vy")?;

    let mut ids = HashSet::new();
    let mut frame_number = 0;
    while let Some(earliest_s) =
        resamplers.iter_mut().filter_map(CameraCsvResampler::peek_earliest_time_s).reduce(f64::min)
    {
        let earliest_tick = ((earliest_s - ticks.start_time_s) * ticks.rate_hz - TIME_TOLERANCE_TICKS).ceil() as u64;
        frame_number = earliest_tick.max(frame_number) + 1;
        let time_s = ticks.start_time_s + (frame_number - 1) as f64 / ticks.rate_hz;
        for resampler in &mut resamplers {
            resampler.advance_to_time(time_s + TIME_TOLERANCE_TICKS / ticks.rate_hz)?;
        }
        let tracks = merge_estimates(
            resamplers.iter().enumerate().flat_map(|(index, resampler)| resampler.extrapolate_estimates(index, time_s)),
        );
        on_tick(time_s, &tracks);
        for MergedTrack { id, position, velocity_mps: [vx, vy], .. } in tracks {
            ids.insert(id);
            let (x, y) = (position.x, position.y);
            writeln!(writer, "{frame_number},{id},{x:.3},{y:.3},{time_s:.6},{vx:.3},{vy:.3}")?;
        }
    }
    writer.flush()?;
    Ok(ids.len())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run::resampler::measure_fps;

    #[test]
    fn rows_of_a_slow_camera_are_extrapolated_for_one_frame_interval() {
        let temporary_directory = tempfile::tempdir().unwrap();
        let directory = temporary_directory.path();
        let slow_rows = "1,7,0,0,1,1,0.0,0,0,seen,1,0,0.1\n3,7,0,0,1,1,1.0,1,0,predicted,0,0,0.1\n";
        fs_err::write(directory.join("slow.csv"), [camera_csv::HEADER, slow_rows].concat()).unwrap();
        fs_err::write(directory.join("fast.csv"), [camera_csv::HEADER, "2,9,0,0,1,1,0.25,5,5,seen,0,0,0.1\n"].concat())
            .unwrap();
        assert_eq!(["slow.csv", "fast.csv"].map(|name| measure_fps(&directory.join(name))), [Some(2.0), None]);
        let ticks = TickSchedule { start_time_s: 0.0, rate_hz: 4.0 };
        assert_eq!(write_ground_csv(directory, &[("slow", 2.0), ("fast", 4.0)], ticks, |_, _| {}).unwrap(), 2);

        let text = fs_err::read_to_string(directory.join("ground.csv")).unwrap();
        let row_prefixes: Vec<_> = text.lines().skip(1).map(|line| &line[..9]).collect();
        assert_eq!(row_prefixes, ["1,7,0.000", "2,7,0.250", "2,9,5.000", "5,7,1.000", "6,7,1.000"]);
    }
}

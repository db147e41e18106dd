//! Records tracks and events to rotating CSV files whose total size is bounded.

mod rotating_writer;

use std::{
    io,
    path::PathBuf,
    sync::{Arc, mpsc},
};

use crossview_proto::coordinator::{Event, Tick};
use futures::StreamExt;
use jiff::Timestamp;

use self::rotating_writer::RotatingCsvWriter;
use crate::{
    broadcaster::PublishedTick,
    count::event_csv::{EVENT_COLUMNS, format_event_fields},
    encoding::escape_csv_formula,
    state::{CoordinatorState, Subsystem},
};

const TRACK_COLUMNS: [&str; 6] = ["id", "x", "y", "vx", "vy", "cameras"];
/// Event files get `max_bytes` divided by this, because events are much rarer than track rows.
const EVENT_QUOTA_DIVISOR: u64 = 10;
/// The number of ticks buffered while the disk is slow. Further ticks are dropped.
const TICK_QUEUE_CAPACITY: usize = 100;

pub struct RecorderOptions {
    pub output_directory: PathBuf,
    /// The limit on the total size of the track and event files.
    pub max_bytes: u64,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot record to {}: {cause}", output_directory.display())]
pub struct RecorderError {
    output_directory: PathBuf,
    cause: io::Error,
}

/// Creates the files and starts a writer thread. The returned future forwards ticks to that thread.
pub(crate) fn start_recorder(
    state: Arc<CoordinatorState>,
    RecorderOptions { output_directory, max_bytes }: RecorderOptions,
) -> Result<impl Future<Output = ()>, RecorderError> {
    let open_writer = |prefix, columns: &[&str], max_bytes| {
        RotatingCsvWriter::open(output_directory.clone(), prefix, format!("time,{}\n", columns.join(",")), max_bytes)
            .map_err(|cause| RecorderError { output_directory: output_directory.clone(), cause })
    };
    let max_event_bytes = max_bytes / EVENT_QUOTA_DIVISOR;
    let mut recorder = Recorder {
        track_writer: open_writer("tracks", &TRACK_COLUMNS, max_bytes - max_event_bytes)?,
        event_writer: open_writer("events", &EVENT_COLUMNS, max_event_bytes)?,
        output_directory,
        last_recorded_sequence: 0,
        state: state.clone(),
    };
    let (sender, receiver) = mpsc::sync_channel::<Arc<PublishedTick>>(TICK_QUEUE_CAPACITY);
    std::thread::spawn(move || receiver.iter().for_each(|published| recorder.record_tick(&published.tick)));
    Ok(state.broadcaster.subscribe_to_ticks().for_each(move |published| {
        if sender.try_send(published).is_err() {
            state.metrics.unrecorded_tick_count.inc();
        }
        async {}
    }))
}

struct Recorder {
    track_writer: RotatingCsvWriter,
    event_writer: RotatingCsvWriter,
    output_directory: PathBuf,
    last_recorded_sequence: u64,
    state: Arc<CoordinatorState>,
}

impl Recorder {
    fn record_tick(&mut self, tick: &Tick) {
        let events = self.state.broadcaster.get_events_after(self.last_recorded_sequence);
        if tick.people.is_empty() && events.is_empty() {
            return;
        }
        let track_result = serialise_track_rows(tick).and_then(|rows| self.track_writer.append_rows(&rows));
        if track_result.is_err() {
            self.state.metrics.unrecorded_tick_count.inc();
        }
        // After a failure the sequence number does not advance, so the next tick retries these events.
        let event_result = serialise_event_rows(&events).and_then(|rows| self.event_writer.append_rows(&rows));
        if event_result.is_ok()
            && let Some(last_event) = events.last()
        {
            self.last_recorded_sequence = last_event.sequence;
        }
        let format_error = |cause| RecorderError { output_directory: self.output_directory.clone(), cause }.to_string();
        self.state.set_subsystem_error(Subsystem::Recording, track_result.and(event_result).err().map(format_error));
    }
}

fn serialise_track_rows(tick: &Tick) -> io::Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let timestamp = format_timestamp(tick.time_s);
    for person in &tick.people {
        let cameras = escape_csv_formula(&person.cameras.join("/"));
        writer.serialize((&timestamp, person.id, person.x, person.y, person.vx, person.vy, cameras))?;
    }
    writer.into_inner().map_err(csv::IntoInnerError::into_error)
}

fn serialise_event_rows(events: &[Event]) -> io::Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for event in events {
        writer.serialize((format_timestamp(event.time_s), format_event_fields(event)))?;
    }
    writer.into_inner().map_err(csv::IntoInnerError::into_error)
}

/// Formats `unix_time_s` as RFC 3339 in UTC, with milliseconds.
fn format_timestamp(unix_time_s: f64) -> String {
    format!("{:.3}", Timestamp::from_millisecond((unix_time_s * 1e3).round() as i64).unwrap_or_default())
}

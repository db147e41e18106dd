//! Distributes ticks and events to subscribers.
//!
//! A subscriber holds only a cursor into shared data, so a slow one can neither block the tick nor increase memory use.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, OnceLock},
};

use axum::body::Bytes;
use crossview_proto::coordinator::{Event, Tick};
use futures::{Stream, StreamExt, stream};
use tokio::sync::watch;
use tokio_stream::wrappers::WatchStream;

use crate::encoding::serialise_json_line;

/// The number of events buffered for slow or disconnected subscribers.
const EVENT_BUFFER_CAPACITY: usize = 10_000;

#[derive(Default)]
pub struct TickBroadcaster {
    latest_tick: watch::Sender<Arc<PublishedTick>>,
    events: Mutex<VecDeque<Event>>,
}

#[derive(Default)]
pub struct PublishedTick {
    pub tick: Tick,
    json: OnceLock<Bytes>,
}

impl PublishedTick {
    /// Returns the tick as a JSON line, which is serialised once for all subscribers.
    pub fn get_json(&self) -> Bytes {
        self.json.get_or_init(|| serialise_json_line(&self.tick)).clone()
    }
}

impl TickBroadcaster {
    pub fn publish_tick(&self, tick: Tick) {
        let mut events = self.events.lock().unwrap();
        events.extend(tick.events.iter().cloned());
        events.retain_back(EVENT_BUFFER_CAPACITY);
        drop(events);
        self.latest_tick.send_replace(Arc::new(PublishedTick { tick, json: OnceLock::new() }));
    }

    pub fn get_latest_tick(&self) -> Arc<PublishedTick> {
        self.latest_tick.borrow().clone()
    }

    /// Streams future ticks. A subscriber that lags skips to the latest one.
    pub fn subscribe_to_ticks(&self) -> WatchStream<Arc<PublishedTick>> {
        WatchStream::from_changes(self.latest_tick.subscribe())
    }

    /// Returns the highest sequence number that has left the buffer, or 0 if none has.
    pub fn get_last_evicted_sequence(&self) -> u64 {
        self.events.lock().unwrap().front().map_or_default(|event| event.sequence - 1)
    }

    pub fn get_events_after(&self, sequence: u64) -> Vec<Event> {
        let events = self.events.lock().unwrap();
        events.range(events.partition_point(|event| event.sequence <= sequence)..).cloned().collect()
    }

    /// Streams the events after `after_sequence`, or only future events if it is `None`.
    pub fn subscribe_to_events(self: Arc<Self>, after_sequence: Option<u64>) -> impl Stream<Item = Event> {
        let last_sequence = self.get_last_sequence();
        // A sequence number above `last_sequence` predates a restart, so the subscriber has seen no buffered event.
        let mut cursor =
            after_sequence.map_or(last_sequence, |sequence| if sequence > last_sequence { 0 } else { sequence });
        self.subscribe_to_ticks().flat_map(move |_| {
            let events = self.get_events_after(cursor);
            cursor = events.last().map_or(cursor, |event| event.sequence);
            stream::iter(events)
        })
    }

    fn get_last_sequence(&self) -> u64 {
        self.events.lock().unwrap().back().map_or_default(|event| event.sequence)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn lagging_subscriber_receives_the_latest_tick_and_the_buffered_events() {
        let broadcaster = Arc::new(TickBroadcaster::default());
        let mut ticks = broadcaster.subscribe_to_ticks();
        let mut events = Box::pin(broadcaster.clone().subscribe_to_events(None));
        for sequence in 1..=EVENT_BUFFER_CAPACITY as u64 + 5 {
            let events = vec![Event { sequence, ..Event::default() }];
            broadcaster.publish_tick(Tick { time_s: sequence as f64, events, ..Tick::default() });
        }
        assert_eq!(ticks.next().await.unwrap().tick.time_s, 10_005.0);
        assert_eq!((broadcaster.get_last_evicted_sequence(), events.next().await.unwrap().sequence), (5, 6));
    }
}

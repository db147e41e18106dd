//! Publishes tracks, events and counts to an MQTT broker.
//!
//! rumqttc discards unacknowledged messages when the broker has lost the session. Each connection therefore uses a new
//! client, and an event is considered delivered only once the broker has acknowledged it.

mod config;
mod topics;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::StreamExt;
use rumqttc::{AsyncClient, ClientError, ConnectionError, Event, EventLoop, MqttOptions, Packet, QoS};
use tokio::sync::watch;

pub use self::config::{MqttConfigError, MqttPublisherOptions};
use self::{config::build_client_config, topics::MqttTopics};
use crate::{
    encoding::serialise_json_line,
    state::{CoordinatorState, Subsystem},
};

const RETRY_INTERVAL: Duration = Duration::from_secs(1);
/// The maximum number of unacknowledged events, and therefore of duplicates after a reconnection.
const EVENT_BATCH_SIZE: usize = 50;

/// Payloads keyed by topic.
type RetainedMessages = BTreeMap<String, String>;

pub(crate) struct MqttPublisher {
    state: Arc<CoordinatorState>,
    client_config: MqttOptions,
    topics: MqttTopics,
    /// The sequence number of the last event that was acknowledged or counted as lost.
    event_cursor: u64,
    /// What the broker may retain from any connection, so that the topics of a removed zone or line can be cleared.
    retained_on_broker: RetainedMessages,
}

struct BrokerConnection {
    client: AsyncClient,
    ack_count: watch::Receiver<u64>,
    expected_ack_count: u64,
    /// What this connection has published, so that unchanged payloads are not published again.
    retained: RetainedMessages,
}

impl MqttPublisher {
    pub fn new(state: Arc<CoordinatorState>, options: MqttPublisherOptions) -> Result<Self, MqttConfigError> {
        let (client_config, topics) = build_client_config(options, &state.get_site().name)?;
        Ok(Self { state, client_config, topics, event_cursor: 0, retained_on_broker: BTreeMap::new() })
    }

    /// Publishes indefinitely, and reconnects after each failure.
    pub async fn run_publish_loop(mut self) {
        let state = self.state.clone();
        let (host, port) = self.client_config.broker_address();
        loop {
            let (client, event_loop) = AsyncClient::new(self.client_config.clone(), 1);
            let (ack_sender, ack_count) = watch::channel(0);
            let connection = BrokerConnection { client, ack_count, expected_ack_count: 0, retained: BTreeMap::new() };
            let cause = tokio::select! {
                error = run_event_loop(event_loop, ack_sender, &state) => error.to_string(),
                Err(error) = self.publish_ticks(connection) => error.to_string(),
            };
            let message = format!("cannot publish to the MQTT broker at {host}:{port}: {cause}");
            state.set_subsystem_error(Subsystem::Mqtt, Some(message));
            self.count_lost_events();
            tokio::time::sleep(RETRY_INTERVAL).await;
        }
    }

    async fn publish_ticks(&mut self, mut connection: BrokerConnection) -> Result<!, ClientError> {
        let mut ticks = self.state.broadcaster.subscribe_to_ticks();
        let mut revision = self.state.revision.subscribe();
        let mut discovery_messages = self.topics.build_discovery_messages(&self.state.get_site());
        loop {
            let published = ticks.next().await.expect("`self.state` keeps the broadcaster alive");
            if revision.has_changed().unwrap_or_default() {
                revision.mark_unchanged();
                discovery_messages = self.topics.build_discovery_messages(&self.state.get_site());
            }
            let count_messages = self.topics.build_count_messages(&published.tick);
            let retained_messages = discovery_messages.iter().cloned().chain(count_messages).collect();
            self.update_retained_topics(&mut connection, retained_messages).await?;
            self.publish_events(&mut connection).await?;
            let topic = self.topics.format_topic("tracks");
            connection.client.publish_bytes(topic, QoS::AtMostOnce, false, published.get_json()).await?;
        }
    }

    /// Clears the retained topics that are not in `messages`, and publishes those whose payload has changed.
    async fn update_retained_topics(
        &mut self,
        connection: &mut BrokerConnection,
        messages: RetainedMessages,
    ) -> Result<(), ClientError> {
        for topic in self.retained_on_broker.keys().filter(|&topic| !messages.contains_key(topic)) {
            connection.publish_message(topic.clone(), true, "").await?;
        }
        for (topic, payload) in &messages {
            if connection.retained.get(topic) != Some(payload) {
                connection.publish_message(topic.clone(), true, payload.as_str()).await?;
            }
        }
        connection.wait_for_acks().await;
        self.retained_on_broker.clone_from(&messages);
        connection.retained = messages;
        Ok(())
    }

    async fn publish_events(&mut self, connection: &mut BrokerConnection) -> Result<(), ClientError> {
        self.count_lost_events();
        for batch in self.state.broadcaster.get_events_after(self.event_cursor).chunks(EVENT_BATCH_SIZE) {
            for event in batch {
                let payload = serialise_json_line(event);
                connection.publish_message(self.topics.format_topic("events"), false, payload.trim_ascii_end()).await?;
            }
            connection.wait_for_acks().await;
            self.event_cursor = batch[batch.len() - 1].sequence;
        }
        Ok(())
    }

    /// Advances `event_cursor` past the events that were evicted before delivery, and adds them to the metric.
    fn count_lost_events(&mut self) {
        let lost_count = self.state.broadcaster.get_last_evicted_sequence().saturating_sub(self.event_cursor);
        if lost_count > 0 {
            tracing::warn!(lost = lost_count, "events were evicted before the MQTT broker acknowledged them");
            self.state.metrics.mqtt_lost_event_count.inc_by(lost_count);
            self.event_cursor += lost_count;
        }
    }
}

impl BrokerConnection {
    /// Publishes at QoS 1, without waiting for the acknowledgement.
    async fn publish_message(
        &mut self,
        topic: String,
        retain: bool,
        payload: impl Into<Vec<u8>>,
    ) -> Result<(), ClientError> {
        self.expected_ack_count += 1;
        self.client.publish(topic, QoS::AtLeastOnce, retain, payload).await
    }

    /// Never returns if the event loop ends first, so that `run_publish_loop` reports the event loop's error.
    async fn wait_for_acks(&mut self) {
        if self.ack_count.wait_for(|&count| count >= self.expected_ack_count).await.is_err() {
            std::future::pending().await
        }
    }
}

/// Polls `event_loop` and counts acknowledgements until the connection fails.
async fn run_event_loop(
    mut event_loop: EventLoop,
    ack_count: watch::Sender<u64>,
    state: &CoordinatorState,
) -> ConnectionError {
    loop {
        match event_loop.poll().await {
            Ok(Event::Incoming(Packet::ConnAck(_))) => state.set_subsystem_error(Subsystem::Mqtt, None),
            Ok(Event::Incoming(Packet::PubAck(_))) => ack_count.send_modify(|count| *count += 1),
            Ok(_) => {}
            Err(error) => return error,
        }
    }
}

#[cfg(test)]
mod tests {
    use crossview_proto::coordinator::{Event, Tick};
    use crossview_site::{SettingOverrides, Site, file::SiteFile};

    use super::*;

    #[test]
    fn evicted_events_are_counted_as_lost_once() {
        let (site, _) = Site::build_collecting_errors(SiteFile::default(), &SettingOverrides::default());
        let state = Arc::new(CoordinatorState::new(site));
        let options = MqttPublisherOptions { url: "mqtt://127.0.0.1".into(), password: None, ca_path: None };
        let mut publisher = MqttPublisher::new(state.clone(), options).unwrap();
        let events = (1..=10_007).map(|sequence| Event { sequence, ..Event::default() }).collect();
        state.broadcaster.publish_tick(Tick { events, ..Tick::default() });
        publisher.count_lost_events();
        publisher.count_lost_events();
        assert_eq!(state.metrics.mqtt_lost_event_count.get(), 7);
        assert_eq!(state.broadcaster.get_events_after(publisher.event_cursor).len(), 10_000);
    }
}

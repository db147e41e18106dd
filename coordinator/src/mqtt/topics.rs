//! Topic names and the retained messages: the counts, and a Home Assistant discovery message for each count.

use crossview_proto::coordinator::Tick;
use crossview_site::Site;
use serde_json::json;

use crate::encoding::encode_slug;

pub struct MqttTopics {
    prefix: String,
    /// The MQTT client id, and the device id in Home Assistant.
    pub device_id: String,
}

impl MqttTopics {
    /// An empty `prefix` defaults to `crossview/SITE_NAME`.
    pub fn new(site_name: &str, prefix: &str) -> Self {
        let prefix =
            if prefix.is_empty() { format!("crossview/{}", encode_slug(site_name)) } else { prefix.to_owned() };
        Self { device_id: prefix.split('/').map(encode_slug).collect::<Vec<_>>().join("-"), prefix }
    }

    pub fn format_topic(&self, subtopic: &str) -> String {
        format!("{}/{subtopic}", self.prefix)
    }

    /// Returns the `(topic, payload)` of each count and of the `online` status.
    pub fn build_count_messages(&self, tick: &Tick) -> Vec<(String, String)> {
        let zone_counts = tick.zones.iter().map(|zone| (format_zone_subtopic(&zone.name), zone.occupancy));
        let line_counts = tick.lines.iter().flat_map(|line| {
            [("in", line.crossed_in), ("out", line.crossed_out)]
                .map(|(direction, count)| (format_line_subtopic(&line.name, direction), count))
        });
        let counts = zone_counts.chain(line_counts).chain([("people".to_owned(), tick.people.len() as u32)]);
        let status_message = (self.format_topic("status"), "online".to_owned());
        counts
            .map(|(subtopic, count)| (self.format_topic(&subtopic), count.to_string()))
            .chain([status_message])
            .collect()
    }

    /// Returns the `(topic, payload)` of each sensor's discovery message.
    pub fn build_discovery_messages(&self, site: &Site) -> Vec<(String, String)> {
        let build_message = |subtopic: &str, sensor_name: &str, state_class: &str| {
            let object_id = subtopic.replace('/', "_");
            let config = json!({
                "name": sensor_name,
                "unique_id": format!("{}_{object_id}", self.device_id),
                "state_topic": self.format_topic(subtopic),
                "state_class": state_class,
                "unit_of_measurement": "people",
                "icon": "mdi:walk",
                "availability_topic": self.format_topic("status"),
                "device": { "identifiers": [self.device_id], "name": site.name, "model": "Crossview" },
            });
            (format!("homeassistant/sensor/{}/{object_id}/config", self.device_id), config.to_string())
        };
        let zone_messages = site
            .floor
            .zones
            .iter()
            .map(|zone| build_message(&format_zone_subtopic(&zone.name), &zone.name, "measurement"));
        // With `total_increasing`, Home Assistant treats the drop to zero at a restart as a counter reset.
        let line_messages = site.floor.lines.iter().flat_map(|line| {
            ["in", "out"].map(|direction| {
                let sensor_name = format!("{} {direction}", line.name);
                build_message(&format_line_subtopic(&line.name, direction), &sensor_name, "total_increasing")
            })
        });
        zone_messages.chain(line_messages).chain([build_message("people", "People", "measurement")]).collect()
    }
}

fn format_zone_subtopic(zone_name: &str) -> String {
    format!("zone/{}/occupancy", encode_slug(zone_name))
}

fn format_line_subtopic(line_name: &str, direction: &str) -> String {
    format!("line/{}/{direction}", encode_slug(line_name))
}

//! Renders `/metrics`.
//!
//! Node, zone and line metrics are rebuilt on each scrape, so a site reload leaves no stale series.

use std::sync::atomic::AtomicU64;

use crossview_proto::coordinator::{NodeStatus, SiteStatus, Tick, node_status::State};
use prometheus_client::{
    encoding::text::encode,
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};

use crate::{metrics::CoordinatorMetrics, state::CoordinatorState};

type Labels = Vec<(&'static str, String)>;

pub fn render_metrics(state: &CoordinatorState) -> String {
    let mut registry = Registry::with_prefix("crossview_coordinator");
    register_cumulative_metrics(&mut registry, &state.metrics);
    register_status_metrics(&mut registry, &state.get_status());
    register_count_metrics(&mut registry, &state.broadcaster.get_latest_tick().tick);
    let mut text = String::new();
    encode(&mut text, &registry).expect("writing to a `String` cannot fail");
    text
}

fn register_cumulative_metrics(registry: &mut Registry, metrics: &CoordinatorMetrics) {
    for (name, help, counter) in [
        ("messages", "Messages received from nodes", &metrics.message_count),
        ("refused", "Rejected join requests and messages", &metrics.rejected_count),
        ("events", "Zone and line events", &metrics.event_count),
        ("unrecorded_ticks", "Ticks not recorded because the disk was slow or full", &metrics.unrecorded_tick_count),
        ("mqtt_lost_events", "Events evicted before the broker acknowledged them", &metrics.mqtt_lost_event_count),
    ] {
        registry.register(name, help, counter.clone());
    }
    registry.register("tick_seconds", "Duration of merging and counting per tick", metrics.tick_duration_s.clone());
}

fn register_status_metrics(registry: &mut Registry, status: &SiteStatus) {
    register_gauge(registry, "people", "People in the site", [(vec![], status.people.into())]);
    register_gauge(registry, "problems", "Site reload and output errors", [(vec![], status.problems.len() as f64)]);
    let mut register_node_gauge = |name, help, get_value: fn(&NodeStatus) -> Option<f64>| {
        let get_sample = |node: &NodeStatus| Some((vec![("camera", node.camera.clone())], get_value(node)?));
        register_gauge(registry, name, help, status.nodes.iter().filter_map(get_sample));
    };
    register_node_gauge("node_tracking", "1 while a node sends frames", |node| {
        Some((node.state() == State::Tracking).into())
    });
    register_node_gauge("node_fps", "Frames per second", |node| Some(node.fps));
    register_node_gauge("node_people", "People that a node observes", |node| Some(node.people.into()));
    register_node_gauge("node_clock_offset_seconds", "Node UTC minus coordinator UTC", |node| node.clock_offset_s);
    register_node_gauge("node_disagreement_meters", "Residual of an outlier camera", |node| node.disagrees_by_m);
    let link_samples = status.nodes.iter().flat_map(|node| {
        node.neighbours
            .iter()
            .map(|link| (vec![("camera", node.camera.clone()), ("neighbour", link.camera.clone())], link.up.into()))
    });
    register_gauge(registry, "link_up", "1 while a node receives measurements from a neighbour", link_samples);
}

fn register_count_metrics(registry: &mut Registry, tick: &Tick) {
    let zone_samples = tick.zones.iter().map(|zone| (vec![("zone", zone.name.clone())], zone.occupancy.into()));
    register_gauge(registry, "zone_occupancy", "People in a zone", zone_samples);
    let crossings = Family::<Labels, Counter>::default();
    for line in &tick.lines {
        for (direction, count) in [("in", line.crossed_in), ("out", line.crossed_out)] {
            let labels = vec![("line", line.name.clone()), ("direction", direction.to_owned())];
            crossings.get_or_create(&labels).inc_by(count.into());
        }
    }
    registry.register("crossings", "People who crossed a line", crossings);
}

fn register_gauge(registry: &mut Registry, name: &str, help: &str, samples: impl IntoIterator<Item = (Labels, f64)>) {
    let family = Family::<Labels, Gauge<f64, AtomicU64>>::default();
    for (labels, value) in samples {
        family.get_or_create(&labels).set(value);
    }
    registry.register(name, help, family);
}

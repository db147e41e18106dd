//! The Prometheus metrics, which are read from the monitor at each scrape. Names and labels are a public interface.

use std::fmt;

use crossview_node_core::links::LinkStatus;
use crossview_proto::supervision::ByteCounts;
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, EncodeMetric, MetricEncoder},
    metrics::{MetricType, counter::ConstCounter, gauge::ConstGauge},
    registry::Registry,
};

use super::monitor::{LatencyHistograms, NodeMonitor};

type Labels = Vec<(&'static str, String)>;
type Series = Vec<(Labels, f64)>;

pub fn create_registry(monitor: &NodeMonitor) -> Registry {
    let LatencyHistograms { total, by_stage } = monitor.latency_histograms.clone();
    let mut registry = Registry::with_prefix("crossview");
    registry.register("latency_seconds", "Time from a decoded frame to its tracks", total);
    registry.register("stage_seconds", "Time per frame in each stage", by_stage);
    registry.register_collector(Box::new(StatusCollector(monitor.clone())));
    registry
}

struct StatusCollector(NodeMonitor);

impl fmt::Debug for StatusCollector {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("StatusCollector")
    }
}

impl Collector for StatusCollector {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let status = self.0.get_status();
        let create_unlabelled = |value: f64| vec![(Labels::new(), value)];
        let collect_by_link = |get_value: fn(&LinkStatus) -> Option<f64>| -> Series {
            status.links.iter().filter_map(|link| Some((vec![get_neighbour_label(link)], get_value(link)?))).collect()
        };
        let sent_bytes = status.links.iter().flat_map(|link| {
            let ByteCounts { measurements, samples, envelopes } = link.sent_bytes;
            [("measurements", measurements), ("samples", samples), ("envelopes", envelopes)]
                .map(|(kind, bytes)| (vec![get_neighbour_label(link), ("kind", kind.to_owned())], bytes as f64))
        });
        let rejections = status
            .rejection_counts
            .iter()
            .map(|(reason, &count)| (vec![("reason", reason.get_metric_label().to_owned())], count as f64));
        let counters = [
            ("frames", "Frames tracked", create_unlabelled(status.frame_count as f64)),
            (
                "dropped_frames",
                "Frames dropped because they were superseded or corrupted",
                create_unlabelled(status.dropped_frame_count as f64),
            ),
            ("sent_bytes", "Protobuf bytes sent", sent_bytes.collect()),
            ("received_bytes", "Protobuf bytes received", collect_by_link(|link| Some(link.received_bytes as f64))),
            ("waits_run_out", "Timeouts waiting for a report", collect_by_link(|link| Some(link.timeout_count as f64))),
            ("refused_messages", "Received messages that were rejected", rejections.collect()),
        ];
        let gauges = [
            ("frames_per_second", "The recent frame rate", create_unlabelled(status.fps)),
            (
                "link_up",
                "Whether the neighbour sent a message recently",
                collect_by_link(|link| Some(link.is_up.into())),
            ),
            (
                "clock_offset_seconds",
                "The neighbour's wall clock minus this node's",
                collect_by_link(|link| link.clock_offset_s),
            ),
            ("round_trip_seconds", "The minimum recent round-trip time", collect_by_link(|link| link.round_trip_s)),
        ];
        for (name, help, series) in counters {
            encode_series(
                encoder.encode_descriptor(name, help, None, MetricType::Counter)?,
                series,
                ConstCounter::new,
            )?;
        }
        for (name, help, series) in gauges {
            encode_series(encoder.encode_descriptor(name, help, None, MetricType::Gauge)?, series, ConstGauge::new)?;
        }
        Ok(())
    }
}

fn get_neighbour_label(link: &LinkStatus) -> (&'static str, String) {
    ("neighbour", link.neighbour.clone())
}

fn encode_series<M: EncodeMetric>(
    mut encoder: MetricEncoder,
    series: Series,
    create_metric: fn(f64) -> M,
) -> fmt::Result {
    for (labels, value) in series {
        if labels.is_empty() {
            return create_metric(value).encode(encoder);
        }
        create_metric(value).encode(encoder.encode_family(&labels)?)?;
    }
    Ok(())
}

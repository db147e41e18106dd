//! Cumulative Prometheus metrics, which the tasks update and `web::prometheus` exports.

use prometheus_client::metrics::{
    counter::Counter,
    histogram::{Histogram, exponential_buckets},
};

pub struct CoordinatorMetrics {
    pub message_count: Counter,
    pub rejected_count: Counter,
    pub event_count: Counter,
    pub unrecorded_tick_count: Counter,
    pub mqtt_lost_event_count: Counter,
    pub tick_duration_s: Histogram,
}

impl Default for CoordinatorMetrics {
    fn default() -> Self {
        Self {
            message_count: Counter::default(),
            rejected_count: Counter::default(),
            event_count: Counter::default(),
            unrecorded_tick_count: Counter::default(),
            mqtt_lost_event_count: Counter::default(),
            tick_duration_s: Histogram::new(exponential_buckets(1e-4, 4.0, 7)),
        }
    }
}

//! Builds the messages that a node sends to the coordinator.

use crossview_proto::{
    coordinator::{Disagreement, Health, Poll, Row, Rows, from_node},
    get_unix_time_s,
};
use crossview_tracker::TrackEstimate;
use crossview_types::UpdateSource;

use crate::{clock::MonotonicClock, telemetry::NodeMonitor, tracked_frame::TrackedFrame};

/// What the uplink reports on, once the node has started tracking.
#[derive(Clone)]
pub struct RunningNode {
    pub monitor: NodeMonitor,
    /// The address on which the node accepts its neighbours.
    pub listen_address: String,
    /// False for a paced replay, whose frames are reported with the current time and not with their own.
    pub is_live: bool,
}

pub fn build_health_message(poll: Poll, node: Option<&RunningNode>, clock: MonotonicClock) -> from_node::Body {
    let mut health =
        Health { poll: Some(poll), steady_s: clock.get_time_s(), utc_s: get_unix_time_s(), ..Health::default() };
    if let Some(node) = node {
        let status = node.monitor.get_status();
        health.disagreements = status
            .sensor_diagnostics
            .into_iter()
            .filter(|sensor| sensor.is_outlier)
            .map(|sensor| Disagreement { camera: sensor.camera_name.to_string(), distance_m: sensor.mean_residual_m })
            .collect();
        health.address = node.listen_address.clone();
        health.hears = status.links.into_iter().filter(|link| link.is_up).map(|link| link.neighbour).collect();
    }
    from_node::Body::Health(health)
}

/// Omits the tracks that only a neighbour measured, because that neighbour reports them.
pub fn build_rows_message(frame: &TrackedFrame, is_live: bool, clock: MonotonicClock) -> from_node::Body {
    let time_s = if is_live { frame.time_s - clock.get_wall_clock_offset_s() } else { clock.get_time_s() };
    let estimates = frame.estimates.iter().filter(|estimate| estimate.update_source != UpdateSource::SeenByNeighbour);
    from_node::Body::Rows(Rows { time_s, rows: estimates.map(encode_estimate).collect() })
}

fn encode_estimate(estimate: &TrackEstimate) -> Row {
    let [vx, vy] = estimate.velocity_mps.map(|component| component as f32);
    Row {
        id: estimate.id.0,
        x: estimate.position.x,
        y: estimate.position.y,
        vx,
        vy,
        sigma_m: estimate.sigma_m as f32,
        seen: estimate.update_source == UpdateSource::Seen,
    }
}

//! A mock node, which implements the coordinator's protocol and reports scripted rows.

use std::time::Duration;

use crossview_node::get_unix_time_s;
use crossview_proto::{
    coordinator::{FromNode, Health, Hello, Row, Rows, coordinator_client::CoordinatorClient, from_node, to_node},
    keys::Principal,
    tls::TransportSecurity,
    transport,
};
use tokio_stream::wrappers::UnboundedReceiverStream;

pub struct MockNode {
    pub camera_name: String,
    /// The response to each poll, except for its `poll` and time fields.
    pub health: Health,
    pub clock_offset_s: f64,
}

impl MockNode {
    /// Reports `get_rows(utc_s)` at 10 Hz, until the connection closes or fails.
    pub async fn run_session(
        self,
        coordinator_address: String,
        get_rows: impl Fn(f64) -> Vec<Row>,
    ) -> anyhow::Result<()> {
        let endpoint =
            transport::build_endpoint(&TransportSecurity::LoopbackOnly, &coordinator_address, &Principal::Coordinator)?;
        let (sender, receiver) = tokio::sync::mpsc::unbounded_channel();
        let send_body = |body| sender.send(FromNode { body: Some(body) });
        send_body(from_node::Body::Hello(Hello { camera: self.camera_name }))?;
        let mut client = CoordinatorClient::new(endpoint.connect().await?);
        let mut inbound = client.join(UnboundedReceiverStream::new(receiver)).await?.into_inner();
        let mut frame_timer = tokio::time::interval(Duration::from_millis(100));
        frame_timer.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
        loop {
            tokio::select! {
                _ = frame_timer.tick() => {
                    let now_s = get_unix_time_s();
                    let rows = Rows { time_s: now_s + self.clock_offset_s, rows: get_rows(now_s) };
                    send_body(from_node::Body::Rows(rows))?;
                }
                message = inbound.message() => match message?.and_then(|message| message.body) {
                    Some(to_node::Body::Poll(poll)) => {
                        let (poll, time_s) = (Some(poll), get_unix_time_s() + self.clock_offset_s);
                        let health = Health { poll, steady_s: time_s, utc_s: time_s, ..self.health.clone() };
                        send_body(from_node::Body::Health(health))?;
                    }
                    Some(to_node::Body::AssignmentToml(_)) => {}
                    None => return Ok(()),
                },
            }
        }
    }
}

/// The person moves at 1 m/s on a circle of radius 2 m around (`x`, `y`), so the position encodes `time_s`.
pub fn build_circular_motion_row(id: u64, [x, y]: [f64; 2], time_s: f64) -> Row {
    let (sin, cos) = (time_s / 2.0 + id as f64).sin_cos();
    Row { id, x: x + 2.0 * cos, y: y + 2.0 * sin, vx: -sin as f32, vy: cos as f32, sigma_m: 0.1, seen: true }
}

//! The gRPC health status of the camera.

use std::time::Duration;

use tonic_health::{ServingStatus, server::HealthReporter};

use super::monitor::NodeMonitor;

/// The service that is serving while frames arrive. The unnamed service is serving for as long as the node runs.
const CAMERA_SERVICE: &str = "camera";
const POLL_INTERVAL: Duration = Duration::from_millis(500);

pub async fn report_health(reporter: HealthReporter, monitor: NodeMonitor) {
    let mut reported_status = None;
    loop {
        let status = if monitor.is_receiving_frames() { ServingStatus::Serving } else { ServingStatus::NotServing };
        if reported_status.replace(status) != Some(status) {
            reporter.set_service_status(CAMERA_SERVICE, status).await;
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

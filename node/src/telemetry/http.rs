//! The HTTP server of `--metrics`.

use std::{net::SocketAddr, sync::Arc};

use axum::{
    Router,
    http::{StatusCode, header},
    routing::get,
    serve::Listener,
};
use crossview_proto::transport::{self, ConnectionListener, TransportError};
use prometheus_client::encoding::text;
use tokio::net::TcpStream;

use super::{metrics::create_registry, monitor::NodeMonitor};

const OPENMETRICS_CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Serves `/metrics`, `/healthz` (the node is running) and `/readyz` (frames are arriving) until the runtime ends.
///
/// Returns the bound address.
pub async fn serve_metrics(address: &str, monitor: NodeMonitor) -> Result<SocketAddr, TransportError> {
    let listener = transport::bind_listener(address).await?;
    let bound_address = listener.address;
    let registry = Arc::new(create_registry(&monitor));
    let get_metrics = async move || {
        let mut body = String::new();
        text::encode(&mut body, &registry).expect("writing to a String cannot fail");
        ([(header::CONTENT_TYPE, OPENMETRICS_CONTENT_TYPE)], body)
    };
    let get_readiness = async move || match monitor.is_receiving_frames() {
        true => (StatusCode::OK, "ok\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "no frames are coming from the camera\n"),
    };
    let router = Router::new()
        .route("/metrics", get(get_metrics))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(get_readiness));
    tokio::spawn(axum::serve(AxumListener(listener), router).into_future());
    Ok(bound_address)
}

struct AxumListener(ConnectionListener);

impl Listener for AxumListener {
    type Io = TcpStream;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (TcpStream, SocketAddr) {
        self.0.accept().await
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        Ok(self.0.address)
    }
}

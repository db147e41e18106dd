//! The gRPC server: the node and reader services, plus health checking and reflection.

mod node_service;
mod reader_service;

use std::{net::SocketAddr, sync::Arc};

use crossview_proto::{
    coordinator::{
        FILE_DESCRIPTOR_SET,
        coordinator_server::{self, CoordinatorServer},
        site_server::{self, SiteServer},
    },
    tls::TransportSecurity,
    transport::{self, MAX_MESSAGE_BYTES, TransportError},
};
use tokio::task::JoinSet;
use tonic_health::{pb::health_server, server::health_reporter};
use tonic_reflection::server::Builder as ReflectionBuilder;

use self::{node_service::NodeService, reader_service::ReaderService};
use crate::state::CoordinatorState;

/// Spawns the server in `tasks`, and returns the address that it is bound to.
pub async fn start_grpc_server(
    state: &Arc<CoordinatorState>,
    listen_address: &str,
    security: TransportSecurity,
    tasks: &mut JoinSet<()>,
) -> Result<SocketAddr, TransportError> {
    let listener = transport::bind_listener(listen_address).await?;
    let bound_address = listener.address;
    let (reporter, health_service) = health_reporter();
    reporter.set_serving::<SiteServer<ReaderService>>().await;
    reporter.set_serving::<CoordinatorServer<NodeService>>().await;
    let mut server = transport::build_server(&security, bound_address)?;
    let reader_service = ReaderService { state: state.clone(), security: security.clone() };
    let node_service = NodeService { state: state.clone(), security };
    let router = server
        .add_service(health_service)
        .add_service(configure_reflection().build_v1().expect("the compiled-in descriptors are valid"))
        .add_service(configure_reflection().build_v1alpha().expect("the compiled-in descriptors are valid"))
        .add_service(SiteServer::new(reader_service))
        .add_service(CoordinatorServer::new(node_service).max_decoding_message_size(MAX_MESSAGE_BYTES));
    tasks.spawn(async move {
        if let Err(error) = router.serve_with_incoming(listener.into_stream()).await {
            tracing::error!("the gRPC server has stopped: {error}");
        }
    });
    Ok(bound_address)
}

/// Lists the services explicitly, because the descriptors also contain the peer service, which only nodes serve.
fn configure_reflection() -> ReflectionBuilder<'static> {
    ReflectionBuilder::configure()
        .with_service_name(site_server::SERVICE_NAME)
        .with_service_name(coordinator_server::SERVICE_NAME)
        .with_service_name(health_server::SERVICE_NAME)
        .register_encoded_file_descriptor_set(FILE_DESCRIPTOR_SET)
        .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
}

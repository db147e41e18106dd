//! The `Site` gRPC service, from which clients read tracks, events and the status.

use std::sync::Arc;

use crossview_proto::{
    coordinator::{Event, GetStatusRequest, SiteStatus, Tick, WatchEventsRequest, WatchTracksRequest, site_server},
    keys::Principal,
    tls::TransportSecurity,
};
use futures::{StreamExt, stream::BoxStream};
use tonic::{Request, Response, Result};

use crate::state::CoordinatorState;

pub struct ReaderService {
    pub state: Arc<CoordinatorState>,
    pub security: TransportSecurity,
}

impl ReaderService {
    /// Rejects camera credentials: they are stored on physically exposed devices, so they must not read the whole site.
    fn authorise_reader<T>(&self, request: &Request<T>) -> Result<()> {
        let client = self.security.authenticate_client(request)?;
        client.require_principal(&Principal::Coordinator).or_else(|_| client.require_principal(&Principal::Reader))
    }
}

#[tonic::async_trait]
impl site_server::Site for ReaderService {
    type WatchTracksStream = BoxStream<'static, Result<Tick>>;
    type WatchEventsStream = BoxStream<'static, Result<Event>>;

    async fn watch_tracks(&self, request: Request<WatchTracksRequest>) -> Result<Response<Self::WatchTracksStream>> {
        self.authorise_reader(&request)?;
        let ticks = self.state.broadcaster.subscribe_to_ticks();
        Ok(Response::new(ticks.map(|published| Ok(published.tick.clone())).boxed()))
    }

    async fn watch_events(&self, request: Request<WatchEventsRequest>) -> Result<Response<Self::WatchEventsStream>> {
        self.authorise_reader(&request)?;
        let events = self.state.broadcaster.clone().subscribe_to_events(request.get_ref().after);
        Ok(Response::new(events.map(Ok).boxed()))
    }

    async fn get_status(&self, request: Request<GetStatusRequest>) -> Result<Response<SiteStatus>> {
        self.authorise_reader(&request)?;
        Ok(Response::new(self.state.get_status()))
    }
}

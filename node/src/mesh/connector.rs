//! Runs one sending task for each neighbour that has an address.

use std::{collections::BTreeMap, time::Duration};

use crossview_proto::{
    keys::Principal,
    tls::TransportSecurity,
    transport::{self, TransportError},
};
use crossview_site::{Site, SiteCamera};
use tokio::{sync::watch, task::JoinSet};

use super::{client::stream_to_peer, peer_mesh::PeerMesh};

pub struct PeerConnector {
    mesh: PeerMesh,
    security: TransportSecurity,
    /// By the neighbour's name and address. Each set has one task, which is aborted when the set is dropped.
    connections: BTreeMap<(String, String), JoinSet<()>>,
}

impl PeerConnector {
    pub fn new(mesh: PeerMesh, security: TransportSecurity) -> Self {
        Self { mesh, security, connections: BTreeMap::new() }
    }

    /// Keeps each connection whose name and address are unchanged, and closes the others.
    ///
    /// An error for one neighbour does not affect the rest. The last error is returned.
    pub fn set_neighbours<'a>(
        &mut self,
        neighbours: impl Iterator<Item = &'a SiteCamera>,
    ) -> Result<(), TransportError> {
        let mut old_connections = std::mem::take(&mut self.connections);
        let mut result = Ok(());
        for neighbour in neighbours {
            // A neighbour has no address until it has joined the coordinator.
            let Some(address) = &neighbour.entry.address else { continue };
            let key = (neighbour.get_name().to_owned(), address.clone());
            match old_connections.remove(&key).map_or_else(|| self.spawn_connection(neighbour, address), Ok) {
                Ok(connection) => _ = self.connections.insert(key, connection),
                Err(error) => result = Err(error),
            }
        }
        result
    }

    /// Updates the connections of the camera `camera_name` after each change of the site.
    pub async fn watch_site_updates(&mut self, mut site_updates: watch::Receiver<Site>, camera_name: &str) -> ! {
        while site_updates.changed().await.is_ok() {
            let site = site_updates.borrow();
            // Errors are logged later, when the event loop applies the same site.
            _ = site.get_camera(camera_name).map(|camera| self.set_neighbours(site.iter_neighbours(camera)));
        }
        std::future::pending().await
    }

    /// Sends the remaining reports and closes the connections, taking at most `timeout`.
    pub async fn drain_connections(&mut self, timeout: Duration) {
        self.mesh.finish_streams();
        let tasks = std::mem::take(&mut self.connections).into_values().map(JoinSet::join_all);
        tokio::time::timeout(timeout, futures::future::join_all(tasks)).await.ok();
    }

    fn spawn_connection(&self, neighbour: &SiteCamera, address: &str) -> Result<JoinSet<()>, TransportError> {
        let name = neighbour.get_name().to_owned();
        let endpoint = transport::build_endpoint(&self.security, address, &Principal::Camera(name.clone()))?;
        Ok(JoinSet::from_iter([stream_to_peer(self.mesh.clone(), name, endpoint.connect_lazy())]))
    }
}

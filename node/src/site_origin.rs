//! Obtains a node's site, from a file or from the coordinator, and binds the address for its neighbours.

use std::path::PathBuf;

use crossview_proto::transport::{ConnectionListener, TransportError, bind_listener};
use crossview_site::Site;
use tokio::sync::watch;

use crate::{
    error::NodeError,
    options::NodeOptions,
    uplink::{AssignmentCache, CoordinatorUplink, LocalCameraConfig},
};

const EPHEMERAL_LOOPBACK_ADDRESS: &str = "127.0.0.1:0";

pub enum SiteOrigin {
    /// The site is fixed. With a `coordinator_address`, the node reports to it and ignores its assignments.
    File {
        site: Site,
        coordinator_address: Option<String>,
    },
    Coordinator(CoordinatorOrigin),
}

pub struct CoordinatorOrigin {
    pub address: String,
    /// The directory of the cached assignment.
    pub cache_directory: PathBuf,
    /// The host to bind if neither the options nor the assignment give an address.
    pub default_host: &'static str,
    pub local_config: LocalCameraConfig,
}

/// A node's connections to the rest of its site.
pub(crate) struct SiteMembership {
    pub uplink: Option<CoordinatorUplink>,
    /// The current site, and each later change.
    pub site_updates: watch::Receiver<Site>,
    pub listener: ConnectionListener,
}

impl SiteOrigin {
    /// With [`Self::Coordinator`], this waits for the first assignment.
    pub(crate) async fn join_site(self, options: &NodeOptions) -> Result<SiteMembership, NodeError> {
        match self {
            Self::File { site, coordinator_address } => {
                let listener = bind_listener(select_listen_address(&site, options)?).await?;
                let uplink = coordinator_address
                    .map(|address| CoordinatorUplink::start(&address, &options.camera_name, &options.security, None))
                    .transpose()?;
                Ok(SiteMembership { uplink, site_updates: watch::channel(site).1, listener })
            }
            Self::Coordinator(origin) => origin.join_site(options).await,
        }
    }
}

impl CoordinatorOrigin {
    async fn join_site(self, options: &NodeOptions) -> Result<SiteMembership, NodeError> {
        let camera_name = &options.camera_name;
        let cache = AssignmentCache::open(&self.cache_directory, &self.address, camera_name, self.local_config);
        let previous_address = cache.get_listen_address();
        let uplink = CoordinatorUplink::start(&self.address, camera_name, &options.security, Some(cache))?;
        let site_updates = uplink.subscribe_to_site().await;
        let assigned_address = site_updates.borrow().get_camera(camera_name)?.entry.address.clone();
        let listener = match options.listen_address.as_ref().or(assigned_address.as_ref()) {
            Some(address) => bind_listener(address).await?,
            None => bind_previous_or_ephemeral_port(self.default_host, previous_address.as_deref()).await?,
        };
        Ok(SiteMembership { uplink: Some(uplink), site_updates, listener })
    }
}

/// Fails if the site file lacks an address that this node or a neighbour needs.
fn select_listen_address<'a>(site: &'a Site, options: &'a NodeOptions) -> Result<&'a str, NodeError> {
    let camera = site.get_camera(&options.camera_name)?;
    let unreachable_neighbour = site.iter_neighbours(camera).find(|neighbour| neighbour.entry.address.is_none());
    match options.listen_address.as_ref().or(camera.entry.address.as_ref()) {
        _ if options.is_supervised => Ok(EPHEMERAL_LOOPBACK_ADDRESS),
        Some(_) if let Some(neighbour) = unreachable_neighbour => {
            Err(NodeError::MissingNeighbourAddress(neighbour.get_name().to_owned()))
        }
        Some(address) => Ok(address),
        None if camera.neighbours.is_empty() => Ok(EPHEMERAL_LOOPBACK_ADDRESS),
        None => Err(NodeError::MissingAddress),
    }
}

/// Prefers the port of `previous_address`, which the neighbours know even while the coordinator is down.
async fn bind_previous_or_ephemeral_port(
    host: &str,
    previous_address: Option<&str>,
) -> Result<ConnectionListener, TransportError> {
    let port = previous_address.and_then(|address| address.rsplit_once(':')).map_or("0", |(_, port)| port);
    match bind_listener(&format!("{host}:{port}")).await {
        Ok(listener) => Ok(listener),
        Err(_) => bind_listener(&format!("{host}:0")).await,
    }
}

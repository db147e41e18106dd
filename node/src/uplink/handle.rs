//! The node's handle to the uplink task.

use crossview_proto::{
    keys::Principal,
    tls::TransportSecurity,
    transport::{self, TransportError},
};
use crossview_site::Site;
use futures::{StreamExt, stream};
use tokio::{sync::watch, task::JoinSet};
use tokio_stream::wrappers::WatchStream;

use super::{assignment_cache::AssignmentCache, client::UplinkClient, messages::RunningNode};

/// Dropping this closes the connection.
pub struct CoordinatorUplink {
    running_node: watch::Sender<Option<RunningNode>>,
    assigned_site: watch::Receiver<Option<Site>>,
    _task: JoinSet<()>,
}

impl CoordinatorUplink {
    /// `assignment_cache` is `None` for a node that has its own site file, which only reports.
    pub fn start(
        coordinator_address: &str,
        camera_name: &str,
        security: &TransportSecurity,
        assignment_cache: Option<AssignmentCache>,
    ) -> Result<Self, TransportError> {
        let channel = transport::build_endpoint(security, coordinator_address, &Principal::Coordinator)?.connect_lazy();
        let (running_node, node_receiver) = watch::channel(None);
        let (site_sender, assigned_site) = watch::channel(None);
        let client =
            UplinkClient::new(coordinator_address, camera_name, channel, assignment_cache, node_receiver, site_sender);
        Ok(Self { running_node, assigned_site, _task: JoinSet::from_iter([client.run_sessions()]) })
    }

    /// Waits for the first assignment. The receiver holds that site, and then each later one.
    pub async fn subscribe_to_site(&self) -> watch::Receiver<Site> {
        let mut assigned_site = self.assigned_site.clone();
        let first_site = assigned_site.wait_for(Option::is_some).await.ok().and_then(|site| site.clone());
        let (sender, receiver) = watch::channel(first_site.expect("the uplink task runs until `self` is dropped"));
        let later_sites = WatchStream::from_changes(assigned_site).flat_map(stream::iter);
        tokio::spawn(later_sites.for_each(move |site| std::future::ready(_ = sender.send(site))));
        receiver
    }

    pub fn start_reporting(&self, node: RunningNode) {
        self.running_node.send_replace(Some(node));
    }
}

//! The node registry: at most one session per camera, with its assignment and its latest reports.

mod assignment;
mod error;
mod session;
mod validation;

use std::{collections::HashMap, mem, sync::Arc};

use crossview_proto::coordinator::{Health, Link, NodeStatus, Rows, node_status::State};
use crossview_site::{Site, file::SiteFile};
use tokio::sync::watch;

pub use self::error::{MessageError, OpenSessionError};
use self::session::NodeSession;
use crate::{
    disagreement,
    encoding::round_to_thousandths,
    merge::{MergedTrack, merge_estimates},
};

pub struct NodeRegistry {
    pub site: Arc<Site>,
    /// Parallel to `site.cameras`.
    slots: Vec<CameraSlot>,
    index_by_name: HashMap<String, usize>,
    last_session_id: u64,
}

#[derive(Default)]
struct CameraSlot {
    /// The latest session, which remains after its node disconnects.
    session: Option<NodeSession>,
    session_id: u64,
    /// Dropping the sender ends the session's `Join` call.
    assignment_sender: Option<watch::Sender<SiteFile>>,
}

/// Identifies the session of one `Join` call.
pub struct SessionToken {
    pub camera_name: String,
    session_id: u64,
}

impl NodeRegistry {
    pub fn new(site: Arc<Site>) -> Self {
        let mut registry =
            Self { site: site.clone(), slots: Vec::new(), index_by_name: HashMap::new(), last_session_id: 0 };
        registry.set_site(site);
        registry
    }

    /// Replaces the site, ends the sessions of removed cameras, and sends the assignments that changed.
    pub fn set_site(&mut self, site: Arc<Site>) {
        let mut take_slot =
            |name| self.index_by_name.get(name).map_or_default(|&index| mem::take(&mut self.slots[index]));
        self.slots = site.cameras.iter().map(|camera| take_slot(camera.get_name())).collect();
        self.index_by_name = site.cameras.iter().map(|camera| camera.get_name().to_owned()).zip(0..).collect();
        self.site = site;
        (0..self.slots.len()).for_each(|index| self.update_assignment(index));
    }

    /// Returns the new session's token, and a receiver of its current and future assignments.
    pub fn open_session(
        &mut self,
        camera_name: String,
        now_s: f64,
    ) -> Result<(SessionToken, watch::Receiver<SiteFile>), OpenSessionError> {
        let Some(&index) = self.index_by_name.get(&camera_name) else {
            return Err(OpenSessionError::UnknownCamera(camera_name));
        };
        if self.get_online_session(index, now_s).is_some() {
            return Err(OpenSessionError::AlreadyConnected(camera_name));
        }
        self.last_session_id += 1;
        let session_id = self.last_session_id;
        let (sender, receiver) = watch::channel(self.build_assignment(index));
        self.slots[index] =
            CameraSlot { session: Some(NodeSession::new(now_s)), session_id, assignment_sender: Some(sender) };
        Ok((SessionToken { camera_name, session_id }, receiver))
    }

    pub fn close_session(&mut self, token: &SessionToken) {
        if let Ok(index) = self.find_slot_index(token) {
            let slot = &mut self.slots[index];
            slot.assignment_sender = None;
            if let Some(session) = &mut slot.session {
                session.is_connected = false;
            }
        }
    }

    pub fn record_frame(&mut self, token: &SessionToken, frame: Rows, now_s: f64) -> Result<(), MessageError> {
        self.get_session_mut(token)?.record_frame(frame, now_s)
    }

    /// Stores a poll response. If the node's address has changed, its neighbours receive new assignments.
    pub fn record_health(
        &mut self,
        token: &SessionToken,
        health: Health,
        now_s: f64,
        now_utc_s: f64,
    ) -> Result<(), MessageError> {
        let index = self.find_slot_index(token)?;
        let has_address_changed = self.get_reported_address(index).unwrap_or_default() != health.address;
        let result = self.get_session_mut(token)?.record_health(health, now_s, now_utc_s);
        if has_address_changed {
            self.iter_neighbour_indices(index).for_each(|index| self.update_assignment(index));
        }
        result
    }

    /// Returns the site's tracks at `time_s`, with each camera given as its index in `site.cameras`.
    pub fn merge_tracks_at(&self, time_s: f64) -> Vec<MergedTrack<usize>> {
        let sessions = self.slots.iter().enumerate().filter_map(|(index, slot)| Some((index, slot.session.as_ref()?)));
        merge_estimates(sessions.flat_map(|(index, session)| session.extrapolate_estimates(index, time_s)))
    }

    pub fn get_node_statuses(&self, now_s: f64) -> Vec<NodeStatus> {
        (0..self.slots.len()).map(|index| self.get_node_status(index, now_s)).collect()
    }

    fn get_node_status(&self, index: usize, now_s: f64) -> NodeStatus {
        let camera = &self.site.cameras[index];
        let state = self.slots[index].session.as_ref().map_or(State::Absent, |session| session.get_state(now_s));
        let online_session = self.get_online_session(index, now_s);
        let tracking_session = online_session.filter(|_| state == State::Tracking);
        let is_link_up = |name| online_session.is_some_and(|session| session.health.hears.contains(name));
        NodeStatus {
            camera: camera.get_name().to_owned(),
            number: camera.number.into(),
            state: state.into(),
            address: camera
                .entry
                .address
                .as_deref()
                .or(self.get_reported_address(index))
                .unwrap_or_default()
                .to_owned(),
            fps: tracking_session.map_or(0.0, |session| round_to_thousandths(session.compute_fps())),
            people: tracking_session.map_or(0, NodeSession::count_observed_people),
            neighbours: camera
                .neighbours
                .iter()
                .map(|name| Link { camera: name.clone(), up: is_link_up(name) })
                .collect(),
            clock_offset_s: online_session.and_then(|session| session.utc_offset_s).map(round_to_thousandths),
            disagrees_by_m: self.compute_disagreement_m(index, now_s),
        }
    }

    fn compute_disagreement_m(&self, index: usize, now_s: f64) -> Option<f64> {
        let name = self.site.cameras[index].get_name();
        let voter_indices = self.iter_neighbour_indices(index).chain([index]);
        let voters = voter_indices.filter_map(|voter_index| self.get_online_session(voter_index, now_s));
        let find_residual_m = |voter: &NodeSession| {
            Some(voter.health.disagreements.iter().find(|report| report.camera == name)?.distance_m)
        };
        disagreement::compute_disagreement_m(voters.map(find_residual_m))
    }

    fn find_slot_index(&self, token: &SessionToken) -> Result<usize, MessageError> {
        let index = self.index_by_name.get(&token.camera_name).copied();
        index.filter(|&index| self.slots[index].session_id == token.session_id).ok_or(MessageError::SessionExpired)
    }

    fn get_session_mut(&mut self, token: &SessionToken) -> Result<&mut NodeSession, MessageError> {
        let index = self.find_slot_index(token)?;
        self.slots[index].session.as_mut().ok_or(MessageError::SessionExpired)
    }

    fn get_online_session(&self, index: usize, now_s: f64) -> Option<&NodeSession> {
        self.slots[index].session.as_ref().filter(|session| session.is_online(now_s))
    }

    fn get_reported_address(&self, index: usize) -> Option<&str> {
        Some(self.slots[index].session.as_ref()?.health.address.as_str()).filter(|address| !address.is_empty())
    }

    fn iter_neighbour_indices(&self, index: usize) -> impl Iterator<Item = usize> {
        self.site.cameras[index].neighbours.iter().map(|name| self.index_by_name[name])
    }

    fn build_assignment(&self, index: usize) -> SiteFile {
        let get_endpoint = |index: usize| (&self.site.cameras[index], self.get_reported_address(index));
        let neighbours = self.iter_neighbour_indices(index).map(get_endpoint);
        assignment::build_assignment(&self.site, &self.site.cameras[index], neighbours)
    }

    /// Sends the assignment of the camera at `index`, if its node is connected and the assignment has changed.
    fn update_assignment(&self, index: usize) {
        if let Some(sender) = &self.slots[index].assignment_sender {
            let assignment = self.build_assignment(index);
            sender.send_if_modified(|current| mem::replace(current, assignment) != *current);
        }
    }
}

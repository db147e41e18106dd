//! The stitcher's output, which the zone and line counters consume.

use crossview_geometry::GroundPoint;
use crossview_proto::coordinator::{
    Event,
    event::{Direction, Kind},
};

/// A trajectory's displacement between two observations. At its first observation, `from` equals `to`.
#[derive(Clone, Copy)]
pub struct TrajectoryStep {
    /// Unlike `track_id`, this is constant across id switches.
    pub trajectory_id: u64,
    pub track_id: u64,
    pub from: GroundPoint,
    pub to: GroundPoint,
    /// The time of the observation at `to`.
    pub time_s: f64,
}

impl TrajectoryStep {
    /// Creates an event at the zone or line `name`. `SiteCounter` assigns its sequence number.
    pub fn create_event(&self, kind: Kind, name: &str, time_s: f64) -> Event {
        let (kind, direction) = (kind.into(), Direction::Unspecified.into());
        Event { sequence: 0, time_s, kind, name: name.to_owned(), id: self.track_id, direction, dwell_s: None }
    }
}

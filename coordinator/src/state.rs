//! The state that the coordinator's tasks share, and the tick that turns node reports into site-wide output.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
};

use crossview_proto::{
    coordinator::{Person, SiteStatus, Tick},
    get_unix_time_s,
};
use crossview_site::Site;
use tokio::{sync::watch, time::Instant};

use crate::{
    broadcaster::TickBroadcaster, count::SiteCounter, encoding::round_to_thousandths, merge::MergedTrack,
    metrics::CoordinatorMetrics, registry::NodeRegistry,
};

/// A tick is evaluated this far in the past, so that most nodes' frames for its time have arrived.
const TICK_DELAY_S: f64 = 0.15;

pub struct CoordinatorState {
    pub broadcaster: Arc<TickBroadcaster>,
    pub metrics: CoordinatorMetrics,
    /// Incremented on each site reload. It starts at the Unix time in milliseconds, so a restart also changes it.
    pub revision: watch::Sender<u64>,
    start_time: Instant,
    registry: Mutex<NodeRegistry>,
    counter: Mutex<SiteCounter>,
    subsystem_errors: Mutex<BTreeMap<Subsystem, String>>,
}

/// A subsystem whose failure does not stop the coordinator. The status lists errors in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subsystem {
    SiteReload,
    Recording,
    Mqtt,
}

impl CoordinatorState {
    pub fn new(site: Site) -> Self {
        Self {
            broadcaster: Arc::default(),
            metrics: CoordinatorMetrics::default(),
            revision: watch::Sender::new((get_unix_time_s() * 1e3) as u64),
            start_time: Instant::now(),
            counter: Mutex::new(SiteCounter::new(&site.floor)),
            registry: Mutex::new(NodeRegistry::new(Arc::new(site))),
            subsystem_errors: Mutex::default(),
        }
    }

    /// Returns the seconds since the coordinator started.
    pub fn get_monotonic_time_s(&self) -> f64 {
        self.start_time.elapsed().as_secs_f64()
    }

    pub fn lock_registry(&self) -> MutexGuard<'_, NodeRegistry> {
        self.registry.lock().unwrap()
    }

    pub fn get_site(&self) -> Arc<Site> {
        self.lock_registry().site.clone()
    }

    pub fn set_site(&self, site: Site) {
        self.counter.lock().unwrap().set_floor(&site.floor);
        self.lock_registry().set_site(Arc::new(site));
        self.revision.send_modify(|revision| *revision += 1);
    }

    /// Merges the nodes' tracks, updates the counts and broadcasts the result.
    pub fn run_tick(&self) {
        let (now_s, now_utc_s) = (self.get_monotonic_time_s(), get_unix_time_s());
        let time_s = now_s - TICK_DELAY_S;
        let convert_to_utc = |time_s: f64| round_to_thousandths(time_s - now_s + now_utc_s);
        let (site, tracks) = {
            let registry = self.lock_registry();
            (registry.site.clone(), registry.merge_tracks_at(time_s))
        };
        let mut counter = self.counter.lock().unwrap();
        let mut events = counter.update_counts(time_s, &tracks);
        events.iter_mut().for_each(|event| event.time_s = convert_to_utc(event.time_s));
        self.metrics.event_count.inc_by(events.len() as u64);
        self.broadcaster.publish_tick(Tick {
            time_s: convert_to_utc(time_s),
            people: tracks.iter().map(|track| build_person_message(track, &site)).collect(),
            zones: counter.get_zone_counts(),
            lines: counter.get_line_counts(),
            events,
        });
        self.metrics.tick_duration_s.observe(self.get_monotonic_time_s() - now_s);
    }

    pub fn get_status(&self) -> SiteStatus {
        let revision = *self.revision.borrow();
        let problems = self.subsystem_errors.lock().unwrap().values().cloned().collect();
        let people = self.broadcaster.get_latest_tick().tick.people.len() as u32;
        let registry = self.lock_registry();
        let (name, nodes) = (registry.site.name.clone(), registry.get_node_statuses(self.get_monotonic_time_s()));
        SiteStatus { name, time_s: round_to_thousandths(get_unix_time_s()), people, nodes, revision, problems }
    }

    /// Sets or clears the error that the status reports for `subsystem`. `message` is logged only when it changes.
    pub fn set_subsystem_error(&self, subsystem: Subsystem, message: Option<String>) {
        let mut errors = self.subsystem_errors.lock().unwrap();
        let previous_message = errors.remove(&subsystem);
        if let Some(message) = message {
            if previous_message.as_ref() != Some(&message) {
                tracing::error!("{message}");
            }
            errors.insert(subsystem, message);
        }
    }
}

fn build_person_message(track: &MergedTrack<usize>, site: &Site) -> Person {
    let [x, y] = <[f64; 2]>::from(track.position).map(round_to_thousandths);
    let [vx, vy] = track.velocity_mps.map(round_to_thousandths);
    let cameras = track.cameras.iter().map(|&index| site.cameras[index].get_name().to_owned()).collect();
    Person { id: track.id, x, y, vx, vy, cameras }
}

//! Starts the coordinator's tasks, which share one `CoordinatorState`.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use crossview_proto::{tls::TransportSecurity, transport::TransportError};
use crossview_site::Site;
use tokio::{
    task::{JoinError, JoinSet},
    time::MissedTickBehavior,
};

use crate::{
    floor_plan::{FloorPlanImageError, validate_floor_plan},
    grpc::start_grpc_server,
    history::{RecorderError, RecorderOptions, start_recorder},
    mqtt::{MqttConfigError, MqttPublisher, MqttPublisherOptions},
    site_watcher::SiteFileWatcher,
    state::CoordinatorState,
    web::{WebError, WebOptions, start_http_server},
};

pub const DEFAULT_TICK_HZ: f64 = 10.0;

pub struct CoordinatorOptions {
    /// The gRPC address for nodes and readers.
    pub listen_address: String,
    pub security: TransportSecurity,
    pub web: WebOptions,
    pub tick_hz: f64,
    pub recording: Option<RecorderOptions>,
    pub mqtt: Option<MqttPublisherOptions>,
}

impl CoordinatorOptions {
    /// Listens on an ephemeral loopback port, for nodes that run as child processes.
    pub fn new_loopback(web: WebOptions) -> Self {
        Self {
            listen_address: "127.0.0.1:0".to_owned(),
            security: TransportSecurity::LoopbackOnly,
            web,
            tick_hz: DEFAULT_TICK_HZ,
            recording: None,
            mqtt: None,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    FloorPlan(#[from] FloorPlanImageError),
    #[error(transparent)]
    Web(#[from] WebError),
    #[error(transparent)]
    Grpc(#[from] TransportError),
    #[error("--mqtt: {0}")]
    Mqtt(MqttConfigError),
    #[error(transparent)]
    Recorder(#[from] RecorderError),
}

/// Why a task ended. Every task is meant to run until the daemon is dropped.
#[derive(Debug, thiserror::Error)]
pub enum TaskError {
    #[error(transparent)]
    Panicked(JoinError),
    #[error("a coordinator task exited unexpectedly")]
    Exited,
}

/// A running coordinator. Dropping it aborts its tasks.
pub struct CoordinatorDaemon {
    pub grpc_address: SocketAddr,
    pub map_url: String,
    state: Arc<CoordinatorState>,
    tasks: JoinSet<()>,
}

impl CoordinatorDaemon {
    pub async fn start(site: Site, options: CoordinatorOptions) -> Result<Self, StartError> {
        site.floor.plan.iter().try_for_each(validate_floor_plan)?;
        let state = Arc::new(CoordinatorState::new(site));
        let mut tasks = JoinSet::new();
        let map_url = start_http_server(&state, options.web, &mut tasks).await?;
        let grpc_address = start_grpc_server(&state, &options.listen_address, options.security, &mut tasks).await?;
        if let Some(mqtt) = options.mqtt {
            tasks.spawn(MqttPublisher::new(state.clone(), mqtt).map_err(StartError::Mqtt)?.run_publish_loop());
        }
        // The recorder is the last step that can fail, so that a failed start creates no files.
        if let Some(recording) = options.recording {
            tasks.spawn(start_recorder(state.clone(), recording)?);
        }
        tasks.spawn(run_tick_loop(state.clone(), options.tick_hz));
        Ok(Self { grpc_address, map_url, state, tasks })
    }

    /// Reloads the site whenever `watcher` detects a change to its file.
    pub fn watch_site_file(&mut self, watcher: SiteFileWatcher) {
        self.tasks.spawn(watcher.watch_for_changes(self.state.clone()));
    }

    /// Waits until any task ends.
    pub async fn wait_for_failure(&mut self) -> TaskError {
        self.tasks.join_next().await.and_then(Result::err).map_or(TaskError::Exited, TaskError::Panicked)
    }
}

async fn run_tick_loop(state: Arc<CoordinatorState>, tick_hz: f64) {
    let mut interval = tokio::time::interval(Duration::from_secs_f64(tick_hz.recip()));
    interval.set_missed_tick_behavior(MissedTickBehavior::Skip);
    loop {
        interval.tick().await;
        state.run_tick();
    }
}

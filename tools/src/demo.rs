//! Simulates a site in a temporary directory, tracks it in a loop, and serves its live map.

use std::io;

use crossview_coordinator::web::WebOptions;
use crossview_node::DEFAULT_SEED;
use crossview_sim::{Scenario, Scene, SceneOutputFormat, SimError};
use crossview_site::{SettingOverrides, Site};
use tempfile::TempDir;
use tokio::task::{self, JoinError};
use tokio_util::sync::CancellationToken;

use crate::{
    run::{RunError, RunOptions, run_site},
    simulate::{SceneOutputOptions, SimulateError, write_scene},
};

#[derive(Debug, thiserror::Error)]
pub enum DemoError {
    #[error(transparent)]
    Scenario(#[from] SimError),
    #[error(transparent)]
    TemporaryDirectory(io::Error),
    #[error(transparent)]
    Simulate(#[from] SimulateError),
    #[error(transparent)]
    SimulationTask(#[from] JoinError),
    #[error(transparent)]
    Run(#[from] Box<RunError>),
}

/// Dropping it deletes the scene's files.
pub struct Demo {
    scene: Scene,
    format: SceneOutputFormat,
    directory: TempDir,
}

impl Demo {
    pub fn new(scenario: Scenario, format: SceneOutputFormat) -> Result<Self, DemoError> {
        let scene = Scene::new(scenario)?;
        let directory = TempDir::with_prefix("crossview-demo-").map_err(DemoError::TemporaryDirectory)?;
        Ok(Self { scene, format, directory })
    }

    pub fn get_site(&self) -> &Site {
        self.scene.get_site()
    }

    /// Writes the scene, and then does the equivalent of `crossview run SITE --serve --loop`.
    ///
    /// Calls `on_map_ready` with the URL of the live map.
    pub async fn run_until_cancelled(
        self,
        setting_overrides: SettingOverrides,
        web_options: WebOptions,
        log_json: bool,
        on_map_ready: impl FnOnce(&str),
        cancellation: &CancellationToken,
    ) -> Result<(), DemoError> {
        let Self { scene, format, directory } = self;
        let scene_directory = directory.path().to_owned();
        let output_options = SceneOutputOptions { format, include_floor_plan: true };
        let write_task = task::spawn_blocking(move || write_scene(&scene, &scene_directory, output_options));
        let Some(write_result) = cancellation.run_until_cancelled(write_task).await else { return Ok(()) };
        let options = RunOptions {
            site_path: write_result??,
            setting_overrides,
            seed: DEFAULT_SEED,
            is_looping: true,
            log_json,
            ..RunOptions::default()
        };
        run_site(&options, Some(web_options), on_map_ready, cancellation).await.map_err(Box::new)?;
        Ok(())
    }
}

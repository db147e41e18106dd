//! Simulates a site with known ground truth, either frame by frame in memory or as a scene directory on disk.
//!
//! ```
//! use crossview_sim::{Preset, Scenario, Scene};
//!
//! let scene = Scene::new(Scenario { duration_s: 2.0, ..Scenario::from_preset(Preset::Plaza) })?;
//! let mut renderer = scene.create_renderer(0);
//! for frame in scene.generate_frames() {
//!     let positions = scene.compute_ground_truth_positions(&frame);
//!     let detections = scene.simulate_detections(0, &frame);
//!     let image = renderer.render_frame(&frame);
//! }
//! # Ok::<(), crossview_sim::SimError>(())
//! ```

mod appearance;
mod background;
mod body;
mod camera;
mod crowd;
mod detector;
mod error;
mod floor_plan;
mod ground_truth;
mod layout;
mod lighting;
mod math;
mod output;
mod pedestrian;
mod presets;
mod render;
mod scenario;
mod scene;
mod scoring_config;
mod shapes;
#[cfg(test)]
mod tests;
mod texture;

pub use error::SimError;
pub use ground_truth::{GroundTruthFrame, GroundTruthPerson};
pub use output::SceneOutputFormat;
pub use render::Renderer;
pub use scenario::{Preset, Scenario};
pub use scene::Scene;
pub use scoring_config::{ScoringConfig, ScoringConfigError};

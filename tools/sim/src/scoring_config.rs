//! The parameters with which a scene is scored.

use std::{
    io,
    path::{Path, PathBuf},
};

use crossview_geometry::Polygon;
use serde::{Deserialize, Serialize};

/// Relative to the scene directory.
pub(crate) const SCORING_CONFIG_PATH: &str = "truth/scoring.toml";

/// The contents of a scene's `truth/scoring.toml`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScoringConfig {
    pub fps: f64,
    /// The evaluation area. People outside it are not scored.
    pub area: Polygon,
}

#[derive(Debug, thiserror::Error)]
pub enum ScoringConfigError {
    /// From `fs_err`, so the message contains the path.
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("{}: {cause}", path.display())]
    Parse { path: PathBuf, cause: toml::de::Error },
}

impl ScoringConfig {
    pub fn read_from_scene(scene_directory: &Path) -> Result<Self, ScoringConfigError> {
        let path = scene_directory.join(SCORING_CONFIG_PATH);
        toml::from_str(&fs_err::read_to_string(&path)?).map_err(|cause| ScoringConfigError::Parse { path, cause })
    }
}

//! `<camera>.state.json`, which keeps the tracker's state across restarts.

use std::{
    io,
    path::{Path, PathBuf},
};

use crossview_node_core::TrackerState;
use crossview_proto::state_file;
use crossview_tracker::ScenePrior;
use serde::{Deserialize, Serialize};

const FORMAT_VERSION: u32 = 1;

/// The stored format. Keys are pinned, so that renaming a field cannot make existing files unreadable.
#[derive(Serialize, Deserialize)]
struct StoredState {
    #[serde(rename = "format")]
    format_version: u32,
    #[serde(rename = "next_serial")]
    next_serial: u64,
    #[serde(rename = "scene_prior")]
    scene_prior: ScenePrior,
}

#[derive(Clone)]
pub struct NodeStateFile {
    path: PathBuf,
}

impl NodeStateFile {
    /// Creates `directory` if it does not exist.
    pub fn new(directory: &Path, camera_name: &str) -> io::Result<Self> {
        fs_err::create_dir_all(directory)?;
        Ok(Self { path: directory.join(format!("{camera_name}.state.json")) })
    }

    /// Returns `None` if the file is absent or unreadable. An unreadable file is renamed, so it is not overwritten.
    pub fn load_state(&self) -> Option<TrackerState> {
        match state_file::read_state(&self.path, FORMAT_VERSION) {
            Ok(stored) => {
                stored.map(|StoredState { next_serial, scene_prior, .. }| TrackerState { next_serial, scene_prior })
            }
            Err(error) => {
                let backup_path = self.path.with_extension("unusable.json");
                let backup_note = fs_err::rename(&self.path, &backup_path)
                    .map_or_default(|()| format!("; the file was renamed to {}", backup_path.display()));
                tracing::error!("{}: {error}; starting without saved state{backup_note}", self.path.display());
                None
            }
        }
    }

    /// A failure is logged, and leaves the existing file intact.
    pub fn save_state(&self, TrackerState { next_serial, scene_prior }: TrackerState) {
        let stored = StoredState { format_version: FORMAT_VERSION, next_serial, scene_prior };
        if let Err(error) = state_file::write_state(&self.path, &stored) {
            tracing::error!("{}: {error}; tracking continues, and the previous state is kept", self.path.display());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_is_read_and_written_with_the_same_keys() {
        const TEXT: &str = r#"{"format":1,"next_serial":42,"scene_prior":[]}"#;
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("door.state.json");
        fs_err::write(&path, TEXT).unwrap();
        let file = NodeStateFile::new(directory.path(), "door").unwrap();
        let state = file.load_state().unwrap();
        assert_eq!(state.next_serial, 42);
        fs_err::remove_file(&path).unwrap();
        file.save_state(state);
        assert_eq!(fs_err::read_to_string(&path).unwrap(), TEXT);
    }
}

//! Persists camera numbers. A camera's number is part of every id that it issues, so it must not change when the site
//! file is reordered.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    iter,
    path::Path,
};

use crossview_proto::state_file::{self, StateFileError};
use crossview_site::{CameraEntryError, SiteError, file::CameraEntry};
use crossview_types::MAX_CAMERAS;
use serde::{Deserialize, Serialize};

use super::error::SiteLoadError;

const FORMAT_VERSION: u32 = 1;

/// The contents of `SITE.numbers.toml`. The field names are its keys.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CameraNumberRegistry {
    format: u32,
    /// Includes removed cameras, because active tracks may still have ids that they issued.
    cameras: BTreeMap<String, u16>,
}

impl CameraNumberRegistry {
    /// Returns an empty registry if `path` does not exist.
    pub fn read_file(path: &Path) -> Result<Self, SiteLoadError> {
        let registry = state_file::read_state(path, FORMAT_VERSION).map_err(|error| match error {
            StateFileError::Io(cause) => SiteLoadError::Io { path: path.to_owned(), cause },
            StateFileError::Parse(_) | StateFileError::UnsupportedFormat { .. } => {
                SiteLoadError::InvalidCameraNumberFile { path: path.to_owned(), cause: error }
            }
        })?;
        Ok(registry.unwrap_or(Self { format: FORMAT_VERSION, cameras: BTreeMap::new() }))
    }

    pub fn contains_all_cameras(&self, other: &Self) -> bool {
        other.cameras.keys().all(|name| self.cameras.contains_key(name))
    }

    /// Gives each entry without a `number` its stored number or, if it has none, one that was never assigned.
    pub fn assign_numbers(&mut self, entries: &mut [CameraEntry]) -> Result<(), SiteError> {
        let name_by_explicit_number: HashMap<_, _> =
            entries.iter().filter_map(|entry| Some((entry.number?, entry.name.clone()))).collect();
        for entry in entries.iter_mut().filter(|entry| entry.number.is_none()) {
            entry.number = self.cameras.get(&entry.name).copied();
            if let Some(number) = entry.number
                && let Some(conflicting_name) = name_by_explicit_number.get(&number)
            {
                let cause = CameraEntryError::NumberAlreadyAssigned { number, other_camera: entry.name.clone() };
                return Err(SiteError::InvalidCameraEntry { camera: conflicting_name.clone(), cause });
            }
        }
        self.cameras.retain(|_, number| !name_by_explicit_number.contains_key(number));
        let mut used_numbers: HashSet<u16> =
            self.cameras.values().copied().chain(entries.iter().filter_map(|entry| entry.number)).collect();
        for (entry, default_number) in entries.iter_mut().zip(1..=MAX_CAMERAS as u16) {
            // Prefer the 1-based index in the file, which is the camera's number when it runs without a coordinator.
            let mut candidates = iter::once(default_number).chain(1..=MAX_CAMERAS as u16);
            entry.number = entry.number.or_else(|| candidates.find(|&number| used_numbers.insert(number)));
            self.cameras.extend(entry.number.map(|number| (entry.name.clone(), number)));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_persist_across_site_changes_and_restarts() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("state/numbers.toml");
        let assign_numbers = |cameras: &[(&str, Option<u16>)]| {
            let build_entry =
                |&(name, number): &(&str, _)| CameraEntry { name: name.into(), number, ..Default::default() };
            let mut entries: Vec<_> = cameras.iter().map(build_entry).collect();
            let mut registry = CameraNumberRegistry::read_file(&path).unwrap();
            registry.assign_numbers(&mut entries).map_err(|error| error.to_string())?;
            state_file::write_state(&path, &registry).unwrap();
            Ok::<Vec<u16>, String>(entries.iter().map(|entry| entry.number.unwrap()).collect())
        };
        assert_eq!(assign_numbers(&[("a", None), ("b", None), ("c", None)]).unwrap(), [1, 2, 3]);
        assert_eq!(assign_numbers(&[("d", None), ("c", None), ("b", None)]).unwrap(), [4, 3, 2]);
        assert_eq!(assign_numbers(&[("a", None), ("renamed", Some(2))]).unwrap(), [1, 2]);
        assert_eq!(assign_numbers(&[("b", None), ("renamed", Some(2))]).unwrap(), [5, 2]);
        let message = assign_numbers(&[("a", None), ("b", Some(1))]).unwrap_err();
        assert!(message.contains("number 1 is already assigned to camera \"a\""));
    }
}

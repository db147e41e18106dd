//! Reloads the site file when it changes. An invalid file is rejected, and the last valid site remains active.

mod camera_numbers;
mod error;

use std::{
    mem,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use crossview_proto::state_file;
use crossview_site::{
    SettingOverrides, Site, SiteError,
    file::{DEFAULT_SITE_NAME, SiteFile},
    redact_credentials,
};

use self::camera_numbers::CameraNumberRegistry;
pub use self::error::SiteLoadError;
use crate::{
    encoding::encode_slug,
    floor_plan::validate_floor_plan,
    state::{CoordinatorState, Subsystem},
};

/// Unlike change notifications, polling works on every file system and with every editor's save strategy.
const POLL_INTERVAL: Duration = Duration::from_millis(400);

pub struct SiteFileWatcher {
    site_path: PathBuf,
    /// Applied on every load.
    overrides: SettingOverrides,
    numbers_path: PathBuf,
    numbers: CameraNumberRegistry,
    loaded_version: Option<FileVersion>,
}

#[derive(Clone, Copy, PartialEq)]
struct FileVersion {
    modification_time: SystemTime,
    size_bytes: u64,
}

impl SiteFileWatcher {
    /// Loads the site at `site_path`, and stores its camera numbers in `state_directory`.
    pub fn open(
        site_path: &Path,
        overrides: SettingOverrides,
        state_directory: &Path,
    ) -> Result<(Site, Self), SiteLoadError> {
        // Paths in the site are resolved against this one and sent to nodes, which have other working directories.
        let site_path =
            std::path::absolute(site_path).map_err(|cause| SiteLoadError::Io { path: site_path.into(), cause })?;
        let loaded_version = read_file_version(&site_path);
        let numbers_path =
            state_directory.join(format_numbers_file_name(&SiteFile::read(&site_path).unwrap_or_default()));
        let numbers = CameraNumberRegistry::read_file(&numbers_path)?;
        let mut watcher = Self { site_path, overrides, numbers_path, numbers, loaded_version };
        Ok((watcher.load_site()?, watcher))
    }

    pub(crate) async fn watch_for_changes(mut self, state: Arc<CoordinatorState>) {
        let mut previous_version = self.loaded_version;
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let version = read_file_version(&self.site_path);
            // Debounce for one poll, because a partly written file can be a valid site with cameras missing.
            let is_stable = version == mem::replace(&mut previous_version, version);
            if !is_stable || version == self.loaded_version {
                continue;
            }
            self.loaded_version = version;
            let result;
            (result, self) =
                tokio::task::spawn_blocking(move || (self.load_site(), self)).await.expect("loading the site panicked");
            let format_error = |error| redact_credentials(&format!("site reload failed: {error}"));
            state.set_subsystem_error(Subsystem::SiteReload, result.as_ref().err().map(format_error));
            if let Ok(site) = result {
                tracing::info!(cameras = site.cameras.len(), "reloaded the site file");
                state.set_site(site);
            }
        }
    }

    /// Reads and validates the site. The camera numbers are updated and stored only if it is valid.
    fn load_site(&mut self) -> Result<Site, SiteLoadError> {
        let (mut numbers, mut numbers_path) = (self.numbers.clone(), self.numbers_path.clone());
        let site = SiteFile::read(&self.site_path).and_then(|mut site_file| {
            numbers.assign_numbers(&mut site_file.cameras)?;
            numbers_path.set_file_name(format_numbers_file_name(&site_file));
            Site::from_file(site_file, &self.overrides)
        });
        let site = site.map_err(|cause| cause.with_path(&self.site_path))?;
        if let Some(plan) = &site.floor.plan {
            validate_floor_plan(plan)?;
        }
        // A renamed site must not overwrite the numbers of another site that has the new name.
        if numbers_path != self.numbers_path
            && !CameraNumberRegistry::read_file(&numbers_path).is_ok_and(|stored| numbers.contains_all_cameras(&stored))
        {
            return Err(SiteError::DuplicateName(numbers_path).into());
        }
        if (&numbers, &numbers_path) != (&self.numbers, &self.numbers_path)
            && let Err(error) = state_file::write_state(&numbers_path, &numbers)
        {
            tracing::warn!("cameras may be renumbered at the next start: {}: {error}", numbers_path.display());
        }
        (self.numbers, self.numbers_path) = (numbers, numbers_path);
        Ok(site)
    }
}

/// The file name includes the site name, because several sites may use one state directory.
fn format_numbers_file_name(site_file: &SiteFile) -> String {
    format!("{}.numbers.toml", encode_slug(site_file.name.as_deref().unwrap_or(DEFAULT_SITE_NAME)))
}

fn read_file_version(path: &Path) -> Option<FileVersion> {
    let metadata = path.metadata().ok()?;
    Some(FileVersion { modification_time: metadata.modified().ok()?, size_bytes: metadata.len() })
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;

    const CALIBRATION: &str = "calibration.image_size = [640, 480]
calibration.projection = [[500, 320, 0, 0], [0, 240, -500, 2000], [0, 1, 0, 0]]";

    #[test]
    fn renamed_site_keeps_its_numbers_and_cannot_overwrite_those_of_another_site() {
        let directory = tempfile::tempdir().unwrap();
        let site_path = directory.path().join("site.toml");
        let write_site = |site_name: &str, camera_names: [&str; 2]| {
            let cameras = camera_names.map(|name| format!("[[camera]]\nname = '{name}'\n{CALIBRATION}\n"));
            fs_err::write(&site_path, format!("name = '{site_name}'\n{}", cameras.concat())).unwrap();
        };
        let open_site = || SiteFileWatcher::open(&site_path, SettingOverrides::default(), directory.path()).unwrap();
        write_site("plaza", ["a", "b"]);
        let (_, mut watcher) = open_site();
        write_site("shop", ["b", "a"]);
        watcher.load_site().unwrap();
        assert_eq!(open_site().0.get_camera("a").unwrap().number, 1);

        write_site("yard", ["x", "y"]);
        let (_, mut other_watcher) = open_site();
        write_site("shop", ["x", "y"]);
        assert_matches!(other_watcher.load_site().err(), Some(SiteLoadError::Site(SiteError::DuplicateName(_))));
    }
}

//! The site file as parsed, before validation.

use std::{fs, path::Path};

use serde::{Deserialize, Serialize};

pub use crate::{
    camera_entry::CameraEntry,
    detector::{DetectorConfig, DetectorModelConfig, ModelFamily},
};
use crate::{
    error::SiteError,
    floor::{CountingLine, FloorPlan, Zone},
};

/// The name of a site whose file has no `name`.
pub const DEFAULT_SITE_NAME: &str = "site";

/// The top-level table. Field names are its keys.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SiteFile {
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "toml::Table::is_empty")]
    pub settings: toml::Table,
    #[serde(default, rename = "camera")]
    pub cameras: Vec<CameraEntry>,
    pub floor_plan: Option<FloorPlan>,
    #[serde(default, rename = "zone", skip_serializing_if = "Vec::is_empty")]
    pub zones: Vec<Zone>,
    #[serde(default, rename = "line", skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<CountingLine>,
}

impl SiteFile {
    /// Reads the file, resolves its relative paths against its directory, and imports its calibration files.
    ///
    /// Errors do not include `path`. Callers add it with [`SiteError::with_path`].
    pub fn read(path: &Path) -> Result<Self, SiteError> {
        Self::parse(&fs::read_to_string(path)?, path.parent().unwrap_or(Path::new("")))
    }

    /// As [`Self::read`], for the `text` of a site file in `directory`.
    pub fn parse(text: &str, directory: &Path) -> Result<Self, SiteError> {
        let mut file: Self = toml::from_str(text).map_err(|error| convert_syntax_error(&error, text))?;
        for entry in &mut file.cameras {
            entry.resolve_paths(directory);
            if let Some(calibration) = &mut entry.calibration {
                calibration
                    .import_files(directory)
                    .map_err(|cause| SiteError::Calibration { camera: entry.name.clone(), cause })?;
            }
        }
        if let Some(plan) = &mut file.floor_plan {
            plan.image = directory.join(&plan.image);
        }
        Ok(file)
    }

    /// Removes the cameras that are not in `names`. The others keep their numbers and the links among them.
    pub fn select_cameras(mut self, names: &[String]) -> Result<Self, SiteError> {
        names.iter().try_for_each(|name| self.get_camera(name).map(drop))?;
        for (entry, default_number) in self.cameras.iter_mut().zip(1..) {
            entry.number.get_or_insert(default_number);
            if let Some(neighbours) = &mut entry.neighbours {
                neighbours.retain(|name| names.contains(name));
            }
        }
        self.cameras.retain(|entry| names.contains(&entry.name));
        Ok(self)
    }

    pub fn get_camera(&self, name: &str) -> Result<&CameraEntry, SiteError> {
        self.cameras
            .iter()
            .find(|entry| entry.name == name)
            .ok_or_else(|| SiteError::from_unknown_camera(name, self.cameras.iter().map(|entry| entry.name.as_str())))
    }
}

/// Keeps only the line number and message of `error`. Its `Display` quotes the line, which may contain a password.
fn convert_syntax_error(error: &toml::de::Error, text: &str) -> SiteError {
    let line_number = error.span().map_or(1, |span| text[..span.start].matches('\n').count() + 1);
    let has_no_break_space = text.lines().nth(line_number - 1).is_some_and(|line| line.contains('\u{a0}'));
    let hint = if has_no_break_space { "; replace the no-break space (U+00A0) in this line with a space" } else { "" };
    SiteError::Syntax { line: line_number, message: format!("{}{hint}", error.message()) }
}

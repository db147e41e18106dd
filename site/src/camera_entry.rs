//! A `[[camera]]` table of the site file, and the checks that do not involve other cameras.

use std::{
    env,
    num::NonZero,
    path::{Path, PathBuf},
};

use crossview_geometry::CameraModel;
use serde::{Deserialize, Serialize};

use crate::{
    calibration::{Calibration, CalibrationError},
    detector::DetectorConfig,
    error::{CameraEntryError, SiteError},
    password::{PASSWORD_ENV_VAR, PasswordFileError, read_secret},
    source::{DetectionSource, VideoSource, is_stdin_path},
};

const MAX_NAME_BYTES: usize = 64;
/// A run's output directory has CSV files with these names, beside the one for each camera.
const RESERVED_NAMES: [&str; 2] = ["ground", "events"];

/// A `[[camera]]` table, before validation. Field names are its keys.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CameraEntry {
    pub name: String,
    /// The last four digits of the ids that this camera issues. Defaults to its position in the file, from 1.
    pub number: Option<u16>,
    /// The `host:port` at which neighbours connect to this camera's node.
    pub address: Option<String>,
    /// Camera names that replace the neighbours derived from overlapping coverage.
    #[serde(alias = "neighbors")]
    pub neighbours: Option<Vec<String>>,
    pub source: Option<VideoSource>,
    /// The file that contains the password, for a stream URL with a user name but no password.
    pub password_file: Option<PathBuf>,
    /// The time that a live camera takes to deliver a frame, excluding network delay.
    pub latency_s: Option<f64>,
    pub detections: Option<DetectionSource>,
    pub detector: Option<DetectorConfig>,
    /// The interval, in frames, at which the model runs or `detections` are used.
    pub detect_every: Option<NonZero<u64>>,
    /// A MOTChallenge file of boxes that initialise tracks with given ids.
    pub first_boxes: Option<PathBuf>,
    /// The frame rate of a recording. It overrides the rate in a video file.
    pub fps: Option<f64>,
    pub calibration: Option<Calibration>,
}

impl CameraEntry {
    /// The image size of the calibration, even if the calibration is otherwise incomplete.
    pub fn get_image_size(&self) -> Option<[u32; 2]> {
        self.calibration.as_ref().map(|calibration| calibration.image_size).filter(|size| !size.contains(&0))
    }

    pub fn build_camera_model(&self) -> Result<CameraModel, SiteError> {
        (self.calibration.as_ref().ok_or(CalibrationError::MissingExtrinsics))
            .and_then(Calibration::build_camera_model)
            .map_err(|cause| SiteError::Calibration { camera: self.name.clone(), cause })
    }

    /// Reads the stream password from the first of these that is set: `password_file`, the environment variable
    /// `CROSSVIEW_<NAME>_PASSWORD`, and [`PASSWORD_ENV_VAR`].
    pub fn read_stream_password(&self) -> Result<Option<String>, PasswordFileError> {
        if let Some(path) = &self.password_file {
            return read_secret(path).map(Some).map_err(|cause| PasswordFileError { path: path.clone(), cause });
        }
        let name = self.name.to_uppercase().replace(|character: char| !character.is_ascii_alphanumeric(), "_");
        Ok(env::var(format!("CROSSVIEW_{name}_PASSWORD")).or_else(|_| env::var(PASSWORD_ENV_VAR)).ok())
    }

    /// Validates the keys other than `calibration`, `number` and `neighbours`.
    pub fn validate_entry(&self) -> Result<(), SiteError> {
        self.validate_keys().map_err(|cause| self.wrap_error(cause))
    }

    /// Prefixes the message of `cause` with this camera's name.
    pub fn wrap_error(&self, cause: CameraEntryError) -> SiteError {
        SiteError::InvalidCameraEntry { camera: self.name.clone(), cause }
    }

    /// Resolves relative paths against `directory`. URLs and `-` are unchanged.
    pub(crate) fn resolve_paths(&mut self, directory: &Path) {
        if let Some(source) = &mut self.source {
            source.resolve_path(directory);
        }
        if let Some(DetectionSource::File(path)) = &mut self.detections {
            *path = directory.join(&path);
        }
        if let Some(DetectorConfig::Model(model)) = &mut self.detector {
            model.path = directory.join(&model.path);
        }
        for path in [&mut self.first_boxes, &mut self.password_file].into_iter().flatten() {
            if !is_stdin_path(path) {
                *path = directory.join(&path);
            }
        }
    }

    fn validate_keys(&self) -> Result<(), CameraEntryError> {
        validate_name(&self.name)?;
        if let Some(fps) = self.fps {
            (0.1..=1000.0).contains(&fps).ok_or(CameraEntryError::FpsOutOfRange(fps))?;
        }
        self.validate_detector()?;
        if let Some(latency_s) = self.latency_s {
            (0.0..=1.0).contains(&latency_s).ok_or(CameraEntryError::LatencyOutOfRange(latency_s))?;
        }
        self.address.as_deref().is_none_or(is_host_and_port).ok_or(CameraEntryError::InvalidAddress)
    }

    fn validate_detector(&self) -> Result<(), CameraEntryError> {
        match (&self.detector, &self.detections) {
            (Some(DetectorConfig::Model(_)), Some(_)) => Err(CameraEntryError::ModelWithDetections),
            (Some(DetectorConfig::Model(model)), None) => Ok(model.validate_ranges()?),
            (_, None) if self.detect_every.is_some() => Err(CameraEntryError::DetectEveryWithoutDetector),
            _ => Ok(()),
        }
    }
}

fn validate_name(name: &str) -> Result<(), CameraEntryError> {
    let is_forbidden = |character: char| character.is_control() || character == '/' || character == '\\';
    if !(1..=MAX_NAME_BYTES).contains(&name.len()) || name.starts_with('.') || name.contains(is_forbidden) {
        return Err(CameraEntryError::InvalidName { max_bytes: MAX_NAME_BYTES });
    }
    if RESERVED_NAMES.contains(&name.to_lowercase().as_str()) {
        return Err(CameraEntryError::ReservedName(name.to_owned()));
    }
    Ok(())
}

fn is_host_and_port(address: &str) -> bool {
    let is_valid_host = |host: &str| !host.is_empty() && !host.contains(['/', '@', ' ']);
    address.rsplit_once(':').is_some_and(|(host, port)| is_valid_host(host) && port.parse::<u16>().is_ok())
}

//! The site file: its schema and validation, calibration import, camera topology and MOTChallenge box files.
//!
//! [`file::SiteFile`] is the file as parsed, and [`Site`] is the result of validating it. Coordinates follow the
//! conventions of [`crossview_geometry`].

mod calibration;
mod camera_entry;
mod detection_validation;
mod detector;
mod error;
pub mod file;
mod floor;
pub mod mot;
mod password;
mod settings;
mod site;
mod source;
mod stream;
mod warnings;

pub use calibration::{
    Calibration, CalibrationError, CalibrationFiles, ControlPoint, ControlPointError, ImportError, LengthUnit,
    MIN_CONTROL_POINT_COUNT,
};
pub use detection_validation::DetectionValidationError;
pub use detector::DetectorConfigError;
pub use error::{CameraEntryError, SiteError};
pub use floor::{CountingLine, Floor, FloorElementError, FloorError, FloorPlan, Zone};
pub use password::{PASSWORD_ENV_VAR, PasswordFileError, read_secret, redact_credentials};
pub use settings::{SettingOverrides, Settings, SettingsError};
pub use site::{Site, SiteCamera};
pub use source::{DetectionSource, VideoSource};
pub use stream::StreamUrl;

//! A camera's inputs: the `source` and `detections` keys of a site file, and the flags with the same names.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize, Serializer};

use crate::{password::redact_credentials, stream::StreamUrl};

/// The path that denotes standard input.
const STDIN_PATH: &str = "-";
const V4L2_DEVICE_PREFIXES: [&str; 2] = ["/dev/video", "/dev/v4l/"];

/// The origin of a camera's images. `Debug` redacts passwords, and `Serialize` does not.
///
/// Parsing cannot fail, so no parser's error message quotes a URL.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(from = "String")]
pub enum VideoSource {
    /// A video file or a directory of images.
    Recording(PathBuf),
    Stream(StreamUrl),
    /// A V4L2 device.
    Device(PathBuf),
}

/// The origin of an external detector's boxes, which are MOTChallenge text.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "PathBuf")]
pub enum DetectionSource {
    File(PathBuf),
    Stdin,
}

impl VideoSource {
    /// The text that was parsed, including any password. Never log it.
    pub fn to_unredacted_string(&self) -> String {
        match self {
            Self::Recording(path) | Self::Device(path) => path.to_string_lossy().into_owned(),
            Self::Stream(url) => url.get_unredacted_text().to_owned(),
        }
    }

    /// Resolves a relative path against `directory`. As in OpenCV, a number is a device index, unless `directory` has a
    /// file with that name.
    pub(crate) fn resolve_path(&mut self, directory: &Path) {
        let Self::Recording(path) = self else { return };
        let resolved_path = directory.join(&path);
        *self = match path.to_str().filter(|text| text.parse::<u8>().is_ok() && !resolved_path.exists()) {
            Some(device_index) => Self::Device(format!("/dev/video{device_index}").into()),
            None => Self::from(&*resolved_path.to_string_lossy()),
        };
    }
}

impl From<&str> for VideoSource {
    fn from(text: &str) -> Self {
        match StreamUrl::parse(text) {
            Some(url) => Self::Stream(url),
            None if V4L2_DEVICE_PREFIXES.iter().any(|prefix| text.starts_with(prefix)) => Self::Device(text.into()),
            None => Self::Recording(text.into()),
        }
    }
}

impl From<String> for VideoSource {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl Serialize for VideoSource {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_unredacted_string().serialize(serializer)
    }
}

impl fmt::Debug for VideoSource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            // A malformed URL is parsed as a path.
            Self::Recording(path) => write!(formatter, "Recording({:?})", redact_credentials(&path.to_string_lossy())),
            Self::Stream(url) => write!(formatter, "Stream({url})"),
            Self::Device(path) => write!(formatter, "Device({path:?})"),
        }
    }
}

impl DetectionSource {
    pub fn get_file_path(&self) -> Option<&Path> {
        match self {
            Self::File(path) => Some(path),
            Self::Stdin => None,
        }
    }
}

impl From<PathBuf> for DetectionSource {
    fn from(path: PathBuf) -> Self {
        if is_stdin_path(&path) { Self::Stdin } else { Self::File(path) }
    }
}

impl From<&str> for DetectionSource {
    fn from(text: &str) -> Self {
        PathBuf::from(text).into()
    }
}

impl Serialize for DetectionSource {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.get_file_path().unwrap_or(Path::new(STDIN_PATH)).serialize(serializer)
    }
}

pub(crate) fn is_stdin_path(path: &Path) -> bool {
    path == Path::new(STDIN_PATH)
}

//! State that a daemon persists across restarts. Each file has a `format` version. It is JSON if its extension is
//! `json`, and TOML otherwise.
//!
//! Errors do not include the path.

use std::{
    error::Error,
    fs,
    io::{self, Write},
    path::Path,
};

use atomic_write_file::AtomicWriteFile;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

#[derive(Deserialize)]
struct FormatHeader {
    format: u32,
}

#[derive(Debug, thiserror::Error)]
pub enum StateFileError {
    #[error(transparent)]
    Io(io::Error),
    /// The contents are not UTF-8, have a syntax error, or do not match the schema.
    #[error("{0}")]
    Parse(Box<dyn Error + Send + Sync>),
    #[error(
        "format {format} is {}; expected format {expected_format}",
        if format > expected_format { "from a later release" } else { "not supported" }
    )]
    UnsupportedFormat { format: u32, expected_format: u32 },
}

/// Returns `None` if the file does not exist. The version is checked first, because the schema depends on it.
pub fn read_state<T: DeserializeOwned>(path: &Path, expected_format: u32) -> Result<Option<T>, StateFileError> {
    let text = match fs::read_to_string(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(cause) if cause.kind() == io::ErrorKind::InvalidData => return Err(StateFileError::Parse(cause.into())),
        result => result.map_err(StateFileError::Io)?,
    };
    match parse_state::<FormatHeader>(path, &text)?.format {
        format if format == expected_format => parse_state(path, &text).map(Some),
        format => Err(StateFileError::UnsupportedFormat { format, expected_format }),
    }
}

/// Replaces the file atomically, so that a failure leaves its previous contents intact. Creates missing directories.
pub fn write_state(path: &Path, value: &impl Serialize) -> io::Result<()> {
    let text =
        if is_json(path) { serde_json::to_string(value)? } else { toml::to_string(value).map_err(io::Error::other)? };
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut file = AtomicWriteFile::open(path)?;
    file.write_all(text.as_bytes())?;
    file.commit()
}

fn parse_state<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T, StateFileError> {
    match is_json(path) {
        true => serde_json::from_str(text).map_err(|error| StateFileError::Parse(error.into())),
        false => toml::from_str(text).map_err(|error| StateFileError::Parse(error.message().into())),
    }
}

fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "json")
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn unsupported_format_is_reported_before_the_schema_is_parsed() {
        let directory = tempfile::tempdir().unwrap();
        for path in ["new/state.json", "new/state.toml"].map(|name| directory.path().join(name)) {
            let state = BTreeMap::from([("format".to_owned(), 2)]);
            assert_eq!(read_state::<()>(&path, 2).unwrap(), None);
            write_state(&path, &state).unwrap();
            assert_eq!(read_state(&path, 2).unwrap(), Some(state));
            assert_eq!(
                read_state::<()>(&path, 1).unwrap_err().to_string(),
                "format 2 is from a later release; expected format 1"
            );
            assert_eq!(
                read_state::<()>(&path, 3).unwrap_err().to_string(),
                "format 2 is not supported; expected format 3"
            );
        }
    }
}

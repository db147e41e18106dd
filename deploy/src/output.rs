//! Writes generated files into a directory, without replacing any of the user's files.

use std::{
    fs::Permissions,
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use crate::error::DeployError;

/// Identifies a generated file, as one of its first two lines. Released files have this text, so it must not change.
pub(crate) const GENERATED_FILE_MARKER: &str = "# Written by `crossview deploy`, which replaces it when run again.";

pub struct GeneratedFile {
    pub name: &'static str,
    pub text: String,
    mode: u32,
}

impl GeneratedFile {
    pub(crate) fn new_public(name: &'static str, text: &str) -> Self {
        Self { name, text: format!("{GENERATED_FILE_MARKER}\n{text}"), mode: 0o644 }
    }

    pub(crate) fn new_secret(name: &'static str, text: &str) -> Self {
        Self { mode: 0o600, ..Self::new_public(name, text) }
    }

    pub(crate) fn new_script(name: &'static str, text: &str) -> Self {
        Self { name, text: text.replacen('\n', &format!("\n{GENERATED_FILE_MARKER}\n"), 1), mode: 0o755 }
    }

    fn write_into(&self, directory: &Path) -> io::Result<()> {
        let path = directory.join(self.name);
        let parent = path.parent().unwrap_or(directory);
        fs_err::create_dir_all(parent)?;
        // The containers' user must be able to read a mounted subdirectory, whatever the umask.
        if parent != directory {
            fs_err::set_permissions(parent, Permissions::from_mode(0o755))?;
        }
        let mut file = tempfile::NamedTempFile::new_in(directory)?;
        file.write_all(self.text.as_bytes())?;
        fs_err::set_permissions(&file, Permissions::from_mode(self.mode))?;
        fs_err::rename(&file, &path)
    }
}

/// Writes nothing if any of `files` would replace a file that lacks the marker.
pub fn write_files(files: &[GeneratedFile], directory: &Path) -> Result<(), DeployError> {
    let is_generated = |path: &Path| {
        fs_err::read_to_string(path).is_ok_and(|text| text.lines().take(2).any(|line| line == GENERATED_FILE_MARKER))
    };
    if let Some(path) =
        files.iter().map(|file| directory.join(file.name)).find(|path| path.exists() && !is_generated(path))
    {
        return Err(DeployError::UnmanagedFile(path));
    }
    Ok(files.iter().try_for_each(|file| file.write_into(directory))?)
}

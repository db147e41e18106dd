//! Reads stream passwords, and redacts them from messages.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

/// The environment variable with the password for any stream that has no password of its own.
pub const PASSWORD_ENV_VAR: &str = "CROSSVIEW_STREAM_PASSWORD";
/// Replaced by the password in a URL's path or query, for cameras that expect it there.
pub(crate) const PASSWORD_PLACEHOLDER: &str = "{password}";
/// The parameter names under which such cameras expect it.
const PASSWORD_PARAMETERS: [&str; 4] = ["password=", "passwd=", "pass=", "pwd="];

/// A camera's `password_file` cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("password_file {}: {cause}", path.display())]
pub struct PasswordFileError {
    pub path: PathBuf,
    pub cause: io::Error,
}

/// Reads a file without its byte order mark and trailing line breaks. Errors do not include `path`.
pub fn read_secret(path: &Path) -> io::Result<String> {
    Ok(fs::read_to_string(path)?.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned())
}

/// Redacts the password from each line of `message` that quotes a URL, as an error does if the URL is malformed or
/// under the wrong key.
///
/// A colon followed by a space is taken to separate parts of the message, and any other colon to belong to the URL.
pub fn redact_credentials(message: &str) -> String {
    message.lines().map(redact_line).collect::<Vec<_>>().join("\n")
}

fn redact_line(line: &str) -> String {
    let find_url_colon = |prefix: &str| {
        prefix.match_indices(':').map(|(index, _)| index).find(|index| !line[index + 1..].starts_with(' '))
    };
    let mut redacted = if let Some((prefix, host)) = line.rsplit_once('@')
        && let Some(colon_index) = find_url_colon(prefix)
    {
        format!("{}:…@{host}", &line[..colon_index])
    } else {
        line.to_owned()
    };
    if let Some(start) = find_password_parameter(&redacted) {
        let end = redacted[start..].find(": ").map_or(redacted.len(), |length| start + length);
        redacted.replace_range(start..end, "…");
    }
    redacted
}

/// The byte index of the first value of a password parameter in `text` that is neither empty nor the placeholder.
pub(crate) fn find_password_parameter(text: &str) -> Option<usize> {
    let text = text.to_ascii_lowercase();
    let is_literal =
        |value: &str| !(value.is_empty() || value.starts_with('&') || value.starts_with(PASSWORD_PLACEHOLDER));
    PASSWORD_PARAMETERS
        .iter()
        .flat_map(|parameter| text.match_indices(parameter))
        .map(|(index, parameter)| index + parameter.len())
        .filter(|&start| is_literal(&text[start..]))
        .min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn password_in_malformed_url_is_redacted_and_context_is_kept() {
        for source in ["rtsp:/me:SECRET@cam/0", "me:a: SECRET@cam/0", "http:/cam?pwd=SECRET&a=1"] {
            let redacted = redact_credentials(&format!("camera \"door\": {source}: No such file"));
            assert!(redacted.starts_with("camera \"door\": "), "{redacted}");
            assert!(redacted.ends_with(": No such file"), "{redacted}");
            assert!(!redacted.contains("SECRET"), "{redacted}");
        }
    }
}

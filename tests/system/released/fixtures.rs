//! Copying the release's files, running the binary on the copies, and comparing documents.

use std::{
    fs::{self, File, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Daemon, build_crossview_command, run_expecting_success};

const FIXTURE_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/92887e7");
/// The directory that absolute paths in the fixtures start with.
pub const FIXTURE_PATH_PREFIX: &str = "/srv/plaza";
/// site.toml, and the files that it refers to.
pub const SITE_FIXTURES: [&str; 4] = ["site.toml", "projection.txt", "plan.png", "scene"];
pub const ASSIGNMENT_PATH: &str = "state/cam1.assignment.toml";

pub fn get_fixture_path(relative_path: impl AsRef<Path>) -> PathBuf {
    Path::new(FIXTURE_DIRECTORY).join(relative_path)
}

/// Returns the paths, relative to `FIXTURE_DIRECTORY`, of the file `relative_path` or of all files below it.
pub fn list_fixture_files(relative_path: impl AsRef<Path>) -> Vec<PathBuf> {
    let relative_path = relative_path.as_ref();
    if get_fixture_path(relative_path).is_file() {
        return vec![relative_path.to_owned()];
    }
    let entries = fs::read_dir(get_fixture_path(relative_path)).unwrap();
    entries.flat_map(|entry| list_fixture_files(relative_path.join(entry.unwrap().file_name()))).collect()
}

/// Copies files and directories to a temporary directory. Each copy is dated at the Unix epoch, for `is_modified`.
pub fn copy_fixtures(relative_paths: &[&str]) -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    for relative_path in relative_paths.iter().flat_map(list_fixture_files) {
        let path = directory.path().join(&relative_path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::copy(get_fixture_path(&relative_path), &path).unwrap();
        File::open(&path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        if relative_path.starts_with("keys") {
            fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
        }
    }
    directory
}

pub fn is_modified(path: &Path) -> bool {
    path.metadata().unwrap().modified().unwrap() != SystemTime::UNIX_EPOCH
}

pub fn run_in_directory(directory: &TempDir, arguments: &str) -> String {
    run_expecting_success(build_crossview_command(&[]).args(arguments.split(' ')).current_dir(directory))
}

pub fn start_in_directory(directory: &TempDir, arguments: &str) -> Daemon {
    Daemon::start(build_crossview_command(&[]).args(arguments.split(' ')).current_dir(directory))
}

/// Parses a JSON or TOML file, according to its extension.
pub fn read_document(path: &Path) -> Value {
    let text = fs::read_to_string(path).unwrap();
    if path.extension().unwrap() == "json" {
        serde_json::from_str(&text).unwrap()
    } else {
        toml::from_str(&text).unwrap()
    }
}

/// Asserts that `actual` has every key and value of `expected`. It may have more keys, and a floating-point value may
/// differ by `tolerance`. `key_path` is for the failure message.
#[track_caller]
pub fn assert_superset(actual: &Value, expected: &Value, tolerance: f64, key_path: &str) {
    match (actual, expected) {
        (Value::Object(_), Value::Object(fields)) => {
            for (key, expected) in fields {
                assert_superset(&actual[key], expected, tolerance, &format!("{key_path}.{key}"));
            }
        }
        (Value::Array(actual), Value::Array(expected)) if actual.len() == expected.len() => {
            for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
                assert_superset(actual, expected, tolerance, &format!("{key_path}[{index}]"));
            }
        }
        (Value::Number(actual), Value::Number(expected)) if expected.is_f64() => {
            let difference = (actual.as_f64().unwrap() - expected.as_f64().unwrap()).abs();
            assert!(difference <= tolerance, "{key_path} is {actual}, expected {expected}");
        }
        _ => assert_eq!(actual, expected, "{key_path}"),
    }
}

pub fn remove_key_from_each(objects: &mut Value, key: &str) {
    objects.as_array_mut().unwrap().iter_mut().for_each(|object| _ = object.as_object_mut().unwrap().remove(key));
}

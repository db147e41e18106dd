//! Creates a site file from a list of sources.

use std::{
    collections::HashSet,
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
};

use crossview_site::{SiteError, VideoSource, file::CameraEntry};
use fs_err::{OpenOptions, os::unix::fs::OpenOptionsExt, path::absolute};
use toml_edit::Value;

const FILE_HEADER: &str = "\
# A Crossview site. Lengths are in metres, and paths are relative to this file.
# Create each [camera.calibration] with `crossview calibrate`, then validate the site with `crossview check`.
";
const FILE_FOOTER: &str = r#"
# A floor plan image for selecting control points, and the floor coordinates of two of its corners.
# [floor_plan]
# image = "plan.png"
# top_left = [0, 10]
# bottom_right = [15, 0]
"#;
const DETECTIONS_FILE_EXTENSIONS: [&str; 3] = ["txt", "csv", "tsv"];

#[derive(Debug, thiserror::Error)]
pub enum InitError {
    #[error(transparent)]
    Site(#[from] SiteError),
    #[error("camera {camera:?}: two sources have this name")]
    DuplicateName { camera: String },
    #[error("{} already exists; choose another --out", .0.display())]
    OutputExists(PathBuf),
    #[error("{}: No such file or directory", .0.display())]
    NotFound(PathBuf),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Creates the site file, which must not exist, and returns the camera names.
///
/// Each of `source_arguments` is `SOURCE` or `NAME=SOURCE`. If any may contain a secret, only the file's owner can
/// read the file.
pub fn create_site_file(
    site_path: &Path,
    source_arguments: &[String],
    fps: Option<f64>,
) -> Result<Vec<String>, InitError> {
    let site_directory = absolute(site_path)?.with_file_name("");
    let mut text = FILE_HEADER.to_owned();
    let mut camera_names = Vec::new();
    let mut lowercase_names = HashSet::new();
    let mut may_contain_secret = false;
    for (argument, camera_number) in source_arguments.iter().zip(1..) {
        let (name, source) = parse_source_argument(argument);
        let name = name.map_or_else(|| generate_camera_name(&source, camera_number, &lowercase_names), str::to_owned);
        may_contain_secret |= matches!(&source, VideoSource::Stream(url) if url.may_contain_secret());
        let entry = CameraEntry { name, fps, ..CameraEntry::default() };
        entry.validate_entry()?;
        if !lowercase_names.insert(entry.name.to_lowercase()) {
            return Err(InitError::DuplicateName { camera: entry.name });
        }
        text += &format_camera_table(&entry, &source, &site_directory, camera_number)?;
        camera_names.push(entry.name);
    }
    text += FILE_FOOTER;

    let mode = if may_contain_secret { 0o600 } else { 0o666 };
    match OpenOptions::new().write(true).create_new(true).mode(mode).open(site_path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Err(InitError::OutputExists(site_path.to_owned())),
        file => Ok(file?.write_all(text.as_bytes()).map(|()| camera_names)?),
    }
}

/// Parses `SOURCE` or `NAME=SOURCE`. An `=` in a URL or in an existing path is not a separator.
fn parse_source_argument(argument: &str) -> (Option<&str>, VideoSource) {
    match argument.split_once('=') {
        Some((name, source)) if !name.contains('/') && !Path::new(argument).exists() => (Some(name), source.into()),
        _ => (None, argument.into()),
    }
}

/// Returns the file stem of `source` if it is a valid, unused name. Otherwise returns the first unused `camN` with
/// N ≥ `camera_number`.
fn generate_camera_name(source: &VideoSource, camera_number: usize, used_lowercase_names: &HashSet<String>) -> String {
    let file_stem = match source {
        VideoSource::Recording(path) | VideoSource::Device(path) => path.file_stem(),
        VideoSource::Stream(_) => None,
    };
    let file_stem = file_stem.map(|stem| stem.to_string_lossy().into_owned());
    let numbered_names = (camera_number..).map(|number| format!("cam{number}"));
    let is_available = |name: &String| {
        !used_lowercase_names.contains(&name.to_lowercase())
            && CameraEntry { name: name.clone(), ..CameraEntry::default() }.validate_entry().is_ok()
    };
    file_stem.into_iter().chain(numbered_names).find(is_available).unwrap_or_default()
}

/// Fails if `source` is a path that does not exist. A path inside `site_directory` is written as a relative path.
fn format_camera_table(
    entry: &CameraEntry,
    source: &VideoSource,
    site_directory: &Path,
    camera_number: usize,
) -> Result<String, InitError> {
    // A path in /dev may exist only on the node's machine.
    let local_path = match source {
        VideoSource::Recording(path) if !path.starts_with("/dev") => Some(path),
        _ => None,
    };
    let location = match local_path {
        Some(path) => {
            fs_err::exists(path)?.ok_or_else(|| InitError::NotFound(path.clone()))?;
            let absolute_path = absolute(path)?;
            absolute_path.strip_prefix(site_directory).unwrap_or(&absolute_path).to_string_lossy().into_owned()
        }
        None => source.to_unredacted_string(),
    };
    let is_detections_file = local_path.and_then(|path| path.extension()).is_some_and(|extension| {
        DETECTIONS_FILE_EXTENSIONS.iter().any(|candidate| extension.eq_ignore_ascii_case(candidate))
    });
    let mut table = format!("\n[[camera]]\nname = {}\n", Value::from(&entry.name));
    table += &match (entry.fps, local_path) {
        (Some(fps), _) => format!("fps = {fps}\n"),
        (None, None) => String::new(),
        (None, Some(path)) if is_detections_file || path.is_dir() => {
            "# fps = 25  # Required: the frame rate of the recording\n".to_owned()
        }
        (None, Some(_)) => "# fps = 25  # Optional: overrides the frame rate in the file's metadata\n".to_owned(),
    };
    table += &format!(
        "# address = \"host{camera_number}:7400\"  # The node's listen address, if the nodes run on separate machines\n"
    );
    if is_detections_file {
        table +=
            "# calibration.image_size = [1920, 1080]  # Required: the size of the images that the boxes refer to\n";
    }
    // This key comes last, so that `calibrate` appends the calibration below the commented-out keys.
    let key = if is_detections_file { "detections" } else { "source" };
    Ok(table + &format!("{key} = {}\n", Value::from(location)))
}

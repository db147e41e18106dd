//! Parsing of the site file.

use std::{assert_matches, fs, path::Path};

use crossview_site::{
    DetectionSource, StreamUrl, VideoSource,
    file::{CameraEntry, SiteFile},
};

use crate::support::assert_error_contains;

#[test]
fn syntax_error_has_a_line_number_and_omits_the_password() {
    let parse_text = |text| SiteFile::parse(text, Path::new("site"));
    assert_error_contains(parse_text("[[camera]]\nname = 'a'\nsorce = 'a.mp4'"), "line 3: unknown field `sorce`");
    assert_error_contains(parse_text("name\u{a0}= 'a'"), "no-break space");
    let message = parse_text("[[camera]]\nname = 'a'\nsource = rtsp://me:secret@porch").unwrap_err().to_string();
    assert!(message.starts_with("line 3") && !message.contains("secret"), "{message}");
}

/// Parses a camera that has `value` under `key`, in a site file in `directory`.
fn parse_entry(key: &str, value: &str, directory: impl AsRef<Path>) -> CameraEntry {
    SiteFile::parse(&format!("[[camera]]\nname = 'a'\n{key} = '{value}'"), directory.as_ref())
        .unwrap()
        .cameras
        .remove(0)
}

#[test]
fn only_relative_paths_are_resolved_against_the_site_directory() {
    for (source, expected) in [
        ("a.mp4", VideoSource::Recording("site/a.mp4".into())),
        ("/dev/shm/a.mp4", VideoSource::Recording("/dev/shm/a.mp4".into())),
        ("/dev/video0", VideoSource::Device("/dev/video0".into())),
        ("/dev/v4l/by-id/a", VideoSource::Device("/dev/v4l/by-id/a".into())),
        ("0", VideoSource::Device("/dev/video0".into())),
        ("rtsp://a/b", VideoSource::Stream(StreamUrl::parse("rtsp://a/b").unwrap())),
    ] {
        assert_eq!(parse_entry("source", source, "site").source, Some(expected));
    }
    for (detections, expected) in [("a.txt", DetectionSource::File("site/a.txt".into())), ("-", DetectionSource::Stdin)]
    {
        assert_eq!(parse_entry("detections", detections, "site").detections, Some(expected));
    }
}

#[test]
fn numeric_source_is_a_recording_if_the_path_exists() {
    let directory = tempfile::tempdir().unwrap();
    fs::create_dir(directory.path().join("0")).unwrap();
    assert_matches!(parse_entry("source", "0", &directory).source, Some(VideoSource::Recording(_)));
}

#[test]
fn sources_serialise_as_they_were_written() {
    for (key, value) in [
        ("source", "a.mp4"),
        ("source", "/dev/video0"),
        ("source", "RTSP://me:1@#%@cam/0"),
        ("detections", "a.txt"),
        ("detections", "-"),
    ] {
        let text = toml::to_string(&parse_entry(key, value, "")).unwrap();
        assert_eq!(text, format!("name = \"a\"\n{key} = \"{value}\"\n"));
    }
}

#[test]
fn debug_output_omits_the_password_of_a_valid_or_malformed_url() {
    for source in ["rtsp://me:SECRET@cam/0", "http://cam/?token=SECRET", "rtsp:/me:SECRET@cam/0"] {
        let text = format!("{:?}", parse_entry("source", source, "site"));
        assert!(text.contains("cam") && !text.contains("SECRET"), "{text}");
    }
}

//! `crossview init`.

use std::os::unix::fs::PermissionsExt;

use crossview_site::file::SiteFile;

use crate::support::{
    build_crossview_command, get_plaza_video_directory, run_expecting_failure, run_expecting_success,
};

#[test]
fn generated_site_file_lacks_only_calibration() {
    let directory = tempfile::tempdir().unwrap();
    let get_video_path = |file_name| get_plaza_video_directory().join(file_name).display().to_string();
    let named_source = format!("\"porch\"={}", get_video_path("cam2.mp4"));
    let mut init_command = build_crossview_command(&["init", &get_video_path("cam1.mp4"), &named_source]);
    init_command.current_dir(&directory);
    assert!(run_expecting_success(&mut init_command).contains("crossview calibrate site.toml --camera \"cam1\""));
    let site_path = directory.path().join("site.toml");
    assert_eq!(SiteFile::read(&site_path).unwrap().cameras[1].name, "\"porch\"");
    let errors = run_expecting_failure(build_crossview_command(&["check"]).arg(&site_path));
    assert!(errors.matches("`crossview calibrate`").count() == 2 && errors.contains("has 2 errors"), "{errors}");

    let message = run_expecting_failure(&mut init_command);
    assert!(message.contains("already exists"), "{message}");
    let mut command = build_crossview_command(&["init", "absent.mp4", "--out", "other.toml"]);
    assert!(run_expecting_failure(command.current_dir(&directory)).contains("absent.mp4"));
}

#[test]
fn site_file_is_owner_only_if_and_only_if_it_contains_a_password() {
    let directory = tempfile::tempdir().unwrap();
    let init_and_get_permissions = |file_name: &str, source: &str| {
        run_expecting_success(build_crossview_command(&["init", source, "--out", file_name]).current_dir(&directory));
        directory.path().join(file_name).metadata().unwrap().permissions()
    };
    let default_permissions = init_and_get_permissions("plain.toml", "rtsp://127.0.0.1/0");
    assert_eq!(init_and_get_permissions("user.toml", "rtsp://me@127.0.0.1/live?channel=1"), default_permissions);
    assert_eq!(init_and_get_permissions("secret.toml", "rtsp://127.0.0.1/user=me_password=x").mode() & 0o077, 0);
}

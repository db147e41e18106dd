//! Runs the `crossview` binary.

use std::process::Command;

/// The command inherits no `CROSSVIEW_*` or logging variable from the environment of the tests.
pub fn build_crossview_command(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_crossview"));
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("CROSSVIEW_")) {
        command.env_remove(name);
    }
    command.args(arguments).env_remove("RUST_LOG").env_remove("RUST_BACKTRACE");
    command
}

/// Asserts that `command` exits with status 0, and returns its standard output.
#[track_caller]
pub fn run_expecting_success(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Asserts that `command` exits with status 1 or 2, which excludes a panic, and returns its standard error.
#[track_caller]
pub fn run_expecting_failure(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(matches!(output.status.code(), Some(1 | 2)), "{command:?}: {}\n{stderr}", output.status);
    stderr
}

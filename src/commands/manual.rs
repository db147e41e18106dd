//! `crossview completions` and `crossview manual`

use std::{fs, path::Path};

use anyhow::Context;
use clap::Command;
use clap_complete::Shell;

use super::stdout::print_text;

pub fn print_completions(mut command: Command, shell: Shell) -> anyhow::Result<()> {
    // `generate` panics if a write fails.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "crossview", &mut script);
    print_text(String::from_utf8(script)?)
}

pub fn write_man_pages(command: Command, directory: &Path) -> anyhow::Result<()> {
    fs::create_dir_all(directory)
        .and_then(|()| clap_mangen::generate_to(command, directory))
        .with_context(|| format!("cannot write the man pages to {}", directory.display()))
}

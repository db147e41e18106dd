//! `crossview check`

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::{Context, ensure};
use crossview_site::{SettingOverrides, redact_credentials};
use crossview_tools::check::SiteCheckReport;

use super::stdout::{print_line, print_text};

#[derive(clap::Args)]
pub struct Arguments {
    /// The site file
    #[arg(value_name = "SITE.toml")]
    site: PathBuf,
    /// Write a map of the cameras' coverage and neighbour links, as PNG or JPEG
    #[arg(long = "picture", value_name = "FILE.png")]
    coverage_map_path: Option<PathBuf>,
    /// Do not open the sources, for example on a machine that cannot reach the cameras
    #[arg(long)]
    no_sources: bool,
}

pub fn run_check(
    Arguments { site, coverage_map_path, no_sources }: Arguments,
    overrides: &SettingOverrides,
) -> anyhow::Result<()> {
    let mut report = super::run_until_signal(async |cancellation| {
        let check = SiteCheckReport::from_site_file(&site, overrides, !no_sources);
        Ok(cancellation.run_until_cancelled(check).await.context("cancelled")??)
    })?;
    print_text(&report)?;
    if let Some(path) = coverage_map_path {
        report.write_coverage_map(&path);
    }
    for error in &report.errors {
        _ = writeln!(io::stderr(), "error: {}", redact_credentials(&error.to_string()));
    }
    let error_count = report.errors.len();
    ensure!(error_count == 0, "{} has {error_count} error{}", site.display(), if error_count == 1 { "" } else { "s" });
    print_line!("{} has no errors", site.display())
}

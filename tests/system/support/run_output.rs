//! Produces, reads and scores the output files of a run.

use std::{collections::HashMap, path::Path};

use crossview_eval::score::TrackingMetrics;
use tempfile::TempDir;

use super::binary::{build_crossview_command, run_expecting_success};

/// Runs `crossview run` on the recordings of a site, and returns its output directory.
pub fn replay_site(site_path: &Path) -> TempDir {
    let output_directory = tempfile::tempdir().unwrap();
    run_expecting_success(build_crossview_command(&["run"]).arg(site_path).arg("--out").arg(output_directory.path()));
    output_directory
}

/// Returns each row of a CSV file as a map from column name to value.
#[track_caller]
pub fn read_csv_rows(path: &Path) -> Vec<HashMap<String, String>> {
    let mut reader = csv::Reader::from_path(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    reader.deserialize().map(Result::unwrap).collect()
}

/// Scores ground.csv in `output_directory` against truth/ in `scene_directory`.
pub fn score_run(scene_directory: &Path, output_directory: &Path) -> TrackingMetrics {
    TrackingMetrics::evaluate_run(scene_directory, output_directory).unwrap()
}

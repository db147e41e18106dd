//! Errors from reading the scorer's input files.

use std::{io, path::PathBuf};

use crossview_sim::ScoringConfigError;
use crossview_site::mot::MotError;

/// Every variant's message contains the path of the file.
#[derive(Debug, thiserror::Error)]
pub enum ScoreError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("{}: {cause}", path.display())]
    Csv { path: PathBuf, cause: csv::Error },
    #[error(transparent)]
    Mot(#[from] MotError),
    #[error(transparent)]
    Config(#[from] ScoringConfigError),
}

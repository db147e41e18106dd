//! Conflicts with existing files in an output directory, which both a node and `crossview run` detect.

use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum OutputFileError {
    #[error("{} exists from an earlier run; choose another --out, or add --overwrite", .0.display())]
    AlreadyExists(PathBuf),
    #[error("{} exists and is not a Crossview output file; choose another --out", .0.display())]
    Unrecognised(PathBuf),
}

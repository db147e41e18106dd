//! The output files of a node: the track CSV and, optionally, the annotated video.

mod existing_file;
mod files;
mod track_csv;
mod video;

pub use files::OutputFiles;

//! Ground-plane positions by frame, from the ground truth or from a run.

use std::{collections::BTreeMap, path::Path};

use crossview_geometry::GroundPoint;
use fs_err::File;
use serde::Deserialize;

use super::error::ScoreError;

/// A person id or a track id, and its position.
pub type LabelledPosition = (u64, GroundPoint);

/// The rows of a `ground.csv`, keyed by frame number.
#[derive(Clone, Debug, Default)]
pub struct GroundTrackTable(pub BTreeMap<u64, Vec<LabelledPosition>>);

/// The field names are the CSV column names.
#[derive(Deserialize)]
struct CsvRow {
    frame: u64,
    id: u64,
    x: f64,
    y: f64,
}

impl GroundTrackTable {
    pub fn read_csv(path: &Path) -> Result<Self, ScoreError> {
        let mut table = Self::default();
        for row in csv::Reader::from_reader(File::open(path)?).deserialize() {
            let CsvRow { frame, id, x, y } = row.map_err(|cause| ScoreError::Csv { path: path.to_owned(), cause })?;
            table.0.entry(frame).or_default().push((id, [x, y].into()));
        }
        Ok(table)
    }

    pub fn get_frame(&self, frame_number: u64) -> &[LabelledPosition] {
        self.0.get(&frame_number).map_or_default(Vec::as_slice)
    }

    /// Returns 0 if the table is empty.
    pub fn get_last_frame_number(&self) -> u64 {
        self.0.last_key_value().map_or(0, |(&frame_number, _)| frame_number)
    }
}

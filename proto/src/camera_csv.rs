//! The format of `<camera>.csv`, in which a node records one row per track and frame.

use std::{
    fmt,
    io::{self, Read},
    path::{Path, PathBuf},
};

use crossview_types::UpdateSource;
use serde::Deserialize;

/// The first line. It also distinguishes these files from a user's own CSV files.
pub const HEADER: &str = "frame,id,left,top,width,height,time,x,y,sight,vx,vy,sigma\n";

/// `Display` formats the row without its line break, and does not allocate.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub struct CameraCsvRow {
    #[serde(rename = "frame")]
    pub frame_number: u64,
    pub id: u64,
    /// The box, in source pixels.
    pub left: f64,
    pub top: f64,
    pub width: f64,
    pub height: f64,
    /// The capture time: Unix time if live, or the time since the start of a replay.
    #[serde(rename = "time")]
    pub time_s: f64,
    /// The ground position, in metres.
    pub x: f64,
    pub y: f64,
    #[serde(rename = "sight")]
    pub update_source: UpdateSource,
    /// The velocity, in metres per second.
    pub vx: f64,
    pub vy: f64,
    /// The standard deviation of the position.
    #[serde(rename = "sigma")]
    pub sigma_m: f64,
}

pub type CameraCsvRows<R> = csv::DeserializeRecordsIntoIter<R, CameraCsvRow>;

impl fmt::Display for CameraCsvRow {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { frame_number, id, left, top, width, height, time_s, x, y, update_source, vx, vy, sigma_m } = self;
        write!(
            formatter,
            "{frame_number},{id},{left:.1},{top:.1},{width:.1},{height:.1},{time_s:.6},{x:.3},{y:.3},{update_source},\
             {vx:.3},{vy:.3},{sigma_m:.3}"
        )
    }
}

pub fn get_path(directory: &Path, camera_name: &str) -> PathBuf {
    directory.join(format!("{camera_name}.csv"))
}

/// Lazily parses the rows of `reader`, which must start with the header.
pub fn parse_rows<R: Read>(reader: R) -> CameraCsvRows<R> {
    csv::Reader::from_reader(reader).into_deserialize()
}

/// Returns whether `reader` starts with [`HEADER`], or contains only a possibly empty prefix of it.
pub fn starts_with_header(reader: impl Read) -> io::Result<bool> {
    let mut prefix = Vec::new();
    reader.take(HEADER.len() as u64).read_to_end(&mut prefix)?;
    Ok(HEADER.as_bytes().starts_with(&prefix))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every value is distinct, and exact at its column's precision.
    const ROW: CameraCsvRow = CameraCsvRow {
        frame_number: 12,
        id: 30_002,
        left: -4.5,
        top: 20.0,
        width: 31.5,
        height: 80.1,
        time_s: 1_700_000_000.000_001,
        x: 1.001,
        y: -2.5,
        update_source: UpdateSource::SeenByNeighbour,
        vx: 0.25,
        vy: -0.75,
        sigma_m: 0.125,
    };

    #[test]
    fn row_is_formatted_with_fixed_precision() {
        let expected = "12,30002,-4.5,20.0,31.5,80.1,1700000000.000001,1.001,-2.500,neighbour,0.250,-0.750,0.125";
        assert_eq!(ROW.to_string(), expected);
    }

    #[test]
    fn rows_round_trip_with_every_update_source() {
        let rows = [UpdateSource::Seen, UpdateSource::SeenByNeighbour, UpdateSource::Predicted]
            .map(|update_source| CameraCsvRow { update_source, ..ROW });
        let text = HEADER.to_owned() + &rows.map(|row| format!("{row}\n")).concat();
        assert_eq!(parse_rows(text.as_bytes()).collect::<Result<Vec<_>, _>>().unwrap(), rows);
    }

    #[test]
    fn complete_or_truncated_header_is_recognised_and_other_text_is_not() {
        let texts = [&format!("{HEADER}{ROW}"), "frame,id,le", "", "frame,id,x,y\n"];
        assert_eq!(texts.map(|text| starts_with_header(text.as_bytes()).unwrap()), [true, true, true, false]);
    }
}

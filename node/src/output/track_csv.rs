//! Writes `<camera>.csv`, and recovers from write errors and partial lines.

use std::{
    fmt::Write as _,
    io::{self, Write as _},
    path::Path,
};

use crossview_geometry::{GroundPoint, PixelBox};
use crossview_proto::{
    camera_csv::{self, CameraCsvRow, HEADER},
    output_file::OutputFileError,
};
use crossview_tracker::TrackEstimate;
use fs_err::{File, os::unix::fs::FileExt};

use super::existing_file::ExistingFilePolicy;
use crate::{error::NodeError, tracked_frame::TrackedFrame};

/// How much of the end of a file is searched for a newline. No row is nearly this long.
const TAIL_BYTES: u64 = 4096;

/// Writes each frame completely or not at all.
#[derive(Debug)]
pub struct TrackCsvWriter {
    file: File,
    /// The length of the file after the last complete frame.
    file_length: u64,
    buffer: String,
    has_last_write_failed: bool,
    pub unrecorded_frame_count: u64,
}

impl TrackCsvWriter {
    pub fn open(directory: &Path, camera_name: &str, policy: ExistingFilePolicy) -> Result<Self, NodeError> {
        let path = camera_csv::get_path(directory, camera_name);
        fs_err::create_dir_all(directory)?;
        let file = File::options().read(true).append(true).create(true).open(&path)?;
        let file_length = match file.metadata()?.len() {
            0 => 0,
            _ if !camera_csv::starts_with_header(&file).unwrap_or(false) => {
                return Err(OutputFileError::Unrecognised(path).into());
            }
            length if length <= HEADER.len() as u64 => 0,
            length => match policy {
                ExistingFilePolicy::Reject => return Err(OutputFileError::AlreadyExists(path).into()),
                ExistingFilePolicy::Overwrite => 0,
                ExistingFilePolicy::Append => find_last_line_end(&file, length)?,
            },
        };
        file.set_len(file_length)?;
        let mut writer =
            Self { file, file_length, buffer: String::new(), has_last_write_failed: false, unrecorded_frame_count: 0 };
        // An empty frame writes only the header, if that is missing.
        writer.write_frame(&TrackedFrame::default());
        Ok(writer)
    }

    /// A write error is logged and counted, so that tracking can continue.
    pub fn write_frame(&mut self, TrackedFrame { frame_number, time_s, estimates }: &TrackedFrame) {
        self.buffer.replace_range(.., if self.file_length == 0 { HEADER } else { "" });
        for estimate in estimates {
            let row = build_row(*frame_number, *time_s, estimate);
            writeln!(self.buffer, "{row}").expect("writing to a String cannot fail");
        }
        if !self.buffer.is_empty() {
            self.flush_buffer();
        }
    }

    fn flush_buffer(&mut self) {
        let result = self.file.write_all(self.buffer.as_bytes());
        match (&result, self.has_last_write_failed) {
            (Err(error), false) => tracing::error!("{error}; tracking continues without recording"),
            (Ok(()), true) => tracing::info!("{} is writable again", self.file.path().display()),
            _ => {}
        }
        self.has_last_write_failed = result.is_err();
        if self.has_last_write_failed {
            self.unrecorded_frame_count += 1;
            self.file.set_len(self.file_length).ok();
        }
        // The length is queried and not accumulated, because log rotation may have truncated the file.
        self.file_length = self.file.metadata().map_or(self.file_length, |metadata| metadata.len());
    }
}

fn build_row(frame_number: u64, time_s: f64, estimate: &TrackEstimate) -> CameraCsvRow {
    let &TrackEstimate { id, bounds, position, velocity_mps: [vx, vy], sigma_m, update_source } = estimate;
    let (PixelBox { left, top, width, height }, GroundPoint { x, y }) = (bounds, position);
    CameraCsvRow { frame_number, id: id.0, left, top, width, height, time_s, x, y, update_source, vx, vy, sigma_m }
}

/// Returns the offset after the last newline. A power failure can leave a partial line beyond it.
fn find_last_line_end(file: &File, file_length: u64) -> io::Result<u64> {
    let tail_offset = file_length.saturating_sub(TAIL_BYTES);
    let mut tail = vec![0; (file_length - tail_offset) as usize];
    file.read_exact_at(&mut tail, tail_offset)?;
    Ok(tail_offset + tail.iter().rposition(|&byte| byte == b'\n').map_or(0, |index| index as u64 + 1))
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;

    #[test]
    fn existing_file_is_rejected_or_appended_to_without_its_partial_line() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("door.csv");
        fs_err::write(&path, format!("{HEADER}1,complete\n2,par")).unwrap();
        assert_matches!(
            TrackCsvWriter::open(directory.path(), "door", ExistingFilePolicy::Reject),
            Err(NodeError::OutputFile(OutputFileError::AlreadyExists(_)))
        );
        TrackCsvWriter::open(directory.path(), "door", ExistingFilePolicy::Append).unwrap();
        assert_eq!(fs_err::read_to_string(&path).unwrap(), format!("{HEADER}1,complete\n"));
    }

    #[test]
    fn detection_file_with_the_output_name_is_not_overwritten() {
        let directory = tempfile::tempdir().unwrap();
        fs_err::write(directory.path().join("door.csv"), "1,-1,5,5,20,50,0.9\n").unwrap();
        assert_matches!(
            TrackCsvWriter::open(directory.path(), "door", ExistingFilePolicy::Overwrite),
            Err(NodeError::OutputFile(OutputFileError::Unrecognised(_)))
        );
    }
}

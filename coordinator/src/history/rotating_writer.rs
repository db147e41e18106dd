//! A CSV writer that rotates its files and deletes the oldest to stay within a size limit.
//!
//! It uses `std::fs`, not `fs_err`: each retry has a new file name, and an error that included it would be logged on
//! every tick instead of once.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
};

use jiff::{Timestamp, civil::DateTime};

/// Each file holds `max_bytes` divided by this, which is how much history one deletion removes.
const TARGET_FILE_COUNT: u64 = 10;
const TIMESTAMP_FORMAT: &str = "%Y%m%dT%H%M%S%.6fZ";

/// Writes the files `PREFIX-TIMESTAMP.csv` in `directory`.
pub struct RotatingCsvWriter {
    directory: PathBuf,
    prefix: &'static str,
    header: String,
    /// The limit on the total size of the files with this prefix.
    max_bytes: u64,
    file: File,
    path: PathBuf,
    written_bytes: u64,
    /// The size that `file` may reach. Older files have been deleted to allow for it.
    reserved_bytes: u64,
}

impl RotatingCsvWriter {
    /// Starts a new file with `header`.
    pub fn open(directory: PathBuf, prefix: &'static str, header: String, max_bytes: u64) -> io::Result<Self> {
        fs::create_dir_all(&directory)?;
        let path = directory.join(format!("{prefix}-{}.csv", Timestamp::now().strftime(TIMESTAMP_FORMAT)));
        let file = File::options().append(true).create_new(true).open(&path)?;
        let mut writer = Self {
            directory,
            prefix,
            header: header.clone(),
            max_bytes,
            file,
            path,
            written_bytes: 0,
            reserved_bytes: 0,
        };
        writer.reserve_space(max_bytes / TARGET_FILE_COUNT)?;
        writer.write_or_roll_back(header.as_bytes()).inspect_err(|_| _ = fs::remove_file(&writer.path))?;
        Ok(writer)
    }

    /// Appends `rows` to one file, and rotates first if they do not fit in the current one.
    pub fn append_rows(&mut self, rows: &[u8]) -> io::Result<()> {
        let required_bytes = (self.header.len() + rows.len()) as u64;
        if required_bytes > self.max_bytes {
            let message =
                format!("one tick exceeds the limit of {} bytes for the {} files", self.max_bytes, self.prefix);
            return Err(io::Error::other(message));
        }
        if !rows.is_empty() && self.written_bytes + rows.len() as u64 > self.reserved_bytes {
            *self = Self::open(self.directory.clone(), self.prefix, self.header.clone(), self.max_bytes)?;
            self.reserve_space(required_bytes)?;
        }
        self.write_or_roll_back(rows)
    }

    /// Truncates the file after a failed write, so that a full disk leaves no partial row.
    fn write_or_roll_back(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all(bytes).inspect_err(|_| _ = self.file.set_len(self.written_bytes))?;
        self.written_bytes += bytes.len() as u64;
        Ok(())
    }

    /// Deletes the oldest files that match this writer's name pattern until the current one can reach `required_bytes`.
    fn reserve_space(&mut self, required_bytes: u64) -> io::Result<()> {
        self.reserved_bytes = self.reserved_bytes.max(required_bytes);
        let pattern = format!("{}-{TIMESTAMP_FORMAT}.csv", self.prefix);
        let mut rotated_files = Vec::new();
        for entry in fs::read_dir(&self.directory)? {
            let entry = entry?;
            let matches_pattern = DateTime::strptime(&pattern, entry.file_name().as_encoded_bytes()).is_ok();
            if matches_pattern && entry.path() != self.path {
                rotated_files.push((entry.path(), entry.metadata()?.len()));
            }
        }
        rotated_files.sort();
        let mut total_bytes = self.reserved_bytes;
        for (path, file_bytes) in rotated_files.into_iter().rev() {
            total_bytes += file_bytes;
            if total_bytes > self.max_bytes {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rotation_keeps_the_newest_rows_within_max_bytes_across_restarts_and_ignores_other_files() {
        let directory = tempfile::tempdir().unwrap();
        let unrelated_path = directory.path().join("tracks-unrelated.csv");
        fs::write(&unrelated_path, "").unwrap();
        let read_all_files = || {
            let mut paths: Vec<_> = fs::read_dir(&directory).unwrap().map(|entry| entry.unwrap().path()).collect();
            paths.sort();
            paths.iter().map(|path| fs::read_to_string(path).unwrap()).collect::<String>()
        };
        for run_index in 0..3 {
            let mut writer = RotatingCsvWriter::open(directory.path().into(), "tracks", "row\n".into(), 1_000).unwrap();
            for row in run_index * 200..(run_index + 1) * 200 {
                writer.append_rows(format!("{row}\n").as_bytes()).unwrap();
                assert!(read_all_files().len() <= 1_000);
            }
        }
        let rows: Vec<u32> = read_all_files().lines().filter_map(|line| line.parse().ok()).collect();
        assert!(rows.len() > 200 && rows.iter().copied().eq(rows[0]..600), "{rows:?}");
        assert!(unrelated_path.exists());
    }
}

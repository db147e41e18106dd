//! Imports the files that `calibration.file` names into the keys of the calibration.

mod numbers;
mod opencv;
mod tsai;

use std::path::Path;

use self::numbers::{parse_numbers, reshape_to_rows};
use super::{
    error::{CalibrationError, ImportError},
    schema::{Calibration, CalibrationFiles},
};

/// The largest ratio between the horizontal and vertical scale factors, when an imported calibration is rescaled.
const MAX_ASPECT_CHANGE: f64 = 1.01;
/// The same if the height is unchanged. Analogue video is sampled at 704 or 720 columns, and stretched to 640 or 768
/// for square pixels.
const MAX_ANALOGUE_ASPECT_CHANGE: f64 = 1.13;

impl Calibration {
    /// Moves the values from the files in `file` into the other fields. Paths are relative to `directory`.
    pub fn import_files(&mut self, directory: &Path) -> Result<(), CalibrationError> {
        let paths = match self.file.clone() {
            None => return Ok(()),
            Some(CalibrationFiles::Single(path)) => vec![path],
            Some(CalibrationFiles::Multiple(paths)) => paths,
        };
        for path in paths.iter().map(|path| directory.join(path)) {
            let text = fs_err::read_to_string(&path).map_err(CalibrationError::Io)?;
            parse_calibration(&text)
                .and_then(|imported| self.merge_imported(imported))
                .map_err(|cause| CalibrationError::Import { path, cause })?;
        }
        self.file = None;
        Ok(())
    }

    fn merge_imported(&mut self, mut imported: Self) -> Result<(), ImportError> {
        if self.image_size == [0, 0] {
            self.image_size = imported.image_size;
        } else if imported.image_size != [0, 0] {
            imported.rescale_matrices(self.image_size)?;
        }
        // Control points override the imported extrinsics, so that a file can supply only intrinsics and distortion.
        if self.points.is_none() {
            merge_value("rvec", &mut self.rvec, imported.rvec)?;
            merge_value("tvec", &mut self.tvec, imported.tvec)?;
            merge_value("projection", &mut self.projection, imported.projection)?;
            merge_value("homography", &mut self.homography, imported.homography)?;
            merge_value("units", &mut self.units, imported.units)?;
        }
        merge_value("camera_matrix", &mut self.camera_matrix, imported.camera_matrix)?;
        merge_value("distortion", &mut self.distortion, imported.distortion)
    }

    /// Rescales `camera_matrix` and `projection` to `image_size`. A `homography` must already be for that size.
    fn rescale_matrices(&mut self, image_size: [u32; 2]) -> Result<(), ImportError> {
        let [scale_x, scale_y] = [0, 1].map(|axis| f64::from(image_size[axis]) / f64::from(self.image_size[axis]));
        let aspect_change = (scale_x / scale_y).max(scale_y / scale_x);
        let max_aspect_change = if scale_y == 1.0 { MAX_ANALOGUE_ASPECT_CHANGE } else { MAX_ASPECT_CHANGE };
        let resizes_homography = self.homography.is_some() && image_size != self.image_size;
        if resizes_homography || aspect_change > max_aspect_change {
            return Err(ImportError::ImageSizeMismatch { file_size: self.image_size, image_size });
        }
        for (axis, scale) in [scale_x, scale_y].into_iter().enumerate() {
            let camera_matrix_row = self.camera_matrix.iter_mut().flat_map(|rows| &mut rows[axis]);
            let projection_row = self.projection.iter_mut().flat_map(|rows| &mut rows[axis]);
            camera_matrix_row.chain(projection_row).for_each(|value| *value *= scale);
        }
        Ok(())
    }
}

/// Sets `current` to `imported` if it is unset. Two different values are an error.
fn merge_value<T: PartialEq>(
    key: &'static str,
    current: &mut Option<T>,
    imported: Option<T>,
) -> Result<(), ImportError> {
    if current.is_some() && imported.is_some() && *current != imported {
        return Err(ImportError::ConflictingKey(key));
    }
    *current = current.take().or(imported);
    Ok(())
}

/// Detects the format of `text` from its contents, and parses it.
fn parse_calibration(text: &str) -> Result<Calibration, ImportError> {
    let text = text.trim_start_matches('\u{feff}').trim_start();
    let lines_without_comments = text.lines().map(|line| line.split('#').next().unwrap_or_default());
    match text.starts_with('<') {
        true if text.contains("<Extrinsic ") => tsai::parse_xml(text),
        true => opencv::parse_xml(text),
        false if lines_without_comments.clone().any(|line| line.contains(':')) => opencv::parse_yaml(text),
        false => classify_matrix(&lines_without_comments.map(parse_numbers).collect::<Result<Vec<_>, _>>()?.concat()),
    }
}

/// Interprets the row-major `values` of an unlabelled matrix as a camera matrix, a homography or a projection matrix.
fn classify_matrix(values: &[f64]) -> Result<Calibration, ImportError> {
    match *values {
        // As a homography, this matrix would make each pixel several metres wide.
        [fx, _, _, 0.0, fy, _, 0.0, 0.0, 1.0] if fx.min(fy) > 10.0 => {
            Ok(Calibration { camera_matrix: reshape_to_rows(values), ..Calibration::default() })
        }
        _ if [9, 12].contains(&values.len()) => Ok(Calibration {
            homography: reshape_to_rows(values),
            projection: reshape_to_rows(values),
            ..Calibration::default()
        }),
        _ => Err(ImportError::InvalidMatrixSize(values.len())),
    }
}

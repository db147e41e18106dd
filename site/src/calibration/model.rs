//! Validates a calibration and converts it to a camera model.

use crossview_geometry::{CameraModel, LensDistortion, Pixel, invert_matrix};
use nalgebra::{Matrix3, Matrix3x4, Rotation3, Vector3};

use super::{
    control_points::{self, ControlPointError},
    error::CalibrationError,
    homography,
    schema::{Calibration, ControlPoint, MAX_IMAGE_SIDE_PX},
};

/// A lower camera height indicates that the lengths are in a unit larger than the metre.
const MIN_CAMERA_HEIGHT_M: f64 = 0.1;

impl Calibration {
    /// Builds the camera model, and checks that it has a plausible height and a non-empty coverage.
    pub fn build_camera_model(&self) -> Result<CameraModel, CalibrationError> {
        let model = self.build_unchecked_model()?;
        let Err(error) = check_plausibility(&model) else { return Ok(model) };
        let inverted_model = Self { inverted: Some(true), ..self.clone() }.build_unchecked_model();
        let is_valid_if_inverted =
            inverted_model.is_ok_and(|model| check_plausibility(&model).is_ok() && model.get_height_m() > 1.0);
        Err(if self.homography.is_some() && is_valid_if_inverted { CalibrationError::Inverted } else { error })
    }

    /// The reprojection error of each of `points` under the homography fitted to all of them, even if validation would
    /// reject that fit.
    pub fn compute_reprojection_errors_px(&self) -> Option<Vec<f64>> {
        homography::compute_reprojection_errors_px(&self.undistort_control_points().ok()?)
    }

    /// Builds the camera model without [`check_plausibility`].
    fn build_unchecked_model(&self) -> Result<CameraModel, CalibrationError> {
        let has_extrinsics = self.rvec.is_some() || self.tvec.is_some();
        if !has_extrinsics && self.projection.is_none() && self.homography.is_none() && self.points.is_none() {
            return Err(CalibrationError::MissingExtrinsics);
        }
        if !self.image_size.iter().all(|side| (1..=MAX_IMAGE_SIDE_PX).contains(side)) {
            return Err(CalibrationError::ImageSize);
        }
        let (camera_matrix, distortion) = (self.build_camera_matrix()?, self.build_distortion()?);
        let (key, mut projection) = match (has_extrinsics, &self.projection, &self.homography, &self.points) {
            (true, None, None, None) => {
                // P = K [R | t]
                let camera_matrix = camera_matrix.ok_or(CalibrationError::InvalidKeyCombination)?;
                ("tvec", camera_matrix * self.build_extrinsic_matrix()?)
            }
            (false, Some(rows), None, None) => {
                let projection = Matrix3x4::from_row_slice(require_finite("projection", rows.as_flattened())?);
                ("projection", self.normalise_projection_sign(projection))
            }
            (false, None, Some(rows), None) => {
                let ground_to_image = self.build_ground_to_image(rows)?;
                let projection = homography::extend_to_projection(&ground_to_image, self.image_size, camera_matrix);
                ("homography", self.normalise_projection_sign(projection))
            }
            (false, None, None, Some(points)) => {
                control_points::validate_control_points(points, self.image_size)?;
                let ground_to_image =
                    control_points::fit_validated_homography(&self.undistort_control_points()?, self.image_size)?;
                ("points", homography::extend_to_projection(&ground_to_image, self.image_size, camera_matrix))
            }
            _ => return Err(CalibrationError::InvalidKeyCombination),
        };
        // For s metres per unit, [M | p₄] (X / s, 1) is proportional to [M | s p₄] (X, 1).
        projection.column_mut(3).scale_mut(self.units.unwrap_or_default().to_metres());
        CameraModel::new(self.image_size, projection, distortion).ok_or(CalibrationError::Singular(key))
    }

    /// [R | t], from `rvec` and `tvec`.
    fn build_extrinsic_matrix(&self) -> Result<Matrix3x4<f64>, CalibrationError> {
        let (rvec, tvec) = self.rvec.zip(self.tvec).ok_or(CalibrationError::InvalidKeyCombination)?;
        let rotation = Rotation3::new(Vector3::from_row_slice(require_finite("rvec", &rvec)?));
        let mut extrinsics = rotation.matrix().insert_column(3, 0.0);
        extrinsics.set_column(3, &Vector3::from_row_slice(require_finite("tvec", &tvec)?));
        Ok(extrinsics)
    }

    fn build_camera_matrix(&self) -> Result<Option<Matrix3<f64>>, CalibrationError> {
        let Some(rows) = &self.camera_matrix else { return Ok(None) };
        let matrix = Matrix3::from_row_slice(require_finite("camera_matrix", rows.as_flattened())?);
        let is_valid = matrix.m11 > 0.0 && matrix.m22 > 0.0 && matrix.m21 == 0.0 && rows[2] == [0.0, 0.0, 1.0];
        is_valid.ok_or(CalibrationError::CameraMatrix)?;
        Ok(Some(matrix))
    }

    /// Returns `None` if `distortion` is absent or all zeros.
    fn build_distortion(&self) -> Result<Option<LensDistortion>, CalibrationError> {
        let Some(values) = &self.distortion else { return Ok(None) };
        let camera_matrix = self.build_camera_matrix()?.ok_or(CalibrationError::CameraMatrix)?;
        let values = match require_finite("distortion", values)? {
            [without_tilt @ .., 0.0, 0.0] if without_tilt.len() == 12 => without_tilt,
            values if [0, 4, 5, 8, 12].contains(&values.len()) => values,
            values => return Err(CalibrationError::DistortionLength(values.len())),
        };
        let mut coefficients = [0.0; 12];
        coefficients[..values.len()].copy_from_slice(values);
        Ok((coefficients != [0.0; 12]).then(|| LensDistortion::new(&camera_matrix, coefficients)))
    }

    fn undistort_control_points(&self) -> Result<Vec<ControlPoint>, CalibrationError> {
        let distortion = self.build_distortion()?;
        let undistort_point = |(point, point_number): (&ControlPoint, usize)| {
            require_finite("points", [point.pixel, point.ground].as_flattened())?;
            let (Some(distortion), [x, y]) = (&distortion, point.pixel) else { return Ok(*point) };
            let undistorted = distortion
                .undistort_pixel(Pixel { x, y })
                .ok_or(ControlPointError::OutsideDistortionDomain(point_number))?;
            Ok(ControlPoint { pixel: [undistorted.x, undistorted.y], ..*point })
        };
        self.points.iter().flatten().zip(1..).map(undistort_point).collect()
    }

    /// The homography from the ground plane to the image, given the `rows` of the `homography` key.
    fn build_ground_to_image(&self, rows: &[[f64; 3]; 3]) -> Result<Matrix3<f64>, CalibrationError> {
        let matrix = Matrix3::from_row_slice(require_finite("homography", rows.as_flattened())?);
        let inverse = invert_matrix(&matrix).ok_or(CalibrationError::Singular("homography"))?;
        Ok(if self.inverted == Some(true) { matrix } else { inverse })
    }

    /// P and −P are the same projection. Selects the one that gives a positive depth to the ground point at the bottom
    /// centre of the image.
    fn normalise_projection_sign(&self, projection: Matrix3x4<f64>) -> Matrix3x4<f64> {
        let [width, height] = self.image_size.map(f64::from);
        let image_to_ground = projection.remove_column(2).try_inverse().unwrap_or_default();
        projection * (image_to_ground * Vector3::new(width / 2.0, height, 1.0)).z.signum()
    }
}

/// Rejects a camera that is too low or has an empty coverage. In the second case, its height suggests the length unit.
fn check_plausibility(model: &CameraModel) -> Result<(), CalibrationError> {
    let height_m = model.get_height_m();
    match height_m {
        ..MIN_CAMERA_HEIGHT_M => Err(CalibrationError::CameraTooLow(height_m)),
        _ if !model.compute_coverage().get_floor_polygon().0.is_empty() => Ok(()),
        1000.0.. => Err(CalibrationError::UnitMismatch { height_m, unit_name: "millimetres", unit_symbol: "mm" }),
        100.0.. => Err(CalibrationError::UnitMismatch { height_m, unit_name: "centimetres", unit_symbol: "cm" }),
        _ => Err(CalibrationError::EmptyCoverage),
    }
}

/// Returns `values` if all are finite, or else an error that names `key`.
fn require_finite<'a>(key: &'static str, values: &'a [f64]) -> Result<&'a [f64], CalibrationError> {
    values.iter().all(|value| value.is_finite()).then_some(values).ok_or(CalibrationError::NotFinite(key))
}

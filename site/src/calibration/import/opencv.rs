//! Parses OpenCV's `FileStorage` in YAML, JSON and XML, and ROS's `camera_info`, which has the same structure.

use std::collections::HashMap;

use nalgebra::{Matrix3, Rotation3, UnitQuaternion};
use saphyr_parser::{Event, Parser};

use super::numbers::{parse_numbers, reshape_to_rows};
use crate::calibration::{error::ImportError, schema::Calibration};

// OpenCV does not standardise key names. These are from its samples and tutorials, in lower case without underscores,
// in order of precedence.
const CAMERA_MATRIX_KEYS: &[&str] = &["cameramatrix", "intrinsicmatrix", "intrinsics", "intrinsic", "mtx", "k"];
const DISTORTION_KEYS: &[&str] =
    &["distortioncoefficients", "distortioncoeffs", "distcoeffs", "distcoeff", "distortion", "dist", "d"];
const ROTATION_KEYS: &[&str] = &["rvec", "rotationvector", "rotationmatrix", "rotation", "r"];
const TRANSLATION_KEYS: &[&str] = &["tvec", "translationvector", "translation", "t"];
const PROJECTION_KEYS: &[&str] = &["projectionmatrix", "projection", "p"];
const HOMOGRAPHY_KEYS: &[&str] = &["homographymatrix", "homography", "h"];
const WIDTH_KEYS: &[&str] = &["imagewidth", "width"];
const HEIGHT_KEYS: &[&str] = &["imageheight", "height"];
const IMAGE_SIZE_KEYS: &[&str] = &["imagesize", "cameraresolution", "resolution"];

/// The space-separated scalars under each normalised top-level key. For a matrix, these are the scalars of its `data`.
#[derive(Default)]
struct FileStorage(HashMap<String, String>);

/// The parser's state within one open YAML collection.
enum CollectionState {
    Sequence,
    ExpectingKey,
    InValueOf(String),
}

pub(super) fn parse_xml(text: &str) -> Result<Calibration, ImportError> {
    let document = roxmltree::Document::parse(text)?;
    let mut storage = FileStorage::default();
    for element in document.root_element().children().filter(|node| node.is_element()) {
        let data = element.children().find(|node| node.has_tag_name("data")).unwrap_or(element);
        storage.append_value(element.tag_name().name(), data.text().unwrap_or_default());
    }
    storage.to_calibration()
}

/// Parses YAML or JSON as an event stream, so that aliases are not expanded and nesting cannot overflow the stack.
pub(super) fn parse_yaml(text: &str) -> Result<Calibration, ImportError> {
    // OpenCV's first line, `%YAML:1.0`, is not valid YAML.
    let text = text.replacen("%YAML", "#", 1);
    let mut storage = FileStorage::default();
    let mut open_collections = Vec::new();
    for event in Parser::new_from_str(&text) {
        match (event?.0, open_collections.last_mut()) {
            (Event::MappingStart(..), _) => open_collections.push(CollectionState::ExpectingKey),
            (Event::SequenceStart(..), _) => open_collections.push(CollectionState::Sequence),
            (Event::Scalar(key, ..), Some(state @ CollectionState::ExpectingKey)) => {
                *state = CollectionState::InValueOf(key.into_owned());
            }
            (event, _) => {
                let mut key_path = open_collections.iter().filter_map(|state| match state {
                    CollectionState::InValueOf(key) => Some(key.as_str()),
                    _ => None,
                });
                match (event, key_path.next(), key_path.next()) {
                    (Event::Scalar(value, ..), Some(key), None | Some("data")) => storage.append_value(key, &value),
                    (Event::MappingEnd | Event::SequenceEnd, ..) => drop(open_collections.pop()),
                    _ => {}
                }
                if let Some(state @ CollectionState::InValueOf(_)) = open_collections.last_mut() {
                    *state = CollectionState::ExpectingKey;
                }
            }
        }
    }
    storage.to_calibration()
}

impl FileStorage {
    fn append_value(&mut self, key: &str, text: &str) {
        self.0.entry(key.to_lowercase().replace('_', "")).or_default().extend([text, " "]);
    }

    /// Parses the numbers under the first of `keys` that is present. `convert` returns `None` to reject them.
    fn parse_value<T>(
        &self,
        keys: &[&'static str],
        convert: impl Fn(&[f64]) -> Option<T>,
    ) -> Result<Option<T>, ImportError> {
        let Some((key, text)) = keys.iter().find_map(|&key| Some((key, self.0.get(key)?))) else {
            return Ok(None);
        };
        let values = parse_numbers(text).map_err(|cause| ImportError::InKey { key, cause: Box::new(cause) })?;
        convert(&values).map(Some).ok_or(ImportError::InvalidShape { key, value_count: values.len() })
    }

    fn to_calibration(&self) -> Result<Calibration, ImportError> {
        let has_value = |key: &str, values: &[&str]| self.0.get(key).is_some_and(|text| values.contains(&text.trim()));
        if has_value("fisheyemodel", &["1", "true"]) || has_value("distortionmodel", &["equidistant", "fisheye"]) {
            return Err(ImportError::FisheyeModel);
        }
        let camera_matrix = self.parse_value(CAMERA_MATRIX_KEYS, reshape_to_rows)?;
        let tvec = self.parse_value(TRANSLATION_KEYS, |values| values.try_into().ok())?;
        // In ROS files, R and P accompany K and describe the rectified image, not the camera's extrinsics.
        let has_rectification = camera_matrix.is_some() && tvec.is_none() && self.0.contains_key("r");
        let calibration = Calibration {
            image_size: self.parse_image_size()?,
            distortion: self.parse_value(DISTORTION_KEYS, |values| Some(values.to_vec()))?,
            rvec: self.parse_value(ROTATION_KEYS, to_rotation_vector)?.filter(|_| !has_rectification),
            projection: self.parse_value(PROJECTION_KEYS, reshape_to_rows)?.filter(|_| camera_matrix.is_none()),
            homography: self.parse_value(HOMOGRAPHY_KEYS, reshape_to_rows)?.filter(|_| tvec.is_none()),
            camera_matrix,
            tvec,
            ..Calibration::default()
        };
        if calibration == (Calibration { image_size: calibration.image_size, ..Calibration::default() }) {
            return Err(ImportError::NoCalibrationKeys);
        }
        Ok(calibration)
    }

    /// Returns `[0, 0]` if the file has no image size.
    fn parse_image_size(&self) -> Result<[u32; 2], ImportError> {
        let parse_side = |keys| self.parse_value(keys, |values| values.first().copied());
        let separate_sides = parse_side(WIDTH_KEYS)?.zip(parse_side(HEIGHT_KEYS)?).map(<[f64; 2]>::from);
        let combined_size = self.parse_value(IMAGE_SIZE_KEYS, |values| values.try_into().ok())?;
        Ok(separate_sides.or(combined_size).unwrap_or_default().map(|side| side as u32))
    }
}

/// Accepts a Rodrigues vector or a row-major 3×3 rotation matrix.
fn to_rotation_vector(values: &[f64]) -> Option<[f64; 3]> {
    if values.len() != 9 {
        return values.try_into().ok();
    }
    let matrix = Matrix3::from_row_slice(values);
    let is_rotation = matrix.is_orthogonal(1e-2) && matrix.determinant() > 0.0;
    // Conversion through a quaternion stays accurate at 180°, the rotation of a camera that points straight down.
    is_rotation.then(|| UnitQuaternion::from(Rotation3::from_matrix_unchecked(matrix)).scaled_axis().into())
}

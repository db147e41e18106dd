//! The `detector` key of a `[[camera]]` table.

use std::path::PathBuf;

use serde::{Deserialize, Deserializer, Serialize, de::Error};

const MIN_INPUT_SIDE_PX: u32 = 32;
const MAX_INPUT_SIDE_PX: u32 = 4096;
const MAX_THREAD_COUNT: usize = 256;

/// The detector that runs on the video if the camera has no `detections`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DetectorConfig {
    /// Background subtraction.
    #[default]
    Background,
    None,
    #[serde(untagged)]
    Model(DetectorModelConfig),
}

/// A user-supplied ONNX model. An omitted value is inferred from the model or has a default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DetectorModelConfig {
    #[serde(rename = "model")]
    pub path: PathBuf,
    pub family: Option<ModelFamily>,
    pub person_class: Option<usize>,
    pub min_score: Option<f64>,
    /// The overlap threshold of non-maximum suppression.
    pub max_overlap: Option<f64>,
    /// Width and height, for a model with a dynamic input size.
    pub input_size: Option<[u32; 2]>,
    pub threads: Option<usize>,
}

/// Distinguishes models that all output logits and boxes, but need different preprocessing and decoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ModelFamily {
    Detr,
    DeformableDetr,
    RtDetr,
}

#[derive(Debug, thiserror::Error)]
pub enum DetectorConfigError {
    #[error("{key} is {value}, and must be from 0.01 to 1")]
    Threshold { key: &'static str, value: f64 },
    #[error("input_size is {0:?}, and must be a width and a height from {MIN_INPUT_SIDE_PX} to {MAX_INPUT_SIDE_PX}")]
    InputSize([u32; 2]),
    #[error("threads is {0}, and must be from 1 to {MAX_THREAD_COUNT}")]
    ThreadCount(usize),
}

/// Not derived, because an untagged enum would discard the cause of an error in the model's table.
impl<'de> Deserialize<'de> for DetectorConfig {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match toml::Value::deserialize(deserializer)? {
            toml::Value::String(name) if name == "background" => Ok(Self::Background),
            toml::Value::String(name) if name == "none" => Ok(Self::None),
            toml::Value::Table(table) => {
                table.try_into().map(Self::Model).map_err(|error| D::Error::custom(error.message()))
            }
            _ => Err(D::Error::custom(r#"detector must be "background", "none" or { model = "people.onnx" }"#)),
        }
    }
}

impl DetectorModelConfig {
    pub(crate) fn validate_ranges(&self) -> Result<(), DetectorConfigError> {
        for (key, value) in [("min_score", self.min_score), ("max_overlap", self.max_overlap)] {
            if let Some(value) = value {
                (0.01..=1.0).contains(&value).ok_or(DetectorConfigError::Threshold { key, value })?;
            }
        }
        if let Some(size) = self.input_size {
            let is_valid_side = |side| (MIN_INPUT_SIDE_PX..=MAX_INPUT_SIDE_PX).contains(side);
            size.iter().all(is_valid_side).ok_or(DetectorConfigError::InputSize(size))?;
        }
        if let Some(thread_count) = self.threads {
            (1..=MAX_THREAD_COUNT).contains(&thread_count).ok_or(DetectorConfigError::ThreadCount(thread_count))?;
        }
        Ok(())
    }
}

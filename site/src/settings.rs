//! Tracker settings. In increasing order of precedence, they come from the defaults, the site file, `CROSSVIEW_*`
//! environment variables and `--set`.

use std::{ffi::OsString, ops::RangeInclusive};

use config::{Config, ConfigError, Environment};
use serde::{Deserialize, Serialize};

const ENV_VAR_PREFIX: &str = "CROSSVIEW";

/// The `[settings]` table. Field names are its keys.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Learn a cross-view appearance model of each person from the neighbours' training samples.
    pub global_appearance: bool,
    /// Smooth each box with the local Markov chain, in image coordinates.
    pub local_filter: bool,
    /// Let the local chain take states from the global chain.
    pub interaction: bool,
    /// Use the learned flow of earlier trajectories as a motion prior.
    pub scene_prior: bool,
    /// Fuse the neighbours' measurements.
    pub neighbour_measurements: bool,
    /// The number of samples in each Markov chain.
    pub chain_samples: usize,
    /// The time after which a track that no camera observes is deleted.
    pub lost_after_s: f64,
    /// How long a colour descriptor is kept for re-identification after the last observation. Zero disables it.
    pub remember_s: f64,
    /// The timeout after which a replay continues without an unresponsive neighbour.
    pub replay_patience_s: f64,
}

/// The settings that take precedence over a site file's. The default is empty.
#[derive(Clone, Debug, Default)]
pub struct SettingOverrides {
    /// The names and values of `CROSSVIEW_*` environment variables.
    variables: Vec<(String, String)>,
    /// The `key=value` arguments of `--set`, which take precedence over `variables`.
    arguments: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    /// An unknown key, or a value of the wrong type.
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("`{0}` is not of the form key=value")]
    MalformedOverride(String),
    #[error("{key} is {value}, and must be from {} to {}", range.start(), range.end())]
    OutOfRange { key: &'static str, value: f64, range: RangeInclusive<f64> },
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            global_appearance: true,
            local_filter: true,
            interaction: true,
            scene_prior: true,
            neighbour_measurements: true,
            chain_samples: 500,
            lost_after_s: 2.0,
            remember_s: 300.0,
            replay_patience_s: 10.0,
        }
    }
}

impl SettingOverrides {
    /// Selects the settings among the environment `variables` of a process.
    pub fn from_environment(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        let variables = variables
            .into_iter()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
            .filter(|(name, _)| is_setting_variable(name))
            .collect();
        Self { variables, arguments: Vec::new() }
    }

    pub fn with_arguments(self, arguments: Vec<String>) -> Self {
        Self { arguments, ..self }
    }

    pub fn get_arguments(&self) -> &[String] {
        &self.arguments
    }
}

/// As in [`Environment`], the prefix is case-insensitive. Variables for secrets have it too, but are not settings.
fn is_setting_variable(name: &str) -> bool {
    name.split_once('_').is_some_and(|(prefix, _)| prefix.eq_ignore_ascii_case(ENV_VAR_PREFIX))
        && !name.ends_with("_PASSWORD")
        && !name.ends_with("_TOKEN")
}

impl Settings {
    /// Applies `overrides` to a site file's `[settings]`.
    pub fn from_layers(file_settings: &toml::Table, overrides: &SettingOverrides) -> Result<Self, SettingsError> {
        let variables = overrides.variables.iter().cloned().collect();
        let mut builder = Config::builder()
            .add_source(Config::try_from(file_settings)?)
            .add_source(Environment::with_prefix(ENV_VAR_PREFIX).source(Some(variables)));
        for text in &overrides.arguments {
            let (key, value) = text.split_once('=').ok_or_else(|| SettingsError::MalformedOverride(text.clone()))?;
            builder = builder.set_override(key.trim(), value.trim())?;
        }
        let settings: Self = builder.build()?.try_deserialize()?;
        settings.validate_ranges()?;
        Ok(settings)
    }

    fn validate_ranges(&self) -> Result<(), SettingsError> {
        validate_range("chain_samples", self.chain_samples as f64, 10.0..=100_000.0)?;
        validate_range("replay_patience_s", self.replay_patience_s, 0.1..=3600.0)?;
        validate_range("remember_s", self.remember_s, 0.0..=86_400.0)?;
        validate_range("lost_after_s", self.lost_after_s, 0.1..=60.0)
    }
}

fn validate_range(key: &'static str, value: f64, range: RangeInclusive<f64>) -> Result<(), SettingsError> {
    range.contains(&value).ok_or(SettingsError::OutOfRange { key, value, range })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load_settings(file: &str, variables: &[(&str, &str)], arguments: &[&str]) -> Result<Settings, String> {
        let variables = variables.iter().map(|&(name, value)| (name.into(), value.into()));
        let arguments = arguments.iter().map(|&text| text.to_owned()).collect();
        let overrides = SettingOverrides::from_environment(variables).with_arguments(arguments);
        Settings::from_layers(&file.parse().unwrap(), &overrides).map_err(|error| error.to_string())
    }

    #[test]
    fn later_layers_override_earlier_layers() {
        let file = "chain_samples = 100\nlost_after_s = 2\ninteraction = false";
        let variables = [("CROSSVIEW_CHAIN_SAMPLES", "200"), ("CROSSVIEW_LOST_AFTER_S", "2.5"), ("PATH", "/bin")];
        let expected = Settings { chain_samples: 300, lost_after_s: 2.5, interaction: false, ..Settings::default() };
        assert_eq!(load_settings(file, &variables, &["chain_samples = 300"]), Ok(expected));
        assert_eq!(load_settings("", &[("CROSSVIEW_MQTT_PASSWORD", "secret")], &[]), Ok(Settings::default()));
    }

    #[test]
    fn invalid_key_or_value_error_names_the_key_in_every_layer() {
        for (result, expected_text) in [
            (load_settings("chain_sample = 100", &[], &[]), "`chain_sample`"),
            (load_settings("", &[("CROSSVIEW_CHAIN_SAMPLE", "100")], &[]), "`chain_sample`"),
            (load_settings("", &[], &["chain_sample=100"]), "`chain_sample`"),
            (load_settings("", &[], &["interaction"]), "key=value"),
            (load_settings("", &[], &["interaction=flase"]), "interaction"),
            (load_settings("", &[], &["lost_after_s=NaN"]), "lost_after_s"),
            (load_settings("chain_samples = -5", &[], &[]), "chain_samples"),
        ] {
            assert!(result.as_ref().is_err_and(|message| message.contains(expected_text)), "{result:?}");
        }
    }
}

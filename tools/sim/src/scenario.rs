//! The parameters of a simulation, and the random number generators derived from them.

use std::ops::RangeInclusive;

use crossview_types::MAX_CAMERAS;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::error::SimError;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Preset {
    /// Six cameras around a square, with hard shadows and moving clouds
    Plaza,
    /// Five cameras in a line, where the lights go off midway
    Corridor,
    /// A grid of any size, in which only adjacent cameras overlap
    Warehouse,
}

impl Preset {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Plaza => "plaza",
            Self::Corridor => "corridor",
            Self::Warehouse => "warehouse",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scenario {
    pub preset: Preset,
    pub seed: u64,
    pub camera_count: usize,
    /// The number of people who are on the site, entering, or about to return. `None` selects the preset's default.
    pub person_count: Option<usize>,
    pub duration_s: f64,
    /// The sampling rate. It does not affect the trajectories.
    pub fps: f64,
    pub image_size: [u32; 2],
}

/// Each consumer of randomness has its own generator, so that its draws never affect another's.
///
/// The discriminant is part of the seed: reordering the variants changes every scene.
#[derive(Clone, Copy)]
pub(crate) enum RngStream {
    Layout,
    Crowd,
    Sensor,
    Noise,
    Detector,
}

impl Scenario {
    pub const DEFAULT_SEED: u64 = 1;
    pub const DEFAULT_DURATION_S: f64 = 40.0;
    pub const DEFAULT_FPS: f64 = 10.0;

    pub fn from_preset(preset: Preset) -> Self {
        let camera_count = match preset {
            Preset::Plaza | Preset::Warehouse => 6,
            Preset::Corridor => 5,
        };
        Self {
            preset,
            seed: Self::DEFAULT_SEED,
            camera_count,
            person_count: None,
            duration_s: Self::DEFAULT_DURATION_S,
            fps: Self::DEFAULT_FPS,
            image_size: [640, 480],
        }
    }

    pub fn get_frame_count(&self) -> u64 {
        ((self.duration_s * self.fps).round() as u64).max(1)
    }

    pub(crate) fn get_person_count(&self) -> usize {
        self.person_count.unwrap_or(match self.preset {
            Preset::Plaza => 12,
            Preset::Corridor => 2 + self.camera_count,
            Preset::Warehouse => 2 * self.camera_count,
        })
    }

    pub(crate) fn get_aspect_ratio(&self) -> f64 {
        f64::from(self.image_size[0]) / f64::from(self.image_size[1])
    }

    pub(crate) fn validate_parameters(&self) -> Result<(), SimError> {
        // Only in the warehouse does a camera have a bounded number of neighbours.
        let max_camera_count = if self.preset == Preset::Warehouse { MAX_CAMERAS } else { 100 };
        validate_range("cameras", self.camera_count as f64, 1.0..=max_camera_count as f64)?;
        validate_range("seconds", self.duration_s, 0.1..=1e7)?;
        validate_range("fps", self.fps, 0.5..=240.0)?;
        validate_range("the image height", self.image_size[1].into(), 96.0..=2160.0)?;
        validate_range("the image aspect ratio (width / height)", self.get_aspect_ratio(), 1.0..=2.0)
    }

    pub(crate) fn create_rng(&self, stream: RngStream, camera_index: usize, frame_number: u64) -> Pcg64Mcg {
        let mix_seed = |seed: u64, component: u64| Pcg64Mcg::seed_from_u64(seed).random::<u64>() ^ component;
        Pcg64Mcg::seed_from_u64(
            [stream as u64, camera_index as u64, frame_number].into_iter().fold(self.seed, mix_seed),
        )
    }
}

pub(crate) fn validate_range(parameter: &'static str, value: f64, range: RangeInclusive<f64>) -> Result<(), SimError> {
    range.contains(&value).ok_or(SimError::OutOfRange { parameter, value, range })
}

//! Illumination as a function of position and time. Levels are gamma-encoded, like a camera's output.

use std::f64::consts::TAU;

use rand::{Rng, RngExt};

use crate::{
    math::{Vec3, smoothstep},
    shapes::{Cuboid, Ray},
};

const WIND_SPEED_MPS: f64 = 5.0;
/// The time constant of a camera's automatic exposure after the lamps switch off.
const EXPOSURE_TIME_CONSTANT_S: f64 = 1.5;

#[derive(Clone, Copy)]
pub enum LightingModel {
    Sun { direction: Vec3, cloud_phase: f64 },
    Lamps { spacing_m: f64, switch_off_time_s: f64 },
}

/// The light at one time and position, including the camera's automatic exposure.
#[derive(Clone, Copy)]
pub struct Illumination {
    /// The red, green and blue levels that reach every surface.
    pub ambient: [f64; 3],
    /// The levels that the sun or the lamps add to an unshadowed surface.
    pub direct: [f64; 3],
}

impl LightingModel {
    pub fn generate_random_sun(rng: &mut impl Rng) -> Self {
        let (azimuth_rad, elevation_rad) = (rng.random_range(0.0..TAU), rng.random_range(42.0_f64..56.0).to_radians());
        let direction = Vec3::new(azimuth_rad.cos(), azimuth_rad.sin(), elevation_rad.tan()).normalize();
        Self::Sun { direction, cloud_phase: rng.random_range(0.0..TAU) }
    }

    /// Returns the unit vector towards the sun, or the mean direction towards the lamps.
    pub fn get_direction_to_light(&self) -> Vec3 {
        match self {
            Self::Sun { direction, .. } => *direction,
            Self::Lamps { .. } => Vec3::new(0.25, 0.15, 0.956),
        }
    }

    /// Returns the penumbra width of a person's shadow in metres, and the fraction of direct light that it blocks.
    pub fn get_shadow_parameters(&self) -> (f64, f64) {
        match self {
            Self::Sun { .. } => (0.04, 1.0),
            Self::Lamps { .. } => (0.5, 0.7),
        }
    }

    /// Returns the fraction of direct light that reaches `point`. Only the sun casts shadows of `static_geometry`.
    pub fn compute_direct_fraction(&self, point: Vec3, static_geometry: &[Cuboid]) -> f64 {
        match self {
            Self::Sun { direction, .. } => {
                let ray = Ray::new(point + direction * 0.01, *direction);
                if static_geometry.iter().any(|cuboid| cuboid.intersect_ray(&ray).is_some()) { 0.0 } else { 1.0 }
            }
            Self::Lamps { spacing_m, .. } => {
                0.75 + 0.125 * ((point.x * TAU / spacing_m).cos() + ((point.y - 1.7) * TAU / spacing_m).cos())
            }
        }
    }

    /// Clouds move along the x axis at `WIND_SPEED_MPS`.
    pub fn compute_illumination(&self, time_s: f64, x_m: f64) -> Illumination {
        match *self {
            Self::Sun { cloud_phase, .. } => {
                let phase = (time_s - x_m / WIND_SPEED_MPS) * TAU;
                let cloud_density = (phase / 31.0 + cloud_phase).sin() + 0.5 * (phase / 13.7 + 2.0 * cloud_phase).sin();
                let transmittance = 1.0 - 0.85 * smoothstep(0.2, 0.9, cloud_density);
                Illumination {
                    ambient: [0.62, 0.65, 0.71],
                    direct: [0.52, 0.48, 0.39].map(|level| level * transmittance),
                }
            }
            Self::Lamps { switch_off_time_s, .. } if time_s < switch_off_time_s => {
                Illumination { ambient: [0.62; 3], direct: [0.46, 0.44, 0.38] }
            }
            Self::Lamps { .. } => Illumination {
                ambient: [0.25, 0.28, 0.33].map(|level| level * self.compute_sensor_gain(time_s)),
                direct: [0.0; 3],
            },
        }
    }

    /// Returns the cameras' automatic gain, which also scales their noise: 1.8 − 0.8 exp(−t / τ), where t is the time
    /// in darkness and τ is `EXPOSURE_TIME_CONSTANT_S`.
    pub fn compute_sensor_gain(&self, time_s: f64) -> f64 {
        1.8 - 0.8 * (-self.get_dark_duration_s(time_s).unwrap_or(0.0) / EXPOSURE_TIME_CONSTANT_S).exp()
    }

    /// Returns the time since the lamps switched off, or `None` while it is light.
    pub fn get_dark_duration_s(&self, time_s: f64) -> Option<f64> {
        match *self {
            Self::Lamps { switch_off_time_s, .. } if time_s >= switch_off_time_s => Some(time_s - switch_off_time_s),
            _ => None,
        }
    }
}

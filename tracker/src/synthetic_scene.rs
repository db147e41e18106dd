//! Renders test images of people on a tiled floor, with noise and changing illumination.

use crossview_geometry::{PixelBox, compute_expected_box};
use crossview_site::{SettingOverrides, Site, SiteCamera, file::SiteFile};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;

/// A camera at a height of 4 m that faces +y, tilted down by 25°.
const SITE_FILE: &str = r#"
[[camera]]
name = "door"
[camera.calibration]
image_size = [640, 480]
camera_matrix = [[600, 0, 320], [0, 600, 240], [0, 0, 1]]
rvec = [2.007, 0, 0]
tvec = [0, 3.625, 1.690]
"#;
const PERSON_BGR: [f64; 3] = [110.0, 45.0, 30.0];

/// The illumination gain, as a function of the time in seconds and of x as a fraction of the image width.
pub type IlluminationGain = fn(f64, f64) -> f64;

pub struct SyntheticScene {
    pub camera: SiteCamera,
    pub image_size: [usize; 2],
    pub fps: f64,
    pub frame_count: u32,
    pub rng: Pcg32,
    pub illumination: IlluminationGain,
    /// The half-width of the uniform pixel noise, in intensity levels.
    pub noise_amplitude: f64,
    /// The rendered height of a person over the height that the calibration predicts.
    pub height_scale: f64,
    /// Whether the lower two thirds of the image repeat one row, as after packet loss.
    pub is_smeared: bool,
}

pub fn load_site() -> Site {
    Site::from_file(toml::from_str::<SiteFile>(SITE_FILE).unwrap(), &SettingOverrides::default()).unwrap()
}

impl Default for SyntheticScene {
    fn default() -> Self {
        Self::new([160, 120], 5.0)
    }
}

impl SyntheticScene {
    pub fn new(image_size: [usize; 2], fps: f64) -> Self {
        Self {
            camera: load_site().cameras[0].clone(),
            image_size,
            fps,
            frame_count: 0,
            rng: Pcg32::seed_from_u64(1),
            illumination: |_, _| 1.0,
            noise_amplitude: 3.0,
            height_scale: 1.0,
            is_smeared: false,
        }
    }

    /// Returns the capture time of the latest frame.
    pub fn get_time_s(&self) -> f64 {
        f64::from(self.frame_count) / self.fps
    }

    /// Returns the box, in calibrated pixels, of a person at the ground `position`.
    pub fn compute_person_box(&self, position: [f64; 2]) -> PixelBox {
        let bounds = compute_expected_box(&self.camera.model, position.into(), 1.75).unwrap();
        let height = self.height_scale * bounds.height;
        PixelBox { top: bounds.get_bottom() - height, height, ..bounds }
    }

    /// Advances by one frame and returns its BGR pixels. `get_positions` maps the time to people's ground positions.
    pub fn render_next_frame(&mut self, get_positions: impl Fn(f64) -> Vec<[f64; 2]>) -> Vec<u8> {
        self.frame_count += 1;
        let (time_s, [width, height]) = (self.get_time_s(), self.image_size);
        let scale = width as f64 / 640.0;
        let get_floor_colour = |x: usize, y: usize| {
            let shade = ((x as f64 / scale / 45.0) as u32 * 7 + (y as f64 / scale / 35.0) as u32 * 3) % 5;
            [90.0, 100.0, 105.0].map(|level| level + 14.0 * f64::from(shade))
        };
        let mut colours: Vec<_> =
            (0..width * height).map(|index| get_floor_colour(index % width, index / width)).collect();
        for position in get_positions(time_s) {
            let bounds = self.compute_person_box(position).to_scaled(scale);
            for y in bounds.top.round() as usize..(bounds.get_bottom().round() as usize).min(height) {
                // Head, torso and legs.
                let relative_half_width = match (y as f64 - bounds.top) / bounds.height {
                    ..0.15 => 0.17,
                    0.15..0.55 => 0.4,
                    _ => 0.28,
                };
                let half_width = bounds.width * relative_half_width;
                let [left, right] = [-half_width, half_width]
                    .map(|offset| ((bounds.get_centre().x + offset).round() as usize).min(width));
                colours[y * width..][left..right].fill(PERSON_BGR);
            }
        }
        if self.is_smeared {
            (height / 3 * width..height * width).for_each(|index| colours[index] = colours[index - width]);
        }
        let gains: Vec<f64> = (0..width).map(|x| (self.illumination)(time_s, x as f64 / width as f64)).collect();
        let expose_pixel = |(colour, gain): (&[f64; 3], &f64)| {
            colour
                .map(|level| (level * gain + self.rng.random_range(-self.noise_amplitude..self.noise_amplitude)) as u8)
        };
        colours.iter().zip(gains.iter().cycle()).flat_map(expose_pixel).collect()
    }
}

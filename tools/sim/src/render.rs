//! Renders one camera's frames: shadows and people over the background, then lighting, white balance and sensor noise.

use std::{array, ops::Range};

use crossview_tracker::ImageView;
use nalgebra::Vector2;
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::{
    background::{BackgroundBuffer, STRIP_WIDTH_M, UnlitPixel},
    body::Capsule,
    camera::SimulatedCamera,
    ground_truth::GroundTruthFrame,
    layout::SceneLayout,
    math::Vec3,
    scenario::{RngStream, Scenario},
};

type Point = Vector2<f32>;

/// The standard deviation of the noise that is common to all channels, in grey levels at the lowest gain.
const LUMA_NOISE_SIGMA: f64 = 2.2;
/// The standard deviation of each channel's independent noise, in grey levels at the lowest gain.
const CHROMA_NOISE_SIGMA: f64 = 1.2;
/// Each row of each frame reads its noise from a precomputed table, at a random offset below this.
const NOISE_OFFSET_COUNT: usize = 1 << 14;

pub struct Renderer<'a> {
    scenario: &'a Scenario,
    layout: &'a SceneLayout,
    camera: &'a SimulatedCamera,
    camera_index: usize,
    image_size: [usize; 2],
    background: BackgroundBuffer,
    /// Exposure × white balance, for red, green and blue.
    channel_gains: [f64; 3],
    /// In sixteenths of a grey level.
    noise_table: Vec<[i16; 3]>,
    unlit_pixels: Vec<UnlitPixel>,
    bgr: Vec<u8>,
}

impl<'a> Renderer<'a> {
    pub(crate) fn new(
        scenario: &'a Scenario,
        layout: &'a SceneLayout,
        camera: &'a SimulatedCamera,
        camera_index: usize,
    ) -> Self {
        let rng = &mut scenario.create_rng(RngStream::Sensor, camera_index, 0);
        let image_size = scenario.image_size.map(|length| length as usize);
        let (exposure, red_blue_shift) = (rng.random_range(0.88..1.1), rng.random_range(-0.13..0.13));
        let white_balance = [1.0 + red_blue_shift, rng.random_range(0.96..1.04), 1.0 - red_blue_shift];
        let mut sample_normal = || rng.sample::<f64, _>(StandardNormal);
        let noise_samples = (0..NOISE_OFFSET_COUNT + image_size[0]).map(|_| {
            let luma_noise = LUMA_NOISE_SIGMA * sample_normal();
            [(); 3].map(|()| (16.0 * (luma_noise + CHROMA_NOISE_SIGMA * sample_normal())) as i16)
        });
        let background = BackgroundBuffer::trace_rays(layout, camera);
        Self {
            scenario,
            layout,
            camera,
            camera_index,
            image_size,
            channel_gains: white_balance.map(|gain| gain * exposure),
            noise_table: noise_samples.collect(),
            unlit_pixels: background.unlit_pixels.clone(),
            background,
            bgr: vec![0; 3 * image_size[0] * image_size[1]],
        }
    }

    /// Frames may be rendered in any order.
    pub fn render_frame(&mut self, frame: &GroundTruthFrame) -> ImageView<'_> {
        self.unlit_pixels.copy_from_slice(&self.background.unlit_pixels);
        // Painter's algorithm: people, and the capsules of each person, are drawn from back to front.
        let mut capsules = Vec::new();
        for person in self.camera.select_people_nearest_first(&frame.people).into_iter().rev() {
            let mut person_capsules = person.build_capsules();
            let compute_depth = |capsule: &Capsule| {
                let [start, end] = capsule.endpoints;
                ((start + end) / 2.0 - self.camera.position).xy().norm() - start.z * 0.05
            };
            person_capsules.sort_by(|a, b| compute_depth(b).total_cmp(&compute_depth(a)));
            capsules.extend(person_capsules);
        }
        for capsule in &capsules {
            self.draw_shadow(capsule);
        }
        for capsule in &capsules {
            self.draw_capsule(capsule);
        }
        self.apply_lighting_and_noise(frame);
        ImageView { width: self.image_size[0], height: self.image_size[1], bgr: &self.bgr }
    }

    /// Reduces the direct light on the floor in the shadow of `capsule`. Returns `None` if it cannot be projected.
    fn draw_shadow(&mut self, capsule: &Capsule) -> Option<()> {
        let to_light = self.layout.lighting.get_direction_to_light();
        let (penumbra_m, opacity) = self.layout.lighting.get_shadow_parameters();
        let endpoints = capsule.endpoints.map(|point| point - to_light * (point.z / to_light.z));
        let (image_segment, px_per_m) = self.project_segment(endpoints)?;
        let floor_segment = Segment::new(endpoints.map(|point| (point - self.camera.position).xy().cast()));
        let radius_m = (capsule.radius_m + penumbra_m / 2.0) as f32;
        let (penumbra_m, opacity) = (penumbra_m as f32, opacity as f32);
        let (columns, rows) = image_segment.compute_pixel_ranges(1.3 * radius_m * px_per_m, self.image_size);
        for index in rows.flat_map(|y| columns.clone().map(move |x| (x, y))).map(|(x, y)| y * self.image_size[0] + x) {
            let distance_m = floor_segment.compute_offset(self.background.floor_offsets_m[index].into()).0.norm();
            if distance_m < radius_m {
                let transmittance = 1.0 - opacity * ((radius_m - distance_m) / penumbra_m).min(1.0);
                let direct = &mut self.unlit_pixels[index][3];
                *direct = (*direct).min((f32::from(self.background.unlit_pixels[index][3]) * transmittance) as u8);
            }
        }
        Some(())
    }

    /// Draws `capsule` with shading and creases, depth-tested against the background. Returns `None` if it cannot be
    /// projected.
    fn draw_capsule(&mut self, capsule: &Capsule) -> Option<()> {
        let (segment, px_per_m) = self.project_segment(capsule.endpoints)?;
        let radius_px = capsule.radius_m as f32 * px_per_m;
        let (columns, rows) = segment.compute_pixel_ranges(radius_px + 1.0, self.image_size);
        let depth_m = self.camera.get_model().get_focal_length_px() as f32 / px_per_m - 0.25;
        let (direct_fraction, to_light) =
            self.compute_direct_light((capsule.endpoints[0] + capsule.endpoints[1]) / 2.0)?;
        for (x, y) in rows.flat_map(|y| columns.clone().map(move |x| (x, y))) {
            let index = y * self.image_size[0] + x;
            let (offset_px, t) = segment.compute_offset(Point::new(x as f32 + 0.5, y as f32 + 0.5));
            let alpha = (0.5 + (radius_px - offset_px.norm()) / 1.4).min(1.0);
            if alpha <= 0.0 || self.background.depths_m[index] < depth_m {
                continue;
            }
            let normal = offset_px / radius_px.max(1.0);
            let crease = sample_triangle_wave(2.0 + 2.3 * t + 0.6 * normal.x);
            let brightness = 0.95 - 0.18 * normal.norm_squared().min(1.0) + 0.24 * crease;
            let [red, green, blue] =
                capsule.stripe_colour.filter(|_| sample_triangle_wave(3.0 * t) < 0.2).unwrap_or(capsule.colour);
            let [blue, green, red] = [blue, green, red].map(|level| f32::from(level) * brightness);
            let direct = 255.0 * direct_fraction * (0.6 + normal.dot(&to_light)).clamp(0.0, 1.0);
            for (level, source_level) in self.unlit_pixels[index].iter_mut().zip([blue, green, red, direct]) {
                *level = (f32::from(*level) * (1.0 - alpha) + source_level * alpha) as u8;
            }
        }
        Some(())
    }

    /// Returns the fraction of direct light at `point`, and the direction to the light in image coordinates.
    fn compute_direct_light(&self, point: Vec3) -> Option<(f32, Point)> {
        let lighting = &self.layout.lighting;
        let (segment, px_per_m) = self.project_segment([point, point + lighting.get_direction_to_light() * 0.1])?;
        let direct_fraction = lighting.compute_direct_fraction(point, &self.camera.static_geometry) as f32;
        Some((direct_fraction, segment.direction * 5.0 / px_per_m))
    }

    /// Returns the segment in image coordinates, and the mean scale of its endpoints in pixels per metre.
    fn project_segment(&self, [start, end]: [Vec3; 2]) -> Option<(Segment, f32)> {
        let (start_pixel, start_px_per_m) = self.camera.project_point(start)?;
        let (end_pixel, end_px_per_m) = self.camera.project_point(end)?;
        let segment = Segment::new([start_pixel, end_pixel].map(|pixel| Point::new(pixel.x as f32, pixel.y as f32)));
        Some((segment, (start_px_per_m + end_px_per_m) as f32 / 2.0))
    }

    /// Computes colour × (ambient + direct × direct fraction) + noise for each pixel. It uses 16.16 fixed point,
    /// because this loop is most of a frame's cost.
    fn apply_lighting_and_noise(&mut self, frame: &GroundTruthFrame) {
        let lighting = &self.layout.lighting;
        let strip_gains: [[[i32; 3]; 2]; 256] = array::from_fn(|strip_index| {
            let x_m = self.camera.position.x + (strip_index as f64 - 128.0) * STRIP_WIDTH_M;
            let illumination = lighting.compute_illumination(frame.time_s, x_m);
            // The direct gain is later multiplied by a fraction that is scaled to 255, and 255 × 257 ≈ 65,536.
            [(illumination.ambient, 65_536.0), (illumination.direct, 257.0)].map(|(rgb, scale)| {
                [2, 1, 0].map(|channel| (rgb[channel] * self.channel_gains[channel] * scale) as i32)
            })
        });
        let noise_gain = (4096.0 * lighting.compute_sensor_gain(frame.time_s)) as i32;
        let rng = &mut self.scenario.create_rng(RngStream::Noise, self.camera_index, frame.frame_number);
        let width = self.image_size[0];
        let input_rows = self.unlit_pixels.chunks(width).zip(self.background.strip_indices.chunks(width));
        for (row, (unlit_row, strip_indices)) in self.bgr.as_chunks_mut::<3>().0.chunks_mut(width).zip(input_rows) {
            let noise_row = &self.noise_table[rng.random_range(0..NOISE_OFFSET_COUNT)..];
            let inputs = unlit_row.iter().zip(strip_indices);
            for ((pixel, noise), (unlit, &strip_index)) in row.iter_mut().zip(noise_row).zip(inputs) {
                let [ambient, direct] = &strip_gains[usize::from(strip_index)];
                *pixel = array::from_fn(|channel| {
                    let level = i32::from(unlit[channel]) * (ambient[channel] + direct[channel] * i32::from(unlit[3]));
                    ((level + i32::from(noise[channel]) * noise_gain) >> 16).clamp(0, 255) as u8
                });
            }
        }
    }
}

/// Has period 1 and range 0 to 0.5, for a non-negative `phase`.
fn sample_triangle_wave(phase: f32) -> f32 {
    (phase - (phase as i32) as f32 - 0.5).abs()
}

/// The points `start` + t × `direction`, for t from 0 to 1.
struct Segment {
    start: Point,
    direction: Point,
    /// `direction` / |`direction`|². Its dot product with an offset from `start` is t.
    projection_axis: Point,
}

impl Segment {
    fn new([start, end]: [Point; 2]) -> Self {
        let direction = end - start;
        Self { start, direction, projection_axis: direction / direction.norm_squared().max(1e-9) }
    }

    /// Returns the offset of `point` from the nearest point of the segment, and that nearest point's t.
    fn compute_offset(&self, point: Point) -> (Point, f32) {
        let t = (point - self.start).dot(&self.projection_axis).clamp(0.0, 1.0);
        (point - self.start - self.direction * t, t)
    }

    /// Returns the columns and rows of the segment's bounding box, expanded by `margin_px` and clipped to the image.
    fn compute_pixel_ranges(&self, margin_px: f32, image_size: [usize; 2]) -> (Range<usize>, Range<usize>) {
        let compute_range = |axis: usize| {
            let (start, end) = (self.start[axis], self.start[axis] + self.direction[axis]);
            (start.min(end) - margin_px) as usize..((start.max(end) + margin_px + 1.0) as usize).min(image_size[axis])
        };
        (compute_range(0), compute_range(1))
    }
}

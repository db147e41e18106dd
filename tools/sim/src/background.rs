//! One camera's image of the empty scene, ray-traced once.

use crossview_geometry::{Pixel, UndistortedPixel};
use nalgebra::Matrix3;

use crate::{
    camera::SimulatedCamera,
    layout::SceneLayout,
    math::{Colour, Vec3},
    shapes::Ray,
    texture::{sample_cuboid_texture, sample_floor_texture},
};

const SKY_COLOUR: Colour = [214, 220, 226];
/// A ray that hits nothing within this depth shows the sky.
const MAX_DEPTH_M: f64 = 1000.0;
/// Pixels are undistorted at this horizontal spacing, and ray directions are interpolated linearly in between.
const UNDISTORTION_STEP_PX: usize = 8;
/// Cloud cover is evaluated once for each strip of this width along the x axis.
pub const STRIP_WIDTH_M: f64 = 0.25;

/// A pixel before lighting: blue, green, red, and the fraction of direct light that it receives, scaled to 255.
pub type UnlitPixel = [u8; 4];

/// Per-pixel attributes, in row-major order.
#[derive(Default)]
pub struct BackgroundBuffer {
    pub unlit_pixels: Vec<UnlitPixel>,
    /// Measured along the optical axis.
    pub depths_m: Vec<f32>,
    /// The floor position relative to the camera, or `MAX_DEPTH_M` on both axes if the pixel shows a cuboid.
    pub floor_offsets_m: Vec<[f32; 2]>,
    /// The index of the pixel's strip. The camera is in strip 128.
    pub strip_indices: Vec<u8>,
}

impl BackgroundBuffer {
    pub fn trace_rays(layout: &SceneLayout, camera: &SimulatedCamera) -> Self {
        let model = camera.get_model();
        let [width, height] = model.get_image_size().map(|length| length as usize);
        let image_to_world: Matrix3<f64> =
            model.get_projection_matrix().remove_column(3).try_inverse().unwrap_or_default();
        let compute_direction = |x: usize, y: usize| {
            let pixel = Pixel { x: x as f64 + 0.5, y: y as f64 + 0.5 };
            let undistorted = model.undistort_pixel(pixel).unwrap_or(UndistortedPixel { x: pixel.x, y: pixel.y });
            image_to_world * Vec3::new(undistorted.x, undistorted.y, 1.0)
        };
        let mut background = Self::default();
        for y in 0..height {
            let knot_columns = (0..width + UNDISTORTION_STEP_PX).step_by(UNDISTORTION_STEP_PX);
            let knots: Vec<Vec3> = knot_columns.map(|x| compute_direction(x, y)).collect();
            for x in 0..width {
                let knot_index = x / UNDISTORTION_STEP_PX;
                let fraction = (x % UNDISTORTION_STEP_PX) as f64 / UNDISTORTION_STEP_PX as f64;
                background.trace_pixel(layout, camera, knots[knot_index].lerp(&knots[knot_index + 1], fraction));
            }
        }
        background.apply_blur(width);
        background
    }

    /// Appends one pixel. `direction` has a component of 1 m along the optical axis.
    fn trace_pixel(&mut self, layout: &SceneLayout, camera: &SimulatedCamera, direction: Vec3) {
        let ray = Ray::new(camera.position, direction);
        let floor_depth_m =
            if direction.z < 0.0 { (-camera.position.z / direction.z).min(MAX_DEPTH_M) } else { MAX_DEPTH_M };
        let hits = camera
            .static_geometry
            .iter()
            .filter_map(|cuboid| cuboid.intersect_ray(&ray).map(|(depth_m, axis)| (depth_m, axis, cuboid)));
        let nearest_hit = hits.filter(|hit| hit.0 < floor_depth_m).min_by(|a, b| a.0.total_cmp(&b.0));
        let depth_m = nearest_hit.map_or(floor_depth_m, |hit| hit.0);
        let point = camera.position + direction * depth_m;
        let ((colour, brightness), normal) = match nearest_hit {
            Some((_, axis, cuboid)) => {
                (sample_cuboid_texture(cuboid, point, axis), Vec3::ith(axis, -direction[axis].signum()))
            }
            None if floor_depth_m < MAX_DEPTH_M => {
                (sample_floor_texture(&layout.floor_texture, point.xy(), depth_m), Vec3::z())
            }
            None => ((SKY_COLOUR, 1.0), Vec3::z()),
        };
        let to_light = layout.lighting.get_direction_to_light();
        // Lambert's cosine law with an offset, normalised to 1 on the floor.
        let diffuse_factor = (0.25 + 0.75 * normal.dot(&to_light) / to_light.z).clamp(0.0, 1.0);
        let direct_fraction = if depth_m < MAX_DEPTH_M {
            diffuse_factor * layout.lighting.compute_direct_fraction(point, &camera.static_geometry)
        } else {
            1.0
        };
        // 1 − 0.2 sin²θ, where θ is the angle from the optical axis.
        let vignetting = 1.0 - 0.2 * (1.0 - direction.norm_squared().recip());
        let [red, green, blue] = colour.map(|level| (f64::from(level) * brightness * vignetting) as u8);
        let offset_m = (point - camera.position).cast::<f32>();
        self.unlit_pixels.push([blue, green, red, (255.0 * direct_fraction) as u8]);
        self.depths_m.push(depth_m as f32);
        self.floor_offsets_m.push(if nearest_hit.is_none() { offset_m.xy().into() } else { [MAX_DEPTH_M as f32; 2] });
        self.strip_indices.push((128.0 + f64::from(offset_m.x) / STRIP_WIDTH_M) as u8);
    }

    /// Simulates lens blur: each interior pixel has weight 4/8, and each of its four neighbours 1/8.
    fn apply_blur(&mut self, width: usize) {
        let source = self.unlit_pixels.clone();
        for (index, pixel) in self.unlit_pixels.iter_mut().enumerate().take(source.len() - width).skip(width) {
            if (1..width - 1).contains(&(index % width)) {
                let neighbours = [index - width, index - 1, index + 1, index + width];
                for (channel, level) in pixel.iter_mut().enumerate() {
                    let sum: u16 = neighbours.iter().map(|&neighbour| u16::from(source[neighbour][channel])).sum();
                    *level = ((sum + 4 * u16::from(*level)) / 8) as u8;
                }
            }
        }
    }
}

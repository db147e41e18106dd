//! A site's static layout: floor, walls, doors, furniture and camera poses.

use crossview_site::Calibration;
use nalgebra::{Matrix3, Rotation3, UnitQuaternion};
use rand::Rng;

use crate::{
    lighting::LightingModel,
    math::{Colour, Vec2, Vec3},
    shapes::{Cuboid, FloorRect, Material},
};

/// People are spawned and removed in an outer corridor behind the walls. This thickness hides it from every camera.
const WALL_THICKNESS_M: f64 = 2.0;
const OUTER_CORRIDOR_WIDTH_M: f64 = 2.0;
const DOOR_WIDTH_M: f64 = 1.8;
/// No item of furniture extends farther than this from its centre.
const MAX_FURNITURE_RADIUS_M: f64 = 1.2;

pub struct SceneLayout {
    /// The walkable area. The cameras cover all of it.
    pub floor: FloorRect,
    pub doors: Vec<Door>,
    pub walls: Vec<Cuboid>,
    /// Sorted by the x coordinate of the centre.
    pub furniture: Vec<Cuboid>,
    pub camera_mounts: Vec<CameraMount>,
    pub floor_texture: FloorTexture,
    pub lighting: LightingModel,
}

#[derive(Clone, Copy)]
pub struct FloorTexture {
    pub colour: Colour,
    pub tile_size_m: f64,
    /// The range of the random brightness offset of each tile.
    pub shade_variation: f64,
}

#[derive(Clone, Copy)]
pub struct Door {
    /// On the inner face of the wall.
    pub position: Vec2,
    pub outward_normal: Vec2,
}

impl Door {
    /// Returns the points in front of the door, behind it, and out of view along the outer corridor.
    pub fn compute_exit_waypoints(self) -> [Vec2; 3] {
        let outside = self.position + self.outward_normal * (WALL_THICKNESS_M + OUTER_CORRIDOR_WIDTH_M / 2.0);
        [self.position - self.outward_normal * 0.7, outside, outside + self.get_tangent() * 3.0]
    }

    pub fn get_tangent(self) -> Vec2 {
        self.outward_normal.yx().abs()
    }
}

/// Builds the walls around `room`, with an opening at each door, and the walls that enclose the outer corridor.
pub fn build_walls(room: FloorRect, doors: &[Door], height_m: f64, colour: Colour, material: Material) -> Vec<Cuboid> {
    let mut footprints = Vec::new();
    for (interior, doors) in [(room, doors), (room.expand_by(WALL_THICKNESS_M + OUTER_CORRIDOR_WIDTH_M), &[][..])] {
        for normal in [Vec2::x(), -Vec2::x(), Vec2::y(), -Vec2::y()] {
            let tangent = normal.yx().abs();
            let wall_centre = interior.get_centre() + normal.component_mul(&interior.get_size()) / 2.0;
            let half_length_m = interior.get_size().dot(&tangent) / 2.0 + WALL_THICKNESS_M;
            let wall_doors = doors.iter().filter(|door| door.outward_normal == normal);
            let mut offsets_m: Vec<f64> = wall_doors
                .flat_map(|door| {
                    [-0.5, 0.5].map(|fraction| (door.position - wall_centre).dot(&tangent) + fraction * DOOR_WIDTH_M)
                })
                .chain([-half_length_m, half_length_m])
                .collect();
            offsets_m.sort_by(f64::total_cmp);
            let build_footprint = |offsets_m: &[f64]| {
                FloorRect::from_corners(
                    wall_centre + tangent * offsets_m[0],
                    wall_centre + tangent * offsets_m[1] + normal * WALL_THICKNESS_M,
                )
            };
            footprints.extend(offsets_m.chunks(2).map(build_footprint));
        }
    }
    footprints.into_iter().map(|footprint| Cuboid { footprint, height_m, colour, material }).collect()
}

impl SceneLayout {
    /// Returns a superset of the furniture within `range_m` of `position`.
    pub fn find_furniture_near(&self, position: Vec2, range_m: f64) -> impl Iterator<Item = &Cuboid> {
        let range_m = range_m + MAX_FURNITURE_RADIUS_M;
        let start = self.furniture.partition_point(|cuboid| cuboid.footprint.get_centre().x < position.x - range_m);
        let strip = self.furniture[start..]
            .iter()
            .take_while(move |cuboid| cuboid.footprint.get_centre().x < position.x + range_m);
        strip.filter(move |cuboid| (cuboid.footprint.get_centre().y - position.y).abs() < range_m)
    }

    /// Samples a position with enough clearance for a small group.
    pub fn sample_free_position(&self, rng: &mut impl Rng) -> Vec2 {
        loop {
            let position = self.floor.expand_by(-0.8).sample_point(rng);
            if self.find_furniture_near(position, 1.2).all(|cuboid| !cuboid.footprint.expand_by(1.2).contains(position))
            {
                return position;
            }
        }
    }
}

#[derive(Clone, Copy)]
pub struct CameraMount {
    pub position: Vec3,
    /// The horizontal viewing direction. It need not be normalised.
    pub heading: Vec2,
    pub tilt_deg: f64,
    /// Simulates imperfect installation.
    pub roll_deg: f64,
    /// Before distortion.
    pub vertical_fov_deg: f64,
    /// The first radial distortion coefficient of OpenCV's model.
    pub distortion_k1: f64,
}

impl CameraMount {
    pub fn compute_calibration(&self, image_size: [u32; 2]) -> Calibration {
        let [width, height] = image_size.map(f64::from);
        let focal_length_px = height / 2.0 / (self.vertical_fov_deg.to_radians() / 2.0).tan();
        let forward = self.heading.normalize().push(-self.tilt_deg.to_radians().tan()).normalize();
        let right = forward.cross(&Vec3::z()).normalize();
        let unrolled_rotation = Matrix3::from_columns(&[right, forward.cross(&right), forward]).transpose();
        let rotation = Rotation3::new(Vec3::z() * self.roll_deg.to_radians())
            * Rotation3::from_matrix_unchecked(unrolled_rotation);
        let round_value = |value: f64| (value * 1e6).round() / 1e6;
        Calibration {
            image_size,
            camera_matrix: Some([
                [round_value(focal_length_px), 0.0, width / 2.0],
                [0.0, round_value(focal_length_px), height / 2.0],
                [0.0, 0.0, 1.0],
            ]),
            distortion: Some([self.distortion_k1, self.distortion_k1.powi(2), 0.0, 0.0, 0.0].map(round_value).into()),
            rvec: Some(UnitQuaternion::from(rotation).scaled_axis().map(round_value).into()),
            tvec: Some((rotation * -self.position).map(round_value).into()),
            ..Calibration::default()
        }
    }
}

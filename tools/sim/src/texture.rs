//! Procedural textures. Each returns a base colour and a brightness factor near 1.

use crate::{
    layout::FloorTexture,
    math::{Colour, Vec2, Vec3, smoothstep},
    shapes::{Cuboid, Material},
};

/// Tiles with joints, stains and grain. Fine detail is attenuated with `depth_m`, as a lens would blur it.
pub fn sample_floor_texture(texture: &FloorTexture, position: Vec2, depth_m: f64) -> (Colour, f64) {
    let tile_coordinates = position / texture.tile_size_m;
    let tile = tile_coordinates.map(f64::floor);
    let joint_distance_m =
        (tile_coordinates - tile).map(|fraction| fraction.min(1.0 - fraction)).min() * texture.tile_size_m;
    let detail = (7.0 / depth_m).min(1.0);
    let brightness = 1.0
        + texture.shade_variation * hash_cell(tile)
        + 0.14 * sample_value_noise(position / 1.7)
        + 0.1 * detail * sample_value_noise(position * 9.0);
    (texture.colour, brightness - 0.25 * detail * (1.0 - smoothstep(0.0, 0.025 / detail, joint_distance_m)))
}

/// The texture at `point` on the face of `cuboid` whose normal is along `normal_axis`.
pub fn sample_cuboid_texture(cuboid: &Cuboid, point: Vec3, normal_axis: usize) -> (Colour, f64) {
    let uv = if normal_axis == 2 { point.xy() } else { Vec2::new(point[1 - normal_axis], point.z) };
    let brightness =
        [0.9, 0.97, 1.0][normal_axis] + 0.08 * sample_value_noise(uv * 1.3) + 0.05 * sample_value_noise(uv * 11.0);
    let is_in_band = |period_m: f64, start_m: f64, end_m: f64| (start_m..end_m).contains(&uv.x.rem_euclid(period_m));
    let hash_period =
        |period_m: f64| hash_cell(Vec2::new((uv.x / period_m).floor(), cuboid.footprint.min.sum().floor()));
    match cuboid.material {
        // Windows, plinth and bricks.
        Material::Facade if is_in_band(2.6, 0.7, 1.9) && (1.0..2.4).contains(&(uv.y % 2.8)) => {
            ([62, 76, 92], brightness + hash_period(2.6))
        }
        Material::Facade if uv.y < 0.5 => ([118, 114, 110], brightness),
        Material::Facade => {
            (cuboid.colour, brightness + 0.12 * hash_cell(Vec2::new(uv.x * 2.5, uv.y * 6.0).map(f64::floor)))
        }
        // Doors, posters and skirting.
        Material::Painted if is_in_band(4.3, 0.4, 1.3) && uv.y < 2.05 => {
            ([132, 96, 62], brightness + 0.3 * hash_period(4.3))
        }
        Material::Painted if is_in_band(4.3, 2.3, 3.3) && (1.2..1.9).contains(&uv.y) => {
            ([84, 120, 150], brightness + hash_period(4.3))
        }
        Material::Painted if uv.y < 0.12 => ([70, 70, 72], brightness),
        Material::Crates => (cuboid.colour, brightness + 0.3 * hash_cell((uv * 2.5).map(f64::floor))),
        Material::Painted | Material::Plain => (cuboid.colour, brightness),
    }
}

/// Maps integer coordinates to a pseudorandom value from −0.5 to 0.5.
fn hash_cell(cell: Vec2) -> f64 {
    let hash =
        (cell.x as i64).wrapping_mul(0x2545_F491_4F6C_DD1D) ^ (cell.y as i64).wrapping_mul(0x5851_F42D_4C95_7F2D);
    (hash ^ (hash >> 29)).wrapping_mul(0x1405_7B7E_F767_814F) as f64 / u64::MAX as f64
}

/// Interpolates [`hash_cell`] between the four nearest lattice points, with smoothstep weights.
fn sample_value_noise(position: Vec2) -> f64 {
    let cell = position.map(f64::floor);
    let weight = (position - cell).map(|fraction| smoothstep(0.0, 1.0, fraction));
    let interpolate_row = |cell: Vec2| hash_cell(cell) * (1.0 - weight.x) + hash_cell(cell + Vec2::x()) * weight.x;
    interpolate_row(cell) * (1.0 - weight.y) + interpolate_row(cell + Vec2::y()) * weight.y
}

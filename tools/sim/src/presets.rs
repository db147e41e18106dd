//! The three preset layouts. The seed perturbs the furniture, the cameras and the sun, so each seed has its own
//! background.

use std::f64::consts::TAU;

use rand::{Rng, RngExt};

use crate::{
    layout::{CameraMount, Door, FloorTexture, SceneLayout, build_walls},
    lighting::LightingModel,
    math::{Colour, Vec2},
    scenario::{Preset, RngStream, Scenario},
    shapes::{Cuboid, FloorRect, Material},
};

const WEST: Vec2 = Vec2::new(-1.0, 0.0);
const EAST: Vec2 = Vec2::new(1.0, 0.0);
const SOUTH: Vec2 = Vec2::new(0.0, -1.0);
const NORTH: Vec2 = Vec2::new(0.0, 1.0);

pub fn generate_layout(scenario: &Scenario) -> SceneLayout {
    let rng = &mut scenario.create_rng(RngStream::Layout, 0, 0);
    let mut layout = match scenario.preset {
        Preset::Plaza => generate_plaza(scenario, rng),
        Preset::Corridor => generate_corridor(scenario, rng),
        Preset::Warehouse => generate_warehouse(scenario, rng),
    };
    layout.furniture.sort_by(|a, b| a.footprint.get_centre().x.total_cmp(&b.footprint.get_centre().x));
    for mount in &mut layout.camera_mounts {
        mount.roll_deg = rng.random_range(-1.5..1.5);
        mount.distortion_k1 *= rng.random_range(0.8..1.2);
    }
    layout
}

/// A square between buildings. The first four cameras are in its corners, and the rest along its sides.
fn generate_plaza(scenario: &Scenario, rng: &mut impl Rng) -> SceneLayout {
    let room = FloorRect::from_corners(Vec2::zeros(), Vec2::new(20.0, 15.0));
    let doors = vec![
        create_door(0.0, 5.0, WEST),
        create_door(20.0, 10.0, EAST),
        create_door(6.0, 0.0, SOUTH),
        create_door(15.0, 0.0, SOUTH),
        create_door(5.5, 15.0, NORTH),
        create_door(14.0, 15.0, NORTH),
    ];
    let furniture_specs = [
        ([7.4, 3.6], [0.5, 0.5], 3.6, [176, 170, 158]),
        ([15.4, 6.2], [0.5, 0.5], 3.6, [176, 170, 158]),
        ([4.6, 8.8], [0.5, 0.5], 3.6, [176, 170, 158]),
        ([12.6, 11.4], [0.5, 0.5], 3.6, [176, 170, 158]),
        ([10.0, 7.5], [0.14, 0.14], 4.5, [60, 66, 70]),
        ([8.0, 12.5], [1.6, 0.5], 0.5, [122, 84, 52]),
        ([13.0, 2.6], [0.9, 0.9], 0.8, [74, 104, 58]),
    ];
    let furniture = furniture_specs.map(|(centre, size, height_m, colour)| {
        create_furniture(Vec2::from(centre) + sample_jitter(0.4, rng), size, height_m, colour, Material::Plain)
    });
    let fixed_positions = [[0.3, 0.3], [19.7, 14.7], [19.7, 0.3], [0.3, 14.7], [10.0, 0.3], [10.0, 14.7]];
    let mounts = (0..scenario.camera_count).map(|index| {
        let fixed_position = fixed_positions.get(index).map(|&position| Vec2::from(position));
        let position = fixed_position.unwrap_or_else(|| {
            let angle = rng.random_range(0.0..TAU);
            room.expand_by(-0.3).clamp_point(room.get_centre() + Vec2::new(angle.cos(), angle.sin()) * 13.0)
        });
        let (tilt_deg, vertical_fov_deg) = if index < 4 { (24.0, 46.0) } else { (30.0, 56.0) };
        let heading = room.get_centre() + sample_jitter(1.0, rng) - position;
        CameraMount {
            position: position.push(rng.random_range(4.2..5.2)),
            heading,
            tilt_deg,
            roll_deg: 0.0,
            vertical_fov_deg,
            distortion_k1: -0.18,
        }
    });
    SceneLayout {
        floor: room,
        walls: build_walls(room, &doors, 5.5, [186, 160, 134], Material::Facade),
        doors,
        furniture: furniture.into(),
        camera_mounts: mounts.collect(),
        floor_texture: FloorTexture { colour: [158, 152, 142], tile_size_m: 0.6, shade_variation: 0.14 },
        lighting: LightingModel::generate_random_sun(rng),
    }
}

/// Ceiling cameras face in alternate directions, so that each covers the floor beneath another.
fn generate_corridor(scenario: &Scenario, rng: &mut impl Rng) -> SceneLayout {
    const SPACING_M: f64 = 6.0;
    const WIDTH_M: f64 = 3.4;
    let section_count = (scenario.camera_count - 1).max(1);
    let length_m = SPACING_M * section_count as f64;
    let room = FloorRect::from_corners(Vec2::zeros(), Vec2::new(length_m, WIDTH_M));
    let iter_section_centres = || (0..section_count).map(|section| (section, SPACING_M * (section as f64 + 0.5)));
    let mut doors = vec![create_door(0.0, WIDTH_M / 2.0, WEST), create_door(length_m, WIDTH_M / 2.0, EAST)];
    doors.extend(
        iter_section_centres().filter(|(section, _)| section % 3 == 1).map(|(_, x)| create_door(x, WIDTH_M, NORTH)),
    );
    let furniture = iter_section_centres().map(|(section, x)| {
        let centre = Vec2::new(x + rng.random_range(-1.0..1.0), 0.2);
        match section % 2 {
            0 => create_furniture(centre, [0.4, 0.4], 3.0, [206, 202, 190], Material::Plain),
            _ => create_furniture(centre, [0.8, 0.4], 0.9, [96, 70, 50], Material::Plain),
        }
    });
    let furniture = furniture.collect();
    let mounts = (0..scenario.camera_count).map(|index| {
        let faces_east = index % 2 == 0 && index < section_count;
        let sign = if faces_east { 1.0 } else { -1.0 };
        let position = Vec2::new(SPACING_M * index as f64 + 0.2 * sign, WIDTH_M / 2.0 + 0.5 * sign);
        let heading = Vec2::new(sign, -sign * rng.random_range(0.05..0.15));
        CameraMount {
            position: position.push(2.85),
            heading,
            tilt_deg: 24.0,
            roll_deg: 0.0,
            vertical_fov_deg: 52.0,
            distortion_k1: -0.22,
        }
    });
    SceneLayout {
        floor: room,
        walls: build_walls(room, &doors, 3.0, [208, 204, 188], Material::Painted),
        doors,
        furniture,
        camera_mounts: mounts.collect(),
        floor_texture: FloorTexture { colour: [138, 142, 140], tile_size_m: 0.45, shade_variation: 0.1 },
        lighting: LightingModel::Lamps { spacing_m: 4.0, switch_off_time_s: scenario.duration_s / 2.0 },
    }
}

/// Roof cameras form the full grid that is closest to square. Their tilt is steep enough that only adjacent
/// views overlap.
fn generate_warehouse(scenario: &Scenario, rng: &mut impl Rng) -> SceneLayout {
    /// No camera covers the floor beneath the first row, so a strip of this depth is storage and is not walkable.
    const STORAGE_DEPTH_M: f64 = 4.4;
    let cell_size = Vec2::new(6.1 * scenario.get_aspect_ratio(), 5.7);
    let row_count = (1..=scenario.camera_count.isqrt())
        .rfind(|&divisor| scenario.camera_count.is_multiple_of(divisor))
        .unwrap_or(1);
    let column_count = scenario.camera_count / row_count;
    let max_corner = Vec2::new(cell_size.x * column_count as f64, cell_size.y * row_count as f64 + STORAGE_DEPTH_M);
    let room = FloorRect::from_corners(Vec2::new(0.0, -0.5), max_corner);
    let side_door_offsets = (0..row_count).step_by(2).map(|row| STORAGE_DEPTH_M + cell_size.y * row as f64 + 1.5);
    let north_door_offsets = (0..column_count).step_by(2).map(|column| cell_size.x * (column as f64 + 0.5));
    let doors: Vec<Door> = side_door_offsets
        .flat_map(|y| [create_door(0.0, y, WEST), create_door(max_corner.x, y, EAST)])
        .chain(north_door_offsets.map(|x| create_door(x, max_corner.y, NORTH)))
        .collect();
    let (mut mounts, mut furniture) = (Vec::new(), Vec::new());
    for (row, column) in (0..row_count).flat_map(|row| (0..column_count).map(move |column| (row, column))) {
        let position = Vec2::new(column as f64 + 0.5, row as f64).component_mul(&cell_size);
        let heading = Vec2::new(rng.random_range(-0.01..0.01), 1.0);
        mounts.push(CameraMount {
            position: position.push(8.0),
            heading,
            tilt_deg: 55.0,
            roll_deg: 0.0,
            vertical_fov_deg: 42.0,
            distortion_k1: -0.1,
        });
        let mut create_crates = |offset: Vec2| {
            let centre = position + offset + sample_jitter(0.4, rng);
            create_furniture(centre, [1.2, 1.0], rng.random_range(0.6..1.5), [172, 134, 88], Material::Crates)
        };
        furniture.push(create_crates(Vec2::new(1.8, 7.6)));
        if row == 0 {
            furniture.extend([-2.5, 0.0, 2.5].map(|x| create_crates(Vec2::new(x, 2.9))));
        }
        let pillar_centre = position + Vec2::new(-2.0, 6.6);
        furniture.push(create_furniture(pillar_centre, [0.35, 0.35], 9.0, [196, 164, 44], Material::Plain));
    }
    SceneLayout {
        floor: FloorRect::from_corners(Vec2::new(0.0, STORAGE_DEPTH_M), max_corner),
        walls: build_walls(room, &doors, 9.0, [168, 174, 180], Material::Painted),
        doors,
        furniture,
        camera_mounts: mounts,
        floor_texture: FloorTexture { colour: [146, 146, 142], tile_size_m: 3.0, shade_variation: 0.06 },
        lighting: LightingModel::Lamps { spacing_m: 6.0, switch_off_time_s: f64::INFINITY },
    }
}

fn create_furniture(centre: Vec2, size: [f64; 2], height_m: f64, colour: Colour, material: Material) -> Cuboid {
    Cuboid { footprint: FloorRect::from_centre_and_size(centre, size.into()), height_m, colour, material }
}

fn sample_jitter(max_offset_m: f64, rng: &mut impl Rng) -> Vec2 {
    Vec2::from_fn(|_, _| rng.random_range(-max_offset_m..max_offset_m))
}

fn create_door(x: f64, y: f64, outward_normal: Vec2) -> Door {
    Door { position: Vec2::new(x, y), outward_normal }
}

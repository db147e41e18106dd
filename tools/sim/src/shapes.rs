//! Axis-aligned rectangles and cuboids, from which all static geometry is built.

use rand::{Rng, RngExt};

use crate::math::{Colour, Vec2, Vec3};

#[derive(Clone, Copy, Debug)]
pub struct FloorRect {
    pub min: Vec2,
    pub max: Vec2,
}

impl FloorRect {
    pub fn from_corners(a: Vec2, b: Vec2) -> Self {
        Self { min: a.inf(&b), max: a.sup(&b) }
    }

    pub fn from_centre_and_size(centre: Vec2, size: Vec2) -> Self {
        Self::from_corners(centre - size / 2.0, centre + size / 2.0)
    }

    pub fn expand_by(self, margin_m: f64) -> Self {
        Self { min: self.min.add_scalar(-margin_m), max: self.max.add_scalar(margin_m) }
    }

    pub fn get_centre(self) -> Vec2 {
        (self.min + self.max) / 2.0
    }

    pub fn get_size(self) -> Vec2 {
        self.max - self.min
    }

    pub fn clamp_point(self, point: Vec2) -> Vec2 {
        point.sup(&self.min).inf(&self.max)
    }

    pub fn contains(self, point: Vec2) -> bool {
        self.clamp_point(point) == point
    }

    pub fn intersects(self, other: Self) -> bool {
        self.min <= other.max && other.min <= self.max
    }

    pub fn sample_point(self, rng: &mut impl Rng) -> Vec2 {
        self.min + self.get_size().component_mul(&Vec2::new(rng.random(), rng.random()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Material {
    Facade,
    Painted,
    Plain,
    Crates,
}

/// An axis-aligned box that stands on the floor.
#[derive(Clone, Copy, Debug)]
pub struct Cuboid {
    pub footprint: FloorRect,
    pub height_m: f64,
    pub colour: Colour,
    pub material: Material,
}

pub struct Ray {
    origin: Vec3,
    inverse_direction: Vec3,
}

impl Ray {
    pub fn new(origin: Vec3, direction: Vec3) -> Self {
        Self { origin, inverse_direction: direction.map(f64::recip) }
    }
}

impl Cuboid {
    /// Slab test. Returns the t at which origin + t × direction enters the cuboid, and the axis of that face's normal.
    pub fn intersect_ray(&self, ray: &Ray) -> Option<(f64, usize)> {
        let (min, max) = (self.footprint.min.push(0.0), self.footprint.max.push(self.height_m));
        let (mut t_enter, mut t_exit, mut normal_axis) = (0.0, f64::INFINITY, 0);
        for axis in 0..3 {
            let [a, b] = [min[axis], max[axis]].map(|bound| (bound - ray.origin[axis]) * ray.inverse_direction[axis]);
            let (t_near, t_far) = if a < b { (a, b) } else { (b, a) };
            if t_near > t_enter {
                (t_enter, normal_axis) = (t_near, axis);
            }
            if t_far < t_exit {
                t_exit = t_far;
            }
        }
        (t_enter < t_exit).then_some((t_enter, normal_axis))
    }
}

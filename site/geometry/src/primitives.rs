//! One type per coordinate frame, so that pixels and metres cannot be mixed.

use serde::{Deserialize, Serialize};

/// A position in the captured image, including lens distortion.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pixel {
    pub x: f64,
    pub y: f64,
}

/// A position in the image of an ideal pinhole camera, in which straight lines remain straight.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct UndistortedPixel {
    pub x: f64,
    pub y: f64,
}

/// A position on the ground plane, in metres.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "[f64; 2]", into = "[f64; 2]")]
pub struct GroundPoint {
    pub x: f64,
    pub y: f64,
}

impl GroundPoint {
    #[inline]
    pub fn compute_distance(self, other: Self) -> f64 {
        ((self.x - other.x).powi(2) + (self.y - other.y).powi(2)).sqrt()
    }

    /// The cross product (`to` − `from`) × (`self` − `from`), which is twice the signed area of the triangle. It is
    /// positive if `self` is left of the directed line from `from` to `to`.
    #[inline]
    pub fn compute_orientation(self, from: Self, to: Self) -> f64 {
        (to.x - from.x) * (self.y - from.y) - (to.y - from.y) * (self.x - from.x)
    }
}

impl From<[f64; 2]> for GroundPoint {
    #[inline]
    fn from([x, y]: [f64; 2]) -> Self {
        Self { x, y }
    }
}

impl From<GroundPoint> for [f64; 2] {
    #[inline]
    fn from(point: GroundPoint) -> Self {
        [point.x, point.y]
    }
}

/// An axis-aligned bounding box in the image.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PixelBox {
    pub left: f64,
    pub top: f64,
    pub width: f64,
    pub height: f64,
}

impl PixelBox {
    #[inline]
    pub fn from_centre(centre: Pixel, width: f64, height: f64) -> Self {
        Self { left: centre.x - width / 2.0, top: centre.y - height / 2.0, width, height }
    }

    #[inline]
    pub fn get_right(&self) -> f64 {
        self.left + self.width
    }

    #[inline]
    pub fn get_bottom(&self) -> f64 {
        self.top + self.height
    }

    #[inline]
    pub fn compute_area(&self) -> f64 {
        self.width * self.height
    }

    #[inline]
    pub fn get_centre(&self) -> Pixel {
        Pixel { x: self.left + self.width / 2.0, y: self.top + self.height / 2.0 }
    }

    #[inline]
    pub fn get_bottom_centre(&self) -> Pixel {
        Pixel { x: self.left + self.width / 2.0, y: self.get_bottom() }
    }

    /// The corresponding box in an image that is scaled by `factor`.
    #[inline]
    pub fn to_scaled(&self, factor: f64) -> Self {
        let Self { left, top, width, height } = self;
        Self { left: left * factor, top: top * factor, width: width * factor, height: height * factor }
    }

    /// Returns `None` if the intersection has no area.
    #[inline]
    pub fn compute_intersection(&self, other: &Self) -> Option<Self> {
        let (left, top) = (self.left.max(other.left), self.top.max(other.top));
        let (width, height) =
            (self.get_right().min(other.get_right()) - left, self.get_bottom().min(other.get_bottom()) - top);
        (width > 0.0 && height > 0.0).then_some(Self { left, top, width, height })
    }

    /// area(A ∩ B) / area(A), where A is `self` and B is `other`.
    #[inline]
    pub fn compute_fraction_inside(&self, other: &Self) -> f64 {
        self.compute_intersection(other).map_or(0.0, |intersection| intersection.compute_area() / self.compute_area())
    }

    /// Intersection over union, area(A ∩ B) / area(A ∪ B): equation 19 of the paper.
    #[inline]
    pub fn compute_iou(&self, other: &Self) -> f64 {
        self.compute_intersection(other).map_or(0.0, |intersection| {
            intersection.compute_area() / (self.compute_area() + other.compute_area() - intersection.compute_area())
        })
    }
}

/// The vertices of a polygon on the ground plane, in order. It need not be convex.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Polygon(pub Vec<GroundPoint>);

impl Polygon {
    pub fn iter_edges(&self) -> impl Iterator<Item = (GroundPoint, GroundPoint)> + '_ {
        self.0.iter().copied().zip(self.0.iter().copied().cycle().skip(1))
    }

    /// Tests by the even-odd rule, with a ray in the +x direction.
    pub fn contains(&self, point: GroundPoint) -> bool {
        let crosses_ray = |&(a, b): &(GroundPoint, GroundPoint)| {
            (a.y > point.y) != (b.y > point.y) && (point.compute_orientation(a, b) > 0.0) == (b.y > a.y)
        };
        self.iter_edges().filter(crosses_ray).count() % 2 == 1
    }

    /// Whether either polygon contains a vertex of the other, or two of their edges cross.
    pub fn overlaps(&self, other: &Self) -> bool {
        let edges_cross = |(a, b): (GroundPoint, GroundPoint), (c, d): (GroundPoint, GroundPoint)| {
            c.compute_orientation(a, b) * d.compute_orientation(a, b) < 0.0
                && a.compute_orientation(c, d) * b.compute_orientation(c, d) < 0.0
        };
        let contains_vertex_of = |outer: &Self, inner: &Self| inner.0.iter().any(|&vertex| outer.contains(vertex));
        contains_vertex_of(self, other)
            || contains_vertex_of(other, self)
            || self.iter_edges().any(|edge| other.iter_edges().any(|other_edge| edges_cross(edge, other_edge)))
    }
}

//! Projection and visibility for one simulated camera.

use crossview_geometry::{CameraModel, Pixel, PixelBox};
use crossview_site::SiteCamera;

use crate::{
    ground_truth::GroundTruthPerson,
    layout::SceneLayout,
    math::{Vec2, Vec3, to_ground_point},
    shapes::{Cuboid, FloorRect, Ray},
};

pub struct SimulatedCamera {
    site_camera: SiteCamera,
    pub position: Vec3,
    /// Contains every position at which a person can be in the image.
    visible_bounds: FloorRect,
    /// The walls and furniture that may be in the image or cast a shadow into it.
    pub static_geometry: Vec<Cuboid>,
    floor: FloorRect,
}

impl SimulatedCamera {
    pub fn new(site_camera: SiteCamera, layout: &SceneLayout) -> Self {
        let ground_position = site_camera.model.get_ground_position();
        let position = Vec3::new(ground_position.x, ground_position.y, site_camera.model.get_height_m());
        let corners = site_camera.coverage.get_floor_polygon().0.iter().map(|corner| Vec2::new(corner.x, corner.y));
        let include_corner =
            |rect: FloorRect, corner: Vec2| FloorRect { min: rect.min.inf(&corner), max: rect.max.sup(&corner) };
        let visible_bounds =
            corners.fold(FloorRect::from_corners(position.xy(), position.xy()), include_corner).expand_by(2.0);
        let cuboids = layout.walls.iter().chain(&layout.furniture);
        let static_geometry =
            cuboids.filter(|cuboid| cuboid.footprint.intersects(visible_bounds.expand_by(6.0))).copied().collect();
        Self { site_camera, position, visible_bounds, static_geometry, floor: layout.floor }
    }

    pub fn get_model(&self) -> &CameraModel {
        &self.site_camera.model
    }

    /// Whether `person` is within the coverage, at least half inside the image, and not behind a wall.
    /// Occlusion by furniture and other people is temporary, so it is ignored.
    pub fn is_trackable(&self, person: &GroundTruthPerson) -> bool {
        let (model, position) = (self.get_model(), person.get_position_vector());
        let is_half_inside = |bounds: PixelBox| bounds.compute_fraction_inside(&model.get_image_bounds()) >= 0.5;
        self.visible_bounds.contains(position)
            && model.project_person_box(person.position, person.get_height_m()).is_some_and(is_half_inside)
            && self.site_camera.coverage.contains(person.position)
            && (self.floor.contains(position) || !self.is_occluded(position.push(person.get_height_m() / 2.0)))
    }

    /// Returns the pixel of `point`, and the scale at its depth in pixels per metre.
    pub fn project_point(&self, point: Vec3) -> Option<(Pixel, f64)> {
        let (model, ground_point) = (self.get_model(), to_ground_point(point.xy()));
        let pixel = model.project_point(ground_point, point.z)?;
        Some((pixel, model.get_focal_length_px() / model.compute_depth_m(ground_point, point.z)))
    }

    /// Returns the tight bounding box of the body, not clipped to the image.
    pub fn compute_bounding_box(&self, person: &GroundTruthPerson) -> Option<PixelBox> {
        let (mut min, mut max) = (Vec2::repeat(f64::MAX), Vec2::repeat(f64::MIN));
        for (centre, radius_m) in person.compute_bounding_spheres() {
            let (pixel, px_per_m) = self.project_point(centre)?;
            min = min.inf(&Vec2::new(pixel.x, pixel.y).add_scalar(-radius_m * px_per_m));
            max = max.sup(&Vec2::new(pixel.x, pixel.y).add_scalar(radius_m * px_per_m));
        }
        Some(PixelBox { left: min.x, top: min.y, width: max.x - min.x, height: max.y - min.y })
    }

    /// Returns the people who may be in the image.
    pub fn select_people_nearest_first<'a>(&self, people: &'a [GroundTruthPerson]) -> Vec<&'a GroundTruthPerson> {
        let mut selected: Vec<&GroundTruthPerson> =
            people.iter().filter(|person| self.visible_bounds.contains(person.get_position_vector())).collect();
        let compute_squared_distance =
            |person: &GroundTruthPerson| (person.get_position_vector() - self.position.xy()).norm_squared();
        selected.sort_by(|a, b| compute_squared_distance(a).total_cmp(&compute_squared_distance(b)));
        selected
    }

    /// Whether static geometry lies between the camera and `point`.
    pub fn is_occluded(&self, point: Vec3) -> bool {
        let ray = Ray::new(self.position, point - self.position);
        let ray_bounds = FloorRect::from_corners(self.position.xy(), point.xy());
        let mut candidates = self.static_geometry.iter().filter(|cuboid| cuboid.footprint.intersects(ray_bounds));
        candidates.any(|cuboid| cuboid.intersect_ray(&ray).is_some_and(|(t, _)| t < 1.0))
    }
}

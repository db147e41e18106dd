//! The demo's additions to a scene: a floor plan, a zone and a counting line.

use std::{
    io::Write,
    path::{Path, PathBuf},
};

use crossview_geometry::Polygon;
use crossview_site::{CountingLine, FloorPlan, Zone};
use fs_err::OpenOptions;
use image::{Rgba, RgbaImage};

use crate::{
    error::SimError,
    math::{Vec2, to_ground_point},
    output::SceneOutputFormat,
    scene::Scene,
    shapes::FloorRect,
};

const IMAGE_FILE_NAME: &str = "plan.png";
const IMAGE_WIDTH_PX: f64 = 1600.0;
/// The image extends this far beyond the floor, to show the walls.
const MARGIN_M: f64 = 0.35;
const FLOOR_COLOUR: Rgba<u8> = Rgba([52, 66, 92, 255]);
const OBSTACLE_COLOUR: Rgba<u8> = Rgba([200, 215, 245, 255]);

impl Scene {
    /// Like [`Self::write_to_directory`], but adds a floor plan, a zone and a counting line to the site file.
    pub fn write_with_floor_plan(&self, directory: &Path, format: SceneOutputFormat) -> Result<PathBuf, SimError> {
        let site_path = self.write_to_directory(directory, format)?;
        let (floor, extent) = (self.layout.floor, self.layout.floor.expand_by(MARGIN_M));
        let path = directory.join(IMAGE_FILE_NAME);
        self.render_floor_plan(extent).save(&path).map_err(|cause| SimError::FloorPlanImage { path, cause })?;

        // `x` and `y` are fractions of the floor's size.
        let to_point = |x, y| to_ground_point(floor.min + floor.get_size().component_mul(&Vec2::new(x, y)));
        let floor_plan = FloorPlan {
            image: IMAGE_FILE_NAME.into(),
            top_left: [extent.min.x, extent.max.y].into(),
            bottom_right: [extent.max.x, extent.min.y].into(),
        };
        let corners = vec![to_point(0.56, 0.3), to_point(0.84, 0.3), to_point(0.84, 0.66), to_point(0.56, 0.66)];
        let zone = Zone { name: "Market".into(), polygon: Polygon(corners) };
        let line = CountingLine { name: "Gate".into(), from: to_point(0.3, 0.72), to: to_point(0.3, 0.2) };
        let tables = [
            ("[floor_plan]", toml::to_string(&floor_plan)?),
            ("[[zone]]", toml::to_string(&zone)?),
            ("[[line]]", toml::to_string(&line)?),
        ];
        let mut file = OpenOptions::new().append(true).open(&site_path)?;
        for (header, table) in tables {
            write!(file, "\n{header}\n{table}")?;
        }
        Ok(site_path)
    }

    fn render_floor_plan(&self, extent: FloorRect) -> RgbaImage {
        let px_per_m = IMAGE_WIDTH_PX / extent.get_size().x;
        let to_pixel = |point: Vec2| {
            let point = extent.clamp_point(point);
            [point.x - extent.min.x, extent.max.y - point.y].map(|metres| (metres * px_per_m) as u32)
        };
        let mut image = RgbaImage::from_pixel(to_pixel(extent.max)[0], to_pixel(extent.min)[1], FLOOR_COLOUR);
        for cuboid in self.layout.walls.iter().chain(&self.layout.furniture) {
            let ([left, bottom], [right, top]) = (to_pixel(cuboid.footprint.min), to_pixel(cuboid.footprint.max));
            (top..bottom).for_each(|y| (left..right).for_each(|x| image.put_pixel(x, y, OBSTACLE_COLOUR)));
        }
        image
    }
}

//! A canvas in ground coordinates, with the site's floor plan, a grid, and its cameras, zones and lines.

use std::path::{Path, PathBuf};

use crossview_coordinator::round_to_thousandths;
use crossview_geometry::GroundPoint;
use crossview_site::{FloorPlan, Site};
use image::{ExtendedColorType, ImageError, ImageReader, ImageResult, Rgba, RgbaImage};
use tiny_skia::{
    Color, ColorU8, FillRule, FilterQuality, LineJoin, Paint, PathBuilder, Pixmap, PixmapPaint, Shader, Stroke,
    Transform,
};

use super::{colour::unpack_rgba, text::lay_out_text};

/// Length of the longer side of the plotted area, without margins.
const PLOT_SIZE_PX: f64 = 1100.0;
/// Wide enough for the title.
const MIN_WIDTH_PX: f64 = 560.0;
const MARGIN_PX: f64 = 60.0;
const MIN_GRID_SPACING_PX: f64 = 60.0;
/// With more labels than this, none is drawn, because they would cover the plot.
const MAX_LABEL_COUNT: usize = 120;

const BACKGROUND_RGBA: u32 = 0x0c111bff;
const GRID_RGBA: u32 = 0x8e9bb324;
const AXIS_LABEL_RGBA: u32 = 0x8e9bb3ff;
const TEXT_RGBA: u32 = 0xe6ecf5ff;
const ZONE_RGBA: u32 = 0xa99bffff;
const LINE_RGBA: u32 = 0xf5d98bff;

#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct PlotError {
    path: PathBuf,
    cause: ImageError,
}

pub(super) struct FloorCanvas {
    pixmap: Pixmap,
    centre: GroundPoint,
    /// Along x and y. The sign is the direction of the axis in the image.
    px_per_m: [f64; 2],
}

impl FloorCanvas {
    /// Creates a canvas that covers `site` and `positions`, and draws the floor plan and the grid.
    pub fn new(site: &Site, positions: impl Iterator<Item = GroundPoint>) -> Self {
        let floor = &site.floor;
        let all_positions = positions
            .chain(site.cameras.iter().map(|camera| camera.model.get_ground_position()))
            .chain(floor.zones.iter().flat_map(|zone| zone.polygon.0.iter().copied()))
            .chain(floor.lines.iter().flat_map(|line| [line.from, line.to]))
            .chain(floor.plan.iter().flat_map(|plan| [plan.top_left, plan.bottom_right]));
        let extend_bounds = |[min_x, min_y, max_x, max_y]: [f64; 4], GroundPoint { x, y }| {
            [min_x.min(x), min_y.min(y), max_x.max(x), max_y.max(y)]
        };
        let [min_x, min_y, max_x, max_y] = all_positions.fold([f64::MAX, f64::MAX, f64::MIN, f64::MIN], extend_bounds);
        let px_per_m = PLOT_SIZE_PX / (max_x - min_x).max(max_y - min_y).max(4.0);
        let [width, height] = [max_x - min_x, max_y - min_y].map(|extent_m| extent_m * px_per_m + 2.0 * MARGIN_PX);
        // The axes follow the floor plan, so that text in it is not mirrored.
        let axis_directions = floor
            .plan
            .as_ref()
            .map_or([1.0, -1.0], |plan| [plan.bottom_right.x - plan.top_left.x, plan.bottom_right.y - plan.top_left.y]);
        let mut canvas = Self {
            pixmap: Pixmap::new(width.max(MIN_WIDTH_PX) as u32, height as u32).expect("the margins are not empty"),
            centre: GroundPoint { x: (min_x + max_x) / 2.0, y: (min_y + max_y) / 2.0 },
            px_per_m: axis_directions.map(|direction| px_per_m.copysign(direction)),
        };
        canvas.pixmap.fill(unpack_rgba(BACKGROUND_RGBA));
        if let Some(plan) = &floor.plan {
            canvas.draw_floor_plan(plan);
        }
        canvas.draw_grid();
        canvas
    }

    /// Returns the corners with the minimum and the maximum ground coordinates.
    pub fn get_bounds(&self) -> [GroundPoint; 2] {
        let [dx, dy] = [0, 1].map(|axis| self.get_size_px()[axis] / 2.0 / self.px_per_m[axis].abs());
        [-1.0, 1.0].map(|sign| GroundPoint { x: self.centre.x + sign * dx, y: self.centre.y + sign * dy })
    }

    pub fn draw_polyline(&mut self, vertices: &[GroundPoint], colour: Color, width_px: f32) {
        let stroke = Stroke { width: width_px, line_join: LineJoin::Bevel, ..Stroke::default() };
        if let Some(path) = self.build_path(vertices) {
            self.pixmap.stroke_path(&path, &create_paint(colour), &stroke, Transform::identity(), None);
        }
    }

    pub fn draw_polygon_outline(&mut self, vertices: &[GroundPoint], colour: Color, width_px: f32) {
        self.draw_polyline(&[vertices, &vertices[..1]].concat(), colour, width_px);
    }

    pub fn fill_polygon(&mut self, vertices: &[GroundPoint], mut colour: Color, opacity: f32) {
        colour.apply_opacity(opacity);
        if let Some(path) = self.build_path(vertices) {
            self.fill_path(&path, colour, Transform::identity());
        }
    }

    pub fn fill_circle(&mut self, centre: GroundPoint, colour: Color, radius_px: f32) {
        let [x, y] = self.to_pixel(centre);
        if let Some(path) = PathBuilder::from_circle(x, y, radius_px) {
            self.fill_path(&path, colour, Transform::identity());
        }
    }

    /// Scales `image` so that its top-left and bottom-right corners are at the given ground positions.
    pub fn draw_image(&mut self, image: &Pixmap, top_left: GroundPoint, bottom_right: GroundPoint, opacity: f32) {
        let ([left, top], [right, bottom]) = (self.to_pixel(top_left), self.to_pixel(bottom_right));
        let (scale_x, scale_y) = ((right - left) / image.width() as f32, (bottom - top) / image.height() as f32);
        let transform = Transform::from_row(scale_x, 0.0, 0.0, scale_y, left, top);
        let paint = PixmapPaint { opacity, quality: FilterQuality::Bilinear, ..PixmapPaint::default() };
        self.pixmap.draw_pixmap(0, 0, image.as_ref(), &paint, transform, None);
    }

    /// Draws the zones, lines, cameras and `title` on top, and saves the image in the format of `path`'s extension.
    pub fn annotate_and_save(mut self, site: &Site, title: &str, path: &Path) -> Result<(), PlotError> {
        let mut labels = Vec::new();
        for zone in &site.floor.zones {
            self.draw_polygon_outline(&zone.polygon.0, unpack_rgba(ZONE_RGBA), 1.5);
            labels.push((zone.name.as_str(), zone.polygon.0[0], ZONE_RGBA));
        }
        for line in &site.floor.lines {
            self.draw_polyline(&[line.from, line.to], unpack_rgba(LINE_RGBA), 2.5);
            labels.push((&line.name, line.from, LINE_RGBA));
        }
        for camera in &site.cameras {
            let position = camera.model.get_ground_position();
            self.fill_circle(position, unpack_rgba(TEXT_RGBA), 5.0);
            self.fill_circle(position, unpack_rgba(BACKGROUND_RGBA), 2.5);
            labels.push((camera.get_name(), position, TEXT_RGBA));
        }
        if labels.len() <= MAX_LABEL_COUNT {
            for (label, position, rgba) in labels {
                let [x, y] = self.to_pixel(position);
                self.draw_text(label, [x + 7.0, y - 8.0], 14.0, rgba);
            }
        }
        self.draw_text(title, [MARGIN_PX as f32, 28.0], 17.0, TEXT_RGBA);
        // JPEG has no alpha channel, and the canvas is opaque.
        let rgb: Vec<u8> = self.pixmap.data().chunks(4).flat_map(|rgba| &rgba[..3]).copied().collect();
        image::save_buffer(path, &rgb, self.pixmap.width(), self.pixmap.height(), ExtendedColorType::Rgb8)
            .map_err(|cause| PlotError { path: path.to_owned(), cause })
    }

    fn get_size_px(&self) -> [f64; 2] {
        [self.pixmap.width(), self.pixmap.height()].map(f64::from)
    }

    fn to_pixel(&self, position: GroundPoint) -> [f32; 2] {
        let offset_m = [position.x - self.centre.x, position.y - self.centre.y];
        [0, 1].map(|axis| (self.get_size_px()[axis] / 2.0 + offset_m[axis] * self.px_per_m[axis]) as f32)
    }

    fn build_path(&self, vertices: &[GroundPoint]) -> Option<tiny_skia::Path> {
        let mut builder = PathBuilder::new();
        for [x, y] in vertices.iter().map(|&vertex| self.to_pixel(vertex)) {
            if builder.is_empty() { builder.move_to(x, y) } else { builder.line_to(x, y) }
        }
        builder.finish()
    }

    /// Logs a warning and draws nothing if the image is unreadable.
    fn draw_floor_plan(&mut self, plan: &FloorPlan) {
        let image = match read_rgba_image(&plan.image) {
            Ok(image) => image,
            Err(error) => return tracing::warn!("{}: {error}", plan.image.display()),
        };
        let Some(mut pixmap) = Pixmap::new(image.width(), image.height()) else { return };
        for (pixel, &Rgba([red, green, blue, alpha])) in pixmap.pixels_mut().iter_mut().zip(image.pixels()) {
            *pixel = ColorU8::from_rgba(red, green, blue, alpha).premultiply();
        }
        self.draw_image(&pixmap, plan.top_left, plan.bottom_right, 0.35);
    }

    /// The spacing is the smallest of {1, 2, 5} × 10ⁿ m that is at least [`MIN_GRID_SPACING_PX`].
    fn draw_grid(&mut self) {
        let min_spacing_m = MIN_GRID_SPACING_PX / self.px_per_m[0].abs();
        let spacing_m = [1.0, 2.0, 5.0]
            .map(|mantissa| mantissa * 10_f64.powf((min_spacing_m / mantissa).log10().ceil()))
            .into_iter()
            .fold(f64::MAX, f64::min);
        let iter_ticks = |min_m: f64, max_m: f64| {
            ((min_m / spacing_m).ceil() as i64..=(max_m / spacing_m).floor() as i64)
                .map(|index| round_to_thousandths(index as f64 * spacing_m))
        };
        let [min_corner, max_corner] = self.get_bounds();
        let x_label_baseline_px = self.pixmap.height() as f32 - 8.0;
        for x in iter_ticks(min_corner.x, max_corner.x) {
            let start = GroundPoint { x, ..min_corner };
            self.draw_polyline(&[start, GroundPoint { x, ..max_corner }], unpack_rgba(GRID_RGBA), 1.0);
            let label_origin = [self.to_pixel(start)[0] + 4.0, x_label_baseline_px];
            self.draw_text(&format!("{x} m"), label_origin, 12.0, AXIS_LABEL_RGBA);
        }
        for y in iter_ticks(min_corner.y, max_corner.y) {
            let start = GroundPoint { y, ..min_corner };
            self.draw_polyline(&[start, GroundPoint { y, ..max_corner }], unpack_rgba(GRID_RGBA), 1.0);
            let baseline_px = self.to_pixel(start)[1] - 4.0;
            if baseline_px < x_label_baseline_px - 14.0 {
                self.draw_text(&format!("{y} m"), [6.0, baseline_px], 12.0, AXIS_LABEL_RGBA);
            }
        }
    }

    fn draw_text(&mut self, text: &str, origin_px: [f32; 2], font_size_px: f32, rgba: u32) {
        for (path, transform) in lay_out_text(text, origin_px, font_size_px) {
            self.fill_path(&path, unpack_rgba(rgba), transform);
        }
    }

    fn fill_path(&mut self, path: &tiny_skia::Path, colour: Color, transform: Transform) {
        self.pixmap.fill_path(path, &create_paint(colour), FillRule::Winding, transform, None);
    }
}

fn create_paint(colour: Color) -> Paint<'static> {
    Paint { shader: Shader::SolidColor(colour), ..Paint::default() }
}

fn read_rgba_image(path: &Path) -> ImageResult<RgbaImage> {
    Ok(ImageReader::open(path)?.with_guessed_format()?.decode()?.into_rgba8())
}

//! The coverage map of `crossview check --picture`.

use std::{collections::HashMap, path::Path};

use crossview_geometry::GroundPoint;
use crossview_site::Site;

use super::{
    colour::compute_palette_colour,
    floor_canvas::{FloorCanvas, PlotError},
};

/// Draws each camera's position, its coverage polygon and its half of each neighbour link, in one colour per camera.
pub fn write_coverage_map(site: &Site, path: &Path) -> Result<(), PlotError> {
    let positions_by_name: HashMap<_, _> =
        site.cameras.iter().map(|camera| (camera.get_name(), camera.model.get_ground_position())).collect();
    let all_vertices = site.cameras.iter().flat_map(|camera| camera.coverage.get_floor_polygon().0.iter().copied());
    let mut canvas = FloorCanvas::new(site, all_vertices);
    for camera in &site.cameras {
        let vertices = &camera.coverage.get_floor_polygon().0;
        let position = camera.model.get_ground_position();
        let colour = compute_palette_colour(camera.number.into());
        canvas.fill_polygon(vertices, colour, 0.16);
        canvas.draw_polygon_outline(vertices, colour, 1.5);
        canvas.fill_circle(position, colour, 9.0);
        for neighbour in &camera.neighbours {
            let neighbour_position = positions_by_name[neighbour.as_str()];
            let midpoint = GroundPoint {
                x: (position.x + neighbour_position.x) / 2.0,
                y: (position.y + neighbour_position.y) / 2.0,
            };
            canvas.draw_polyline(&[position, midpoint], colour, 3.5);
        }
    }
    canvas.annotate_and_save(site, &format!("{}: coverage, with thick lines between neighbours", site.name), path)
}

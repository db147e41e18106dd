//! The static geometry that the map draws.
//!
//! The JSON is built from an explicit list of keys, so that a camera's `source`, which may contain a password, is never
//! included.

use crossview_geometry::GroundPoint;
use crossview_site::{FloorPlan, Site, SiteCamera};
use serde_json::{Value, json};

use crate::encoding::round_to_thousandths;

pub fn build_layout_json(site: &Site) -> Value {
    let floor = &site.floor;
    let build_plan_json = |plan: &FloorPlan| json!({ "top_left": plan.top_left, "bottom_right": plan.bottom_right });
    json!({
        "name": site.name,
        "cameras": site.cameras.iter().map(build_camera_json).collect::<Value>(),
        "zones": floor.zones,
        "lines": floor.lines,
        "floor_plan": floor.plan.as_ref().map(build_plan_json),
    })
}

fn build_camera_json(camera: &SiteCamera) -> Value {
    let round_point = |point: GroundPoint| [point.x, point.y].map(round_to_thousandths);
    json!({
        "name": camera.get_name(),
        "position": round_point(camera.model.get_ground_position()),
        "height_m": round_to_thousandths(camera.model.get_height_m()),
        "coverage": camera.coverage.get_floor_polygon().0.iter().copied().map(round_point).collect::<Vec<_>>(),
        "neighbours": camera.neighbours,
    })
}

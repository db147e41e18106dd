//! The floor plan, and the zones and lines at which people are counted.

use std::{collections::HashSet, path::PathBuf};

use crossview_geometry::{GroundPoint, Polygon};
use serde::{Deserialize, Serialize};

/// Applies to zones and to lines separately.
const MAX_ELEMENT_COUNT: usize = 1_000;
const MAX_VERTEX_COUNT: usize = 1_000;
const MAX_NAME_BYTES: usize = 64;
/// A smaller line, zone or floor plan is assumed to be an input error.
const MIN_EXTENT_M: f64 = 0.1;
/// Large enough for the coordinates of a national grid.
const MAX_COORDINATE_M: f64 = 1e8;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Floor {
    pub plan: Option<FloorPlan>,
    pub zones: Vec<Zone>,
    pub lines: Vec<CountingLine>,
}

/// An image of the floor, and the ground positions of two of its corners.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FloorPlan {
    pub image: PathBuf,
    pub top_left: GroundPoint,
    pub bottom_right: GroundPoint,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Zone {
    pub name: String,
    pub polygon: Polygon,
}

/// A directed line from `from` to `to`. A crossing to its left counts as "in", and one to its right as "out".
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CountingLine {
    pub name: String,
    pub from: GroundPoint,
    pub to: GroundPoint,
}

#[derive(Debug, thiserror::Error)]
pub enum FloorError {
    #[error("floor_plan: {0}")]
    Plan(FloorElementError),
    /// `kind` is `zone` or `line`.
    #[error("{kind} {name:?}: {cause}")]
    Element { kind: &'static str, name: String, cause: FloorElementError },
}

/// An error in one zone, line or floor plan.
#[derive(Debug, thiserror::Error)]
pub enum FloorElementError {
    #[error("name must have 1 to {MAX_NAME_BYTES} bytes and no control character")]
    InvalidName,
    #[error("another {kind} has the same name")]
    DuplicateName { kind: &'static str },
    #[error("a site can have at most {MAX_ELEMENT_COUNT} {kind}s")]
    TooMany { kind: &'static str },
    #[error("coordinates must be finite, and less than {MAX_COORDINATE_M:e} m in magnitude")]
    InvalidCoordinate,
    #[error("top_left and bottom_right must differ by at least {MIN_EXTENT_M} m in both x and y")]
    DegeneratePlan,
    #[error("polygon must have from 3 to {MAX_VERTEX_COUNT} vertices")]
    InvalidVertexCount,
    #[error("polygon has edges that cross; list its vertices in order along the boundary")]
    SelfIntersecting,
    #[error("polygon encloses almost no area")]
    DegeneratePolygon,
    #[error("from and to must be at least {MIN_EXTENT_M} m apart")]
    DegenerateLine,
    #[error("it is outside every camera's coverage; specify it in metres, not millimetres or centimetres")]
    OutsideCoverage,
    #[error("it is far larger than the cameras' coverage; specify it in metres, not millimetres or centimetres")]
    LargerThanCoverage,
}

impl Floor {
    pub(crate) fn into_validated(self) -> Result<Self, FloorError> {
        validate_elements("zone", self.zones.iter().map(|zone| (zone.name.as_str(), zone.validate_geometry())))?;
        validate_elements("line", self.lines.iter().map(|line| (line.name.as_str(), line.validate_geometry())))?;
        self.plan.iter().try_for_each(FloorPlan::validate_geometry).map_err(FloorError::Plan)?;
        Ok(self)
    }
}

/// Returns the first error among `elements`, each of which is a name and the result of its geometry check.
fn validate_elements<'a>(
    kind: &'static str,
    elements: impl Iterator<Item = (&'a str, Result<(), FloorElementError>)>,
) -> Result<(), FloorError> {
    let mut names = HashSet::new();
    for (name, geometry_result) in elements {
        let result = if !(1..=MAX_NAME_BYTES).contains(&name.len()) || name.contains(char::is_control) {
            Err(FloorElementError::InvalidName)
        } else if !names.insert(name) {
            Err(FloorElementError::DuplicateName { kind })
        } else if names.len() > MAX_ELEMENT_COUNT {
            Err(FloorElementError::TooMany { kind })
        } else {
            geometry_result
        };
        result.map_err(|cause| FloorError::Element { kind, name: name.to_owned(), cause })?;
    }
    Ok(())
}

fn validate_coordinates(points: &[GroundPoint]) -> Result<(), FloorElementError> {
    let is_in_range = |point: &GroundPoint| point.x.abs() < MAX_COORDINATE_M && point.y.abs() < MAX_COORDINATE_M;
    points.iter().all(is_in_range).ok_or(FloorElementError::InvalidCoordinate)
}

impl FloorPlan {
    fn validate_geometry(&self) -> Result<(), FloorElementError> {
        let Self { top_left, bottom_right, .. } = *self;
        validate_coordinates(&[top_left, bottom_right])?;
        let shorter_side_m = (top_left.x - bottom_right.x).abs().min((top_left.y - bottom_right.y).abs());
        (shorter_side_m >= MIN_EXTENT_M).ok_or(FloorElementError::DegeneratePlan)
    }
}

impl Zone {
    /// 2 × area / perimeter, which is the width of a long strip, or half the side of a square.
    pub fn compute_width_m(&self) -> f64 {
        let doubled_area: f64 =
            self.polygon.iter_edges().map(|(start, end)| self.polygon.0[0].compute_orientation(start, end)).sum();
        let perimeter_m: f64 = self.polygon.iter_edges().map(|(start, end)| start.compute_distance(end)).sum();
        doubled_area.abs() / perimeter_m.max(MIN_EXTENT_M)
    }

    fn validate_geometry(&self) -> Result<(), FloorElementError> {
        (3..=MAX_VERTEX_COUNT).contains(&self.polygon.0.len()).ok_or(FloorElementError::InvalidVertexCount)?;
        validate_coordinates(&self.polygon.0)?;
        // Whether c and d are on opposite sides of the line through a and b.
        let separates = |(a, b), (c, d): (GroundPoint, GroundPoint)| {
            c.compute_orientation(a, b) * d.compute_orientation(a, b) < 0.0
        };
        let crosses_any_edge =
            |edge| self.polygon.iter_edges().any(|other| separates(edge, other) && separates(other, edge));
        if self.polygon.iter_edges().any(crosses_any_edge) {
            return Err(FloorElementError::SelfIntersecting);
        }
        (self.compute_width_m() >= MIN_EXTENT_M / 2.0).ok_or(FloorElementError::DegeneratePolygon)
    }
}

impl CountingLine {
    fn validate_geometry(&self) -> Result<(), FloorElementError> {
        validate_coordinates(&[self.from, self.to])?;
        (self.from.compute_distance(self.to) >= MIN_EXTENT_M).ok_or(FloorElementError::DegenerateLine)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The validation error for `zones`, or an empty string if they are valid.
    fn get_error_message(zones: &[(&str, &[[f64; 2]])]) -> String {
        let build_zone = |&(name, vertices): &(&str, &[[f64; 2]])| Zone {
            name: name.into(),
            polygon: Polygon(vertices.iter().copied().map(Into::into).collect()),
        };
        let floor = Floor { zones: zones.iter().map(build_zone).collect(), ..Floor::default() };
        floor.into_validated().err().map_or_default(|error| error.to_string())
    }

    #[test]
    fn invalid_zone_error_names_the_zone_and_the_cause() {
        let [a, b, c, d] = [[0.0, 0.0], [2.0, 0.0], [2.0, 2.0], [0.0, 2.0]];
        assert_eq!(get_error_message(&[("till", &[a, b, c, d]), ("explicitly closed", &[a, d, c, a])]), "");
        assert!(
            get_error_message(&[("till", &[a, b, d, c])]).starts_with("zone \"till\": polygon has edges that cross")
        );
        assert!(get_error_message(&[("till", &[a, b, [5.0, 0.0]])]).contains("no area"));
        assert!(get_error_message(&[("till", &[a, b, [f64::NAN, 1.0]])]).contains("finite"));
        assert!(get_error_message(&[("till", &[a, b])]).contains("from 3 to 1000 vertices"));
        assert!(get_error_message(&[("till", &[a, b, c]), ("till", &[a, b, d])]).contains("another zone"));
    }
}

//! Warnings about a site that is valid but probably misconfigured.

use crossview_geometry::{GroundPoint, Polygon};

use crate::{
    calibration::MIN_CONTROL_POINT_COUNT,
    floor::{FloorElementError, FloorError},
    site::{Site, SiteCamera},
};

/// The reprojection error, as a fraction of the image height, above which a control point causes a warning.
const MAX_REPROJECTION_ERROR_FRACTION: f64 = 0.02;
/// A zone or line whose extent exceeds this multiple of the extent of the site's coverage is in another unit.
const MAX_EXTENT_RATIO: f64 = 10.0;

impl Site {
    /// The warnings about all cameras.
    pub fn collect_warnings(&self) -> Vec<String> {
        self.collect_filtered_warnings(|_| true)
    }

    pub fn collect_camera_warnings(&self, name: &str) -> Vec<String> {
        self.collect_filtered_warnings(|camera| camera.get_name() == name)
    }

    /// One warning for each zone or line that is outside the cameras' coverage, or much larger than it.
    pub fn collect_zone_and_line_warnings(&self) -> Vec<FloorError> {
        let iter_coverage_polygons = || self.cameras.iter().map(|camera| camera.coverage.get_floor_polygon());
        let site_extent_m = estimate_extent_m(iter_coverage_polygons().flat_map(|polygon| &polygon.0));
        let zones = self.floor.zones.iter().map(|zone| ("zone", &zone.name, zone.polygon.clone()));
        let lines = self.floor.lines.iter().map(|line| ("line", &line.name, Polygon(vec![line.from, line.to])));
        let check_element = |(kind, name, polygon): (_, &String, Polygon)| {
            let cause = if !iter_coverage_polygons().any(|coverage| coverage.overlaps(&polygon)) {
                FloorElementError::OutsideCoverage
            } else if estimate_extent_m(polygon.0.iter()) > MAX_EXTENT_RATIO * site_extent_m {
                FloorElementError::LargerThanCoverage
            } else {
                return None;
            };
            Some(FloorError::Element { kind, name: name.clone(), cause })
        };
        zones.chain(lines).filter_map(check_element).collect()
    }

    fn collect_filtered_warnings(&self, is_selected: impl Fn(&SiteCamera) -> bool) -> Vec<String> {
        let check_camera = |camera: &SiteCamera| {
            [self.check_isolation(camera), self.check_unlisted_overlap(camera), check_control_points(camera)]
                .map(|warning| warning.map(|text| format!("camera {:?}: {text}", camera.get_name())))
        };
        // A mirrored camera with control points is an error instead.
        let mirror_warnings = self
            .find_mirrored_cameras()
            .filter(|(camera, _)| is_selected(camera) && !camera.has_control_points())
            .map(|(_, error)| error.to_string());
        let cameras = self.cameras.iter().filter(|camera| is_selected(camera));
        cameras.flat_map(check_camera).flatten().chain(mirror_warnings).collect()
    }

    fn check_isolation(&self, camera: &SiteCamera) -> Option<String> {
        let is_isolated = self.cameras.len() > 1
            && camera.neighbours.is_empty()
            && self.iter_overlapping_cameras(camera).next().is_none();
        is_isolated.then(|| "it overlaps no other camera, so it tracks independently".to_owned())
    }

    /// Warns if `camera` has an explicit `neighbours` list and is not linked to a camera that it overlaps.
    fn check_unlisted_overlap(&self, camera: &SiteCamera) -> Option<String> {
        camera.entry.neighbours.as_ref()?;
        let other_name = self
            .iter_overlapping_cameras(camera)
            .map(|other| &other.entry.name)
            .find(|name| !camera.neighbours.contains(name))?;
        Some(format!("its neighbours list omits {other_name:?}, which it overlaps, so a person may get two ids"))
    }

    fn iter_overlapping_cameras<'a>(&'a self, camera: &'a SiteCamera) -> impl Iterator<Item = &'a SiteCamera> {
        self.cameras.iter().filter(|other| other.number != camera.number && other.coverage.overlaps(&camera.coverage))
    }
}

/// The largest distance from the first point, which is at least half of the diameter of the set.
fn estimate_extent_m<'a>(mut points: impl Iterator<Item = &'a GroundPoint>) -> f64 {
    points.next().map_or(0.0, |first| points.map(|point| point.compute_distance(*first)).fold(0.0, f64::max))
}

/// Warns if the control points have no redundancy, or if one has a large reprojection error.
fn check_control_points(camera: &SiteCamera) -> Option<String> {
    let errors_px = camera.entry.calibration.as_ref()?.compute_reprojection_errors_px()?;
    if errors_px.len() == MIN_CONTROL_POINT_COUNT {
        return Some("any four points fit exactly, so an input error may go undetected; add two more".to_owned());
    }
    let (error_px, point_number) = errors_px.into_iter().zip(1..).max_by(|a, b| a.0.total_cmp(&b.0))?;
    (error_px > MAX_REPROJECTION_ERROR_FRACTION * camera.model.get_image_bounds().height).then(|| {
        format!("point {point_number} has a reprojection error of {error_px:.0} px; check it, or specify distortion")
    })
}

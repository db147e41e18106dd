//! An instantiated scenario: its site, and each frame's ground truth, detections and images.

use crossview_geometry::{GroundPoint, PixelBox, Polygon};
use crossview_site::{
    SettingOverrides, Site,
    file::{CameraEntry, SiteFile},
};
use crossview_tracker::Detection;

use crate::{
    camera::SimulatedCamera,
    crowd::CrowdSimulator,
    detector,
    error::SimError,
    ground_truth::GroundTruthFrame,
    layout::SceneLayout,
    presets,
    render::Renderer,
    scenario::{RngStream, Scenario, validate_range},
    scoring_config::ScoringConfig,
    shapes::FloorRect,
};

/// Above this density the crowd cannot move.
const MAX_PEOPLE_PER_M2: f64 = 1.0;
/// The evaluation area excludes this margin along the walls, so that errors in doorways are not scored.
const EVALUATION_MARGIN_M: f64 = 0.3;

/// Cameras are identified by their index in the site. Every result depends only on the scenario and the arguments.
pub struct Scene {
    scenario: Scenario,
    site: Site,
    pub(crate) layout: SceneLayout,
    cameras: Vec<SimulatedCamera>,
}

impl Scene {
    pub fn new(scenario: Scenario) -> Result<Self, SimError> {
        scenario.validate_parameters()?;
        let layout = presets::generate_layout(&scenario);
        let max_person_count = (layout.floor.get_size().product() * MAX_PEOPLE_PER_M2).floor();
        validate_range("people", scenario.get_person_count() as f64, 0.0..=max_person_count)?;
        let entries = layout.camera_mounts.iter().zip(1..).map(|(mount, number)| CameraEntry {
            name: format!("cam{number}"),
            fps: Some(scenario.fps),
            calibration: Some(mount.compute_calibration(scenario.image_size)),
            ..CameraEntry::default()
        });
        let name = Some(scenario.preset.as_str().to_owned());
        let site = Site::from_file(
            SiteFile { name, cameras: entries.collect(), ..SiteFile::default() },
            &SettingOverrides::default(),
        )?;
        let cameras = site.cameras.iter().map(|camera| SimulatedCamera::new(camera.clone(), &layout)).collect();
        Ok(Self { scenario, site, layout, cameras })
    }

    pub fn get_scenario(&self) -> &Scenario {
        &self.scenario
    }

    /// The site's cameras have a calibration and a frame rate, but no source.
    pub fn get_site(&self) -> &Site {
        &self.site
    }

    pub fn build_scoring_config(&self) -> ScoringConfig {
        let FloorRect { min, max } = self.layout.floor.expand_by(-EVALUATION_MARGIN_M);
        let corners = [[min.x, min.y], [max.x, min.y], [max.x, max.y], [min.x, max.y]];
        let round_to_cm = |corner: [f64; 2]| corner.map(|metres| (metres * 100.0).round() / 100.0).into();
        ScoringConfig { fps: self.scenario.fps, area: Polygon(corners.map(round_to_cm).into()) }
    }

    /// Generates the frames lazily, in order.
    pub fn generate_frames(&self) -> impl Iterator<Item = GroundTruthFrame> + Send + '_ {
        let mut crowd = CrowdSimulator::new(&self.scenario, &self.layout);
        (1..=self.scenario.get_frame_count()).map(move |frame_number| {
            let time_s = (frame_number - 1) as f64 / self.scenario.fps;
            GroundTruthFrame { frame_number, time_s, people: crowd.advance_to(time_s) }
        })
    }

    /// Returns the id and position of everyone who is trackable by at least one camera.
    pub fn compute_ground_truth_positions(&self, frame: &GroundTruthFrame) -> Vec<(u64, GroundPoint)> {
        let trackable =
            frame.people.iter().filter(|person| self.cameras.iter().any(|camera| camera.is_trackable(person)));
        trackable.map(|person| (person.id, person.position)).collect()
    }

    /// Returns the id and box, clipped to the image, of everyone who is trackable by the camera, even if occluded.
    pub fn compute_ground_truth_boxes(&self, camera_index: usize, frame: &GroundTruthFrame) -> Vec<(u64, PixelBox)> {
        let camera = &self.cameras[camera_index];
        let image_bounds = camera.get_model().get_image_bounds();
        let compute_clipped_box = |person| camera.compute_bounding_box(person)?.compute_intersection(&image_bounds);
        let trackable = frame.people.iter().filter(|person| camera.is_trackable(person));
        trackable.filter_map(|person| Some((person.id, compute_clipped_box(person)?))).collect()
    }

    /// Simulates the output of a neural detector, in order of decreasing score.
    pub fn simulate_detections(&self, camera_index: usize, frame: &GroundTruthFrame) -> Vec<Detection> {
        let rng = &mut self.scenario.create_rng(RngStream::Detector, camera_index, frame.frame_number);
        let is_dark = self.layout.lighting.get_dark_duration_s(frame.time_s).is_some();
        detector::simulate_detections(&self.cameras[camera_index], &frame.people, is_dark, rng)
    }

    /// Ray-traces the camera's background, which is slow. Reuse the renderer for all frames.
    pub fn create_renderer(&self, camera_index: usize) -> Renderer<'_> {
        Renderer::new(&self.scenario, &self.layout, &self.cameras[camera_index], camera_index)
    }
}

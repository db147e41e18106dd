//! Up to four cameras around the origin, which receive noisy detections of people at scripted positions.

use crossview_geometry::{CameraModel, GroundPoint, PixelBox};
use crossview_site::{
    Calibration, SettingOverrides, Settings, Site,
    file::{CameraEntry, SiteFile},
};
use crossview_tracker::{Detection, DetectionInput, Frame, TrackEstimate};
use nalgebra::{Isometry3, Point3, Vector3};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::cluster::Cluster;

const CAMERA_POSITIONS: [[f64; 2]; 4] = [[0.0, -11.0], [11.0, 1.0], [-8.0, 8.0], [-9.0, -7.0]];
const PERSON_HEIGHT_M: f64 = 1.75;
/// A detector's box also encloses the toes, so it is taller than the projection of the body's axis.
const DETECTOR_HEIGHT_SCALE: f64 = 1.04;

pub struct BoxSimulation {
    pub cluster: Cluster,
    /// The camera models without calibration bias.
    true_models: Vec<CameraModel>,
    rng: Pcg64Mcg,
}

impl BoxSimulation {
    pub fn new(camera_count: usize) -> Self {
        Self::from_biases(&vec![0.0; camera_count], &Settings::default(), 1)
    }

    /// Creates one camera per element of `biases_m`. See [`create_site`].
    pub fn from_biases(biases_m: &[f64], settings: &Settings, seed: u64) -> Self {
        let true_models = (0..biases_m.len())
            .map(|index| create_camera_entry(index, 0.0).calibration.unwrap().build_camera_model().unwrap())
            .collect();
        let cluster = Cluster::new(create_site(biases_m, settings), seed);
        Self { cluster, true_models, rng: Pcg64Mcg::seed_from_u64(7) }
    }

    pub fn with_noise_seed(self, seed: u64) -> Self {
        Self { rng: Pcg64Mcg::seed_from_u64(seed), ..self }
    }

    /// Returns the mean of the camera's simulated detections of a person at `position`.
    pub fn compute_noise_free_box(&self, camera_index: usize, position: [f64; 2]) -> PixelBox {
        let bounds = self.true_models[camera_index].project_person_box(position.into(), PERSON_HEIGHT_M).unwrap();
        PixelBox { height: bounds.height * DETECTOR_HEIGHT_SCALE, ..bounds }
    }

    /// Returns, by camera, the output of an accurate detector for people at `positions`.
    pub fn simulate_detections(&mut self, positions: &[[f64; 2]]) -> Vec<Vec<Detection>> {
        let mut detect_person = |model: &CameraModel, position: GroundPoint| {
            let PixelBox { left, top, width, height } = model.project_person_box(position, PERSON_HEIGHT_M)?;
            let mut sample_noise = || height * self.rng.random_range(-0.02..0.02);
            let noisy_box = PixelBox {
                left: left + sample_noise(),
                top: top + sample_noise(),
                width,
                height: height * DETECTOR_HEIGHT_SCALE + sample_noise(),
            };
            let bounds = noisy_box
                .compute_intersection(&model.get_image_bounds())
                .filter(|clipped_box| clipped_box.compute_area() > noisy_box.compute_area() / 2.0)?;
            Some(Detection { bounds, score: 0.95 })
        };
        self.true_models
            .iter()
            .map(|model| positions.iter().filter_map(|&position| detect_person(model, position.into())).collect())
            .collect()
    }

    /// Runs one step on every node. Both `detections` and the result are by camera.
    pub fn track_detections(&mut self, time_s: f64, detections: &[Vec<Detection>]) -> Vec<Vec<TrackEstimate>> {
        let frames: Vec<_> = detections
            .iter()
            .map(|detections| Frame { time_s, detections: DetectionInput::Detected(detections), ..Frame::default() })
            .collect();
        self.cluster.process_frames(&frames).into_iter().map(|output| output.estimates).collect()
    }

    /// Runs one step on every node, with simulated detections of people at `positions`.
    pub fn track_positions(&mut self, time_s: f64, positions: &[[f64; 2]]) -> Vec<Vec<TrackEstimate>> {
        let detections = self.simulate_detections(positions);
        self.track_detections(time_s, &detections)
    }
}

/// Returns a site in which the calibration of camera `i` shifts every position by `biases_m[i]` along x.
pub fn create_site(biases_m: &[f64], settings: &Settings) -> Site {
    let cameras = biases_m.iter().enumerate().map(|(index, &bias_m)| create_camera_entry(index, bias_m)).collect();
    let mut site = Site::from_file(SiteFile { cameras, ..SiteFile::default() }, &SettingOverrides::default()).unwrap();
    site.settings = settings.clone();
    site
}

/// Returns the frame times in `start_s..end_s`.
pub fn iter_frame_times(fps: f64, start_s: f64, end_s: f64) -> impl Iterator<Item = f64> {
    ((start_s * fps).round() as u32..(end_s * fps).round() as u32).map(move |index| f64::from(index) / fps)
}

/// The people are evenly spaced on a circle of radius 3 m around the origin, and walk at 0.9 m/s.
pub fn compute_circular_positions(time_s: f64, person_count: usize) -> Vec<[f64; 2]> {
    let compute_position = |index: usize| {
        let angle = 0.3 * time_s + std::f64::consts::TAU * index as f64 / person_count as f64;
        [3.0 * angle.cos(), 3.0 * angle.sin()]
    };
    (0..person_count).map(compute_position).collect()
}

/// The camera is at a height of 4 m, and points at the origin.
fn create_camera_entry(index: usize, bias_m: f64) -> CameraEntry {
    let [x, y] = CAMERA_POSITIONS[index];
    let pose = Isometry3::look_at_lh(&Point3::new(x + bias_m, y, 4.0), &Point3::new(bias_m, 0.0, 0.5), &-Vector3::z());
    let calibration = Calibration {
        image_size: [1280, 720],
        camera_matrix: Some([[1000.0, 0.0, 640.0], [0.0, 1000.0, 360.0], [0.0, 0.0, 1.0]]),
        rvec: Some(pose.rotation.scaled_axis().into()),
        tvec: Some(pose.translation.vector.into()),
        ..Calibration::default()
    };
    CameraEntry { name: format!("c{index}"), calibration: Some(calibration), ..CameraEntry::default() }
}

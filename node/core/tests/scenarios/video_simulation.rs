//! Cameras that receive rendered images of people who walk along straight lines.

use crossview_geometry::{CameraModel, GroundPoint, PixelBox};
use crossview_site::{
    Calibration, SettingOverrides, Site,
    file::{CameraEntry, DetectorConfig, SiteFile},
};
use crossview_tracker::{Detection, DetectionInput, Frame, ImageView, Report, TrackEstimate};
use crossview_types::PersonId;
use nalgebra::{Matrix3, Matrix3x4, Vector3};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;

use crate::cluster::{Cluster, StepOutput};

const CALIBRATION_SIZE: [u32; 2] = [640, 480];
/// The images are smaller than the calibration, like those of a camera's substream.
const IMAGE_SCALE: f64 = 0.5;
const IMAGE_WIDTH: usize = 320;
const IMAGE_HEIGHT: usize = 240;
const HEAD_COLOUR: [u8; 3] = [70, 90, 130];

/// The BGR colours of the torso and the legs.
pub type ClothingColours = [[u8; 3]; 2];

pub const RED: ClothingColours = [[40, 40, 190], [50, 40, 30]];
pub const GREEN: ClothingColours = [[50, 150, 40], [150, 80, 50]];
pub const BLACK: ClothingColours = [[30, 30, 30], [70, 75, 80]];

/// Constant-velocity motion. The person is absent outside `interval_s`.
#[derive(Clone, Copy)]
pub struct Trajectory {
    pub colours: ClothingColours,
    pub start: [f64; 2],
    pub end: [f64; 2],
    pub interval_s: [f64; 2],
}

impl Trajectory {
    fn compute_position(&self, time_s: f64) -> Option<GroundPoint> {
        let fraction = (time_s - self.interval_s[0]) / (self.interval_s[1] - self.interval_s[0]);
        let position = [0, 1].map(|axis| self.start[axis] + fraction * (self.end[axis] - self.start[axis]));
        (0.0..=1.0).contains(&fraction).then(|| position.into())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum InputMode {
    /// Each camera gets one box per set of colours, when that person is first fully in the image. Its id is the index
    /// of the trajectory.
    FirstBoxes,
    /// Ground-truth boxes, once in the given number of frames.
    Detector(usize),
    Foreground,
}

#[derive(Clone)]
pub struct VideoSimulation {
    /// The position of each camera, and the ground point that it is aimed at. All cameras are neighbours.
    pub cameras: Vec<([f64; 2], [f64; 2])>,
    pub trajectories: Vec<Trajectory>,
    /// People are not drawn in the columns of this box, which is in calibration pixels.
    pub occluder: PixelBox,
    pub input_mode: InputMode,
    pub fps: f64,
    /// `key=value` settings.
    pub overrides: Vec<String>,
    pub is_overloaded: bool,
    /// Seeds both the trackers and the sensor noise.
    pub seed: u64,
}

/// The output and the ground truth of one frame of one camera.
#[derive(Debug, PartialEq)]
pub struct FrameResult {
    pub time_s: f64,
    pub report: Report,
    pub estimates: Vec<TrackEstimate>,
    /// The tracker's heap allocations.
    pub allocation_count: u64,
    /// The trajectory index and the box of each person who is fully in the image.
    pub ground_truth: Vec<(usize, PixelBox)>,
}

struct RenderedFrame {
    bgr: Vec<u8>,
    ground_truth: Vec<(usize, PixelBox)>,
    detections: Vec<Detection>,
    first_boxes: Vec<(PersonId, PixelBox)>,
}

impl VideoSimulation {
    /// The camera points at the origin from the south.
    pub fn from_single_camera(input_mode: InputMode, trajectories: Vec<Trajectory>) -> Self {
        Self {
            cameras: vec![([0.0, -10.0], [0.0, 0.0])],
            trajectories,
            occluder: PixelBox::default(),
            input_mode,
            fps: 7.0,
            overrides: Vec::new(),
            is_overloaded: false,
            seed: 1,
        }
    }

    /// Returns the results by frame, and within each frame by camera.
    pub fn run_tracking(&self) -> Vec<FrameResult> {
        let mut cluster = Cluster::new(self.create_site(), self.seed);
        let mut initialised_colours = vec![Vec::new(); self.cameras.len()];
        let mut results = Vec::new();
        let end_s = self.trajectories.iter().map(|trajectory| trajectory.interval_s[1]).fold(0.0, f64::max) + 1.0;
        for frame_index in 0..(end_s * self.fps) as usize {
            let time_s = frame_index as f64 / self.fps;
            let mut rendered_frames = Vec::new();
            for (camera_index, camera) in cluster.site.cameras.iter().enumerate() {
                let (bgr, ground_truth) = self.render_image(camera_index, &camera.model, time_s);
                let detections = ground_truth.iter().map(|&(_, bounds)| Detection { bounds, score: 0.95 }).collect();
                let first_boxes = self.select_first_boxes(&ground_truth, &mut initialised_colours[camera_index]);
                rendered_frames.push(RenderedFrame { bgr, ground_truth, detections, first_boxes });
            }
            let frames: Vec<_> =
                rendered_frames.iter().map(|rendered| self.to_tracker_frame(rendered, frame_index, time_s)).collect();
            let outputs = cluster.process_frames(&frames);
            for (output, RenderedFrame { ground_truth, .. }) in outputs.into_iter().zip(rendered_frames) {
                let StepOutput { report, estimates, allocation_count } = output;
                results.push(FrameResult { time_s, report, estimates, allocation_count, ground_truth });
            }
        }
        results
    }

    fn select_first_boxes(
        &self,
        ground_truth: &[(usize, PixelBox)],
        initialised_colours: &mut Vec<ClothingColours>,
    ) -> Vec<(PersonId, PixelBox)> {
        let mut first_boxes = Vec::new();
        for &(index, bounds) in ground_truth {
            let colours = self.trajectories[index].colours;
            if self.input_mode == InputMode::FirstBoxes && !initialised_colours.contains(&colours) {
                initialised_colours.push(colours);
                first_boxes.push((PersonId(index as u64), bounds));
            }
        }
        first_boxes
    }

    fn to_tracker_frame<'a>(&self, rendered: &'a RenderedFrame, frame_index: usize, time_s: f64) -> Frame<'a> {
        Frame {
            time_s,
            image: Some(ImageView { width: IMAGE_WIDTH, height: IMAGE_HEIGHT, bgr: &rendered.bgr }),
            detections: match self.input_mode {
                InputMode::Detector(interval) if frame_index.is_multiple_of(interval) => {
                    DetectionInput::Detected(&rendered.detections)
                }
                InputMode::Foreground => DetectionInput::FromForeground,
                _ => DetectionInput::None,
            },
            first_boxes: &rendered.first_boxes,
            is_overloaded: self.is_overloaded,
        }
    }

    fn create_site(&self) -> Site {
        let uses_first_boxes = self.input_mode == InputMode::FirstBoxes;
        let create_entry = |(index, &(position, target)): (usize, &([f64; 2], [f64; 2]))| CameraEntry {
            name: format_camera_name(index),
            source: Some("rendered".into()),
            fps: Some(self.fps),
            detector: uses_first_boxes.then_some(DetectorConfig::None),
            first_boxes: uses_first_boxes.then(|| "first_boxes.txt".into()),
            neighbours: Some((0..self.cameras.len()).filter(|&other| other != index).map(format_camera_name).collect()),
            calibration: Some(create_calibration(position, target)),
            ..CameraEntry::default()
        };
        let cameras = self.cameras.iter().enumerate().map(create_entry).collect();
        let overrides = SettingOverrides::default().with_arguments(self.overrides.clone());
        Site::from_file(SiteFile { cameras, ..SiteFile::default() }, &overrides).unwrap()
    }

    /// Returns the BGR image and its ground truth.
    fn render_image(&self, camera_index: usize, model: &CameraModel, time_s: f64) -> (Vec<u8>, Vec<(usize, PixelBox)>) {
        let mut pixels: Vec<_> = (0..IMAGE_WIDTH * IMAGE_HEIGHT)
            .map(|index| [140 + 12 * ((index % IMAGE_WIDTH / 9 + index / IMAGE_WIDTH / 7) % 2) as u8; 3])
            .collect();
        let project_person = |(index, trajectory): (usize, &Trajectory)| {
            Some((index, model.project_person_box(trajectory.compute_position(time_s)?, 1.8)?))
        };
        let mut people: Vec<_> = self.trajectories.iter().enumerate().filter_map(project_person).collect();
        people.sort_by(|a, b| a.1.get_bottom().total_cmp(&b.1.get_bottom()));
        let occluder = self.occluder.to_scaled(IMAGE_SCALE);
        let is_visible = |&x: &usize| !(occluder.left..occluder.get_right()).contains(&(x as f64));
        for &(index, bounds) in &people {
            let body = bounds.to_scaled(IMAGE_SCALE);
            let [torso_colour, leg_colour] = self.trajectories[index].colours;
            for (height_fractions, half_width, colour) in
                [([0.0, 0.15], 0.17, HEAD_COLOUR), ([0.15, 0.52], 0.4, torso_colour), ([0.52, 1.0], 0.3, leg_colour)]
            {
                let [left, right] = [-half_width, half_width]
                    .map(|fraction| (body.get_centre().x + fraction * body.width).round() as usize);
                let [top, bottom] =
                    height_fractions.map(|fraction| (body.top + fraction * body.height).round() as usize);
                for x in (left..right.min(IMAGE_WIDTH)).filter(is_visible) {
                    (top..bottom.min(IMAGE_HEIGHT)).for_each(|y| pixels[y * IMAGE_WIDTH + x] = colour);
                }
            }
        }
        // Each camera has its own white balance, and all have sensor noise.
        let gains = [1.0 + 0.05 * camera_index as f32, 1.0, 1.0];
        let mut rng = Pcg32::seed_from_u64(time_s.to_bits() ^ self.seed);
        let mut apply_sensor = |value: u8, gain: f32| (f32::from(value) * gain + rng.random_range(-3.0..3.0)) as u8;
        let bgr = pixels
            .into_iter()
            .flat_map(|pixel| [0, 1, 2].map(|channel| apply_sensor(pixel[channel], gains[channel])))
            .collect();
        people.retain(|(_, bounds)| bounds.compute_fraction_inside(&model.get_image_bounds()) > 0.99);
        (bgr, people)
    }
}

/// Returns the mean IoU (equation 19) of each ground-truth box and the estimate with its user-assigned id.
pub fn compute_mean_iou(results: &[FrameResult]) -> f64 {
    let ious = results.iter().flat_map(|result| {
        result.ground_truth.iter().map(|(person_index, true_box)| {
            result
                .estimates
                .iter()
                .find(|estimate| estimate.id.0 == *person_index as u64)
                .map_or(0.0, |estimate| estimate.bounds.compute_iou(true_box))
        })
    });
    ious.clone().sum::<f64>() / ious.count() as f64
}

fn format_camera_name(index: usize) -> String {
    format!("camera{index}")
}

/// The camera is at a height of 4 m.
fn create_calibration([x, y]: [f64; 2], target: [f64; 2]) -> Calibration {
    let centre = Vector3::new(x, y, 4.0);
    let forward = (Vector3::new(target[0], target[1], 0.9) - centre).normalize();
    let right = forward.cross(&Vector3::z()).normalize();
    let rotation = Matrix3::from_columns(&[right, forward.cross(&right), forward]).transpose();
    let pose = Matrix3x4::from_columns(&[Vector3::x(), Vector3::y(), Vector3::z(), -centre]);
    let projection = Matrix3::new(700.0, 0.0, 320.0, 0.0, 700.0, 240.0, 0.0, 0.0, 1.0) * rotation * pose;
    let rows = std::array::from_fn(|row| std::array::from_fn(|column| projection[(row, column)]));
    Calibration { image_size: CALIBRATION_SIZE, projection: Some(rows), ..Calibration::default() }
}

//! Runs the distributed baselines over a scene. They have no track initiation or deletion, so the ground truth
//! provides both.

use std::{collections::BTreeMap, path::Path};

use anyhow::Context;
use crossview_eval::score::GroundTrackTable;
use crossview_geometry::{GroundPoint, PERSON_HEIGHT_M, Pixel};
use crossview_sim::ScoringConfig;
use crossview_site::{
    DetectionSource, SettingOverrides, Site, SiteCamera,
    mot::{self, MotRow},
};
use nalgebra::{Matrix2, Matrix4, Vector2, Vector4};

use crate::{
    association::{self, PredictedMeasurement},
    consensus::{CombinedMeasurement, ConsensusNetwork, GaussianState},
};

/// A track is lost while it is at least this far from its person.
const LOST_DISTANCE_M: f64 = 1.0;
/// A track that is lost for this long is reinitialised from the ground truth, because it cannot recover by itself.
const LOST_TIMEOUT_S: f64 = 1.0;
/// A box edge is truncated if it is this near the top or bottom of the image, as a fraction of the image height.
const TRUNCATION_MARGIN_FRACTION: f64 = 0.005;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    JpdaKcf,
    IcfNn,
    IcfGt,
    Mtic,
}

/// The parameters that are tuned for each method and scene.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FilterParameters {
    /// The spectral density of the acceleration, in m²/s³.
    pub process_noise_density: f64,
    /// The standard deviation of the isotropic measurement noise.
    pub measurement_sigma_m: f64,
    /// The standard deviation of additional noise along the line of sight, at a range equal to the camera's height.
    pub range_sigma_m: f64,
    pub clutter_per_m2: f64,
    /// A box ends at the nearer toe, and the person's centre is this much farther from the camera.
    pub toe_offset_m: f64,
    pub min_score: f64,
    /// The weight of the position derived from the head, against that from the feet. If it is positive, a box with
    /// truncated feet uses the head alone.
    pub head_weight: f64,
}

/// A detection projected onto the floor. A position is `None` if its box edge is truncated or cannot be projected.
#[derive(Debug)]
struct GroundDetection {
    foot_position: Option<Vector2<f64>>,
    /// Assumes that the person is `PERSON_HEIGHT_M` tall.
    head_position: Option<Vector2<f64>>,
    score: f64,
}

type DetectionsByFrame = BTreeMap<u64, Vec<GroundDetection>>;

/// A scene's cameras, detections and ground truth.
pub struct Dataset {
    pub truth: GroundTrackTable,
    pub config: ScoringConfig,
    cameras: Vec<SiteCamera>,
    /// Indexed by camera.
    detections: Vec<DetectionsByFrame>,
    network: ConsensusNetwork,
}

struct Track {
    /// Indexed by node.
    states: Vec<GaussianState>,
    lost_duration_s: f64,
}

impl Track {
    fn new(position: Vector2<f64>, node_count: usize) -> Self {
        let covariance = Matrix4::from_diagonal(&Vector4::new(0.01, 0.01, 0.5, 0.5));
        let state = GaussianState { mean: position.push(0.0).push(0.0), covariance };
        Self { states: vec![state; node_count], lost_duration_s: 0.0 }
    }

    fn compute_mean_position(&self) -> Vector2<f64> {
        self.states.iter().map(|state| state.mean.xy()).sum::<Vector2<f64>>() / self.states.len() as f64
    }
}

impl Dataset {
    pub fn read_from_scene(scene_directory: &Path) -> anyhow::Result<Self> {
        let Site { cameras, .. } = Site::load_file(&scene_directory.join("site.toml"), &SettingOverrides::default())?;
        let find_neighbour_indices = |camera: &SiteCamera| {
            (0..cameras.len()).filter(|&index| camera.neighbours.contains(&cameras[index].entry.name)).collect()
        };
        Ok(Self {
            truth: GroundTrackTable::read_csv(&scene_directory.join("truth/ground.csv"))?,
            config: ScoringConfig::read_from_scene(scene_directory)?,
            detections: cameras.iter().map(read_detections).collect::<Result<_, _>>()?,
            network: ConsensusNetwork::new(cameras.iter().map(find_neighbour_indices).collect()),
            cameras,
        })
    }

    pub fn run_filter(&self, method: Method, parameters: &FilterParameters) -> GroundTrackTable {
        let (mut previous_tracks, mut output) = (BTreeMap::<u64, Track>::new(), GroundTrackTable::default());
        let period_s = self.config.fps.recip();
        for frame_number in 1..=self.truth.get_last_frame_number() {
            let (ids, true_positions): (Vec<u64>, Vec<_>) =
                self.truth.get_frame(frame_number).iter().map(|&(id, position)| (id, to_vector(position))).unzip();
            let predict_or_initiate = |(id, &true_position): (&u64, &Vector2<f64>)| {
                let previous = previous_tracks.remove(id).filter(|track| track.lost_duration_s < LOST_TIMEOUT_S);
                let Some(mut track) = previous else { return Track::new(true_position, self.cameras.len()) };
                track
                    .states
                    .iter_mut()
                    .for_each(|state| state.predict_state(period_s, parameters.process_noise_density));
                track
            };
            let mut tracks: Vec<Track> = ids.iter().zip(&true_positions).map(predict_or_initiate).collect();
            self.update_tracks(frame_number, &mut tracks, &true_positions, method, parameters);
            for (track, true_position) in tracks.iter_mut().zip(&true_positions) {
                let error_m = (track.compute_mean_position() - true_position).norm();
                track.lost_duration_s = if error_m < LOST_DISTANCE_M { 0.0 } else { track.lost_duration_s + period_s };
            }
            let positions = tracks.iter().map(|track| to_ground_point(track.compute_mean_position()));
            output.0.insert(frame_number, ids.iter().copied().zip(positions).collect());
            previous_tracks = ids.into_iter().zip(tracks).collect();
        }
        output
    }

    fn update_tracks(
        &self,
        frame_number: u64,
        tracks: &mut [Track],
        true_positions: &[Vector2<f64>],
        method: Method,
        parameters: &FilterParameters,
    ) {
        // Indexed by track, then by node.
        let mut combined_measurements = vec![Vec::new(); tracks.len()];
        for (node, camera) in self.cameras.iter().enumerate() {
            let detections = self.detections[node].get(&frame_number).into_iter().flatten();
            let measurements: Vec<_> =
                detections.filter_map(|detection| detection.estimate_position(camera, parameters)).collect();
            let iter_priors = || tracks.iter().map(|track| &track.states[node]);
            let predict_measurements =
                || iter_priors().map(|prior| predict_measurement(camera, prior, parameters)).collect::<Vec<_>>();
            let weights = match method {
                Method::IcfGt => association::associate_by_ground_truth(true_positions, &measurements),
                Method::IcfNn => association::associate_nearest_neighbours(&predict_measurements(), &measurements),
                Method::JpdaKcf | Method::Mtic => {
                    association::associate_jpda(&predict_measurements(), &measurements, parameters.clutter_per_m2)
                }
            };
            for ((combined, prior), weights) in combined_measurements.iter_mut().zip(iter_priors()).zip(weights) {
                let weighted_measurements = weights.into_iter().map(|(index, weight)| (measurements[index], weight));
                let noise_covariance = compute_noise_covariance(camera, prior.mean.xy(), parameters);
                combined.push(CombinedMeasurement::new(prior, noise_covariance, weighted_measurements));
            }
        }
        for (track, combined) in tracks.iter_mut().zip(combined_measurements) {
            if method == Method::JpdaKcf {
                self.network.apply_kalman_consensus(&mut track.states, &combined);
            } else {
                self.network.apply_information_consensus(&mut track.states, &combined);
            }
        }
    }
}

impl GroundDetection {
    fn estimate_position(&self, camera: &SiteCamera, parameters: &FilterParameters) -> Option<Vector2<f64>> {
        let apply_toe_offset = |foot: Vector2<f64>| {
            foot + (foot - to_vector(camera.model.get_ground_position())).normalize() * parameters.toe_offset_m
        };
        let position = match (self.foot_position.map(apply_toe_offset), self.head_position) {
            (Some(foot), Some(head)) => Some(foot.lerp(&head, parameters.head_weight)),
            (foot, head) => foot.or(head.filter(|_| parameters.head_weight > 0.0)),
        };
        position.filter(|_| self.score >= parameters.min_score)
    }
}

fn read_detections(camera: &SiteCamera) -> anyhow::Result<DetectionsByFrame> {
    let path = camera.entry.detections.as_ref().and_then(DetectionSource::get_file_path);
    let path = path.with_context(|| format!("camera {:?} has no `detections` file", camera.get_name()))?;
    let model = &camera.model;
    let (camera_position, image_height_px) = (to_vector(model.get_ground_position()), model.get_image_bounds().height);
    let margin_px = TRUNCATION_MARGIN_FRACTION * image_height_px;
    // By similar triangles, a person stands at this fraction of the range at which the ray through their head meets
    // the floor.
    let head_range_fraction = 1.0 - PERSON_HEIGHT_M / model.get_height_m();
    let mut detections = DetectionsByFrame::new();
    for MotRow { frame, bounds, score, .. } in mot::read_rows(path)? {
        let foot_position = model
            .back_project_pixel(bounds.get_bottom_centre())
            .filter(|_| bounds.get_bottom() < image_height_px - margin_px)
            .map(to_vector);
        let head_position = model
            .back_project_pixel(Pixel { y: bounds.top, ..bounds.get_bottom_centre() })
            .filter(|_| bounds.top > margin_px && head_range_fraction > 0.0)
            .map(|intersection| camera_position.lerp(&to_vector(intersection), head_range_fraction));
        detections.entry(frame).or_default().push(GroundDetection { foot_position, head_position, score });
    }
    Ok(detections)
}

/// Returns `None` if `prior` is outside the camera's coverage.
fn predict_measurement(
    camera: &SiteCamera,
    prior: &GaussianState,
    parameters: &FilterParameters,
) -> Option<PredictedMeasurement> {
    let position = prior.mean.xy();
    let innovation_covariance =
        prior.get_position_covariance() + compute_noise_covariance(camera, position, parameters);
    let precision = innovation_covariance.try_inverse()?;
    camera.coverage.contains(to_ground_point(position)).then_some(PredictedMeasurement { position, precision })
}

/// R = `measurement_sigma_m`² I + aaᵀ, where a = `range_sigma_m` × (`position` − camera position) / camera height.
fn compute_noise_covariance(
    camera: &SiteCamera,
    position: Vector2<f64>,
    parameters: &FilterParameters,
) -> Matrix2<f64> {
    let offset = position - to_vector(camera.model.get_ground_position());
    let range_noise = offset / camera.model.get_height_m() * parameters.range_sigma_m;
    Matrix2::identity() * parameters.measurement_sigma_m.powi(2) + range_noise * range_noise.transpose()
}

fn to_vector(position: GroundPoint) -> Vector2<f64> {
    Vector2::new(position.x, position.y)
}

fn to_ground_point(position: Vector2<f64>) -> GroundPoint {
    [position.x, position.y].into()
}

//! Refines a camera by alternating data association and Gauss-Newton steps, while the gate shrinks.

use std::array;

use nalgebra::{Matrix3, SMatrix, Vector3};

use super::{
    body::{BodyEstimate, BodyProjection, BoxEdges},
    frame_pair::FramePair,
    pinhole::{CameraParameters, PARAMETER_COUNT, PRIOR_SIGMAS, PinholeCamera},
};

const ITERATION_COUNT: i32 = 16;
/// Standard deviation of the position difference that remains between two accurately calibrated cameras.
const FINAL_POSITION_SIGMA_M: f64 = 0.04;
/// Ratio of the height error to the position error that a calibration error causes.
const HEIGHT_SIGMA_RATIO: f64 = 0.2;
/// Gate on the squared Mahalanobis distance d²: the 99% quantile of χ² with three degrees of freedom.
const GATE_THRESHOLD: f64 = 11.3;
/// c² in the Cauchy weight 1 / (1 + d² / c²), which limits the influence of false correspondences.
const CAUCHY_SCALE_SQUARED: f64 = 3.0;
const FINITE_DIFFERENCE_STEP: f64 = 1e-5;

/// A person measured by the reference camera, and the associated box of the target camera.
#[derive(Clone, Copy)]
pub(super) struct Correspondence {
    pub person: BodyEstimate,
    pub edges: BoxEdges,
    /// S⁻¹, where S is the covariance of the residual r = z − h(b).
    information: Matrix3<f64>,
    /// d² = rᵀ S⁻¹ r.
    distance_squared: f64,
}

/// A correspondence that passed the gate, with its indices in the frame pair.
#[derive(Clone, Copy)]
struct AssociationCandidate {
    person_index: usize,
    box_index: usize,
    correspondence: Correspondence,
}

pub(super) struct CameraFit {
    pub camera: PinholeCamera,
    pub correspondences: Vec<Correspondence>,
    /// Σ w (1 − d² / `GATE_THRESHOLD`)² over the correspondences, where w is the person's weight.
    pub score: f64,
}

impl CameraFit {
    /// Scores `camera` without changing it.
    pub fn from_camera(camera: PinholeCamera, frame_pairs: &[FramePair]) -> Self {
        let correspondences = associate_detections(&camera, frame_pairs, FINAL_POSITION_SIGMA_M);
        let compute_score = |correspondence: &Correspondence| {
            correspondence.person.weight * (1.0 - correspondence.distance_squared / GATE_THRESHOLD).powi(2)
        };
        let score = correspondences.iter().map(compute_score).sum();
        Self { camera, correspondences, score }
    }

    /// Refines `camera`. The assumed position error decays geometrically from `initial_position_sigma_m` to
    /// [`FINAL_POSITION_SIGMA_M`].
    pub fn refine_camera(mut camera: PinholeCamera, frame_pairs: &[FramePair], initial_position_sigma_m: f64) -> Self {
        let decay_factor = (FINAL_POSITION_SIGMA_M / initial_position_sigma_m).powf(1.0 / f64::from(ITERATION_COUNT));
        for iteration in 1..=ITERATION_COUNT {
            let position_sigma_m = initial_position_sigma_m * decay_factor.powi(iteration);
            let correspondences = associate_detections(&camera, frame_pairs, position_sigma_m);
            let Some(step) = compute_gauss_newton_step(&camera, &correspondences) else { break };
            camera = camera.apply_step(step);
        }
        Self::from_camera(camera, frame_pairs)
    }
}

/// Greedy one-to-one nearest-neighbour association within each frame pair, with gating on d².
///
/// S = J (P + Q) Jᵀ + cov(z), where J = ∂h/∂b, P is the person's covariance, and
/// Q = `position_sigma_m`² diag(1, 1, `HEIGHT_SIGMA_RATIO`²) models the calibration error.
fn associate_detections(
    camera: &PinholeCamera,
    frame_pairs: &[FramePair],
    position_sigma_m: f64,
) -> Vec<Correspondence> {
    let variances = Vector3::new(1.0, 1.0, HEIGHT_SIGMA_RATIO).map(|ratio| (ratio * position_sigma_m).powi(2));
    let calibration_covariance = Matrix3::from_diagonal(&variances);
    let mut correspondences = Vec::new();
    let mut candidates = Vec::new();
    for FramePair { reference_people, target_boxes } in frame_pairs {
        for (person_index, &person) in reference_people.iter().enumerate() {
            let Some((predicted_edges, jacobian)) = camera.project_edges_with_jacobian(person.body) else { continue };
            let covariance = jacobian * (person.covariance + calibration_covariance) * jacobian.transpose()
                + BoxEdges(predicted_edges).compute_covariance();
            let Some(information) = covariance.try_inverse() else { continue };
            for (box_index, &edges) in target_boxes.iter().enumerate() {
                let residual = edges.0 - predicted_edges;
                let distance_squared = residual.dot(&(information * residual));
                if distance_squared < GATE_THRESHOLD {
                    let correspondence = Correspondence { person, edges, information, distance_squared };
                    candidates.push(AssociationCandidate { person_index, box_index, correspondence });
                }
            }
        }
        while let Some(&nearest) = candidates
            .iter()
            .min_by(|a, b| a.correspondence.distance_squared.total_cmp(&b.correspondence.distance_squared))
        {
            correspondences.push(nearest.correspondence);
            candidates
                .retain(|other| other.person_index != nearest.person_index && other.box_index != nearest.box_index);
        }
    }
    correspondences
}

/// Solves the normal equations (Λ + Σ Jᵀ W J) δ = −Λ θ + Σ Jᵀ W r for the step δ.
///
/// Λ = diag(`PRIOR_SIGMAS`)⁻² is the prior precision, J = ∂h/∂θ by forward differences, r = z − h(b), and
/// W = S⁻¹ w / (1 + d² / c²). Returns `None` if there is no finite solution.
fn compute_gauss_newton_step(camera: &PinholeCamera, correspondences: &[Correspondence]) -> Option<CameraParameters> {
    let perturbed_cameras: [PinholeCamera; PARAMETER_COUNT] =
        array::from_fn(|index| camera.apply_step(CameraParameters::ith(index, FINITE_DIFFERENCE_STEP)));
    let prior_precision = CameraParameters::from(PRIOR_SIGMAS.map(|sigma| sigma.powi(-2)));
    let mut normal_matrix = SMatrix::from_diagonal(&prior_precision);
    let mut right_hand_side = -prior_precision.component_mul(&camera.parameters);
    for &Correspondence { person, edges, information, distance_squared } in correspondences {
        let Some(predicted_edges) = camera.project_edges(person.body) else { continue };
        let columns = perturbed_cameras.each_ref().map(|perturbed_camera| {
            let perturbed_edges = perturbed_camera.project_edges(person.body).unwrap_or(predicted_edges);
            (perturbed_edges - predicted_edges) / FINITE_DIFFERENCE_STEP
        });
        let jacobian = SMatrix::<f64, 3, PARAMETER_COUNT>::from_columns(&columns);
        let weight_matrix = information * person.weight / (1.0 + distance_squared / CAUCHY_SCALE_SQUARED);
        let weighted_transpose = jacobian.transpose() * weight_matrix;
        normal_matrix += weighted_transpose * jacobian;
        right_hand_side += weighted_transpose * (edges.0 - predicted_edges);
    }
    Some(normal_matrix.cholesky()?.solve(&right_hand_side)).filter(|step| step.iter().all(|value| value.is_finite()))
}

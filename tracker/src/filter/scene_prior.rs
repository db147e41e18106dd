//! The scene prior: a kernel density estimate over the positions and velocities of past tracks (φ in equation 16).
//!
//! The kernels are accumulated in one velocity histogram per ground cell, so memory and look-up cost do not grow with
//! the number of tracks.

use std::collections::BTreeMap;

use crossview_geometry::GroundPoint;
use nalgebra::{Matrix2, Vector2};
use serde::{Deserialize, Serialize};

use super::motion_model::SPEED_SIGMA_MPS;
use crate::lanes::{LANE_COUNT, Lanes, approximate_exp, approximate_ln, build_lanes, round_to_u32};

const CELL_SIZE_M: f64 = 1.5;
/// About 9,000 m², which is more than a camera and its neighbours cover.
const MAX_CELLS: usize = 4_096;
/// The bin centres run from −2 to 2 m/s along each axis.
const BINS_PER_AXIS: usize = 9;
const BIN_COUNT: usize = BINS_PER_AXIS * BINS_PER_AXIS;
/// Also the standard deviation of the kernel.
const BIN_WIDTH_MPS: f64 = 0.5;
/// The weight of the uninformative prior, as an equivalent observation time in the cell.
const PRIOR_MASS_S: f64 = 2.0;
/// A histogram is scaled down to this total before each update, so that old samples decay and it follows changes in
/// the flow.
const MAX_CELL_MASS_S: f64 = 600.0;

/// The format in the node's state file: each cell's key and bin masses.
type StoredCells = Vec<([i32; 2], Vec<f32>)>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "StoredCells", into = "StoredCells")]
pub struct ScenePrior {
    cells: BTreeMap<[i32; 2], VelocityHistogram>,
}

/// Why a stored scene prior is invalid.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ScenePriorError {
    #[error("the scene prior has {0} cells, more than the maximum of {MAX_CELLS}")]
    TooManyCells(usize),
    #[error("cell {0:?} of the scene prior must have {BIN_COUNT} bins, each from 0 to {max} s", max = 2.0 * MAX_CELL_MASS_S)]
    InvalidCell([i32; 2]),
}

/// The observation time in seconds of each velocity bin, row-major with y as the row.
#[derive(Clone, Debug, PartialEq)]
struct VelocityHistogram([f32; BIN_COUNT]);

/// The unnormalised prior density of each velocity bin at one position.
pub(crate) struct VelocityPrior([f32; BIN_COUNT]);

impl ScenePrior {
    /// Adds a kernel of mass `elapsed_s`. If the grid is full, a new cell evicts the one with the least mass.
    pub(crate) fn add_sample(&mut self, position: GroundPoint, velocity: Vector2<f64>, elapsed_s: f64) {
        let key = compute_cell_key(position);
        if self.cells.len() >= MAX_CELLS && !self.cells.contains_key(&key) {
            let least_used = self.cells.iter().min_by(|a, b| a.1.sum_mass_s().total_cmp(&b.1.sum_mass_s()));
            let evicted_key = *least_used.expect("a full grid is not empty").0;
            self.cells.remove(&evicted_key);
        }
        let histogram = self.cells.entry(key).or_insert(VelocityHistogram([0.0; BIN_COUNT]));
        let decay = (MAX_CELL_MASS_S / histogram.sum_mass_s()).min(1.0) as f32;
        for (mass, weight) in histogram.0.iter_mut().zip(compute_kernel_weights(velocity, BIN_WIDTH_MPS)) {
            *mass = *mass * decay + (elapsed_s * weight) as f32;
        }
    }

    /// Returns the mean and covariance of the velocity of a new track at `position`. They are the moments of the
    /// cell's histogram mixed with N(0, `SPEED_SIGMA_MPS`² I) of mass `PRIOR_MASS_S`.
    pub(crate) fn compute_velocity_moments(&self, position: GroundPoint) -> (Vector2<f64>, Matrix2<f64>) {
        let (mut total_mass_s, mut first_moment) = (PRIOR_MASS_S, Vector2::zeros());
        let mut second_moment = Matrix2::identity() * PRIOR_MASS_S * SPEED_SIGMA_MPS.powi(2);
        let histogram = self.cells.get(&compute_cell_key(position));
        for (bin, &mass) in histogram.iter().flat_map(|histogram| histogram.0.iter().enumerate()) {
            let mass = f64::from(mass);
            let velocity =
                Vector2::new(get_bin_centre_mps(bin % BINS_PER_AXIS), get_bin_centre_mps(bin / BINS_PER_AXIS));
            total_mass_s += mass;
            first_moment += mass * velocity;
            second_moment += mass * velocity * velocity.transpose();
        }
        let mean = first_moment / total_mass_s;
        (mean, second_moment / total_mass_s - mean * mean.transpose())
    }

    /// φ(bin) = (1 + mass(bin) / u)^`exponent`, where u = (`PRIOR_MASS_S` + Σ mass) / `BIN_COUNT`. It is uniform in a
    /// cell without samples.
    pub(crate) fn compute_velocity_prior(&self, position: GroundPoint, exponent: f64) -> VelocityPrior {
        let Some(histogram) = self.cells.get(&compute_cell_key(position)) else { return VelocityPrior([1.0; _]) };
        // The uniform component grows with the total mass, so the density against the flow never approaches zero.
        let uniform_mass = ((PRIOR_MASS_S + histogram.sum_mass_s()) / BIN_COUNT as f64) as f32;
        VelocityPrior(
            histogram.0.map(|mass| approximate_exp(exponent as f32 * approximate_ln(1.0 + mass / uniform_mass))),
        )
    }
}

impl VelocityPrior {
    /// Returns the unnormalised density at `velocity` plus each lane's offsets, by bilinear interpolation.
    #[inline(always)]
    pub fn evaluate_density(&self, velocity: Vector2<f32>, offsets_x: &Lanes, offsets_y: &Lanes) -> Lanes {
        let to_bin_coordinate = |velocity_mps: f32| {
            (velocity_mps / BIN_WIDTH_MPS as f32 + (BINS_PER_AXIS / 2) as f32)
                .max(0.001)
                .min(BINS_PER_AXIS as f32 - 1.001)
        };
        let columns = build_lanes(|lane| to_bin_coordinate(velocity.x + offsets_x[lane]));
        let rows = build_lanes(|lane| to_bin_coordinate(velocity.y + offsets_y[lane]));
        let floor = |coordinates: &Lanes| build_lanes(|lane| round_to_u32(coordinates[lane] - 0.5) as i32 as f32);
        let (left, top) = (floor(&columns), floor(&rows));
        let mut corners = [[0.0; LANE_COUNT]; 4];
        let top_left_bins = build_lanes(|lane| top[lane] * BINS_PER_AXIS as f32 + left[lane]);
        for (lane, top_left_bin) in top_left_bins.into_iter().enumerate() {
            let densities = &self.0[(round_to_u32(top_left_bin) as usize).min(BIN_COUNT - BINS_PER_AXIS - 2)..];
            for (corner, offset) in corners.iter_mut().zip([0, 1, BINS_PER_AXIS, BINS_PER_AXIS + 1]) {
                corner[lane] = densities[offset];
            }
        }
        build_lanes(|lane| {
            let interpolate = |start: f32, end: f32, fraction: f32| start + fraction * (end - start);
            let interpolate_row = |corner: usize| {
                interpolate(corners[corner][lane], corners[corner + 1][lane], columns[lane] - left[lane])
            };
            interpolate(interpolate_row(0), interpolate_row(2), rows[lane] - top[lane])
        })
    }
}

impl VelocityHistogram {
    fn sum_mass_s(&self) -> f64 {
        f64::from(self.0.iter().sum::<f32>())
    }
}

fn compute_cell_key(position: GroundPoint) -> [i32; 2] {
    [position.x, position.y].map(|coordinate_m| (coordinate_m / CELL_SIZE_M).floor() as i32)
}

fn get_bin_centre_mps(bin: usize) -> f64 {
    (bin as f64 - (BINS_PER_AXIS / 2) as f64) * BIN_WIDTH_MPS
}

/// Returns each bin's weight, ∝ exp(−|v − `centre`|² / 2σ²) and summing to 1. `centre` is clamped to the bins' range.
fn compute_kernel_weights(centre: Vector2<f64>, sigma_mps: f64) -> impl Iterator<Item = f64> {
    let [weights_x, weights_y] = [centre.x, centre.y].map(|centre_mps| {
        let centre_mps = centre_mps.clamp(get_bin_centre_mps(0), get_bin_centre_mps(BINS_PER_AXIS - 1));
        let kernel: [f64; BINS_PER_AXIS] =
            std::array::from_fn(|bin| (-0.5 * ((get_bin_centre_mps(bin) - centre_mps) / sigma_mps).powi(2)).exp());
        let sum: f64 = kernel.iter().sum();
        kernel.map(|weight| weight / sum)
    });
    weights_y.into_iter().flat_map(move |weight_y| weights_x.map(|weight_x| weight_y * weight_x))
}

impl From<ScenePrior> for StoredCells {
    fn from(prior: ScenePrior) -> Self {
        prior.cells.into_iter().map(|(key, histogram)| (key, histogram.0.to_vec())).collect()
    }
}

impl TryFrom<StoredCells> for ScenePrior {
    type Error = ScenePriorError;

    fn try_from(cells: StoredCells) -> Result<Self, Self::Error> {
        if cells.len() > MAX_CELLS {
            return Err(ScenePriorError::TooManyCells(cells.len()));
        }
        let validate_cell = |(key, masses): ([i32; 2], Vec<f32>)| {
            let is_in_range = masses.iter().all(|&mass| (0.0..=2.0 * MAX_CELL_MASS_S).contains(&f64::from(mass)));
            let masses = masses.try_into().ok().filter(|_| is_in_range).ok_or(ScenePriorError::InvalidCell(key))?;
            Ok((key, VelocityHistogram(masses)))
        };
        Ok(Self { cells: cells.into_iter().map(validate_cell).collect::<Result<_, Self::Error>>()? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const POSITION: GroundPoint = GroundPoint { x: 0.5, y: 0.5 };

    /// Returns the density at a velocity of (1.2, 0) m/s over that at (−1.2, 0) m/s.
    fn compute_density_ratio(prior: &ScenePrior, position: GroundPoint) -> f32 {
        let offsets_x = build_lanes(|lane| if lane == 0 { 1.2 } else { -1.2 });
        let density = prior.compute_velocity_prior(position, 1.0).evaluate_density(
            Vector2::zeros(),
            &offsets_x,
            &[0.0; LANE_COUNT],
        );
        density[0] / density[1]
    }

    #[test]
    fn observed_velocity_has_a_higher_density_than_its_opposite_by_a_bounded_ratio() {
        let (mut prior, velocity) = (ScenePrior::default(), Vector2::new(1.2, 0.0));
        (0..10_000).for_each(|_| prior.add_sample(POSITION, velocity, 0.5));
        // The total mass converges to 600.5 s, so u = 602.5 s / 81. The kernel's weight at 1.2 m/s, interpolated
        // between the bins at 1 and 1.5 m/s, is 0.3594 along x and 0.3989 along y. At −1.2 m/s it is near 0.
        let expected_ratio = 1.0 + 600.5 * 0.3594 * 0.3989 / (602.5 / 81.0);
        let ratio = compute_density_ratio(&prior, POSITION);
        assert!((ratio - expected_ratio).abs() < 0.05, "expected {expected_ratio}, got {ratio}");
        assert!((prior.compute_velocity_moments(POSITION).0 - velocity).norm() < 0.1);
        assert_eq!(compute_density_ratio(&prior, GroundPoint { x: 9.0, y: 0.0 }), 1.0);
    }

    #[test]
    fn full_grid_evicts_the_cells_with_the_least_mass() {
        let mut prior = ScenePrior::default();
        prior.add_sample(POSITION, Vector2::zeros(), 60.0);
        for index in 2..MAX_CELLS + 50 {
            prior.add_sample(GroundPoint { x: index as f64 * CELL_SIZE_M, y: 0.0 }, Vector2::x(), 0.1);
        }
        assert_eq!(prior.cells.len(), MAX_CELLS);
        assert!(prior.cells.contains_key(&compute_cell_key(POSITION)));
    }

    #[test]
    fn stored_prior_round_trips_and_a_nan_mass_is_rejected() {
        let mut prior = ScenePrior::default();
        (0..5_000).for_each(|_| prior.add_sample(POSITION, Vector2::x(), 0.5));
        let mut stored = StoredCells::from(prior.clone());
        assert_eq!(ScenePrior::try_from(stored.clone()), Ok(prior));
        stored[0].1[3] = f32::NAN;
        assert_eq!(ScenePrior::try_from(stored), Err(ScenePriorError::InvalidCell([0, 0])));
    }
}

//! A Hough transform over the target camera's yaw and ground position.
//!
//! Each combination of a target box and a reference person in one frame pair casts a vote. If the box is at p relative
//! to the camera and the person is at q, then for each yaw ψ the vote is for the camera position t = q − R(ψ) p.
//! Mismatched frame pairs vote with negative weight, which cancels static objects and the crowd's density.

use std::f64::consts::TAU;

use crossview_geometry::select_median;
use nalgebra::{Rotation2, Vector2};

use super::{frame_pair::FramePair, pinhole::PinholeCamera};

const YAW_BIN_COUNT: usize = 48;
/// Number of position cells along each axis.
const GRID_SIZE: usize = 128;
/// Number of cells that span the median distance of the target positions from their centre.
const CELLS_PER_MEDIAN_RADIUS: f64 = 8.0;
const CELL_SIZE_RANGE_M: [f64; 2] = [0.25, 1.0];
/// The frame pairs are subsampled to give at most about this many positive votes.
const MAX_VOTE_COUNT: usize = 20_000;
const MAX_PEAK_COUNT: usize = 3;

struct Vote {
    target_position: Vector2<f64>,
    reference_position: Vector2<f64>,
    weight: f64,
}

#[derive(Clone, Copy)]
pub(super) struct HoughPeak {
    /// Sum of the vote weights.
    pub vote_total: f64,
    pub yaw: f64,
    pub camera_position: Vector2<f64>,
}

pub(super) struct HoughAccumulator {
    /// Positions are in cells, relative to `target_centre` and `reference_centre`.
    votes: Vec<Vote>,
    target_centre: Vector2<f64>,
    reference_centre: Vector2<f64>,
    pub cell_size_m: f64,
}

impl HoughAccumulator {
    /// Collects the votes for a `camera` with zero yaw. Returns `None` if there are none.
    pub fn new(camera: &PinholeCamera, frame_pairs: &[FramePair], mismatched_pairs: &[FramePair]) -> Option<Self> {
        let combination_count: usize =
            frame_pairs.iter().map(|pair| pair.reference_people.len() * pair.target_boxes.len()).sum();
        let stride = combination_count.div_ceil(MAX_VOTE_COUNT).max(1);
        let mut votes = Vec::new();
        for (pairs, sign) in [(frame_pairs, 1.0), (mismatched_pairs, -1.0)] {
            for pair in pairs.iter().step_by(stride) {
                for target_position in pair.target_boxes.iter().filter_map(|edges| camera.back_project_feet(edges)) {
                    votes.extend(pair.reference_people.iter().map(|person| Vote {
                        target_position,
                        reference_position: person.get_position(),
                        weight: sign * person.weight,
                    }));
                }
            }
        }

        let target_centre = compute_median_position(&votes, |vote| vote.target_position)?;
        let reference_centre = compute_median_position(&votes, |vote| vote.reference_position)?;
        let median_radius_m = compute_median(&votes, |vote| (vote.target_position - target_centre).norm())?;
        let cell_size_m = (median_radius_m / CELLS_PER_MEDIAN_RADIUS).clamp(CELL_SIZE_RANGE_M[0], CELL_SIZE_RANGE_M[1]);
        for vote in &mut votes {
            vote.target_position = (vote.target_position - target_centre) / cell_size_m;
            vote.reference_position = (vote.reference_position - reference_centre) / cell_size_m;
        }
        Some(Self { votes, target_centre, reference_centre, cell_size_m })
    }

    /// Returns the highest local maxima over yaw, in descending order of votes.
    pub fn find_peaks(&self) -> Vec<HoughPeak> {
        let peaks_by_yaw: Vec<_> =
            (0..YAW_BIN_COUNT).map(|bin| self.find_peak_at_yaw(TAU * bin as f64 / YAW_BIN_COUNT as f64)).collect();
        let is_local_maximum = |&bin: &usize| {
            [1, YAW_BIN_COUNT - 1]
                .iter()
                .all(|offset| peaks_by_yaw[bin].vote_total >= peaks_by_yaw[(bin + offset) % YAW_BIN_COUNT].vote_total)
        };
        let mut peaks: Vec<_> = (0..YAW_BIN_COUNT).filter(is_local_maximum).map(|bin| peaks_by_yaw[bin]).collect();
        peaks.sort_by(|a, b| b.vote_total.total_cmp(&a.vote_total));
        peaks.truncate(MAX_PEAK_COUNT);
        peaks
    }

    fn find_peak_at_yaw(&self, yaw: f64) -> HoughPeak {
        let rotation = Rotation2::new(yaw);
        let grid_centre = Vector2::repeat(GRID_SIZE as f64 / 2.0);
        let mut grid = vec![[0.0; GRID_SIZE]; GRID_SIZE];
        for Vote { target_position, reference_position, weight } in &self.votes {
            let cell = reference_position - rotation * target_position + grid_centre;
            if cell.min() >= 0.0 && cell.max() < GRID_SIZE as f64 {
                grid[cell.y as usize][cell.x as usize] += weight;
            }
        }
        // A 2×2 window keeps a peak on a cell boundary from being split.
        let mut max_vote_total = f64::MIN;
        let mut peak_corner = Vector2::zeros();
        for (x, y) in (1..GRID_SIZE).flat_map(|y| (1..GRID_SIZE).map(move |x| (x, y))) {
            let vote_total = grid[y - 1][x - 1] + grid[y - 1][x] + grid[y][x - 1] + grid[y][x];
            if vote_total > max_vote_total {
                max_vote_total = vote_total;
                peak_corner = Vector2::new(x as f64, y as f64);
            }
        }
        let camera_position =
            self.reference_centre - rotation * self.target_centre + (peak_corner - grid_centre) * self.cell_size_m;
        HoughPeak { vote_total: max_vote_total, yaw, camera_position }
    }
}

fn compute_median(votes: &[Vote], get_value: impl Fn(&Vote) -> f64) -> Option<f64> {
    select_median(&mut votes.iter().map(get_value).collect::<Vec<_>>())
}

/// Returns the component-wise median.
fn compute_median_position(votes: &[Vote], get_position: impl Fn(&Vote) -> Vector2<f64>) -> Option<Vector2<f64>> {
    let x = compute_median(votes, |vote| get_position(vote).x)?;
    let y = compute_median(votes, |vote| get_position(vote).y)?;
    Some(Vector2::new(x, y))
}

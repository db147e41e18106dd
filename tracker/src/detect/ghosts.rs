//! Removes ghosts: static foreground regions that differ from the background because an object has left them.
//!
//! The contour of an object that is present is in the image, and that of a ghost is in the background. With ∇I and ∇B
//! the colour differences across the contour in the image and the background, a region is a ghost if
//!
//! ```text
//! Σ (∇I − ∇B) · ∇I / Σ |∇I − ∇B|²  <  MAX_IMAGE_EDGE_FRACTION / (1 + delay / static duration)
//! ```
//!
//! The scene's own edges are in both ∇I and ∇B, so they do not bias the ratio.

use std::ops::Range;

use multiversion::multiversion;
use nalgebra::Vector3;

use super::{
    cell_states::{CellStates, MAX_BACKGROUND_AGE_S, MIN_STATIC_DURATION_S},
    foreground::ForegroundMask,
    grid::{BgrPlanes, CellGrid, compute_brightness, get_cell_colour},
};
use crate::lanes::LANE_COUNT;

/// Region growing stops at image edges, so that a person next to a ghost is a separate region. An edge is a mean
/// difference per channel of at least `EDGE_RELATIVE_THRESHOLD` × brightness + `EDGE_ABSOLUTE_THRESHOLD`.
const EDGE_RELATIVE_THRESHOLD: f32 = 0.1;
const EDGE_ABSOLUTE_THRESHOLD: f32 = 3.0;
/// The threshold on the ratio for a region that has been static for a long time.
const MAX_IMAGE_EDGE_FRACTION: f32 = 0.5;
/// The static duration at which the threshold reaches half of its maximum, at background ages of 0 and
/// `MAX_BACKGROUND_AGE_S`. Uniformly coloured clothes appear static for a short time while they move.
const DELAY_RANGE_S: [f32; 2] = [0.1, 1.2];
/// The delay doubles for a contour of this length, because the ratio is noisy on a short one.
const SHORT_CONTOUR_CELLS: f32 = 16.0;
/// A background cell forms part of the contour only if its background age is at least this fraction of the adjacent
/// region cell's. Otherwise one wrongly removed region would propagate through a whole person.
const MIN_NEIGHBOUR_AGE_RATIO: f32 = 0.5;
/// The search interval grows from 0 to this with the model's age. At full age no ghost passes the test sooner.
const MAX_SEARCH_INTERVAL_S: f32 = 0.5;

#[derive(Debug, Default)]
pub(super) struct Ghosts {
    visited: Vec<bool>,
    /// The cells of the region under test.
    region: Vec<usize>,
    model_age_s: f32,
    time_since_search_s: f32,
}

/// Sums along the boundary between a region and the background cells around it.
#[derive(Default)]
struct Contour {
    length: usize,
    /// Σ |∇I − ∇B|²
    total_energy: f32,
    /// Σ (∇I − ∇B) · ∇I
    image_energy: f32,
}

impl Ghosts {
    /// Copies `image` into `background` in each ghost region, and resets the state of those cells.
    pub fn remove_ghosts(
        &mut self,
        grid: &CellGrid,
        image: &BgrPlanes,
        background: &mut BgrPlanes,
        cells: &mut CellStates,
        elapsed_s: f32,
    ) {
        self.model_age_s = (self.model_age_s + elapsed_s).min(MAX_BACKGROUND_AGE_S);
        self.time_since_search_s += elapsed_s;
        if self.time_since_search_s < MAX_SEARCH_INTERVAL_S * self.model_age_s / MAX_BACKGROUND_AGE_S {
            return;
        }
        self.time_since_search_s = 0.0;
        self.visited.clear();
        self.visited.resize(grid.get_cell_count(), false);
        let mut offset = 0;
        while let Some(span) = find_static_chunk(&cells.static_duration_s, offset) {
            offset = span.end;
            for start in span {
                if cells.static_duration_s[start] < MIN_STATIC_DURATION_S || self.visited[start] {
                    continue;
                }
                let contour = self.grow_region(start, grid, image, background, cells);
                if self.is_ghost(&contour, cells) {
                    for &cell in &self.region {
                        (0..3).for_each(|channel| background[channel][cell] = image[channel][cell]);
                        (cells.foreground_levels[cell], cells.static_duration_s[cell], cells.background_age_s[cell]) =
                            (0, 0.0, 0.0);
                    }
                }
            }
        }
    }

    fn is_ghost(&self, contour: &Contour, cells: &CellStates) -> bool {
        let compute_mean =
            |values: &[f32]| self.region.iter().map(|&cell| values[cell]).sum::<f32>() / self.region.len() as f32;
        let relative_age = compute_mean(&cells.background_age_s) / MAX_BACKGROUND_AGE_S;
        let delay_s = (DELAY_RANGE_S[0] + relative_age * (DELAY_RANGE_S[1] - DELAY_RANGE_S[0]))
            * (1.0 + SHORT_CONTOUR_CELLS / contour.length as f32);
        // A contour shorter than √area means that moving foreground surrounds the region, so the ratio is unreliable.
        contour.length >= self.region.len().isqrt()
            && contour.image_energy
                < MAX_IMAGE_EDGE_FRACTION / (1.0 + delay_s / compute_mean(&cells.static_duration_s))
                    * contour.total_energy
    }

    /// Flood-fills `self.region` with the static cells that are connected to `start`, and returns its contour.
    fn grow_region(
        &mut self,
        start: usize,
        grid: &CellGrid,
        image: &BgrPlanes,
        background: &BgrPlanes,
        cells: &CellStates,
    ) -> Contour {
        let mut contour = Contour::default();
        self.region.clear();
        self.region.push(start);
        self.visited[start] = true;
        let mut next_index = 0;
        while let Some(&cell) = self.region.get(next_index) {
            next_index += 1;
            let edge_threshold = 3.0
                * (EDGE_RELATIVE_THRESHOLD * compute_brightness(get_cell_colour(image, cell))
                    + EDGE_ABSOLUTE_THRESHOLD);
            for neighbour in grid.iter_neighbours(cell) {
                let compute_gradient = |planes: &BgrPlanes| {
                    Vector3::from(get_cell_colour(planes, cell)) - Vector3::from(get_cell_colour(planes, neighbour))
                };
                let image_gradient = compute_gradient(image);
                if cells.foreground_levels[neighbour] < ForegroundMask::THRESHOLD
                    && cells.background_age_s[neighbour] >= MIN_NEIGHBOUR_AGE_RATIO * cells.background_age_s[cell]
                {
                    let gradient_difference = image_gradient - compute_gradient(background);
                    contour.length += 1;
                    contour.total_energy += gradient_difference.norm_squared();
                    contour.image_energy += gradient_difference.dot(&image_gradient);
                } else if cells.static_duration_s[neighbour] >= MIN_STATIC_DURATION_S
                    && !self.visited[neighbour]
                    && image_gradient.abs().sum() < edge_threshold
                {
                    self.visited[neighbour] = true;
                    self.region.push(neighbour);
                }
            }
        }
        contour
    }
}

/// Returns the first chunk of `LANE_COUNT` cells from `offset` on that has a static cell, or else the remainder at the
/// end. Nearly all chunks have none.
#[multiversion(targets = "simd")]
fn find_static_chunk(static_duration_s: &[f32], offset: usize) -> Option<Range<usize>> {
    let (chunks, remainder) = static_duration_s[offset..].as_chunks::<LANE_COUNT>();
    let chunk_index = chunks
        .iter()
        .position(|chunk| chunk.iter().fold(false, |any, &duration_s| any | (duration_s >= MIN_STATIC_DURATION_S)));
    let start = offset + chunk_index.unwrap_or(chunks.len()) * LANE_COUNT;
    (chunk_index.is_some() || !remainder.is_empty()).then(|| start..static_duration_s.len().min(start + LANE_COUNT))
}

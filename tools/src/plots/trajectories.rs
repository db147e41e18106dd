//! The trajectory plot and the dwell-time heat map of a run.

use std::{collections::HashMap, path::Path};

use crossview_coordinator::merge::MergedTrack;
use crossview_geometry::GroundPoint;
use crossview_site::Site;
use crossview_types::PersonId;
use image::{ImageBuffer, Luma, imageops};
use tiny_skia::Pixmap;

use super::{
    colour::{compute_palette_colour, interpolate_heat_map_colour},
    floor_canvas::{FloorCanvas, PlotError},
};

/// A trajectory gains a vertex when the track is farther than this from the previous vertex.
const MIN_VERTEX_SPACING_M: f64 = 0.15;
/// Bounds memory. More vertices would only overdraw the plot.
const MAX_VERTEX_COUNT: usize = 1_000_000;
/// A trajectory ends when its id is absent for longer than this.
const MAX_TRAJECTORY_GAP_S: f64 = 2.0;
/// Resolution at which dwell time is accumulated.
const DWELL_CELL_SIZE_M: f64 = 0.1;
/// Maximum number of heat map cells along each axis. Larger sites get larger cells.
const MAX_HEAT_MAP_SIZE: f64 = 400.0;
/// Standard deviation of the heat map's Gaussian blur: the radius of a person's footprint.
const BLUR_SIGMA_M: f64 = 0.3;

struct Trajectory {
    id: u64,
    /// Never empty.
    vertices: Vec<GroundPoint>,
}

struct ActiveTrajectory {
    /// Index into `TrajectoryAccumulator::trajectories`.
    index: usize,
    last_update_time_s: f64,
}

/// Accumulates the trajectories and the dwell times of merged tracks.
#[derive(Default)]
pub struct TrajectoryAccumulator {
    trajectories: Vec<Trajectory>,
    vertex_count: usize,
    active_by_id: HashMap<u64, ActiveTrajectory>,
    dwell_time_by_cell_s: HashMap<[i64; 2], f64>,
}

impl TrajectoryAccumulator {
    /// Adds all tracks at `time_s`. Each contributes `interval_s` of dwell time.
    pub fn add_frame<Camera>(&mut self, time_s: f64, interval_s: f64, tracks: &[MergedTrack<Camera>]) {
        self.active_by_id.retain(|_, active| time_s - active.last_update_time_s <= MAX_TRAJECTORY_GAP_S + interval_s);
        for &MergedTrack { id, position, .. } in tracks {
            let cell = [position.x, position.y].map(|coordinate_m| (coordinate_m / DWELL_CELL_SIZE_M).round() as i64);
            *self.dwell_time_by_cell_s.entry(cell).or_default() += interval_s;
            if self.vertex_count < MAX_VERTEX_COUNT {
                self.extend_trajectory(id, position, time_s);
            }
        }
    }

    fn extend_trajectory(&mut self, id: u64, position: GroundPoint, time_s: f64) {
        let active = self.active_by_id.entry(id).or_insert_with(|| {
            self.trajectories.push(Trajectory { id, vertices: Vec::new() });
            ActiveTrajectory { index: self.trajectories.len() - 1, last_update_time_s: time_s }
        });
        active.last_update_time_s = time_s;
        let vertices = &mut self.trajectories[active.index].vertices;
        if vertices.last().is_none_or(|vertex| vertex.compute_distance(position) > MIN_VERTEX_SPACING_M) {
            vertices.push(position);
            self.vertex_count += 1;
        }
    }

    pub fn write_trajectory_plot(&self, site: &Site, path: &Path) -> Result<(), PlotError> {
        let mut canvas = self.create_canvas(site);
        for Trajectory { id, vertices } in &self.trajectories {
            let colour = compute_palette_colour(PersonId(*id).get_serial() + id * 7);
            canvas.draw_polyline(vertices, colour, 1.8);
            canvas.fill_circle(vertices[vertices.len() - 1], colour, 3.5);
        }
        canvas.annotate_and_save(site, &format!("{}: each id's path, with a dot where it ends", site.name), path)
    }

    pub fn write_heat_map(&self, site: &Site, path: &Path) -> Result<(), PlotError> {
        let mut canvas = self.create_canvas(site);
        let [min_corner, max_corner] = canvas.get_bounds();
        let extent_m = (max_corner.x - min_corner.x).max(max_corner.y - min_corner.y);
        let cell_size_m = DWELL_CELL_SIZE_M * (extent_m / MAX_HEAT_MAP_SIZE / DWELL_CELL_SIZE_M).ceil();
        let compute_cell_index = |position: GroundPoint| {
            [position.x - min_corner.x, position.y - min_corner.y].map(|offset_m| (offset_m / cell_size_m) as u32)
        };
        let [width, height] = compute_cell_index(max_corner).map(|max_index| max_index + 1);

        // `imageops::blur` clamps values to 1, so each cell holds a fraction of the total dwell time.
        let mut fractions = ImageBuffer::<Luma<f32>, _>::new(width, height);
        let total_dwell_time_s = self.dwell_time_by_cell_s.values().sum::<f64>();
        for (position, dwell_time_s) in self.iter_dwell_times() {
            let [x, y] = compute_cell_index(position);
            fractions.get_pixel_mut(x, y)[0] += (dwell_time_s / total_dwell_time_s) as f32;
        }
        let fractions = imageops::blur(&fractions, (BLUR_SIGMA_M / cell_size_m).max(0.8) as f32);
        let max_fraction = fractions.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
        let mut heat_map = Pixmap::new(width, height).expect("the heat map has at least one cell");
        for (pixel, fraction) in heat_map.pixels_mut().iter_mut().zip(fractions.iter()) {
            // The square root keeps walkways visible next to positions where someone stood still.
            *pixel = interpolate_heat_map_colour((fraction / max_fraction).sqrt()).premultiply();
        }

        let end_corner = GroundPoint {
            x: min_corner.x + f64::from(width) * cell_size_m,
            y: min_corner.y + f64::from(height) * cell_size_m,
        };
        canvas.draw_image(&heat_map, min_corner, end_corner, 1.0);
        let max_density_s_per_m2 = f64::from(max_fraction) * total_dwell_time_s / cell_size_m.powi(2);
        let title = format!("{}: time spent, up to {max_density_s_per_m2:.1} s per m² where palest", site.name);
        canvas.annotate_and_save(site, &title, path)
    }

    /// Yields the centre of each visited cell, with its dwell time in seconds.
    fn iter_dwell_times(&self) -> impl Iterator<Item = (GroundPoint, f64)> {
        self.dwell_time_by_cell_s
            .iter()
            .map(|(cell, &dwell_time_s)| (cell.map(|index| index as f64 * DWELL_CELL_SIZE_M).into(), dwell_time_s))
    }

    fn create_canvas(&self, site: &Site) -> FloorCanvas {
        FloorCanvas::new(site, self.iter_dwell_times().map(|(position, _)| position))
    }
}

//! Top-down plots of a site, in the colours of the live map.

mod colour;
mod coverage_map;
mod floor_canvas;
mod text;
mod trajectories;

pub use self::floor_canvas::PlotError;
pub(crate) use self::{coverage_map::write_coverage_map, trajectories::TrajectoryAccumulator};

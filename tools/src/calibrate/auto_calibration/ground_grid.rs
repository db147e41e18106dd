//! A grid on the ground plane, which measures coverage independently of how long a person stands still.

use std::collections::HashMap;

use nalgebra::Vector2;

pub(super) const CELL_SIZE_M: f64 = 0.5;

pub(super) fn compute_cell_index(position: Vector2<f64>) -> [i64; 2] {
    [position.x, position.y].map(|coordinate_m| (coordinate_m / CELL_SIZE_M).floor() as i64)
}

pub(super) fn count_positions_by_cell(positions: impl Iterator<Item = Vector2<f64>>) -> HashMap<[i64; 2], u32> {
    let mut counts = HashMap::new();
    for position in positions {
        *counts.entry(compute_cell_index(position)).or_default() += 1;
    }
    counts
}

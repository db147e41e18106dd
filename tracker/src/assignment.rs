//! Maximum-weight bipartite matching: the Hungarian method with shortest augmenting paths.
//!
//! Library solvers need a dense matrix and allocate on the heap, whereas a row here has only a few candidates.

use crate::arena::{Arena, CollectIn, List};

/// An edge of the bipartite graph. Assigning `column` to `row` adds `gain` to the total.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AssignmentCandidate<T> {
    pub row: usize,
    pub column: usize,
    pub gain: f64,
    /// The caller's data, which the solver does not read.
    pub payload: T,
}

/// A sparse gain matrix. Rows and columns may stay unassigned, at a gain of zero.
pub(crate) struct AssignmentProblem<'a, T>(List<'a, AssignmentCandidate<T>>);

impl<'a, T> AssignmentProblem<'a, T> {
    pub fn with_capacity(capacity: usize, arena: &'a Arena) -> Self {
        Self(List::with_capacity_in(capacity, arena))
    }

    /// Ignores a `candidate` whose gain is not positive and finite. A row's candidates must be added consecutively.
    pub fn add_candidate(&mut self, candidate: AssignmentCandidate<T>) {
        if candidate.gain > 0.0 && candidate.gain.is_finite() {
            self.0.push(candidate);
        }
    }

    /// Maximises the total gain, using each row and column at most once. Calls `on_assigned` with each selected
    /// candidate, in column order.
    pub fn solve_assignment(self, on_assigned: impl FnMut(&AssignmentCandidate<T>)) {
        let (candidates, arena) = (&self.0, self.0.bump());
        let column_count = candidates.iter().map(|candidate| candidate.column + 1).max().unwrap_or(0);
        let mut columns: List<_> = (0..column_count).map(|_| Column::default()).collect_in(arena);
        let mut reached_columns = List::with_capacity_in(column_count, arena);
        for row in candidates.chunk_by(|a, b| a.row == b.row) {
            augment_matching(row, &mut columns, &mut reached_columns);
        }
        columns.iter().filter_map(|column| Some(column.matched_edge?.0)).for_each(on_assigned);
    }
}

/// A candidate, and all candidates of its row.
type CandidateWithRow<'a, T> = (&'a AssignmentCandidate<T>, &'a [AssignmentCandidate<T>]);

/// Invariant: each row is matched to the column that maximises gain − price, unless that is negative for all of them.
struct Column<'a, T> {
    /// The dual variable.
    price: f64,
    matched_edge: Option<CandidateWithRow<'a, T>>,
    /// During a search: the reduced cost (gain lost) of the shortest alternating path that ends in this column.
    distance: f64,
    /// The last edge of that path.
    incoming_edge: Option<CandidateWithRow<'a, T>>,
    /// The column that the row of `incoming_edge` is matched to now. `None` for the new row.
    predecessor: Option<usize>,
}

impl<T> Default for Column<'_, T> {
    fn default() -> Self {
        Self { price: 0.0, matched_edge: None, distance: f64::INFINITY, incoming_edge: None, predecessor: None }
    }
}

/// Runs Dijkstra's algorithm from `new_row`, augments along the shortest path, and updates the prices. The path ends
/// at a free column, or at a column whose row becomes unassigned. `reached_columns` is scratch space.
fn augment_matching<'a, T>(
    new_row: &'a [AssignmentCandidate<T>],
    columns: &mut [Column<'a, T>],
    reached_columns: &mut List<usize>,
) {
    // `row_distance` is the cost of the path if it ends by leaving `row` unassigned.
    let (mut row, mut predecessor, mut row_distance) = (new_row, None, 0.0);
    // The distances of `reached_columns[..settled_count]` are final.
    let (mut path_end, mut min_distance, mut settled_count) = (None, 0.0, 0);
    loop {
        // A path is never shorter than its prefix, so that rounding errors cannot reopen a settled column.
        let prefix_distance = predecessor.map_or(f64::NEG_INFINITY, |index: usize| columns[index].distance);
        for candidate in row {
            let column = &mut columns[candidate.column];
            let distance = prefix_distance.max(row_distance + column.price - candidate.gain);
            if distance < column.distance {
                reached_columns.extend(column.incoming_edge.is_none().then_some(candidate.column));
                column.distance = distance;
                column.incoming_edge = Some((candidate, row));
                column.predecessor = predecessor;
            }
        }
        let get_distance = |index: &usize| columns[reached_columns[*index]].distance;
        let nearest = (settled_count..reached_columns.len()).min_by(|a, b| get_distance(a).total_cmp(&get_distance(b)));
        let Some(nearest) = nearest.filter(|index| get_distance(index) < min_distance) else { break };
        predecessor = Some(reached_columns[nearest]);
        let Column { price, matched_edge, distance, .. } = columns[reached_columns[nearest]];
        reached_columns.swap(settled_count, nearest);
        settled_count += 1;
        (row, row_distance) =
            matched_edge.map_or((&[][..], distance), |(candidate, row)| (row, distance + candidate.gain - price));
        if row_distance < min_distance {
            (path_end, min_distance) = (predecessor, row_distance);
        }
    }
    while let Some(column) = path_end.map(|index| &mut columns[index]) {
        (column.matched_edge, path_end) = (column.incoming_edge, column.predecessor);
    }
    for index in reached_columns.drain(..) {
        let Column { price, matched_edge, distance, .. } = columns[index];
        columns[index] =
            Column { price: price + (min_distance - distance).max(0.0), matched_edge, ..Column::default() };
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_pcg::Pcg32;

    use super::*;

    /// Returns the sorted indices of the selected `edges`, each of which is (row, column, gain).
    fn select_edges(edges: &[(usize, usize, f64)]) -> Vec<usize> {
        let (arena, mut selected) = (Arena::new(), Vec::new());
        let mut problem = AssignmentProblem::with_capacity(edges.len(), &arena);
        for (index, &(row, column, gain)) in edges.iter().enumerate() {
            problem.add_candidate(AssignmentCandidate { row, column, gain, payload: index });
        }
        problem.solve_assignment(|candidate| selected.push(candidate.payload));
        selected.sort_unstable();
        selected
    }

    #[test]
    fn largest_edge_is_not_selected_if_the_total_is_greater_without_it() {
        assert_eq!(select_edges(&[(3, 7, 5.0), (3, 9, 4.0), (8, 7, 4.0)]), [1, 2]);
    }

    #[test]
    fn rows_stay_unassigned_unless_they_increase_the_total() {
        assert_eq!(select_edges(&[(0, 0, 5.0), (0, 1, 1.0), (1, 0, 1.0), (2, 2, -1.0), (3, 3, f64::NAN)]), [0]);
        assert!(select_edges(&[]).is_empty());
    }

    #[test]
    fn total_gain_equals_that_of_a_dense_solver_with_and_without_ties() {
        let rng = &mut Pcg32::seed_from_u64(1);
        for trial in 0..3_000 {
            let (row_count, column_count) = (rng.random_range(1..12), rng.random_range(1..12));
            let (density, level_count) = (rng.random::<f64>(), if trial % 2 == 0 { 3.0 } else { 1e9 });
            let sample_gain =
                |_| f64::from(rng.random_bool(density)) * (rng.random::<f64>() * level_count).ceil() / level_count;
            let gains: Vec<f64> = (0..row_count * column_count).map(sample_gain).collect();
            let edges: Vec<_> = gains
                .iter()
                .enumerate()
                .map(|(index, &gain)| (index / column_count, index % column_count, gain))
                .collect();
            let (rows, columns) = lsap::solve(row_count, column_count, &gains, true).unwrap();
            let expected_total: f64 =
                rows.iter().zip(columns).map(|(row, column)| gains[row * column_count + column]).sum();
            let selected = select_edges(&edges);
            assert!(selected.windows(2).all(|pair| pair[0] / column_count != pair[1] / column_count), "{edges:?}");
            assert!(
                (selected.iter().map(|&index| gains[index]).sum::<f64>() - expected_total).abs() < 1e-9,
                "{edges:?}"
            );
        }
    }
}

//! The silhouette of an upright person: a union of weighted rectangles, in cell coordinates.

use crossview_geometry::{PERSON_WIDTH_M, PixelBox};

use super::grid::{CellGrid, CellWindow};

/// A rectangle of the body model. Where two overlap, their gains and costs are summed.
struct BodyPart {
    /// The top and bottom, as fractions of the height from the head down.
    rows: [f32; 2],
    width_m: f32,
    /// The reward per foreground cell.
    gain: f32,
    /// The penalty per background cell.
    cost: f32,
}

/// Each height band has a core that a person nearly always fills, inside a wider rectangle for arms, strides and bags.
/// Costs are lower than gains overall, because clothes may match the floor and furniture may occlude legs.
const BODY_PARTS: [BodyPart; 7] = [
    BodyPart { rows: [0.0, 0.17], width_m: 0.34, gain: 0.6, cost: 0.15 },
    BodyPart { rows: [0.0, 0.17], width_m: 0.19, gain: 0.4, cost: 0.35 },
    BodyPart { rows: [0.17, 0.72], width_m: 0.62, gain: 0.6, cost: 0.15 },
    BodyPart { rows: [0.17, 0.55], width_m: 0.34, gain: 0.4, cost: 0.45 },
    BodyPart { rows: [0.55, 0.72], width_m: 0.26, gain: 0.4, cost: 0.35 },
    BodyPart { rows: [0.72, 1.0], width_m: 0.76, gain: 0.6, cost: 0.11 },
    BodyPart { rows: [0.72, 1.0], width_m: 0.26, gain: 0.3, cost: 0.2 },
];

/// A `BodyPart` of one silhouette, in cell coordinates.
#[derive(Clone, Copy, Debug)]
pub(super) struct SilhouetteRectangle {
    pub columns: [f32; 2],
    pub rows: [f32; 2],
    pub foreground_gain: f32,
    pub background_cost: f32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Silhouette {
    /// The x coordinate of the body's axis at half height.
    pub centre_x: f32,
    pub top: f32,
    pub bottom: f32,
    /// The x coordinate of the top minus that of the bottom. Vertical lines diverge in a camera that is tilted down.
    pub top_offset_x: f32,
    /// The horizontal image scale at the person's depth.
    pub cells_per_metre: f32,
}

impl Silhouette {
    pub fn get_height(&self) -> f32 {
        self.bottom - self.top
    }

    #[inline]
    pub fn iter_rectangles(&self) -> impl Iterator<Item = SilhouetteRectangle> {
        BODY_PARTS.iter().map(|&BodyPart { rows: [start, end], width_m, gain, cost }| {
            let x = self.centre_x + self.top_offset_x * (0.5 - (start + end) / 2.0);
            let half_width = (width_m * self.cells_per_metre).max(self.top_offset_x.abs() * (end - start)) / 2.0;
            let rows = [start, end].map(|fraction| self.top + fraction * self.get_height());
            SilhouetteRectangle {
                columns: [x - half_width, x + half_width],
                rows,
                foreground_gain: gain,
                background_cost: cost,
            }
        })
    }

    /// Returns the gain if every cell were unexplained foreground: Σ `foreground_gain` × area.
    pub fn compute_max_gain(&self) -> f32 {
        let compute_length = |[start, end]: [f32; 2]| end - start;
        self.iter_rectangles()
            .map(|rectangle| {
                rectangle.foreground_gain * compute_length(rectangle.columns) * compute_length(rectangle.rows)
            })
            .sum()
    }

    /// Returns `compute_max_gain` for the part inside `grid`.
    pub fn compute_max_gain_in_grid(&self, grid: &CellGrid) -> f32 {
        let compute_length = |[start, end]: [f32; 2], limit: usize| (end.min(limit as f32) - start.max(0.0)).max(0.0);
        self.iter_rectangles()
            .map(|rectangle| {
                rectangle.foreground_gain
                    * compute_length(rectangle.columns, grid.width)
                    * compute_length(rectangle.rows, grid.height)
            })
            .sum()
    }

    /// Returns the cells within `margin_m` of the bounding box.
    pub fn get_padded_window(&self, grid: &CellGrid, margin_m: f32) -> CellWindow {
        let [columns, rows] = self.compute_padded_edges(margin_m);
        grid.get_window(columns, rows)
    }

    /// Returns the fraction of the bounding box that is inside `other`'s box padded by `ARM_MARGIN_M`.
    pub fn compute_padded_overlap_fraction(&self, other: &Self) -> f32 {
        const ARM_MARGIN_M: f32 = 0.15;
        let compute_overlap = |([start, end], [other_start, other_end]): ([f32; 2], [f32; 2])| {
            (end.min(other_end) - start.max(other_start)).max(0.0) / (end - start)
        };
        self.compute_padded_edges(0.0)
            .into_iter()
            .zip(other.compute_padded_edges(ARM_MARGIN_M))
            .map(compute_overlap)
            .product()
    }

    /// Returns `[[left, right], [top, bottom]]` of the bounding box padded by `margin_m`.
    fn compute_padded_edges(&self, margin_m: f32) -> [[f32; 2]; 2] {
        let margin = margin_m * self.cells_per_metre;
        let half_width = (PERSON_WIDTH_M as f32 * self.cells_per_metre + self.top_offset_x.abs()) / 2.0 + margin;
        [[self.centre_x - half_width, self.centre_x + half_width], [self.top - margin, self.bottom + margin]]
    }

    /// Returns a box `PERSON_WIDTH_M` wide, in calibrated pixels and not clipped to the image.
    pub fn to_pixel_box(self, grid: &CellGrid) -> PixelBox {
        let [cell_width_px, cell_height_px] = grid.cell_size_px;
        let width = PERSON_WIDTH_M * f64::from(self.cells_per_metre) * cell_width_px;
        let (left, top) =
            (f64::from(self.centre_x) * cell_width_px - width / 2.0, f64::from(self.top) * cell_height_px);
        PixelBox { left, top, width, height: f64::from(self.get_height()) * cell_height_px }
    }
}

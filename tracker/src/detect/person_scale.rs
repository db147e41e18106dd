//! The size of a person's silhouette at each image position: the calibration's, with a learned height correction.

use crossview_geometry::{
    CameraModel, GroundPoint, HEAD_OFFSET_M, PERSON_HEIGHT_M, PERSON_WIDTH_M, Pixel, TOE_OFFSET_M, UndistortedPixel,
    offset_from_camera,
};
use nalgebra::Vector3;

use super::{
    foreground::ForegroundMask,
    grid::{CellGrid, CellWindow},
    height_correction::{self, HeightCorrection, HeightCorrectionEstimator},
    silhouette::Silhouette,
};

/// A silhouette at a smaller scale cannot be distinguished from noise.
const MIN_CELLS_PER_METRE: f32 = 4.0;
/// The x and y spacing in the image of the candidate positions for new people, in metres at their depth.
const TEMPLATE_SPACING_M: [f32; 2] = [0.15, 0.2];
/// A template at the image border is kept if more than this fraction of its maximum gain is inside the image.
const MIN_FRACTION_IN_IMAGE: f32 = 0.3;

/// The silhouette of a person of mean height at one ground position.
#[derive(Clone, Copy, Debug)]
pub(super) struct SilhouetteTemplate {
    pub silhouette: Silhouette,
    /// d(height) / d(bottom): the growth in height per cell that the feet move down the image.
    pub height_gradient: f32,
}

#[derive(Debug)]
pub(super) struct PersonScaleModel {
    camera: CameraModel,
    grid: CellGrid,
    correction_estimator: HeightCorrectionEstimator,
    correction: HeightCorrection,
    /// Templates that cover the visible ground, without the height correction, sorted by `centre_x`.
    templates: Vec<SilhouetteTemplate>,
}

impl PersonScaleModel {
    pub fn new(camera: &CameraModel, grid: CellGrid) -> Self {
        let mut model = Self {
            camera: camera.clone(),
            grid,
            correction_estimator: HeightCorrectionEstimator::default(),
            correction: HeightCorrection::default(),
            templates: Vec::new(),
        };
        model.generate_templates();
        model
    }

    pub fn compute_template_at(&self, position: GroundPoint) -> Option<SilhouetteTemplate> {
        self.compute_uncorrected_template(position).map(|template| self.correct_template(&template))
    }

    fn compute_uncorrected_template(&self, position: GroundPoint) -> Option<SilhouetteTemplate> {
        /// The finite-difference step along the line of sight, short enough for the size to change linearly.
        const STEP_M: f64 = 0.1;
        let (silhouette, farther) = (
            self.project_silhouette(position)?,
            self.project_silhouette(offset_from_camera(self.camera.get_ground_position(), position, STEP_M))?,
        );
        let bottom_difference = silhouette.bottom - farther.bottom;
        let height_gradient = if bottom_difference > 0.0 {
            ((silhouette.get_height() - farther.get_height()) / bottom_difference).clamp(0.0, 2.0)
        } else {
            0.0
        };
        Some(SilhouetteTemplate { silhouette, height_gradient })
    }

    /// Yields the corrected templates whose vertical axis crosses the window, or is within `MARGIN_CELLS` of its sides.
    pub fn iter_templates_in_window(
        &self,
        CellWindow { columns, rows }: &CellWindow,
    ) -> impl Iterator<Item = SilhouetteTemplate> {
        const MARGIN_CELLS: f32 = 2.0;
        let count_left_of = |x: f32| {
            let get_clamped_x =
                |template: &SilhouetteTemplate| template.silhouette.centre_x.clamp(0.0, self.grid.width as f32);
            self.templates.partition_point(|template| get_clamped_x(template) < x)
        };
        let (top, bottom) = (rows.start as f32, rows.end as f32);
        let in_columns = &self.templates
            [count_left_of(columns.start as f32 - MARGIN_CELLS)..count_left_of(columns.end as f32 + MARGIN_CELLS)];
        let below_top = in_columns.iter().filter(move |template| template.silhouette.bottom > top);
        below_top
            .map(|template| self.correct_template(template))
            .filter(move |template| template.silhouette.top < bottom)
    }

    /// Measures the height of each isolated silhouette in `foreground`, and refits the correction.
    pub fn update_height_correction<'a>(
        &mut self,
        silhouettes: impl Iterator<Item = &'a Silhouette>,
        foreground: &ForegroundMask,
    ) {
        let [cell_width_px, cell_height_px] = self.grid.cell_size_px;
        for silhouette in silhouettes {
            let Some([top, bottom]) = height_correction::measure_isolated_extent(silhouette, foreground) else {
                continue;
            };
            let feet = Pixel {
                x: f64::from(silhouette.centre_x - silhouette.top_offset_x / 2.0) * cell_width_px,
                y: f64::from(bottom) * cell_height_px,
            };
            if let Some(calibrated) = self.camera.back_project_pixel(feet).and_then(|toes| {
                self.project_silhouette(offset_from_camera(self.camera.get_ground_position(), toes, TOE_OFFSET_M))
            }) {
                self.correction_estimator.add_observation(
                    self.normalise_foot_position(&calibrated),
                    (bottom - top) / calibrated.get_height(),
                );
            }
        }
        self.correction = self.correction_estimator.fit_correction();
    }

    #[inline]
    fn correct_template(
        &self,
        &SilhouetteTemplate { silhouette, height_gradient }: &SilhouetteTemplate,
    ) -> SilhouetteTemplate {
        let factor = self.correction.compute_factor(self.normalise_foot_position(&silhouette));
        let height_gradient = height_gradient
            + silhouette.get_height() * self.correction.get_vertical_gradient() * 2.0 / self.grid.height as f32;
        let silhouette = Silhouette { top: silhouette.bottom - factor * silhouette.get_height(), ..silhouette };
        SilhouetteTemplate { silhouette, height_gradient: (factor * height_gradient).clamp(0.0, 2.0) }
    }

    /// Returns the foot position, with x and y scaled to [−1, 1] over the image.
    fn normalise_foot_position(&self, silhouette: &Silhouette) -> [f32; 2] {
        [
            2.0 * silhouette.centre_x / self.grid.width as f32 - 1.0,
            2.0 * silhouette.bottom / self.grid.height as f32 - 1.0,
        ]
    }

    fn project_silhouette(&self, position: GroundPoint) -> Option<Silhouette> {
        let [cell_width_px, cell_height_px] = self.grid.cell_size_px;
        let (feet, head) = (
            self.project_point(offset_from_camera(self.camera.get_ground_position(), position, -TOE_OFFSET_M), 0.0)?,
            self.project_point(
                offset_from_camera(self.camera.get_ground_position(), position, HEAD_OFFSET_M),
                PERSON_HEIGHT_M,
            )?,
        );
        let pixels_per_metre =
            self.camera.get_focal_length_px() / self.camera.compute_depth_m(position, PERSON_HEIGHT_M / 2.0);
        let (centre_y, height) =
            ((feet.y + head.y) / 2.0, (feet.y - head.y).abs().max(PERSON_WIDTH_M * pixels_per_metre));
        Some(Silhouette {
            centre_x: ((feet.x + head.x) / 2.0 / cell_width_px) as f32,
            top: ((centre_y - height / 2.0) / cell_height_px) as f32,
            bottom: ((centre_y + height / 2.0) / cell_height_px) as f32,
            top_offset_x: ((head.x - feet.x) * (feet.y - head.y).signum() / cell_width_px) as f32,
            cells_per_metre: (pixels_per_metre / cell_width_px) as f32,
        })
    }

    /// Falls back to the undistorted pixel where the lens model is undefined. That is far outside the image, where the
    /// exact position matters little.
    fn project_point(&self, position: GroundPoint, height_m: f64) -> Option<Pixel> {
        let undistorted @ UndistortedPixel { x, y } = self.camera.project_point_undistorted(position, height_m)?;
        Some(self.camera.distort_pixel(undistorted).unwrap_or(Pixel { x, y }))
    }

    /// Samples foot positions over the undistorted image and far beyond its border, in steps proportional to the scale.
    fn generate_templates(&mut self) {
        let [width, height] = self.camera.get_image_size().map(f64::from);
        let [cell_width_px, cell_height_px] = self.grid.cell_size_px;
        let Some(to_ground) = self.camera.get_projection_matrix().remove_column(2).try_inverse() else { return };
        let mut y = -0.25 * height;
        while y < 2.5 * height {
            let (mut x, mut min_cells_per_metre) = (-0.4 * width, f32::INFINITY);
            while x < 1.4 * width {
                let point = to_ground * Vector3::new(x, y, 1.0);
                let position = (point.z > 0.0).then(|| GroundPoint { x: point.x / point.z, y: point.y / point.z });
                let template = position.and_then(|position| self.compute_uncorrected_template(position));
                let cells_per_metre = template.map_or(0.0, |template| template.silhouette.cells_per_metre);
                let is_in_image = |SilhouetteTemplate { silhouette, .. }: &SilhouetteTemplate| {
                    silhouette.compute_max_gain_in_grid(&self.grid)
                        > MIN_FRACTION_IN_IMAGE * silhouette.compute_max_gain()
                };
                if let Some(template) =
                    template.filter(|template| cells_per_metre >= MIN_CELLS_PER_METRE && is_in_image(template))
                {
                    self.templates.push(template);
                    min_cells_per_metre = min_cells_per_metre.min(cells_per_metre);
                }
                x += cell_width_px * f64::from((TEMPLATE_SPACING_M[0] * cells_per_metre).max(1.0));
            }
            let row_step = if min_cells_per_metre.is_finite() {
                (TEMPLATE_SPACING_M[1] * min_cells_per_metre).max(1.0)
            } else {
                2.0
            };
            y += cell_height_px * f64::from(row_step);
        }
        self.templates.sort_by(|a, b| a.silhouette.centre_x.total_cmp(&b.silhouette.centre_x));
    }
}

//! Runs background subtraction on every frame, and schedules the silhouette fit, the search for new people and the
//! height measurement at their own rates.

use crossview_geometry::CameraModel;

use super::{
    background::BackgroundModel, fitter::SilhouetteFitter, foreground::ForegroundMask, grid::CellGrid,
    person_scale::PersonScaleModel,
};
use crate::{
    frame::{Detection, DetectionInput, ImageView},
    prediction::PredictedTarget,
};

/// Long enough for a walking person to move between two height measurements.
const HEIGHT_MEASUREMENT_INTERVAL_S: f64 = 0.25;
/// Fits every frame up to 16 fps, and every second frame at 25 fps. Fitting only every third frame loses accuracy.
const FIT_INTERVAL_S: f64 = 0.06;
/// A fit also searches for new people if the previous search is at least this old.
const SEARCH_INTERVAL_S: f64 = 0.09;

#[derive(Debug)]
pub(crate) struct ForegroundDetector {
    camera: CameraModel,
    background: BackgroundModel,
    foreground: ForegroundMask,
    /// Built by the first fit, so never for a camera with an external detector.
    scale_model: Option<PersonScaleModel>,
    fitter: SilhouetteFitter,
    time_since_fit_s: f64,
    time_since_height_measurement_s: f64,
    time_since_search_s: f64,
}

impl ForegroundDetector {
    pub fn new(camera: &CameraModel) -> Self {
        Self {
            camera: camera.clone(),
            background: BackgroundModel::default(),
            foreground: ForegroundMask::default(),
            scale_model: None,
            fitter: SilhouetteFitter::default(),
            time_since_fit_s: 0.0,
            time_since_height_measurement_s: 0.0,
            time_since_search_s: 0.0,
        }
    }

    /// Computes the foreground mask of `image` and updates the background model. A change of image size resets the
    /// background and scale models.
    pub fn subtract_background(&mut self, image: ImageView, elapsed_s: f64, targets: &[PredictedTarget]) {
        let grid = CellGrid::from_image(image, self.camera.get_image_size());
        if grid.get_cell_count() == 0 {
            self.foreground.is_corrupted = true;
            return;
        }
        if grid != self.foreground.grid {
            self.background = BackgroundModel::new(grid, image);
            self.foreground.grid = grid;
            self.scale_model = None;
        }
        self.time_since_fit_s += elapsed_s;
        self.time_since_height_measurement_s += elapsed_s;
        self.time_since_search_s += elapsed_s;
        self.background.subtract_background(image, elapsed_s as f32, targets, &mut self.foreground);
    }

    /// Replaces `FromForeground` with `None` until `FIT_INTERVAL_S` has passed since the last fit.
    pub fn throttle_detection<'a>(&self, input: DetectionInput<'a>) -> DetectionInput<'a> {
        if matches!(input, DetectionInput::FromForeground) && self.time_since_fit_s < FIT_INTERVAL_S {
            DetectionInput::None
        } else {
            input
        }
    }

    /// Returns the detections in the latest foreground mask, clipped to the image. A corrupted frame has none.
    pub fn detect_people(&mut self, targets: &[PredictedTarget]) -> impl Iterator<Item = Detection> {
        let is_valid = !self.foreground.is_corrupted && !self.foreground.levels.is_empty();
        is_valid.then(|| self.fit_silhouettes(targets)).into_iter().flatten()
    }

    pub fn get_foreground(&self) -> &ForegroundMask {
        &self.foreground
    }

    fn fit_silhouettes(&mut self, targets: &[PredictedTarget]) -> impl Iterator<Item = Detection> + use<'_> {
        let scale_model =
            self.scale_model.get_or_insert_with(|| PersonScaleModel::new(&self.camera, self.foreground.grid));
        self.time_since_fit_s = 0.0;
        self.fitter.fit_predicted_targets(&self.foreground, scale_model, targets);
        if self.time_since_search_s >= SEARCH_INTERVAL_S {
            self.time_since_search_s = 0.0;
            self.fitter.add_new_hypotheses(&self.foreground, scale_model);
        }
        if self.time_since_height_measurement_s >= HEIGHT_MEASUREMENT_INTERVAL_S {
            self.time_since_height_measurement_s = 0.0;
            scale_model.update_height_correction(self.fitter.iter_silhouettes(), &self.foreground);
        }
        let image_bounds = self.camera.get_image_bounds();
        let clip_to_image = move |detection: Detection| {
            Some(Detection { bounds: detection.bounds.compute_intersection(&image_bounds)?, ..detection })
        };
        self.fitter.iter_detections(&self.foreground.grid, &self.background.cells).filter_map(clip_to_image)
    }
}

/// These tests run the detector with no tracks. `tracker::foreground_tests` runs it within a whole tracker.
#[cfg(test)]
mod tests {
    use super::*;
    use crate::synthetic_scene::SyntheticScene;

    /// Runs `detector` without tracks until `end_s`, and returns every frame's detections.
    fn run_until(
        detector: &mut ForegroundDetector,
        scene: &mut SyntheticScene,
        end_s: f64,
        get_positions: impl Fn(f64) -> Vec<[f64; 2]>,
    ) -> Vec<Vec<Detection>> {
        let mut frames = Vec::new();
        while scene.get_time_s() < end_s {
            let (bgr, [width, height]) = (scene.render_next_frame(&get_positions), scene.image_size);
            detector.subtract_background(ImageView { width, height, bgr: &bgr }, 1.0 / scene.fps, &[]);
            frames.push(detector.detect_people(&[]).collect());
        }
        frames
    }

    #[test]
    fn smeared_frames_are_flagged_as_corrupted_and_not_learned() {
        let scene = &mut SyntheticScene::default();
        let detector = &mut ForegroundDetector::new(&scene.camera.model);
        run_until(detector, scene, 2.0, |_| Vec::new());
        scene.is_smeared = true;
        run_until(detector, scene, 5.0, |_| Vec::new());
        assert!(detector.get_foreground().is_corrupted());
        scene.is_smeared = false;
        run_until(detector, scene, 5.1, |_| Vec::new());
        let foreground = detector.get_foreground();
        assert!(!foreground.is_corrupted() && foreground.levels.iter().all(|&level| level == 0));
    }

    #[test]
    fn permanent_scene_change_resets_the_background() {
        let scene = &mut SyntheticScene::default();
        let detector = &mut ForegroundDetector::new(&scene.camera.model);
        run_until(detector, scene, 2.0, |_| Vec::new());
        scene.is_smeared = true;
        run_until(detector, scene, 8.0, |_| Vec::new());
        assert!(!detector.get_foreground().is_corrupted());
    }

    #[test]
    fn vertical_scale_error_of_the_calibration_is_learned_from_untracked_people() {
        for height_scale in [0.7, 1.35] {
            let scene = &mut SyntheticScene { height_scale, ..SyntheticScene::new([320, 240], 5.0) };
            let detector = &mut ForegroundDetector::new(&scene.camera.model);
            let get_position = |time_s: f64| [3.0 * (0.4 * time_s).sin(), 9.0];
            let detections = run_until(detector, scene, 16.0, |time_s| vec![get_position(time_s)]).pop().unwrap();
            let expected = scene.compute_person_box(get_position(scene.get_time_s()));
            assert_eq!(detections.len(), 1);
            assert!(
                (detections[0].bounds.height / expected.height - 1.0).abs() < 0.06,
                "{detections:?}, expected {expected:?}"
            );
        }
    }
}

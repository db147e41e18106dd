//! The state that the calibration page's request handlers share.

use std::path::{Path, PathBuf};

use crossview_coordinator::floor_plan::validate_floor_plan;
use crossview_site::{Calibration, ControlPoint, FloorPlan, SiteError, VideoSource, file::CameraEntry};
use tokio::sync::Mutex;

use crate::{calibrate::error::CalibrateError, frame_reader::FrameReader, site_file::read_site_file};

pub(super) struct PageState {
    pub site_path: PathBuf,
    pub camera: String,
    pub image_size: [u32; 2],
    pub floor_plan: Option<FloorPlan>,
    pub frame_reader: Mutex<FrameReader>,
}

impl PageState {
    pub async fn open(site_path: &Path, camera: &str) -> Result<Self, CalibrateError> {
        let site_file = read_site_file(site_path)?;
        let entry = site_file.get_camera(camera)?;
        let Some(source) = &entry.source else {
            return Err(CalibrateError::MissingSource { camera: camera.to_owned() });
        };
        site_file.floor_plan.iter().try_for_each(validate_floor_plan)?;
        // An image directory has no frame rate, and any value will do for viewing it.
        let fps = entry.fps.or(matches!(source, VideoSource::Recording(path) if path.is_dir()).then_some(1.0));
        let video_entry = CameraEntry { detections: None, first_boxes: None, fps, ..entry.clone() };
        // Saving keeps existing intrinsics, so their aspect ratio must match the image's.
        let has_intrinsics = entry.calibration.as_ref().is_some_and(|calibration| calibration.camera_matrix.is_some());
        let frame_reader = if has_intrinsics {
            FrameReader::open(&video_entry).await?
        } else {
            FrameReader::open_for_calibration(&video_entry).await?
        };
        Ok(Self {
            site_path: site_path.to_owned(),
            camera: camera.to_owned(),
            image_size: frame_reader.image_size,
            floor_plan: site_file.floor_plan,
            frame_reader: Mutex::new(frame_reader),
        })
    }

    /// Reads the current calibration from the site file. Returns an empty one if it is for a different image size.
    pub fn read_saved_calibration(&self) -> Result<Calibration, SiteError> {
        let calibration = read_site_file(&self.site_path)?.get_camera(&self.camera)?.calibration.clone();
        let calibration = calibration.filter(|saved| [self.image_size, [0, 0]].contains(&saved.image_size));
        Ok(Calibration { image_size: self.image_size, ..calibration.unwrap_or_default() })
    }

    /// Builds the calibration that saving `points` would give.
    ///
    /// If `points` is empty and the saved calibration uses no control points, returns that one for display.
    pub fn build_draft_calibration(&self, points: Vec<ControlPoint>) -> Result<Calibration, SiteError> {
        let saved_calibration = self.read_saved_calibration()?;
        if points.is_empty() && saved_calibration.points.is_none() {
            return Ok(saved_calibration);
        }
        let Calibration { image_size, camera_matrix, distortion, .. } = saved_calibration;
        Ok(Calibration { image_size, camera_matrix, distortion, points: Some(points), ..Calibration::default() })
    }
}

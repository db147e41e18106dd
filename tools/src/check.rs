//! Finds the errors and warnings of a site and its sources without running it.

use std::{
    collections::HashMap,
    fmt,
    path::{Path, PathBuf},
};

use crossview_coordinator::floor_plan::{FloorPlanImageError, validate_floor_plan};
use crossview_site::{
    DetectionSource, FloorError, SettingOverrides, Site, SiteCamera, SiteError,
    file::{CameraEntry, DetectorConfig},
};
use crossview_vision::{Image, NeuralDetector, VisionError};

use crate::{
    frame_reader::{FrameReader, FrameReaderError},
    plots::{self, PlotError},
    site_file::read_site_file,
};

/// If the durations of two recordings differ by more than this fraction, a frame rate is probably wrong.
const DURATION_TOLERANCE_FRACTION: f64 = 0.1;

#[derive(Debug, thiserror::Error)]
pub enum CheckError {
    #[error(transparent)]
    Site(#[from] SiteError),
    #[error(transparent)]
    FloorPlan(#[from] FloorPlanImageError),
    #[error(transparent)]
    ZoneOrLine(FloorError),
    #[error(transparent)]
    FrameReader(#[from] FrameReaderError),
    #[error("camera {camera:?}: {cause}")]
    Detector { camera: String, cause: VisionError },
    #[error("{}: cannot draw the coverage map, because no camera is calibrated", path.display())]
    NoCalibratedCamera { path: PathBuf },
    #[error(transparent)]
    Plot(#[from] PlotError),
}

/// Displays as one line per valid camera, followed by the warnings.
pub struct SiteCheckReport {
    /// The site without its invalid parts.
    site: Site,
    /// By camera name.
    source_descriptions: HashMap<String, String>,
    warnings: Vec<String>,
    pub errors: Vec<CheckError>,
}

impl SiteCheckReport {
    /// Fails only if the file cannot be read or parsed. All other errors are collected in the report.
    pub async fn from_site_file(
        path: &Path,
        overrides: &SettingOverrides,
        open_sources: bool,
    ) -> Result<Self, SiteError> {
        let site_file = read_site_file(path)?;
        let entries = site_file.cameras.clone();
        let (site, site_errors) = Site::build_collecting_errors(site_file, overrides);
        let mut errors: Vec<_> = site_errors.into_iter().map(CheckError::Site).collect();
        errors.extend(
            site.floor.plan.iter().filter_map(|plan| validate_floor_plan(plan).err()).map(CheckError::FloorPlan),
        );
        // An invalid camera has no coverage, so its zones and lines would be reported as uncovered.
        if site.cameras.len() == entries.len() {
            errors.extend(site.collect_zone_and_line_warnings().into_iter().map(CheckError::ZoneOrLine));
        }
        let warnings = site.collect_warnings().into_iter().chain(collect_input_warnings(&entries)).collect();
        let mut report = Self { site, source_descriptions: HashMap::new(), warnings, errors };
        if open_sources {
            report.check_sources(entries).await;
        }
        Ok(report)
    }

    /// Writes the coverage map to `path`. A failure is added to `errors`.
    pub fn write_coverage_map(&mut self, path: &Path) {
        if self.site.cameras.is_empty() {
            self.errors.push(CheckError::NoCalibratedCamera { path: path.to_owned() });
        } else if let Err(error) = plots::write_coverage_map(&self.site, path) {
            self.errors.push(error.into());
        }
    }

    async fn check_sources(&mut self, mut entries: Vec<CameraEntry>) {
        // Detections on standard input are available only to the node.
        for entry in &mut entries {
            if entry.detections.take_if(|source| *source == DetectionSource::Stdin).is_some() {
                self.source_descriptions.insert(entry.name.clone(), "detections from standard input".into());
            }
        }
        entries.retain(|entry| {
            entry.validate_entry().is_ok()
                && (entry.source.is_some() || !self.source_descriptions.contains_key(&entry.name))
        });
        let mut durations_s = Vec::new();
        // OpenCV opens streams sequentially, so concurrent attempts would consume each other's timeouts.
        for entry in &entries {
            durations_s.extend(self.check_source(entry).await.map(|duration_s| (duration_s, &entry.name)));
        }
        durations_s.sort_by(|(a, _), (b, _)| a.total_cmp(b));
        if let [(min_duration_s, shortest_camera), .., (max_duration_s, longest_camera)] = durations_s[..]
            && min_duration_s < (1.0 - DURATION_TOLERANCE_FRACTION) * max_duration_s
        {
            self.warnings.push(format!(
                "camera {shortest_camera:?} lasts {min_duration_s:.0} s and {longest_camera:?} {max_duration_s:.0} s; \
                 recordings must start at the same time, and each fps must be correct"
            ));
        }
    }

    /// Opens the source and the detector of `entry`, and returns the video's duration in seconds if it is known.
    async fn check_source(&mut self, entry: &CameraEntry) -> Option<f64> {
        let reader = FrameReader::open(entry).await.map_err(|error| self.errors.push(error.into())).ok()?;
        self.source_descriptions.insert(entry.name.clone(), describe_source(&reader));
        if let Some(DetectorConfig::Model(model)) = &entry.detector
            && let Err(cause) = NeuralDetector::load(model, reader.image_size)
        {
            self.errors.push(CheckError::Detector { camera: entry.name.clone(), cause });
        }
        if reader.frame_count == Some(0) {
            self.warnings.push(format!("camera {:?}: its detections file has no boxes", entry.name));
        }
        let duration_s = reader.frame_count? as f64 / reader.fps?;
        // A detections file ends at its last detection, which may be long before the end of the recording.
        reader.get_current_image().is_some().then_some(duration_s)
    }
}

/// Warns of cameras that cannot initiate a track, and of cameras with the same input.
fn collect_input_warnings(entries: &[CameraEntry]) -> Vec<String> {
    let mut warnings = Vec::new();
    let mut cameras_by_input = HashMap::new();
    for entry in entries {
        let name = &entry.name;
        if entry.detector == Some(DetectorConfig::None) && entry.first_boxes.is_none() && entry.detections.is_none() {
            warnings
                .push(format!("camera {name:?}: it has no detector and no first_boxes, so it cannot initiate a track"));
        }
        if let Some(input) = get_input_location(entry)
            && let Some(other_name) = cameras_by_input.insert(input, name)
        {
            warnings.push(format!("camera {name:?}: it has the same source as {other_name:?}"));
        }
    }
    warnings
}

/// Returns the path or URL of the camera's `source`, or else of its `detections`. A device or standard input gives
/// `None`, because it is local to each node's machine.
fn get_input_location(entry: &CameraEntry) -> Option<PathBuf> {
    let location: PathBuf = match &entry.source {
        Some(source) => source.to_unredacted_string().into(),
        None => entry.detections.as_ref()?.get_file_path()?.into(),
    };
    (!location.starts_with("/dev")).then_some(location)
}

fn describe_source(reader: &FrameReader) -> String {
    let format_size = |[width, height]: [u32; 2]| format!("{width}×{height}");
    let frame_size = reader.get_current_image().map(Image::get_size);
    let is_rescaled = frame_size.is_some_and(|size| size != reader.image_size);
    let parts = [
        Some(frame_size.map_or_else(|| "boxes".to_owned(), format_size)),
        is_rescaled.then(|| format!("calibrated at {}", format_size(reader.image_size))),
        reader.is_live.then(|| "live".to_owned()),
        reader.frame_count.map(|frame_count| format!("{frame_count} frames")),
        reader.fps.map(|fps| format!("{} fps", (fps * 100.0).round() / 100.0)),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

impl fmt::Display for SiteCheckReport {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        for camera @ SiteCamera { model, neighbours, .. } in &self.site.cameras {
            let name = camera.get_name();
            let source = self.source_descriptions.get(name).map_or_default(|description| format!("{description}; "));
            let (position, height_m) = (model.get_ground_position(), model.get_height_m());
            let neighbours = if neighbours.is_empty() { "none".to_owned() } else { neighbours.join(", ") };
            writeln!(
                formatter,
                "{name}: {source}{height_m:.1} m above ({:.1}, {:.1}); neighbours: {neighbours}",
                position.x, position.y
            )?;
        }
        self.warnings.iter().try_for_each(|warning| writeln!(formatter, "warning: {warning}"))
    }
}

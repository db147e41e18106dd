//! Writes a scene directory: the site files, each camera's boxes, and the ground truth.

use std::{
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use crossview_geometry::PixelBox;
use crossview_site::{
    DetectionSource, VideoSource,
    file::{CameraEntry, DetectorConfig, SiteFile},
};
use fs_err::File;

use crate::{error::SimError, ground_truth::GroundTruthFrame, scene::Scene, scoring_config::SCORING_CONFIG_PATH};

/// The start of a generated site file. A non-empty directory is overwritten only if its site file has this marker, so
/// the text must stay the same across releases.
const GENERATED_FILE_MARKER: &str = "# Written by crossview simulate";
const SITE_FILE_NAME: &str = "site.toml";
const FIRST_BOXES_SITE_FILE_NAME: &str = "first-boxes.toml";
/// Each camera has up to three files open, and the limit on a process's open files is often 1,024.
const CAMERAS_PER_PASS: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SceneOutputFormat {
    /// Site files that refer to videos, and first boxes. The caller renders and encodes the videos.
    Video,
    /// A simulated detector's boxes.
    Detections,
}

impl Scene {
    /// Writes the scene into `directory`, which must be new, be empty, or contain an earlier simulated scene. Returns
    /// the path of the site file.
    pub fn write_to_directory(&self, directory: &Path, format: SceneOutputFormat) -> Result<PathBuf, SimError> {
        let [width, height] = self.get_scenario().image_size;
        if format == SceneOutputFormat::Video && (width % 2, height % 2) != (0, 0) {
            return Err(SimError::OddImageSize(width, height));
        }
        prepare_directory(directory)?;
        self.write_site_files(directory, format)?;
        fs_err::write(directory.join(SCORING_CONFIG_PATH), toml::to_string(&self.build_scoring_config())?)?;
        self.write_ground_truth_positions(&directory.join("truth/ground.csv"))?;
        let camera_indices: Vec<usize> = (0..self.get_site().cameras.len()).collect();
        for pass_indices in camera_indices.chunks(CAMERAS_PER_PASS) {
            self.write_box_files(directory, pass_indices, format)?;
        }
        Ok(directory.join(SITE_FILE_NAME))
    }

    fn write_site_files(&self, directory: &Path, format: SceneOutputFormat) -> Result<(), SimError> {
        let site_path = directory.join(SITE_FILE_NAME);
        if format == SceneOutputFormat::Detections {
            return self.write_site_file(&site_path, |camera| {
                camera.detections = Some(DetectionSource::File(format!("{}.txt", camera.name).into()))
            });
        }
        let set_video = |camera: &mut CameraEntry| {
            camera.source = Some(VideoSource::Recording(format!("{}.mp4", camera.name).into()));
        };
        self.write_site_file(&site_path, set_video)?;
        self.write_site_file(&directory.join(FIRST_BOXES_SITE_FILE_NAME), |camera| {
            set_video(camera);
            camera.detector = Some(DetectorConfig::None);
            camera.first_boxes = Some(format!("{}.first.txt", camera.name).into());
        })
    }

    fn write_site_file(&self, path: &Path, set_input: impl Fn(&mut CameraEntry)) -> Result<(), SimError> {
        let mut cameras: Vec<_> = self.get_site().cameras.iter().map(|camera| camera.entry.clone()).collect();
        cameras.iter_mut().for_each(set_input);
        let text =
            toml::to_string(&SiteFile { name: Some(self.get_site().name.clone()), cameras, ..SiteFile::default() })?;
        let seed = self.get_scenario().seed;
        Ok(fs_err::write(path, format!("{GENERATED_FILE_MARKER}, with seed {seed}.\n{text}"))?)
    }

    fn write_ground_truth_positions(&self, path: &Path) -> io::Result<()> {
        let mut file = BufWriter::new(File::create(path)?);
        writeln!(file, "frame,id,x,y")?;
        for frame in self.generate_frames() {
            for (id, position) in self.compute_ground_truth_positions(&frame) {
                writeln!(file, "{},{id},{:.3},{:.3}", frame.frame_number, position.x, position.y)?;
            }
        }
        file.flush()
    }

    fn write_box_files(&self, directory: &Path, camera_indices: &[usize], format: SceneOutputFormat) -> io::Result<()> {
        let writers = camera_indices.iter().map(|&index| CameraBoxWriter::create(self, directory, index, format));
        let mut writers = writers.collect::<io::Result<Vec<_>>>()?;
        for frame in self.generate_frames() {
            writers.iter_mut().try_for_each(|writer| writer.write_frame(self, &frame))?;
        }
        writers.iter_mut().try_for_each(|writer| writer.truth_file.flush().and(writer.input_file.flush()))
    }
}

/// Writes one camera's ground-truth boxes, and either its first boxes or its detections.
struct CameraBoxWriter {
    camera_index: usize,
    format: SceneOutputFormat,
    truth_file: BufWriter<File>,
    input_file: BufWriter<File>,
    /// The people who were trackable in the previous frame.
    previous_ids: Vec<u64>,
}

impl CameraBoxWriter {
    fn create(scene: &Scene, directory: &Path, camera_index: usize, format: SceneOutputFormat) -> io::Result<Self> {
        let name = scene.get_site().cameras[camera_index].get_name();
        let extension = if format == SceneOutputFormat::Video { "first.txt" } else { "txt" };
        let truth_file = BufWriter::new(File::create(directory.join(format!("truth/{name}.txt")))?);
        let input_file = BufWriter::new(File::create(directory.join(format!("{name}.{extension}")))?);
        Ok(Self { camera_index, format, truth_file, input_file, previous_ids: Vec::new() })
    }

    fn write_frame(&mut self, scene: &Scene, frame: &GroundTruthFrame) -> io::Result<()> {
        let truth_boxes = scene.compute_ground_truth_boxes(self.camera_index, frame);
        for &(id, bounds) in &truth_boxes {
            write_mot_row(&mut self.truth_file, frame.frame_number, id as i64, bounds, 1.0)?;
            if self.format == SceneOutputFormat::Video && !self.previous_ids.contains(&id) {
                write_mot_row(&mut self.input_file, frame.frame_number, id as i64, bounds, 1.0)?;
            }
        }
        self.previous_ids = truth_boxes.into_iter().map(|(id, _)| id).collect();
        if self.format == SceneOutputFormat::Detections {
            for detection in scene.simulate_detections(self.camera_index, frame) {
                write_mot_row(&mut self.input_file, frame.frame_number, -1, detection.bounds, detection.score)?;
            }
        }
        Ok(())
    }
}

/// Writes one row of MOTChallenge text.
fn write_mot_row(file: &mut impl Write, frame_number: u64, id: i64, bounds: PixelBox, score: f64) -> io::Result<()> {
    let PixelBox { left, top, width, height } = bounds;
    writeln!(file, "{frame_number},{id},{left:.1},{top:.1},{width:.1},{height:.1},{score:.3},-1,-1,-1")
}

/// Creates `directory` and its `truth` subdirectory. Removes an earlier scene's per-camera files, because their ground
/// truth would otherwise be scored with the new scene's.
fn prepare_directory(directory: &Path) -> Result<(), SimError> {
    let site_path = directory.join(SITE_FILE_NAME);
    let site_text = fs_err::read_to_string(&site_path).unwrap_or_default();
    if !site_text.starts_with(GENERATED_FILE_MARKER)
        && fs_err::read_dir(directory).is_ok_and(|mut entries| entries.next().is_some())
    {
        return Err(SimError::DirectoryNotEmpty(directory.to_owned()));
    }
    if !site_text.parse().is_ok_and(|table: toml::Table| table.keys().all(|key| key == "name" || key == "camera")) {
        return Err(SimError::SiteFileModified(site_path));
    }
    let truth_directory = directory.join("truth");
    let get_truth_path = |number: usize| truth_directory.join(format!("cam{number}.txt"));
    let list_camera_paths = |number: usize| {
        let input_paths =
            ["mp4", "txt", "first.txt"].map(|extension| directory.join(format!("cam{number}.{extension}")));
        input_paths.into_iter().chain([get_truth_path(number)])
    };
    let stale_paths = (1..).take_while(|&number| get_truth_path(number).exists()).flat_map(list_camera_paths);
    for path in stale_paths.chain([directory.join(FIRST_BOXES_SITE_FILE_NAME)]).filter(|path| path.exists()) {
        fs_err::remove_file(path)?;
    }
    Ok(fs_err::create_dir_all(&truth_directory)?)
}

//! Writes a simulated scene to disk, including its videos, which `crossview-sim` cannot encode.

use std::{
    num::NonZero,
    path::{Path, PathBuf},
    thread,
};

use crossview_sim::{Scene, SceneOutputFormat, SimError};
use crossview_vision::{VideoFileWriter, VisionError};

#[derive(Debug, thiserror::Error)]
pub enum SimulateError {
    #[error(transparent)]
    Sim(#[from] SimError),
    #[error(transparent)]
    Video(#[from] VisionError),
}

#[derive(Clone, Copy, Debug)]
pub struct SceneOutputOptions {
    pub format: SceneOutputFormat,
    /// Also writes a floor plan, zones and lines for the live map.
    pub include_floor_plan: bool,
}

/// Writes `scene` into `directory`, and returns the path of its site file.
pub fn write_scene(scene: &Scene, directory: &Path, options: SceneOutputOptions) -> Result<PathBuf, SimulateError> {
    let site_path = if options.include_floor_plan {
        scene.write_with_floor_plan(directory, options.format)?
    } else {
        scene.write_to_directory(directory, options.format)?
    };
    if options.format == SceneOutputFormat::Video {
        write_videos(scene, directory)?;
    }
    Ok(site_path)
}

/// Writes `<camera>.mp4` into `directory` for each camera of `scene`, using all processors.
fn write_videos(scene: &Scene, directory: &Path) -> Result<(), VisionError> {
    let camera_indices: Vec<usize> = (0..scene.get_site().cameras.len()).collect();
    let thread_count = thread::available_parallelism().map_or(1, NonZero::get);
    thread::scope(|scope| {
        let chunks = camera_indices.chunks(camera_indices.len().div_ceil(thread_count));
        let write_chunk = |chunk: &[usize]| chunk.iter().try_for_each(|&index| write_video(scene, directory, index));
        let workers: Vec<_> = chunks.map(|chunk| scope.spawn(move || write_chunk(chunk))).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("rendering does not panic"))
    })
}

fn write_video(scene: &Scene, directory: &Path, camera_index: usize) -> Result<(), VisionError> {
    let path = directory.join(format!("{}.mp4", scene.get_site().cameras[camera_index].get_name()));
    let mut video = VideoFileWriter::create(&path, scene.get_scenario().fps, scene.get_scenario().image_size)?;
    let mut renderer = scene.create_renderer(camera_index);
    scene.generate_frames().try_for_each(|frame| video.write_frame(renderer.render_frame(&frame)))
}

//! Reads recordings: video files and directories of images.

use std::path::{Path, PathBuf};

use opencv::{
    prelude::*,
    videoio::{self, VideoCapture},
};

use crate::{error::VisionError, ffmpeg::require_ffmpeg, image::Image};

const IMAGE_EXTENSIONS: [&str; 9] = ["bmp", "jpeg", "jpg", "pgm", "png", "ppm", "tif", "tiff", "webp"];

pub struct RecordingReader(Backend);

enum Backend {
    Video(VideoCapture),
    Directory { files: Vec<PathBuf>, next_index: usize },
}

impl RecordingReader {
    pub fn open(path: &Path) -> Result<Self, VisionError> {
        fs_err::exists(path)?.ok_or_else(|| VisionError::NotFound(path.to_owned()))?;
        if path.is_dir() {
            let files = list_images(path)?;
            if files.is_empty() {
                return Err(VisionError::NoImages(path.to_owned()));
            }
            return Ok(Self(Backend::Directory { files, next_index: 0 }));
        }
        require_ffmpeg()?;
        // FFmpeg parses a relative path that contains a colon as a protocol.
        let video = VideoCapture::from_file(std::path::absolute(path)?, videoio::CAP_FFMPEG)?;
        if video.is_opened()? {
            Ok(Self(Backend::Video(video)))
        } else {
            Err(VisionError::Undecodable(path.to_owned()))
        }
    }

    /// Decodes the next frame into `image`, or returns false at the end.
    pub fn read_frame(&mut self, image: &mut Image) -> Result<bool, VisionError> {
        match &mut self.0 {
            Backend::Video(video) => Ok(video.read(&mut image.0)?),
            Backend::Directory { files, next_index } => {
                let Some(file) = files.get(*next_index) else { return Ok(false) };
                *image = Image::load(file)?;
                *next_index += 1;
                Ok(true)
            }
        }
    }

    /// Skips the next frame, which is cheaper than reading it, or returns false at the end.
    pub fn skip_frame(&mut self) -> Result<bool, VisionError> {
        match &mut self.0 {
            Backend::Video(video) => Ok(video.grab()?),
            Backend::Directory { files, next_index } => {
                *next_index += 1;
                Ok(*next_index <= files.len())
            }
        }
    }

    /// The frame rate in the container's metadata. A directory has none.
    pub fn get_fps(&self) -> Option<f64> {
        self.get_property(videoio::CAP_PROP_FPS).filter(|&fps| fps > 0.0)
    }

    /// The frame count in the container's metadata, which is an estimate in some formats.
    pub fn get_frame_count(&self) -> Option<u64> {
        match &self.0 {
            Backend::Video(_) => {
                self.get_property(videoio::CAP_PROP_FRAME_COUNT).filter(|&count| count > 0.0).map(|count| count as u64)
            }
            Backend::Directory { files, .. } => Some(files.len() as u64),
        }
    }

    /// The file's own timestamp for the frame last read. OpenCV gives zero where there is none.
    pub fn get_timestamp_s(&self) -> Option<f64> {
        self.get_property(videoio::CAP_PROP_POS_MSEC).map(|ms| ms / 1e3)
    }

    /// Returns the images before and after the first gap in a directory whose file numbers are mostly consecutive.
    pub fn find_numbering_gap(&self) -> Option<[&Path; 2]> {
        let Backend::Directory { files, .. } = &self.0 else { return None };
        let parse_number = |path: &Path| {
            let mut numbers = path.file_stem()?.to_str()?.rsplit(|character: char| !character.is_ascii_digit());
            numbers.find_map(|digits| digits.parse::<u64>().ok())
        };
        let get_step = |pair: &[PathBuf]| parse_number(&pair[1])?.checked_sub(parse_number(&pair[0])?);
        let is_consecutive = 2 * files.windows(2).filter(|pair| get_step(pair) == Some(1)).count() >= files.len();
        let pair = files.windows(2).find(|pair| is_consecutive && get_step(pair) > Some(1))?;
        Some([&pair[0], &pair[1]])
    }

    fn get_property(&self, property: i32) -> Option<f64> {
        let Backend::Video(video) = &self.0 else { return None };
        video.get(property).ok().filter(|value| value.is_finite())
    }
}

/// Sorts in natural order, so that `9.png` comes before `10.png`.
fn list_images(directory: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut files = fs_err::read_dir(directory)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    let get_name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    files.retain(|path| {
        let name = get_name(path);
        !name.starts_with('.')
            && name.rsplit_once('.').is_some_and(|(_, extension)| IMAGE_EXTENSIONS.contains(&extension))
    });
    files.sort_by(|a, b| natord::compare(&get_name(a), &get_name(b)));
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ImageView, VideoFileWriter};

    fn create_grey_image(level: u8) -> Image {
        Image::from_view(ImageView { width: 64, height: 48, bgr: &[level; 64 * 48 * 3] }).unwrap()
    }

    fn read_grey_levels(path: &Path) -> Vec<u8> {
        let (mut reader, mut image) = (RecordingReader::open(path).unwrap(), Image::default());
        std::iter::from_fn(|| reader.read_frame(&mut image).unwrap().then(|| image.as_view().bgr[0])).collect()
    }

    #[test]
    fn written_video_reads_back_with_all_frames() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("a: b.mp4");
        let mut writer = VideoFileWriter::create(&path, 7.0, [64, 48]).unwrap();
        [40, 120, 200].into_iter().for_each(|level| writer.write_frame(create_grey_image(level).as_view()).unwrap());
        drop(writer);

        let reader = RecordingReader::open(&path).unwrap();
        assert_eq!((reader.get_fps(), reader.get_frame_count()), (Some(7.0), Some(3)));
        assert_eq!(read_grey_levels(&path).iter().map(|level| (level + 20) / 40).collect::<Vec<_>>(), [1, 3, 5]);
    }

    #[test]
    fn image_directory_is_read_in_natural_order() {
        let directory = tempfile::tempdir().unwrap();
        for (name, level) in [("f10.png", 10), ("f9.PNG", 9), ("f100.png", 100)] {
            create_grey_image(level).save(&directory.path().join(name)).unwrap();
        }
        for ignored_file in ["._f9.png", "Thumbs.db"] {
            std::fs::write(directory.path().join(ignored_file), "no image").unwrap();
        }
        assert_eq!(read_grey_levels(directory.path()), [9, 10, 100]);
        assert_eq!(RecordingReader::open(directory.path()).unwrap().find_numbering_gap(), None);
        create_grey_image(0).save(&directory.path().join("f11.png")).unwrap();
        assert!(
            RecordingReader::open(directory.path()).unwrap().find_numbering_gap().unwrap()[1].ends_with("f100.png")
        );
    }
}

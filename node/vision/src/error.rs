//! The errors of video IO and of detector models.

use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum VisionError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("{}: No such file or directory", .0.display())]
    NotFound(PathBuf),
    #[error("{}: OpenCV cannot decode this file", .0.display())]
    Undecodable(PathBuf),
    #[error("{}: the directory contains no images", .0.display())]
    NoImages(PathBuf),
    #[error("{}: OpenCV cannot write this file", .0.display())]
    Unwritable(PathBuf),
    #[error(transparent)]
    NoVideo(#[from] LiveCaptureError),
    #[error("this OpenCV was built without FFmpeg; install one that has it, such as Debian's libopencv-dev")]
    NoFfmpeg,
    #[error("{}: {cause}", path.display())]
    Model { path: PathBuf, cause: ModelError },
    #[error("OpenCV: {0}")]
    OpenCv(#[from] opencv::Error),
}

/// A failure of a live source, from which it may recover.
#[derive(Debug, thiserror::Error)]
pub enum LiveCaptureError {
    #[error(transparent)]
    Device(std::io::Error),
    /// `decoder_error` is the first error that FFmpeg logged.
    #[error("{}", decoder_error.as_deref().unwrap_or("the source provides no video"))]
    Open { decoder_error: Option<String> },
    #[error("the source has stalled or ended")]
    Stalled,
}

#[derive(Debug, thiserror::Error)]
pub enum RuntimeLoadError {
    #[error(transparent)]
    Library(#[from] ort::LoadDynamicError),
    #[error(transparent)]
    Environment(#[from] ort::Error),
}

#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error(
        "a model needs ONNX Runtime 1.17 or later; install it with /usr/share/crossview/onnx-runtime.sh \
         (deploy/onnx-runtime.sh in the source), or set ORT_DYLIB_PATH ({0})"
    )]
    NoRuntime(&'static RuntimeLoadError),
    #[error("the model is not a YOLO, YOLOX or DETR detector of a supported shape; it has {0}")]
    UnsupportedShape(String),
    #[error(
        "the model has {0} logits, which do not identify its family; set family to \"detr\", \"deformable-detr\" \
         or \"rt-detr\""
    )]
    UnknownFamily(usize),
    #[error("the model has no class named person; set person_class to one of {0}")]
    NoPersonClass(String),
    #[error("person_class is {class}, but the model has {class_count} classes, numbered from 0")]
    NoSuchClass { class: usize, class_count: usize },
    #[error("input_size is set, but the model accepts only {}x{}", .0[0], .0[1])]
    FixedInputSize([u32; 2]),
    #[error("ONNX Runtime: {0}")]
    Runtime(ort::Error),
    #[error("OpenCV: {0}")]
    OpenCv(#[from] opencv::Error),
}

impl<R> From<ort::Error<R>> for ModelError
where
    ort::Error<R>: Into<ort::Error>,
{
    fn from(error: ort::Error<R>) -> Self {
        Self::Runtime(error.into())
    }
}

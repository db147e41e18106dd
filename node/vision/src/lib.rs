//! Video capture, rendering and inference: all calls to OpenCV and ONNX Runtime.

mod error;
mod ffmpeg;
mod image;
mod neural;
mod propagation;
mod reader;
mod render;
mod stream;
mod writer;

pub use crossview_tracker::ImageView;
pub use error::{LiveCaptureError, ModelError, RuntimeLoadError, VisionError};
pub use ffmpeg::{redirect_library_logs, set_stream_capture_options};
pub use image::Image;
pub use neural::NeuralDetector;
pub use propagation::propagate_detections;
pub use reader::RecordingReader;
pub use stream::{FrameCondition, LiveVideoStream};
pub use writer::VideoFileWriter;

/// Ends the process without running the libraries' destructors, which would race a running model or decoder.
#[allow(unsafe_code)]
pub fn exit_without_destructors(exit_code: i32) -> ! {
    _ = std::io::Write::flush(&mut std::io::stdout());
    // SAFETY: `_exit` accesses no memory of this process.
    unsafe { libc::_exit(exit_code) }
}

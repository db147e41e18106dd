//! Frame sources. Each runs on its own thread, and delivers either every frame or only the latest.

mod capture_time;
mod error;
mod frame;
mod frame_source;
mod image_pool;
mod live;
mod mot_files;
mod piped_detections;
mod playback;
mod receiver;
mod recording;
mod rescale;

pub use error::SourceError;
pub use frame::CapturedFrame;
pub use frame_source::FrameSource;
pub use receiver::FrameReceiver;
pub use rescale::{RescaledFrame, compute_image_scale};

//! The daemon of one camera: all IO around a [`NodeCore`](crossview_node_core::NodeCore).
//!
//! [`run_node`] is the entry point. The frame sources are also public, for tools that read a camera.

mod camera_node;
mod clock;
mod detector;
mod error;
mod launch;
mod load_shedder;
pub mod mesh;
mod options;
mod output;
mod site_origin;
mod source;
mod state;
mod supervised;
mod telemetry;
mod tracked_frame;
mod uplink;

pub use clock::MonotonicClock;
pub use crossview_proto::get_unix_time_s;
pub use crossview_vision::{exit_without_destructors, redirect_library_logs, set_stream_capture_options};
pub use error::NodeError;
pub use launch::run_node;
pub use options::{DEFAULT_SEED, NodeOptions, PlaybackOptions, Repeat, validate_source_argument};
pub use site_origin::{CoordinatorOrigin, SiteOrigin};
pub use source::{CapturedFrame, FrameReceiver, FrameSource, SourceError, compute_image_scale};
pub use uplink::LocalCameraConfig;

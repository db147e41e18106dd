//! The observable state of a node: status, metrics, health, profiling and the final summary.

mod health;
mod http;
mod metrics;
mod monitor;
mod profiler;
mod summary;

pub use health::report_health;
pub use http::serve_metrics;
pub use monitor::NodeMonitor;
pub use profiler::{NodeStage, StageProfiler};
pub use summary::build_summary;

//! Generates docker compose and Kubernetes files for a site.

pub mod compose;
mod error;
pub mod kubernetes;
mod output;
mod plan;
mod template;

pub use error::{CameraError, DeployError};
pub use output::{GeneratedFile, write_files};
pub use plan::DeploymentPlan;

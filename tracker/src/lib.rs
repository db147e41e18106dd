//! The tracker of one camera, as a state machine with no IO, clock or threads.
//!
//! Each node fuses its own boxes with those of its neighbours, so no node depends on another's result. Start at
//! [`Tracker`], whose two steps call the following modules. Each imports only modules that are above it in the table.
//!
//! | Module | Role |
//! |---|---|
//! | `filter` | Kalman filter, interacting Markov chains (IMCMC), scene prior |
//! | `sensor` | Measurement likelihood, detection probability, clutter, and their online learning |
//! | `first_box` | First-box mode, with the rules for tracks in `initiation_rules` |
//! | `associate` | Gating, data association, birth hypotheses |
//! | `track` | Track initiation, existence probability, track confirmation, track deletion |
//! | `identity` | Id consensus, linking of new tracks to lost ones |
//! | `detect` | Detection by background subtraction |
//! | `appearance` | Appearance models, mean shift, re-identification |
//!
//! The remaining modules hold shared types and utilities. Equation numbers are those of Sunderrajan and Manjunath,
//! *Multiple View Discriminative Appearance Modeling with IMCMC for Distributed Tracking*.

mod appearance;
mod arena;
mod assignment;
mod associate;
mod config;
mod detect;
mod filter;
mod first_box;
#[cfg(test)]
mod fixtures;
mod frame;
mod id;
mod identity;
mod initiation_rules;
mod lanes;
mod neighbours;
mod prediction;
mod probability;
mod report;
mod report_queue;
mod sensor;
#[cfg(test)]
mod synthetic_scene;
mod track;
mod tracker;

pub use config::{CameraConfig, TrackerConfig};
pub use detect::BlobDetector;
pub use filter::scene_prior::{ScenePrior, ScenePriorError};
pub use frame::{Detection, DetectionInput, Frame, ImageView, TrackEstimate, TrackerStage};
pub use identity::agreement::IdAgreement;
pub use report::{Measurement, Report, Sample, Samples};
pub use report_queue::{MAX_REPORT_AGE_S, TIME_TOLERANCE_S};
pub use sensor::diagnostics::SensorDiagnostics;
pub use tracker::Tracker;

//! The per-frame step and the peer links of a node, with no IO.
//!
//! Time is an argument, and messages go in and out as values, so the daemon and the tests run the same [`NodeCore`].

mod config;
pub mod links;
mod node_core;
mod tracker_state;

pub use node_core::{NodeConfig, NodeCore, PendingFrame, StepStage};
pub use tracker_state::{TrackerState, compute_min_serial};

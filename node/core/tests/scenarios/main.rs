//! Scripted scenarios for several [`NodeCore`](crossview_node_core::NodeCore)s in lockstep.

mod ablation;
mod appearance;
mod box_simulation;
mod cluster;
mod reconfiguration;
mod tracks;
mod video_simulation;

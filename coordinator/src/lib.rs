//! The site-wide service: it configures the nodes, merges their tracks, counts people and publishes the results.
//!
//! Nodes report over gRPC to the node registry. On each tick, the shared state [merges](merge) their estimates,
//! updates the [counts](count) and broadcasts the result to the gRPC, [`web`], [`mqtt`] and [`history`] outputs.
//! [`daemon`] starts these tasks.

mod broadcaster;
pub mod count;
pub mod daemon;
pub mod disagreement;
mod encoding;
pub mod floor_plan;
mod grpc;
pub mod history;
pub mod merge;
mod metrics;
pub mod mqtt;
mod registry;
pub mod site_watcher;
mod state;
pub mod status_table;
pub mod text_table;
pub mod web;

pub use self::encoding::round_to_thousandths;

//! The coordinator with real nodes, API clients, an MQTT broker and a browser.

mod api;
pub mod harness;
mod line_crossings;
mod map;
mod mqtt;
mod nodes;

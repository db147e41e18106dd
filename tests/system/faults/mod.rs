//! Fault injection, on a virtual clock and with real processes. The tests of gRPC under turmoil are in `node/tests`.
//!
//! Limits on durations are asserted only on the virtual clock. Tests with real processes assert on counts and on the
//! order of events, and print their wall-clock durations.

mod cluster_output;
mod dataset;
mod fault_schedule;
mod processes;
mod random_schedules;
mod requirements;
mod soak;
mod virtual_cluster;

//! Supplies the detections of each frame, from a neural model or from an external detector.

mod scheduler;
#[cfg(test)]
mod tests;
mod worker;

pub use scheduler::DetectorScheduler;

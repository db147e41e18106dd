//! Person detection with a user's ONNX model.

mod detector;
mod input;
mod layout;
mod runtime;

pub use detector::NeuralDetector;

//! The sensor model of each camera: the measurement likelihood, the detection probability, clutter, and the online
//! learning of their parameters.

mod bias_and_noise;
pub(crate) mod clutter;
pub(crate) mod detection_probability;
mod detection_rate;
pub(crate) mod diagnostics;
pub(crate) mod edge;
pub(crate) mod learning;
pub(crate) mod likelihood;
pub(crate) mod model;
pub(crate) mod observation;
pub(crate) mod occlusion;
pub(crate) mod scan;
pub(crate) mod set;
